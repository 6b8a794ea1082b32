// Erases keys from a job's rows. The keys' own records go last, so a call that is cut short can be repeated.

import { InputError, StoreError } from '../basics/errors';
import { readingAt } from '../basics/input';
import { chunksOf, inParallel } from '../basics/parallel';
import { refuseUnknownKeys } from '../basics/suggest';
import { SECOND } from '../basics/time';
import { type Group, nameOf, SHARED_WRITE_MS } from '../core/items/group';
import type { KeyState } from '../core/items/key';
import { idOfKey } from '../core/items/listing';
import { storedName } from '../job/options';
import { Eraser } from '../store/eraser';
import { markForgotten } from '../store/forgotten';
import { jobOfPartition } from '../store/format';
import { BadRecord, KEYS_A_READ, type KeyStore, WRITES_AT_ONCE } from '../store/key-store';
import type { Snapshot } from '../store/revised-row';
import type { Row } from '../store/table';
import { ForgetPass } from './forget-pass';
import type { CallOptions, KeysOrGroup } from './options';
import type { RemoteJob } from './remote-job';
import { readGroup, readKeys } from './schedule-input';

/** A worker has told the job of an item's failure within this long. */
const REPORTED_MS = 3 * SECOND;
const MAX_PASSES = 8;

export interface ForgetProgress {
  /** It reads the table until a pass finds nothing more. */
  pass: number;
  rows: number;
  /** How many rows the pass before had. */
  total?: number;
  waitsFor?: 'attempt' | 'run';
}

export type ForgetOptions = KeysOrGroup & CallOptions & { onProgress?(progress: ForgetProgress): void };

export interface Forgotten {
  job: string;
  /** How many of the keys had a record. */
  keys: number;
  /** How many other rows held something of them. */
  rows: number;
}

export async function forget(job: RemoteJob, options: ForgetOptions): Promise<Forgotten> {
  const { name } = job.settings;
  const { keys, group } = readingAt(`Job '${name}'`, () => {
    refuseUnknownKeys(options ?? {}, ['keys', 'group', 'signal', 'onProgress']);
    const { keys, group } = options ?? {};
    if ((keys === undefined) === (group === undefined)) throw new InputError('give either keys or group.');
    return { keys: readKeys([keys ?? []].flat()), group: group === undefined ? undefined : readGroup(group) };
  });
  job.backend.onCall?.({ job: name, call: 'forget', keys: options.keys, group: options.group });
  const forgotten = await new Forgetting(job, options).run(keys, group);
  await job.record('forget', `${forgotten.keys} key(s)${group ? ', as a group' : ''}`);
  return forgotten;
}

class Forgetting {
  private readonly eraser = new Eraser();
  private readonly store: KeyStore;
  /** The records that it has emptied. */
  private readonly records = new Map<string, Snapshot<KeyState>>();
  private progress: ForgetProgress = { pass: 0, rows: 0 };

  constructor(
    private readonly job: RemoteJob,
    private readonly options: ForgetOptions,
  ) {
    this.store = job.newKeyStore();
  }

  async run(keys: string[], group: Group | undefined): Promise<Forgotten> {
    const { job, eraser, store, records } = this;
    for (const key of keys) eraser.add(idOfKey(key), key);
    if (group) eraser.addName(nameOf(group));
    await inParallel([...eraser.ids], (id) => this.mark('key', id), WRITES_AT_ONCE);
    if (group) await this.mark('group', group.id);
    // So that none of its items starts while they are being found.
    if (group) await store.groups.apply(group, { type: 'clear' });
    const rows = new Set<string>();
    let empty: Row[] = [];
    for (let tries = 1; ; tries++) {
      await this.emptyRecords();
      const known = eraser.ids.size;
      const startedAt = job.catalog.clock().at;
      const pass = await this.scan(group);
      empty = pass.emptyGroups;
      for (const row of pass.changed) rows.add(row);
      if (pass.hasClosed && !job.entry.removed) await job.apply({ type: 'worked', hasFiled: true });
      if (pass.openListing) await this.waitForRun(pass.openListing);
      // A key of the group may be on its way.
      else if (empty.some(({ announcedAt }) => Number(announcedAt) >= startedAt))
        await this.wait(SHARED_WRITE_MS, 'attempt');
      else if (pass.changed.size === 0 && eraser.ids.size === known) break;
      if (tries === MAX_PASSES)
        throw new StoreError(
          `${job.place} keeps storing these keys anew. Stop listing or scheduling them, and forget them again.`,
        );
    }
    const { state } = await job.read();
    const erase = async ([id, row]: [string, Snapshot<KeyState>]): Promise<void> => {
      const at = (state.uses?.each ?? row.state?.scheduled?.isKept) && row.state?.next?.from;
      if (at) await markForgotten(job.backend.table, job.storedName, { kind: 'window', id, at });
      await store.erase(id, row);
    };
    await inParallel([...records], erase, WRITES_AT_ONCE);
    await inParallel(empty, (row) => this.eraseGroup(row));
    if (rows.size > 0 && !job.entry.removed) await job.apply({ type: 'erased' });
    return { job: job.settings.name, keys: records.size, rows: rows.size };
  }

  private mark(kind: 'key' | 'group', id: string): Promise<void> {
    const { backend, settings, catalog } = this.job;
    const { at } = catalog.clock();
    return markForgotten(backend.table, storedName(settings), {
      kind,
      id,
      at,
      deleteAfter: at + settings.historyRetentionMs,
    });
  }

  /** It waits for any attempt that is under way, and for a worker to tell of one that has just ended. */
  private async emptyRecords(): Promise<void> {
    const { store, records } = this;
    let endedAt = 0;
    for (let ids = [...this.eraser.ids]; ids.length > 0; ) {
      const busy: string[] = [];
      for (const chunk of chunksOf(ids, KEYS_A_READ)) {
        await store.forEach(chunk, undefined, async (id, from) => {
          const before = from instanceof BadRecord ? undefined : from.state;
          const { key, row } = await store.apply(id, { type: 'forget' }, from, { outlastsRaces: true });
          endedAt = Math.max(endedAt, before?.scheduled?.history[0]?.endedAt ?? 0);
          if (key.scheduled?.current) busy.push(id);
          if (row.state) records.set(id, row);
        });
      }
      ids = busy;
      if (busy.length > 0) await this.wait(SECOND, 'attempt');
    }
    const waitMs = endedAt + REPORTED_MS - this.job.catalog.clock().at;
    if (waitMs > 0) await this.wait(waitMs, 'attempt');
  }

  private async scan(group: Group | undefined): Promise<ForgetPass> {
    const { job, options, records } = this;
    const groups = new Set(
      [group, ...[...records.values()].map(({ state }) => state?.scheduled?.group)].flatMap(
        (each) => each?.id ?? [],
      ),
    );
    const pass = new ForgetPass(job, this.eraser, groups, group);
    this.progress = { pass: this.progress.pass + 1, rows: 0, total: this.progress.rows || undefined };
    for await (const page of job.backend.table.scan()) {
      options.signal?.throwIfAborted();
      const own = page.filter(({ pk }) => jobOfPartition(pk) === job.storedName);
      await inParallel(own, (row) => pass.take(row));
      this.progress.rows += page.length;
      options.onProgress?.({ ...this.progress });
    }
    return pass;
  }

  /** Its workers have the items in memory. */
  private async waitForRun(listing: number): Promise<void> {
    while (await ForgetPass.isOpen(this.job, listing)) await this.wait(SECOND, 'run');
  }

  /** A key that was scheduled since the last pass needs the record, and is not to be forgotten. */
  private async eraseGroup({ pk, sk, announcedAt }: Row): Promise<void> {
    const { table } = this.job.backend;
    for (;;) {
      const { item } = await table.get({ pk, sk });
      if (!item || item.announcedAt !== announcedAt) return;
      await table.delete(item, ['revision', String(item.revision)]);
    }
  }

  private async wait(ms: number, waitsFor: ForgetProgress['waitsFor']): Promise<void> {
    const { signal, onProgress } = this.options;
    onProgress?.({ ...this.progress, waitsFor });
    await this.job.wait(ms, signal);
  }
}

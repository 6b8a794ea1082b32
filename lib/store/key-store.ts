import type { Clock } from '../basics/clock';
import { InputError, messageOf, StoreError } from '../basics/errors';
import { inParallel } from '../basics/parallel';
import { decideKey } from '../core/items/decide-key';
import { SHARED_WRITE_MS } from '../core/items/group';
import { indexTimeOf, type KeyState, mayExpire, TO_FILE } from '../core/items/key';
import type { KeyDecision, KeyEvent } from '../core/items/key-events';
import type { JobState } from '../core/state';
import { type JobSettings, storedName } from '../job/options';
import type { StoreClock } from './clock';
import { dueAttributes, dueTimeText } from './due-index';
import { keyKey, keyPartition } from './format';
import { GroupStore } from './group-store';
import { migrateKey } from './migrations';
import { type Change, RevisedRow, type Snapshot, toSnapshot, type UpdateOptions } from './revised-row';
import type { Key, Table } from './table';

/** For a client. */
export const KEYS_A_READ = 500;
export const WRITES_AT_ONCE = 32;

/** A key's record that no rule can be applied to, as after an edit by hand. */
export class BadRecord extends StoreError {}

/** The records of a job's keys, by `idOfKey`. Each has a partition of its own. */
export class KeyStore {
  private readonly job: string;
  readonly groups: GroupStore;

  constructor(
    private readonly table: Table,
    private readonly clock: Clock,
    private readonly settings: JobSettings,
  ) {
    this.job = storedName(settings);
    this.groups = new GroupStore(table, clock, settings);
  }

  /** With no `clock`, the first is read by itself, since only such a reply tells the store's time. */
  async read(ids: string[], clock?: StoreClock): Promise<(Snapshot<KeyState> | BadRecord)[]> {
    const keys = ids.map((id) => this.keyOf(id));
    const first = clock ? undefined : await this.table.get(keys.shift() as Key);
    const rows = [...(first ? [first.item] : []), ...(await this.table.getMany(keys))];
    return rows.map((row, index) => {
      try {
        return toSnapshot(row, first?.clock ?? (clock as StoreClock), migrateKey);
      } catch (cause) {
        return this.badRecord(ids[index], cause);
      }
    });
  }

  /** For a client. It reads up to `KEYS_A_READ` keys together, and works on a few at a time. */
  async forEach(
    ids: string[],
    clock: StoreClock | undefined,
    work: (id: string, row: Snapshot<KeyState> | BadRecord) => Promise<void>,
  ): Promise<void> {
    const rows = (await this.read(ids, clock)).map((row, index) => ({ id: ids[index] as string, row }));
    await inParallel(rows, ({ id, row }) => work(id, row), WRITES_AT_ONCE);
  }

  /** `job` is asked afresh for each try. A record that is needed no more expires with the job's history. */
  async apply(
    id: string,
    event: KeyEvent,
    from: Snapshot<KeyState> | BadRecord,
    {
      job,
      forgottenTo,
      ...options
    }: UpdateOptions<KeyState> & { job?: () => JobState; forgottenTo?: number },
  ): Promise<KeyDecision & { row: Snapshot<KeyState> }> {
    if (from instanceof BadRecord) throw from;
    const { settings, clock } = this;
    const row = new RevisedRow<KeyState>(this.table, this.keyOf(id), clock, {
      migrate: migrateKey,
      indexed: (state) => dueAttributes(this.job, id, state),
    });
    const decide = (stored: KeyState | undefined, now: StoreClock): Change<KeyState, KeyDecision> => {
      const facts = { settings, job: job?.(), forgottenTo, now: now(), random: clock.random() };
      try {
        const { changed, ...result } = decideKey(stored, event, facts);
        const keptMs = settings.historyRetentionMs + (result.key.last ? settings.maxDurationMs : 0);
        const deleteAfter = mayExpire(result.key, facts.job) ? facts.now.at + keptMs : undefined;
        return {
          write: changed || isMisplaced(result.key, event) ? result.key : undefined,
          deleteAfter,
          result,
        };
      } catch (cause) {
        throw cause instanceof InputError && (event.type === 'schedule' || event.type === 'unschedule')
          ? cause
          : this.badRecord(id, cause);
      }
    };
    let announcedMs: number | undefined;
    const announce = async (key: KeyState): Promise<void> => {
      const [group, at] = [key.scheduled?.group, timeInGroup(key)];
      if (!group || at === undefined) return;
      announcedMs = clock.monotonicMs();
      await this.groups.apply(group, { type: 'announce', at }, { ...options, from: undefined });
    };
    const { result, snapshot } = await row.update(
      async (stored, now) => {
        const change = decide(stored, now);
        if (change.write && isNewsToGroup(stored, change.write, event)) await announce(change.write);
        return change;
      },
      { ...options, from },
    );
    // A worker may have looked for the key too soon.
    if (clock.monotonicMs() - (announcedMs ?? Infinity) > SHARED_WRITE_MS) await announce(result.key);
    return { ...result, row: snapshot };
  }

  /** Deletes a record that `forget` has emptied, unless the key has been used since. */
  async erase(id: string, { trail: [revision] }: Snapshot<KeyState>): Promise<void> {
    if (revision) await this.table.delete(this.keyOf(id), ['revision', revision]);
  }

  /** Moves a bad record back in the due index, where it would hide the keys behind it. */
  async setAside(id: string, until: number): Promise<void> {
    const { item } = await this.table.get(this.keyOf(id));
    if (typeof item?.dueTime !== 'string') return;
    await this.table.put({ ...item, dueTime: dueTimeText(until, id) }, { equals: ['dueTime', item.dueTime] });
  }

  private badRecord(id: string | undefined, cause: unknown): BadRecord {
    const message = `The record '${keyPartition(this.job, id ?? '')}' cannot be used. Restore or delete it: ${messageOf(cause)}`;
    return new BadRecord(message, { cause });
  }

  private keyOf(id: string): Key {
    return keyKey(this.job, id);
  }
}

/** Where its group's part of the index has the key. */
function timeInGroup(key: KeyState | undefined): number | undefined {
  const at = key?.scheduled?.group && indexTimeOf(key.scheduled);
  return at === TO_FILE ? undefined : at;
}

/** A worker that moves a key to a later time tells the group at the end of its turn. */
function isNewsToGroup(before: KeyState | undefined, after: KeyState, event: KeyEvent): boolean {
  const isEarlier = (timeInGroup(after) ?? Infinity) < (timeInGroup(before) ?? Infinity);
  return isEarlier || event.type === 'schedule' || isMisplaced(after, event);
}

/** A client of 0.3.0 keeps a key's group, and puts it in the index with the keys that have none. */
function isMisplaced(key: KeyState, event: KeyEvent): boolean {
  return event.type === 'claim' && !event.group && timeInGroup(key) !== undefined;
}

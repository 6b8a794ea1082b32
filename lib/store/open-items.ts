// A job's open items. Each batch that has some keeps them in a record of its own, and has a small row in one index.
// The worker that finishes a batch stores them. A scheduled item is a batch of one, and its key says what to file until
// a worker has done that. So an application writes nothing but keys and groups.

import type { Clock } from '../basics/clock';
import { inParallel } from '../basics/parallel';
import { DAY } from '../basics/time';
import { originOf, wasCutShort } from '../core/items/item-result';
import { idOfKey, type Origin, parseEntry } from '../core/items/listing';
import { type OpenBatch, summariseBatch, sumOfOpen } from '../core/items/open';
import type { OpenSummary } from '../core/items/summary';
import { fromRow, jobPartition } from './format';
import { RevisedRow } from './revised-row';
import type { Key, Table } from './table';

/** A record that has become empty is kept this long, so that a write that arrives late cannot bring its items back. */
const EMPTY_RETENTION_MS = DAY;
const NO_ORIGIN: Origin = { tick: { at: 0, trigger: 'schedule' }, window: { from: undefined, to: 0 } };

export class OpenItemStore {
  constructor(
    private readonly table: Table,
    private readonly clock: Clock,
    private readonly job: string,
  ) {}

  /** The batch that a row is the record or the summary of, if it is either. */
  batchOf({ pk, sk }: Key): string | undefined {
    if (pk === this.indexPartition) return sk;
    return sk === 'open' ? pk.slice(`${jobPartition(this.job)}#`.length) : undefined;
  }

  /** To repeat this is harmless, as it is for `close`. */
  add(id: string, batch: OpenBatch): Promise<void> {
    return this.change(id, (stored, now) => (stored ? undefined : { ...batch, openedAt: now }));
  }

  /** A batch that is yet to be added is left empty, so that a slower writer cannot add it after all. */
  close(id: string, ids: string[]): Promise<void> {
    return this.change(id, (stored = { origin: NO_ORIGIN, items: [] }) => {
      const items = stored.items.filter(({ entry }) => !ids.includes(idOfKey(parseEntry(entry).key)));
      return items.length < stored.items.length || stored.origin === NO_ORIGIN
        ? { ...stored, items }
        : undefined;
    });
  }

  async read(id: string): Promise<OpenBatch | undefined> {
    return (await this.record(id).read()).state;
  }

  async summarise(): Promise<OpenSummary> {
    const rows: OpenSummary[] = [];
    for await (const { summary } of this.rows(true)) rows.push(summary);
    return sumOfOpen(rows);
  }

  /** Oldest first. */
  async *batches(): AsyncIterable<OpenBatch & { id: string }> {
    for await (const { id } of this.rows(false)) {
      const { state } = await this.record(id).read();
      if (state) yield { ...state, id };
    }
  }

  /** The keys whose items were cut short or never started, each with the start of its window. The oldest, if there are more. */
  async waitingKeys(limit: number): Promise<Map<string, number>> {
    const rows: { id: string; summary: OpenSummary }[] = [];
    for await (const row of this.rows(false)) if (row.summary.from !== undefined) rows.push(row);
    rows.sort((a, b) => (a.summary.from ?? 0) - (b.summary.from ?? 0));
    const since = new Map<string, number>();
    await inParallel(rows, async ({ id }) => {
      const { state } = since.size < limit ? await this.record(id).read() : {};
      for (const item of state?.items ?? [])
        if (state && wasCutShort(item.result))
          since.set(parseEntry(item.entry).key, originOf(item, state.origin).window.from ?? 0);
    });
    return since;
  }

  private async *rows(descending: boolean): AsyncIterable<{ id: string; summary: OpenSummary }> {
    for await (const row of this.table.query(this.indexPartition, { descending })) {
      const summary = fromRow<OpenSummary>(row);
      if (sizeOf(summary) > 0) yield { id: row.sk, summary };
    }
  }

  /** The record first, and then its row. A batch only loses items, so the row with the lowest count is the latest. */
  private async change(
    id: string,
    edit: (stored: OpenBatch | undefined, now: number) => OpenBatch | undefined,
  ): Promise<void> {
    const { snapshot, now } = await this.record(id).update((stored, clock) => {
      const write = edit(stored, clock().earliest);
      return { write, deleteAfter: expiryOf(write?.items.length, clock().at), result: undefined };
    });
    if (!snapshot.state) return;
    const summary = summariseBatch(snapshot.state);
    const row = new RevisedRow<OpenSummary>(this.table, { pk: this.indexPartition, sk: id }, this.clock);
    await row.update((stored) => ({
      write: !stored || sizeOf(summary) < sizeOf(stored) ? summary : undefined,
      deleteAfter: expiryOf(sizeOf(summary), now.at),
      result: undefined,
    }));
  }

  private record(id: string): RevisedRow<OpenBatch> {
    return new RevisedRow(this.table, { pk: `${jobPartition(this.job)}#${id}`, sk: 'open' }, this.clock);
  }

  private get indexPartition(): string {
    return `${jobPartition(this.job)}#open`;
  }
}

function sizeOf({ count, skipped }: OpenSummary): number {
  return count + (skipped?.count ?? 0);
}

function expiryOf(count: number | undefined, now: number): number | undefined {
  return count === 0 ? now + EMPTY_RETENTION_MS : undefined;
}

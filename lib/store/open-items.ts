// A job's open items. Each batch that has some keeps them in a record of its own, and has a small row in one index.

import type { Clock } from '../basics/clock';
import { inParallel } from '../basics/parallel';
import { DAY } from '../basics/time';
import { originOf, wasCutShort } from '../core/fan-out/item-result';
import { parseEntry } from '../core/fan-out/listing';
import { type OpenBatch, summariseBatch, sumOfOpen } from '../core/fan-out/open';
import type { OpenSummary } from '../core/fan-out/summary';
import { fromRow, jobPartition } from './format';
import { RevisedRow } from './revised-row';
import type { Table } from './table';

/** A record that has become empty is kept this long, so that a write that arrives late cannot bring its items back. */
const EMPTY_RETENTION_MS = DAY;

export class OpenItemStore {
  constructor(
    private readonly table: Table,
    private readonly clock: Clock,
    private readonly job: string,
  ) {}

  /** To repeat this is harmless, as it is for `close`. */
  add(id: string, batch: OpenBatch): Promise<void> {
    return this.change(id, (stored, now) => (stored ? undefined : { ...batch, openedAt: now }));
  }

  close(id: string, keys: string[]): Promise<void> {
    return this.change(id, (stored) => {
      const items = stored?.items.filter(({ entry }) => !keys.includes(parseEntry(entry).key)) ?? [];
      return stored && items.length < stored.items.length ? { ...stored, items } : undefined;
    });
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
      if (summary.count > 0) yield { id: row.sk, summary };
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
      write: !stored || summary.count < stored.count ? summary : undefined,
      deleteAfter: expiryOf(summary.count, now.at),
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

function expiryOf(count: number | undefined, now: number): number | undefined {
  return count === 0 ? now + EMPTY_RETENTION_MS : undefined;
}

// Every batch and lane has a partition of its own, so that none takes a write for each item.
import type { Clock } from '../basics/clock';
import { StoreError } from '../basics/errors';
import { type BatchState, liveResultAt, newBatch } from '../core/fan-out/batch';
import type { Listed } from '../core/fan-out/item-result';
import { type Lane, laneIn, NO_LISTING } from '../core/fan-out/lane';
import { type ItemEntry, parseEntry } from '../core/fan-out/listing';
import type { Listing } from '../core/fan-out/summary';
import type { ItemsAway } from '../core/state';
import type { StoreClock } from './clock';
import { fromRow, jobPartition, toRow } from './format';
import { migrateBatch } from './migrations';
import { decodeRow, RevisedRow, type Snapshot, toSnapshot } from './revised-row';
import type { Key, Table } from './table';

/** The batches of one listing. */
export class ItemStore {
  constructor(
    private readonly table: Table,
    private readonly clock: Clock,
    private readonly job: string,
    private readonly listing: Pick<Listing, 'id' | 'expiresAt'>,
  ) {}

  writeBatches(first: number, batches: ItemEntry[][]): Promise<void> {
    const { expiresAt } = this.listing;
    return this.table.putMany(
      batches.map((entries, index) => toRow(this.batchKey(first + index, 'items'), { entries }, expiresAt)),
    );
  }

  /** `row` holds how the items stand, once a worker has come to them. */
  async openBatch(
    batch: number,
    clock: StoreClock,
  ): Promise<{ entries: ItemEntry[]; row: Snapshot<BatchState> }> {
    const [items, results] = await this.table.getMany([
      this.batchKey(batch, 'items'),
      this.batchKey(batch, 'results'),
    ]);
    if (!items)
      throw new StoreError(
        `Job '${this.job}' no longer has the items of that run. They expire with its history.`,
      );
    return {
      entries: fromRow<{ entries: ItemEntry[] }>(items).entries,
      row: toSnapshot(results, clock, migrateBatch),
    };
  }

  async readBatch(batch: number): Promise<Listed[]> {
    const { entries, row } = await this.openBatch(batch, () => ({ earliest: 0, at: 0, latest: 0 }));
    const { state = newBatch(entries.length) } = row;
    return entries.map((entry, position) => ({
      entry,
      key: parseEntry(entry).key,
      result: liveResultAt(state, position),
    }));
  }

  batch(batch: number): RevisedRow<BatchState> {
    return new RevisedRow(this.table, this.batchKey(batch, 'results'), this.clock, { migrate: migrateBatch });
  }

  private batchKey(batch: number, sk: 'items' | 'results'): Key {
    return { pk: `${jobPartition(this.job)}#${this.listing.id}#batch-${batch}`, sk };
  }
}

/** A job's lanes, as they stand with one listing, or with none. */
export class LaneStore {
  constructor(
    private readonly table: Table,
    private readonly clock: Clock,
    private readonly job: string,
    private readonly away?: ItemsAway,
  ) {}

  lane(index: number): RevisedRow<Lane> {
    return new RevisedRow(this.table, this.keyOf(index), this.clock);
  }

  async read(indexes = indexesUpTo(this.away?.listing.lanes ?? 0)): Promise<Lane[]> {
    const rows = await this.table.getMany(indexes.map((index) => this.keyOf(index)));
    return rows.map((row) => laneIn(row && decodeRow<Lane>(row).state, this.away?.listing ?? NO_LISTING));
  }

  private keyOf(index: number): Key {
    // Under format 2, each listing had lanes of its own.
    const listing = !this.away || this.away.keepsOpen ? '' : `#${this.away.listing.id}`;
    return { pk: `${jobPartition(this.job)}${listing}#lane-${index}`, sk: 'lane' };
  }
}

export const indexesUpTo = (count: number): number[] => Array.from({ length: count }, (_, index) => index);

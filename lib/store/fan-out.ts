// Every key, batch and lane has a partition of its own, so that none takes a write for each item.
import type { Clock } from '../basics/clock';
import { StoreError } from '../basics/errors';
import { type ItemResult, isFinal, type Listed, PENDING } from '../core/fan-out/item-result';
import { type KeyState, resultIn } from '../core/fan-out/key';
import { emptyLane, type Lane } from '../core/fan-out/lane';
import { type ItemEntry, idOfKey, parseEntry } from '../core/fan-out/listing';
import type { Listing } from '../core/fan-out/summary';
import type { StoreClock } from './clock';
import { fromRow, jobPartition, toRow } from './format';
import { decodeRow, RevisedRow, type Snapshot, toSnapshot } from './revised-row';
import type { Key, Table } from './table';

export const NEW_KEY: KeyState = { fence: 0 };

/** The records of one listing, and of its job's keys. */
export class ItemStore {
  constructor(
    private readonly table: Table,
    private readonly clock: Clock,
    private readonly job: string,
    private readonly listing: Pick<Listing, 'id' | 'expiresAt'>,
  ) {}

  writeBatches(first: number, batches: ItemEntry[][]): Promise<void> {
    return this.table.putMany(
      batches.map((entries, index) =>
        toRow(this.batchKey(first + index, 'items'), { entries }, this.listing.expiresAt),
      ),
    );
  }

  /** With the results that were last stored. */
  async readBatch(batch: number): Promise<Listed[]> {
    const [items, saved] = await this.table.getMany([
      this.batchKey(batch, 'items'),
      this.batchKey(batch, 'results'),
    ]);
    if (!items)
      throw new StoreError(
        `Job '${this.job}' no longer has the items of that run. They expire with its history.`,
      );
    const { results = [] } = saved ? fromRow<{ results: ItemResult[] }>(saved) : {};
    return fromRow<{ entries: ItemEntry[] }>(items).entries.map((entry, index) => ({
      entry,
      key: parseEntry(entry).key,
      result: results[index] ?? PENDING,
    }));
  }

  /** As the keys have them, which is later than the stored results while a worker is on the batch, or if it died. */
  async readLiveBatch(batch: number): Promise<Listed[]> {
    const items = await this.readBatch(batch);
    const stored = await this.table.getMany(items.map(({ key }) => this.keyKey(key)));
    return items.map((item, index) => {
      const live = stored[index] && resultIn(decodeRow<KeyState>(stored[index]).state, this.listing.id);
      return live && live !== PENDING ? { ...item, result: live } : item;
    });
  }

  /** Results only move forward, so a write that arrives late undoes nothing. */
  async writeResults(batch: number, items: Listed[]): Promise<void> {
    const results = items.map(({ result }) => result);
    const steps = stepsIn(results);
    const record = new RevisedRow<{ results: ItemResult[] }>(
      this.table,
      this.batchKey(batch, 'results'),
      this.clock,
    );
    await record.update(
      (stored) => ({
        write: steps > stepsIn(stored?.results ?? []) ? { results } : undefined,
        deleteAfter: this.listing.expiresAt,
        result: undefined,
      }),
      { patient: true },
    );
  }

  lane(index: number): RevisedRow<Lane> {
    return new RevisedRow(this.table, this.laneKey(index), this.clock);
  }

  async readLanes(indexes: number[]): Promise<Lane[]> {
    const items = await this.table.getMany(indexes.map((index) => this.laneKey(index)));
    return items.map((item) => (item ? decodeRow<Lane>(item).state : emptyLane()));
  }

  key(key: string): RevisedRow<KeyState> {
    return new RevisedRow(this.table, this.keyKey(key), this.clock);
  }

  async readKeys(keys: string[], clock: StoreClock): Promise<Map<string, Snapshot<KeyState>>> {
    const items = await this.table.getMany(keys.map((key) => this.keyKey(key)));
    return new Map(keys.map((key, index) => [key, toSnapshot<KeyState>(items[index], clock)]));
  }

  private batchKey(batch: number, sk: 'items' | 'results'): Key {
    return { pk: `${jobPartition(this.job)}#${this.listing.id}#batch-${batch}`, sk };
  }

  private laneKey(index: number): Key {
    return { pk: `${jobPartition(this.job)}#${this.listing.id}#lane-${index}`, sk: 'lane' };
  }

  private keyKey(key: string): Key {
    return { pk: `${jobPartition(this.job)}#key#${idOfKey(key)}`, sk: 'key' };
  }
}

function stepsIn(results: ItemResult[]): number {
  return results.reduce(
    (sum, result) =>
      sum + 3 * result.attempts + Number(result.outcome === 'retrying') + 2 * Number(isFinal(result)),
    0,
  );
}

export const indexesUpTo = (count: number): number[] => Array.from({ length: count }, (_, index) => index);

import type { Clock } from '../basics/clock';
import { type KeyState, mayExpire } from '../core/fan-out/key';
import type { StoreTime } from '../core/lease';
import { dueTimeOf } from '../core/scheduled/state';
import type { StoreClock } from './clock';
import { DueIndex, dueAttributes } from './due-index';
import { keyPartition } from './format';
import { RevisedRow, type Snapshot, toSnapshot, type UpdateOptions } from './revised-row';
import type { Key, Table } from './table';

/** The records of a job's keys, by `idOfKey`. Each has a partition of its own. */
export class KeyStore {
  readonly index: DueIndex;
  /** By how many the pending keys have grown, since that was last stored. */
  private growth = 0;

  constructor(
    private readonly table: Table,
    private readonly clock: Clock,
    private readonly job: string,
  ) {
    this.index = new DueIndex(table, job);
  }

  row(id: string): RevisedRow<KeyState> {
    return new RevisedRow(this.table, this.keyOf(id), this.clock, {
      indexed: ({ scheduled }) => dueAttributes(this.job, id, scheduled),
    });
  }

  async read(ids: string[], clock: StoreClock): Promise<Snapshot<KeyState>[]> {
    const rows = await this.table.getMany(ids.map((id) => this.keyOf(id)));
    return rows.map((row) => toSnapshot(row, clock));
  }

  /** For a change to what is scheduled. A key that has no more to do expires after `retentionMs`. */
  async change<Result>(
    id: string,
    rule: (state: KeyState, now: StoreTime) => { write?: KeyState; result: Result },
    { retentionMs, ...options }: UpdateOptions<KeyState> & { retentionMs: number },
  ): Promise<{ result: Result; snapshot: Snapshot<KeyState> }> {
    const isPending = ({ scheduled }: KeyState): number => Number(dueTimeOf(scheduled) !== undefined);
    const { result: change, snapshot } = await this.row(id).update((stored = { fence: 0 }, clock) => {
      const now = clock();
      const { write, result } = rule(stored, now);
      // Whether a listed item's code read its window is not known here.
      const expires = write && !write.last && mayExpire(write, undefined);
      return {
        write,
        deleteAfter: expires ? now.at + retentionMs : undefined,
        result: { result, growth: isPending(write ?? stored) - isPending(stored) },
      };
    }, options);
    this.growth += change.growth;
    return { result: change.result, snapshot };
  }

  async storeCount(): Promise<void> {
    const { growth } = this;
    this.growth = 0;
    if (growth !== 0) await this.index.addToCount(growth, this.clock.random());
  }

  private keyOf(id: string): Key {
    return { pk: keyPartition(this.job, id), sk: 'key' };
  }
}

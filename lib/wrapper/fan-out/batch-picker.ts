import { unfinishedBatches } from '../../core/fan-out/lane';
import { indexesUpTo } from '../../store/fan-out';
import type { HeldLane } from './held-lane';

/** A worker helps only the lanes that follow its own, or 500 workers would each read 500 lanes. */
const MAX_HELPED = 50;

/** Chooses a worker's next batch: its lane's own in order, and then those that other lanes would come to last. */
export class BatchPicker {
  /** For each batch that it has left: when an item of it can next be claimed. */
  private readonly leftUntil = new Map<number, number>();
  private othersLeft?: number[];

  constructor(private readonly lane: HeldLane) {}

  /** When a batch that it has left is next worth a visit. Infinity if none is. */
  get nextAt(): number {
    return [...this.leftUntil.values()].reduce((a, b) => Math.min(a, b), Number.POSITIVE_INFINITY);
  }

  leave(batch: number, until: number): void {
    this.leftUntil.set(batch, until);
    this.othersLeft = this.othersLeft?.filter((each) => each !== batch);
  }

  /** `isStale`: it has been at work for a while, so other lanes may have moved on. */
  async next(isStale: boolean): Promise<number | undefined> {
    const { latest } = this.lane.clock();
    const own = this.lane.batches.find((batch) => (this.leftUntil.get(batch) ?? 0) <= latest);
    const due = own ?? [...this.leftUntil].find(([, until]) => until <= latest)?.[0];
    if (due !== undefined) return due;
    if (isStale || !this.othersLeft) this.othersLeft = await this.readOthers();
    return this.othersLeft[0];
  }

  private async readOthers(): Promise<number[]> {
    const { index, store, context } = this.lane;
    const { listing, firstBatch, keepsOpen } = context.away;
    // A worker of format 2 claims nothing, so only its lane's lease keeps others from its items.
    const count = keepsOpen ? Math.min(listing.lanes - 1, MAX_HELPED) : 0;
    const indexes = indexesUpTo(count).map((step) => (index + step + 1) % listing.lanes);
    return (await store.read(indexes))
      .map((lane, at) => unfinishedBatches(lane, listing, indexes[at] ?? 0, firstBatch).reverse())
      .sort((a, b) => b.length - a.length)
      .flat()
      .filter((batch) => !this.leftUntil.has(batch));
  }
}

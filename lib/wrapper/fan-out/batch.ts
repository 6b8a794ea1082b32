import { inParallel } from '../../basics/parallel';
import {
  type BatchState,
  type Claim,
  claimItems,
  claimOf,
  isFinished,
  newBatch,
  nextClaimAt,
  recordResults,
  resultAt,
} from '../../core/fan-out/batch';
import {
  failureOf,
  hasFailed,
  type ItemResult,
  isFinal,
  isLeftOpen,
  type Listed,
  PENDING,
  tallyOf,
} from '../../core/fan-out/item-result';
import type { BatchRun } from '../../core/fan-out/key';
import { parseEntry } from '../../core/fan-out/listing';
import { storedName } from '../../job/options';
import { ItemStore } from '../../store/fan-out';
import { OpenItemStore } from '../../store/open-items';
import type { Snapshot } from '../../store/revised-row';
import type { HeldLane } from './held-lane';
import { Keys } from './keys';

/** One worker's view of a batch. Other workers may have claims on it too. */
export class Batch {
  readonly keys: Keys;
  /** The worker's own. */
  claim?: Claim;
  private ended = new Map<number, ItemResult>();

  /** `fence`: no item of an earlier run had a higher one. */
  static async open(lane: HeldLane, index: number, run: BatchRun, fence = 0): Promise<Batch> {
    const { host, settings, away } = lane.context;
    const store = new ItemStore(host.table, host.clock, storedName(settings), away.listing);
    const { entries, row } = await store.openBatch(index, lane.clock);
    const items = entries.map((entry) => ({ entry, key: parseEntry(entry).key, result: PENDING }));
    return new Batch(lane, store, index, run, fence, items, row);
  }

  private constructor(
    private readonly lane: HeldLane,
    private readonly store: ItemStore,
    private readonly index: number,
    readonly run: BatchRun,
    private readonly fence: number,
    private readonly items: Listed[],
    private row: Snapshot<BatchState>,
  ) {
    this.keys = new Keys(lane);
  }

  private get state(): BatchState {
    return this.row.state ?? newBatch(this.items.length);
  }

  /** Infinity if nothing is left for this worker. */
  get nextClaimAt(): number {
    return nextClaimAt(this.state, this.lane.clock());
  }

  itemAt(position: number): Listed {
    return { ...(this.items[position] as Listed), result: resultAt(this.state, position) };
  }

  /** The next write stores it. */
  end(position: number, result: ItemResult): void {
    const { news } = this.lane;
    this.ended.set(position, result);
    news.ended += Number(isFinal(result));
    news.failed += Number(hasFailed(result));
    if (hasFailed(result) || result.outcome === 'retrying')
      news.failure = failureOf({ ...this.itemAt(position), result });
  }

  /** Stores the results so far, and in the same write claims up to this many items. */
  async claimNext(count: number, purpose: 'run' | 'mark'): Promise<Claim | undefined> {
    const { lease, clock } = this.lane;
    if (this.keys.isEmpty && (purpose === 'mark' || this.nextClaimAt <= clock().latest))
      await this.keys.read(this.items.filter((_, position) => !isFinal(resultAt(this.state, position))));
    const fence = Math.max(this.fence, this.run.listing, this.keys.highestFence);
    await this.write([], (state) => claimItems(state, { lease, count, purpose, fence }, clock()));
    const { claim } = this;
    // Another worker may have written the key of any item that has been started.
    const started = claim?.items
      .map((position) => this.itemAt(position))
      .filter(({ result }) => result !== PENDING || claim.purpose === 'lost');
    await this.keys.read(started ?? []);
    return claim;
  }

  /** Stores the results so far, and gives back the rest of the claim but for these items. */
  record(keeps: number[] = []): Promise<void> {
    return this.write(keeps, (state) => state);
  }

  /** For a claim whose items are not to run: they were lost, or the run has an `action`. */
  endUnrun({ items, fence, purpose }: Claim): Promise<void> {
    return inParallel(items, async (position) => {
      const item = this.itemAt(position);
      this.end(
        position,
        await (purpose === 'lost'
          ? this.keys.endLost(item, this.run, fence)
          : this.keys.mark(item, this.run)),
      );
    });
  }

  /** Does nothing unless every item has its outcome. Two workers may both do it. */
  async finish(): Promise<void> {
    if (!isFinished(this.state)) return;
    const items = this.items.map((_, position) => this.itemAt(position));
    await this.saveOpenItems(items);
    await this.lane.finish(this.index, { ...tallyOf(items), fence: this.state.fence });
  }

  private async write(keeps: number[], next: (state: BatchState) => BatchState): Promise<void> {
    const { claim, ended, lane } = this;
    const { away, onFault } = lane.context;
    this.ended = new Map();
    const { snapshot } = await this.store.batch(this.index).update(
      (stored = newBatch(this.items.length)) => {
        const state = next(claim ? recordResults(stored, claim, ended, keeps) : stored);
        return {
          write: state === stored ? undefined : state,
          deleteAfter: away.listing.expiresAt,
          result: undefined,
        };
      },
      { patient: true, from: this.row, onFault },
    );
    this.row = snapshot;
    this.claim = claimOf(this.state, lane.lease.owner);
  }

  /** An item that is open again joins this batch before it leaves its old one, so it is never in neither. */
  private async saveOpenItems(all: Listed[]): Promise<void> {
    const { host, settings } = this.lane.context;
    const open = new OpenItemStore(host.table, host.clock, storedName(settings));
    const items = all.filter(isLeftOpen).map(({ entry, result }) => ({ entry, result }));
    const { id, origin } = this.run;
    if (id && items.length > 0) await open.add(id, { origin, items });
    await inParallel([...new Set(all.flatMap(({ result }) => result.closes ?? []))], (earlier) =>
      open.close(
        earlier,
        all.flatMap(({ key, result }) => (result.closes === earlier ? key : [])),
      ),
    );
  }
}

/** Ends all of a lane's own items that are left, for a run with an `action`. Resolves to whether it came to them all. */
export async function endLaneUnrun(
  lane: HeldLane,
  runOf: (batch: number) => BatchRun,
  hasTime: () => boolean,
): Promise<boolean> {
  for (const index of lane.batches) {
    if (!hasTime()) return false;
    const batch = await Batch.open(lane, index, runOf(index));
    while (await batch.claimNext(Number.POSITIVE_INFINITY, 'mark'))
      await batch.endUnrun(batch.claim as Claim);
    await batch.finish();
  }
  return true;
}

import { awaitFor } from '../../basics/clock';
import { MINUTE, SECOND } from '../../basics/time';
import type { Claim } from '../../core/items/batch';
import type { Group } from '../../core/items/group';
import { failureOf, hasFailed, isFinal, type Listed } from '../../core/items/item-result';
import { feedOf, type Item } from '../../core/items/key';
import type { KeyDecision, KeyEvent } from '../../core/items/key-events';
import {
  addNews,
  finishBatch,
  type Lane,
  type LaneNews,
  laneIn,
  unfinishedBatches,
} from '../../core/items/lane';
import type { Listing, Tally } from '../../core/items/summary';
import type { ItemsAway, Run } from '../../core/run-state';
import { indexesUpTo } from '../../store/listings';
import { Batch, type BatchContext } from './batch';
import type { ClaimedItem, ItemFeed } from './feed';
import type { Worker } from './worker';

/** A worker helps only the lanes that follow its own, or 500 workers would each read 500 lanes. */
const MAX_HELPED = 50;
const SHOW_EVERY_MS = 2 * SECOND;

/** Feeds a worker with the items that a run has listed: its lane's own batches, and then those that other lanes would come to last. */
export class ListedFeed implements ItemFeed {
  /** It has claimed items, so the run is not over until this worker's process is. */
  hasJoined = false;
  readonly listing: Listing;
  private readonly context: BatchContext;
  private batch?: Batch;
  /** For each batch that it has left: when an item of it can next be claimed. */
  private readonly leftUntil = new Map<number, number>();
  private othersLeft?: number[];
  private nextAt: number;
  private news: LaneNews = { ended: 0, failed: 0 };
  private shownAt = 0;

  /** `isCalled`: the coordinator has sent for this worker, so there is work whatever its lane last found. */
  constructor(
    private readonly worker: Worker,
    readonly run: Run,
    away: ItemsAway,
    isCalled: boolean,
  ) {
    const { lane } = worker;
    this.listing = away.listing;
    this.context = { run, away, lease: lane.lease, keys: worker.newKeys() };
    this.nextAt = isCalled ? 0 : (lane.stateIn(away.listing).retryAt ?? 0);
  }

  get reasonToStop(): string | undefined {
    const { run } = this.worker.check.state;
    if (run?.away?.kind !== 'items' || run.away.listing.id !== this.listing.id) return 'its run is over';
    return run.phase.name === 'stopping' ? run.phase.request.note : undefined;
  }

  get mayStart(): boolean {
    const { scope } = this.worker;
    return !this.reasonToStop && scope.now() < this.run.attemptStartedAt + scope.job.settings.maxDurationMs;
  }

  get waitMs(): number {
    return this.mayStart ? Math.max(0, this.nextAt - this.worker.lane.clock().latest) : Infinity;
  }

  async step(): Promise<void> {
    const { worker } = this;
    const batch = this.batch ?? (await this.openNext());
    if (!batch) return;
    const claim = await batch.claimNext(worker.claimSize, 'run');
    if (!claim) return this.leave(batch);
    // Other lanes may move on meanwhile.
    this.othersLeft = undefined;
    if (claim.purpose === 'lost') await this.endLost(batch, claim);
    else
      await worker.runClaim(
        this,
        claim.items.map((position) => this.claimed(batch, position, claim.fence)),
      );
    await this.show();
  }

  async rest(): Promise<void> {
    const { batch } = this;
    await batch?.record();
    if (batch && batch.nextClaimAt > this.worker.lane.clock().latest) await this.leave(batch);
    await this.show();
  }

  /** What the lane is to keep once its worker has gone. A lane whose own batches are with other workers looks again later. */
  leftIn(stored: Lane, waitMs: number, closing: Pick<Tally, 'note' | 'warning'>): Lane {
    const now = this.worker.lane.clock();
    const lane = laneIn(stored, this.listing);
    if (lane.listing !== this.listing.id) return stored;
    const inMs = Number.isFinite(waitMs) ? waitMs : this.ownBatches.length > 0 ? MINUTE : undefined;
    const retryAt = inMs === undefined ? undefined : Math.ceil(now.at + inMs);
    return { ...addNews(lane, { ...this.news, ...closing }, now), retryAt };
  }

  private get ownBatches(): number[] {
    const { lane } = this.worker;
    return unfinishedBatches(
      lane.stateIn(this.listing),
      this.listing,
      lane.index,
      this.context.away.firstBatch,
    );
  }

  /** The lane names the batch before any claim is made there, so that the due feed can find the claim. */
  private async openNext(): Promise<Batch | undefined> {
    const index = await this.pick();
    if (index === undefined) {
      this.nextAt = [...this.leftUntil.values()].reduce((a, b) => Math.min(a, b), Infinity);
      return undefined;
    }
    const batch = await Batch.open(this.context, index);
    if (batch.nextClaimAt > this.worker.lane.clock().latest) return void (await this.leave(batch));
    this.hasJoined = true;
    await this.write((lane) => ({
      ...lane,
      batch: index,
      retryAt: undefined,
      lease: lane.lease && { ...lane.lease, isListed: true },
    }));
    this.batch = batch;
    return batch;
  }

  private async pick(): Promise<number | undefined> {
    const { lane } = this.worker;
    const isDue = (batch: number): boolean => (this.leftUntil.get(batch) ?? 0) <= lane.clock().latest;
    // The lane's last worker may have lost a claim in its last batch.
    const last = lane.stateIn(this.listing).batch ?? [];
    const due = [last, this.ownBatches, [...this.leftUntil.keys()]].flat().find(isDue);
    if (due !== undefined) return due;
    this.othersLeft ??= await this.readOthers();
    return this.othersLeft.find((batch) => !this.leftUntil.has(batch));
  }

  private async readOthers(): Promise<number[]> {
    const { listing } = this;
    const { lane } = this.worker;
    const count = Math.min(listing.lanes, listing.batches);
    const indexes = indexesUpTo(Math.min(count, MAX_HELPED)).map((step) => (lane.index + step + 1) % count);
    return (await lane.store.read(indexes, listing))
      .map((each, at) =>
        unfinishedBatches(each, listing, indexes[at] ?? 0, this.context.away.firstBatch).reverse(),
      )
      .sort((a, b) => b.length - a.length)
      .flat();
  }

  private async leave(batch: Batch): Promise<void> {
    const { listing } = this;
    const { lane } = this.worker;
    const { index, state } = batch;
    this.batch = undefined;
    this.leftUntil.set(index, batch.nextClaimAt);
    this.news.fence = Math.max(this.news.fence ?? 0, state.fence);
    const tally = await batch.finish();
    if (!tally) return;
    const finish = (each: Lane): Lane => finishBatch(each, listing, index, tally);
    if (index % listing.lanes === lane.index) await this.write(finish);
    else await lane.store.update(index % listing.lanes, listing, finish, { patient: true });
  }

  private async endLost(batch: Batch, claim: Claim): Promise<void> {
    // The dead worker may have read its window since this one last looked.
    await this.worker.check.refresh();
    await batch.endUnrun(claim);
    await batch.record();
    for (const position of claim.items) this.note(batch.itemAt(position));
  }

  private claimed(batch: Batch, position: number, fence: number): ClaimedItem {
    const { key } = batch.itemAt(position);
    const apply = async (event: (item: Item) => KeyEvent): Promise<KeyDecision> => {
      const decision = await batch.apply(position, event);
      if (decision.result) this.note({ key, result: decision.result });
      return decision;
    };
    const { groups } = this.worker;
    let group: Group | undefined;
    return {
      begin: async () => {
        group = await this.groupOf(batch.itemAt(position));
        const isGroupFull = group && !(await groups.enter(group));
        const { call } = await apply((item) => ({ type: 'begin', item, fence, group, isGroupFull }));
        if (group && !call) await groups.leave(group);
        return call;
      },
      end: async (ending) => {
        const event = (item: Item): KeyEvent => ({ type: 'end', item, fence, ending });
        // The item of a process that could not be killed stays claimed.
        const item = batch.itemAt(position);
        await (ending.survived ? this.context.keys.apply(item.id, event(item)) : apply(event));
      },
      leave: async () => void (group && (await groups.leave(group))),
      keepAlone: async (calling) => {
        if (!calling || (batch.claim?.items.length ?? 0) > 1) await batch.record([position]);
        // Meanwhile the earlier results are shown.
        const { clock } = this.worker.scope.host;
        if (calling && (await this.show()) && !(await awaitFor(clock, SHOW_EVERY_MS, calling)))
          await this.show();
      },
    };
  }

  /** The redo of a scheduled item counts towards its group's concurrency. An operator has asked, so it ignores the group's delay. */
  private async groupOf(item: Item & { id: string }): Promise<Group | undefined> {
    const { groups } = this.worker;
    const { group } = this.context.keys.stateOf(item.id)?.scheduled ?? {};
    if (!group || feedOf(item) === 'listed') return undefined;
    await groups.read([group.id]);
    return { ...group, clearedAt: groups.stateOf(group.id)?.clearedAt };
  }

  private note(item: Pick<Listed, 'key' | 'result'>): void {
    const { result } = item;
    this.news.ended += Number(isFinal(result));
    this.news.failed += Number(hasFailed(result));
    if (hasFailed(result) || result.outcome === 'retrying') this.news.failure = failureOf(item);
    // The run's outcome tells of success, and a million lines that say so too would only cost money.
    if (result.outcome !== 'succeeded') this.worker.runner.log(item.key, result, this.run.tick);
  }

  /** Lets `status` and the sweeper see the news, unless they have just had some. Resolves to whether any is left. */
  private async show(): Promise<boolean> {
    const hasNews = this.news.ended > 0 || this.news.failure !== undefined;
    if (!hasNews || this.worker.lane.clock().at - this.shownAt < SHOW_EVERY_MS) return hasNews;
    await this.write((lane) => lane);
    return false;
  }

  private write(change: (lane: Lane) => Lane): Promise<void> {
    const { news } = this;
    this.news = { ended: 0, failed: 0 };
    this.shownAt = this.worker.lane.clock().at;
    return this.worker.lane.update(this.listing, (lane, now) => change(addNews(lane, news, now)));
  }
}

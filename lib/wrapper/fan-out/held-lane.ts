import { SECOND } from '../../basics/time';
import {
  addNews,
  finishBatch,
  type Lane,
  type LaneNews,
  type LaneUse,
  laneIn,
  takeLane,
  unfinishedBatches,
} from '../../core/fan-out/lane';
import { emptyTally, sumOf } from '../../core/fan-out/listing';
import type { Tally } from '../../core/fan-out/summary';
import type { Lease } from '../../core/lease';
import type { ItemsAway } from '../../core/state';
import { type JobSettings, storedName } from '../../job/options';
import type { StoreClock } from '../../store/clock';
import { LaneStore } from '../../store/fan-out';
import type { Snapshot } from '../../store/revised-row';
import type { Host, Invocation } from '../host';

const SHOW_EVERY_MS = 2 * SECOND;

export interface LaneContext {
  host: Pick<Host, 'table' | 'clock'>;
  invocation: Pick<Invocation, 'remainingMs'>;
  settings: JobSettings;
  away: ItemsAway;
  /** Told each time that a write fails, and is tried again. */
  onFault?(): void;
}

/** One invocation's lease on a lane. */
export class HeldLane {
  /** What its worker has done since it last wrote the lane. */
  news: LaneNews = { ended: 0, failed: 0 };
  readonly lease: Lease;
  readonly clock: StoreClock;
  private shownAt = 0;

  /** `undefined` if it has a worker. */
  static async take(
    context: LaneContext,
    index: number,
    spacingMs = 0,
    use?: LaneUse,
  ): Promise<HeldLane | undefined> {
    const { host, invocation, settings, away } = context;
    const store = new LaneStore(host.table, host.clock, storedName(settings), away);
    const owner = host.clock.token() + host.clock.token();
    const { result, snapshot } = await store.lane(index).update((stored, clock) => {
      const lane = laneIn(stored, away.listing);
      const offer = { owner, lifetimeMs: invocation.remainingMs(), use };
      const write =
        (lane.listing ?? 0) > away.listing.id ? undefined : takeLane(lane, offer, spacingMs, clock());
      return { write, deleteAfter: away.listing.expiresAt, result: write?.lease };
    });
    return result && new HeldLane(context, store, index, result, snapshot);
  }

  private constructor(
    readonly context: LaneContext,
    readonly store: LaneStore,
    readonly index: number,
    lease: Lease,
    private snapshot: Snapshot<Lane>,
  ) {
    this.lease = { owner: lease.owner, expiresAt: lease.expiresAt };
    this.clock = snapshot.clock;
  }

  get state(): Lane {
    return laneIn(this.snapshot.state, this.context.away.listing);
  }

  /** Its own, as last seen. */
  get batches(): number[] {
    const { listing, firstBatch } = this.context.away;
    return unfinishedBatches(this.state, listing, this.index, firstBatch);
  }

  /** Lets `status` and the sweeper see the news, unless they have just had some. Resolves to whether any is left. */
  async show(): Promise<boolean> {
    const hasNews = this.news.ended > 0 || this.news.failure !== undefined;
    if (!hasNews || this.clock().at - this.shownAt < SHOW_EVERY_MS) return hasNews;
    await this.updateOwn((lane) => lane);
    return false;
  }

  async finish(batch: number, tally: Tally): Promise<void> {
    const { listing } = this.context.away;
    const index = batch % listing.lanes;
    const change = (lane: Lane): Lane => finishBatch(lane, listing, batch, tally);
    await (index === this.index ? this.updateOwn(change) : this.update(index, change));
  }

  /** `warning` is for the run as a whole. */
  leave({ warning, ...times }: Pick<Lane, 'readyAt' | 'retryAt'> & { warning?: string } = {}): Promise<void> {
    return this.updateOwn((lane) => {
      if (lane.lease?.owner !== this.lease.owner) return lane;
      return {
        ...lane,
        ...times,
        lease: undefined,
        tally: sumOf([lane.tally, { ...emptyTally(), warning }]),
      };
    });
  }

  private async updateOwn(change: (lane: Lane) => Lane): Promise<void> {
    const { news } = this;
    this.news = { ended: 0, failed: 0 };
    this.shownAt = this.clock().at;
    this.snapshot = await this.update(
      this.index,
      (lane) => change(addNews(lane, news, this.clock())),
      this.snapshot,
    );
  }

  private async update(
    index: number,
    change: (lane: Lane) => Lane,
    from?: Snapshot<Lane>,
  ): Promise<Snapshot<Lane>> {
    const {
      away: { listing },
      onFault,
    } = this.context;
    const { snapshot } = await this.store.lane(index).update(
      (stored) => {
        const lane = laneIn(stored, listing);
        const write = (lane.listing ?? 0) > listing.id ? undefined : change(lane);
        return { write, deleteAfter: listing.expiresAt, result: undefined };
      },
      { patient: true, from, onFault },
    );
    return snapshot;
  }
}

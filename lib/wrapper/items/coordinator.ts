import { inParallel } from '../../basics/parallel';
import { MINUTE } from '../../basics/time';
import type { Observation } from '../../core/events';
import type { Claim } from '../../core/items/batch';
import {
  faultOfLanes,
  finishBatch,
  hasListingWorker,
  hasWorker,
  type Lane,
  lanesToCall,
  unfinishedBatches,
} from '../../core/items/lane';
import { actionOf, type ItemAction, resultOfItems, sumOf } from '../../core/items/listing';
import { leaseFor } from '../../core/lease';
import type { ItemsAway, Run } from '../../core/run-state';
import { storedName } from '../../job/options';
import { indexesUpTo, LaneStore } from '../../store/listings';
import { OpenItemStore } from '../../store/open-items';
import type { Remote, WatchContext } from '../remote';
import { Batch } from './batch';
import { Keys } from './keys';
import { callWorkers } from './serve-lane';
import { AFTER_FAULT_MS } from './worker';

/** Sends for the workers that a listing needs, and tells when all its items have ended. */
export class Coordinator implements Remote {
  private readonly store: LaneStore;
  private lanes: Lane[] = [];

  constructor(
    private readonly run: Run,
    private readonly away: ItemsAway,
    private readonly context: WatchContext,
  ) {
    this.store = new LaneStore(context.host.table, context.host.clock, context.job.settings);
  }

  async look(): Promise<Observation> {
    const { listing, sent } = this.away;
    const { host, job, state, now } = this.context;
    const lanes = await this.store.read(indexesUpTo(listing.lanes), listing);
    this.lanes = lanes;
    // A worker's process may still hold what its items have left running.
    if (this.unfinished.length > 0 || lanes.some((lane) => hasListingWorker(lane, now))) {
      const isWorking = sent && this.run.phase.name !== 'stopping';
      return isWorking ? { newFault: faultOfLanes(lanes, listing, sent.firstAt, now) } : {};
    }

    const tally = sumOf(lanes.map((lane) => lane.tally));
    const mayHaveOpen = state.open || state.skipped || tally.succeeded < listing.total;
    const store = new OpenItemStore(host.table, host.clock, storedName(job.settings));
    const open = mayHaveOpen ? await store.summarise() : undefined;
    return { result: { ...resultOfItems(listing, tally, this.run.tick.redo), open } };
  }

  async steer(): Promise<Observation> {
    const { job, now } = this.context;
    const { sent, listing } = this.away;
    const action = actionOf(this.run);
    if (action) return this.endUnrun(action);
    if (!job.queue) return { stop: { note: 'a deploy took fanOut away' } };
    // Such a worker is of 0.3.0, and reads no claims.
    if (this.lanes.some((lane) => hasWorker(lane, now) && lane.lease?.use === 'scheduled'))
      return { nextAt: now.at + AFTER_FAULT_MS };
    const { called, nextAt } = lanesToCall(this.lanes, listing, now);
    await callWorkers(job, called, listing);
    const lastAt = called.length > 0 || !sent ? now.at : sent.lastAt;
    return { nextAt, away: { sent: { firstAt: sent?.firstAt ?? now.at, lastAt } } };
  }

  private get unfinished(): number[] {
    return this.lanes.flatMap((lane, index) => unfinishedBatches(lane, this.away.listing, index));
  }

  /** Items that are not to run need no lane and no worker, so a run ends even if its queue is gone. */
  private async endUnrun(action: ItemAction): Promise<Observation> {
    const { run, away } = this;
    const { host, invocation, job, state, storeClock, now } = this.context;
    const untilMs = host.clock.monotonicMs() + Math.min(invocation.remainingMs() / 2, MINUTE);
    const hasTime = (): boolean => host.clock.monotonicMs() <= untilMs;
    const lease = leaseFor(
      { owner: host.clock.token() + host.clock.token(), lifetimeMs: invocation.remainingMs() },
      storeClock(),
    );
    await inParallel(this.unfinished, async (index) => {
      if (!hasTime()) return;
      const keys = new Keys({ ...host, settings: job.settings, storeClock, job: () => state });
      const batch = await Batch.open({ run, away, lease, keys }, index);
      try {
        while (await batch.claimNext(Infinity, 'mark')) await batch.endUnrun(batch.claim as Claim, action);
      } finally {
        await batch.record();
      }
      const tally = await batch.finish();
      const finish = (lane: Lane): Lane | undefined => tally && finishBatch(lane, away.listing, index, tally);
      if (tally) await this.store.update(index % away.listing.lanes, away.listing, finish, { patient: true });
    });
    return { ...(await this.look()), nextAt: hasTime() ? undefined : now.at };
  }
}

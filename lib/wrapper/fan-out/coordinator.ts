import { inParallel } from '../../basics/parallel';
import { MINUTE } from '../../basics/time';
import type { EffectOf } from '../../core/effects';
import type { Observation } from '../../core/events';
import { type BatchRun, batchRunOf } from '../../core/fan-out/key';
import {
  faultOfLanes,
  hasListingWorker,
  hasWorker,
  type Lane,
  needsResending,
  unfinishedBatches,
} from '../../core/fan-out/lane';
import { resultOfItems, sumOf } from '../../core/fan-out/listing';
import { batchMessage } from '../../core/messages';
import type { ItemsAway } from '../../core/state';
import { storedName } from '../../job/options';
import { LaneStore } from '../../store/fan-out';
import { OpenItemStore } from '../../store/open-items';
import type { Remote, WatchContext } from '../remote';
import { endLaneUnrun } from './batch';
import { HeldLane } from './held-lane';

/** Sends a message for each lane, sends again those that are lost, and tells when all items have ended. */
export class Coordinator implements Remote {
  private unfinished: { lane: Lane; index: number }[] = [];

  constructor(
    private readonly watch: EffectOf<'watch'>,
    private readonly away: ItemsAway,
    private readonly context: WatchContext,
  ) {}

  async look(): Promise<Observation> {
    const { watch, away } = this;
    const { listing, sent } = away;
    const { host, job, now } = this.context;
    const lanes = await new LaneStore(host.table, host.clock, storedName(job.settings), away).read();
    this.unfinished = lanes
      .map((lane, index) => ({ lane, index }))
      .filter(({ lane, index }) => unfinishedBatches(lane, listing, index).length > 0);
    // A worker's process may still hold what its items have left running.
    if (this.unfinished.length > 0 || lanes.some((lane) => hasListingWorker(lane, now))) {
      const isWorking = sent && watch.run.phase.name !== 'stopping';
      return isWorking ? { newFault: faultOfLanes(lanes, listing, sent.firstAt, now) } : {};
    }

    const tally = sumOf(lanes.map((lane) => lane.tally));
    const mayHaveOpen = watch.hasOpenItems || tally.succeeded < listing.total;
    const store = new OpenItemStore(host.table, host.clock, storedName(job.settings));
    const open = mayHaveOpen ? await store.summarise() : undefined;
    return { result: { ...resultOfItems(listing, tally, watch.run.tick.redo), open } };
  }

  async steer(): Promise<Observation> {
    const { job, now } = this.context;
    const { sent, listing } = this.away;
    if (this.batchRun(0).action) return this.endUnrun();
    if (!job.queue) return { stop: { note: 'a deploy took fanOut away' } };
    const due = this.unfinished.filter(({ lane }) => !sent || needsResending(lane, sent, now));
    if (due.length === 0) return {};
    await job.queue.send(
      due.map(({ index }) => ({ group: `${listing.id}-${index}`, body: batchMessage(listing.id, index) })),
    );
    return { away: { sent: { firstAt: sent?.firstAt ?? now.at, lastAt: now.at } } };
  }

  private batchRun(batch: number): BatchRun {
    const { run, uses } = this.watch;
    return batchRunOf(run, this.away.listing.id, batch, this.context.job.settings.retries, uses);
  }

  /** Items that are not to run need no worker, so a run ends even if its queue is gone. The next look carries on. */
  private async endUnrun(): Promise<Observation> {
    const { host, invocation, job, now } = this.context;
    const untilMs = host.clock.monotonicMs() + Math.min(invocation.remainingMs() / 2, MINUTE);
    const hasTime = (): boolean => host.clock.monotonicMs() <= untilMs;
    await inParallel(
      this.unfinished.filter(({ lane }) => !hasWorker(lane, now)),
      async ({ index }) => {
        const lane =
          hasTime() &&
          (await HeldLane.take({ host, invocation, settings: job.settings, away: this.away }, index));
        if (lane)
          await endLaneUnrun(lane, (batch) => this.batchRun(batch), hasTime).finally(() => lane.leave());
      },
    );
    return this.look();
  }
}

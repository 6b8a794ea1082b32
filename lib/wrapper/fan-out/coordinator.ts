import { inParallel } from '../../basics/parallel';
import { MINUTE } from '../../basics/time';
import type { EffectOf } from '../../core/effects';
import type { Observation } from '../../core/events';
import { batchRunOf } from '../../core/fan-out/key';
import {
  faultOfLanes,
  hasWorker,
  type Lane,
  needsResending,
  unfinishedBatches,
} from '../../core/fan-out/lane';
import { resultOfItems, sumOf } from '../../core/fan-out/listing';
import type { Listing } from '../../core/fan-out/summary';
import { batchMessage } from '../../core/messages';
import type { ItemsAway } from '../../core/state';
import { storedName } from '../../job/options';
import { ItemStore, indexesUpTo } from '../../store/fan-out';
import { OpenItemStore } from '../../store/open-items';
import type { Remote, WatchContext } from '../remote';
import { Batch } from './batch';

/** Sends a run's batches to its queue, sends again what is lost or due for a retry, and tells when all have ended. */
export class Coordinator implements Remote {
  private readonly store: ItemStore;
  private readonly listing: Listing;
  private lanes: { lane: Lane; left: number[] }[] = [];

  constructor(
    private readonly watch: EffectOf<'watch'>,
    private readonly away: ItemsAway,
    private readonly context: WatchContext,
  ) {
    const { host, job } = context;
    this.listing = away.listing;
    this.store = new ItemStore(host.table, host.clock, storedName(job.settings), away.listing);
  }

  async look(): Promise<Observation> {
    const { listing, watch } = this;
    const { host, job, now } = this.context;
    const lanes = await this.store.readLanes(indexesUpTo(listing.lanes));
    this.lanes = lanes.map((lane, index) => ({ lane, left: unfinishedBatches(lane, listing, index) }));
    if (this.lanes.some(({ left }) => left.length > 0)) {
      const { sent } = this.away;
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
    if (batchRunOf(this.watch.run, listing.id, 0, 0).action) return this.endUnrun();
    if (!job.queue) return { stop: { note: 'a deploy took fanOut away' } };
    const due = this.lanes
      .filter(({ lane }) => !sent || needsResending(lane, sent, now))
      .flatMap(({ left }) => left);
    if (due.length === 0) return {};
    await job.queue.send(
      due
        .sort((a, b) => a - b)
        .map((batch) => ({
          group: `${listing.id}-${batch % listing.lanes}`,
          body: batchMessage(listing.id, batch),
        })),
    );
    return { away: { sent: { firstAt: sent?.firstAt ?? now.at, lastAt: now.at } } };
  }

  /** Items that are not to run need no worker, so a run ends even if its queue is gone. The next look carries on. */
  private async endUnrun(): Promise<Observation> {
    const { listing } = this;
    const { host, invocation, job, now } = this.context;
    const { settings } = job;
    const untilMs = host.clock.monotonicMs() + Math.min(invocation.remainingMs() / 2, MINUTE);
    for (;;) {
      let hasEndedAny = false;
      const free = this.lanes.filter(({ lane }) => !hasWorker(lane, now));
      await inParallel(free, async ({ left }) => {
        for (const index of left) {
          const run = batchRunOf(this.watch.run, listing.id, index, settings.retries, this.watch.uses);
          const batch = new Batch({ host, invocation, settings, listing, index, run });
          if (host.clock.monotonicMs() > untilMs || !(await batch.hold(() => batch.endUnrun()))) return;
          hasEndedAny = true;
        }
      });
      const observation = await this.look();
      if (observation.result || !hasEndedAny) return observation;
    }
  }
}

import { inParallel } from '../../basics/parallel';
import { MINUTE } from '../../basics/time';
import type { Sighting } from '../../core/events';
import { batchRunOf } from '../../core/fan-out/key';
import { isManned, type Lane, needsResending, symptomOf, unfinishedBatches } from '../../core/fan-out/lane';
import { type Listing, resultOfItems, sumOf } from '../../core/fan-out/listing';
import { batchMessage } from '../../core/messages';
import type { ItemsAway } from '../../core/state';
import { storedName } from '../../job/options';
import { ItemStore, indexesUpTo } from '../../store/fan-out';
import { OpenItemStore } from '../../store/open-items';
import type { Remote, Watch, Watching } from '../remote';
import { Batch } from './batch';

/** Sends a run's batches to its queue, sends again what is lost or due for a retry, and tells when all have ended. */
export class Coordinator implements Remote {
  private readonly store: ItemStore;
  private readonly listing: Listing;
  private lanes: { lane: Lane; left: number[] }[] = [];

  constructor(
    private readonly watch: Watch,
    private readonly away: ItemsAway,
    private readonly watching: Watching,
  ) {
    const { host, job } = watching;
    this.listing = away.listing;
    this.store = new ItemStore(host.table, host.clock, storedName(job.settings), away.listing);
  }

  async look(): Promise<Sighting> {
    const { listing, watch } = this;
    const { host, job, now } = this.watching;
    const lanes = await this.store.readLanes(indexesUpTo(listing.lanes));
    this.lanes = lanes.map((lane, index) => ({ lane, left: unfinishedBatches(lane, listing, index) }));
    if (this.lanes.some(({ left }) => left.length > 0)) {
      const { sent } = this.away;
      const isWorking = sent && watch.run.phase.name !== 'stopping';
      return isWorking ? { symptom: symptomOf(lanes, listing, sent.firstAt, now) } : {};
    }

    const tally = sumOf(lanes.map((lane) => lane.tally));
    const mayHaveOpen = watch.hasOpenItems || tally.succeeded < listing.total;
    const store = new OpenItemStore(host.table, host.clock, storedName(job.settings));
    const open = mayHaveOpen ? await store.summarise() : undefined;
    return { result: { ...resultOfItems(listing, tally, watch.run.tick.redo), open } };
  }

  async steer(): Promise<Sighting> {
    const { job, now, hops } = this.watching;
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
          body: batchMessage(listing.id, batch, hops + 1),
        })),
    );
    return { away: { sent: { firstAt: sent?.firstAt ?? now.at, lastAt: now.at } } };
  }

  /** Items that are not to run need no worker, so a run ends even if its queue is gone. The next sweep carries on. */
  private async endUnrun(): Promise<Sighting> {
    const { listing } = this;
    const { host, invocation, job, now } = this.watching;
    const { settings } = job;
    const untilMs = host.clock.monotonicMs() + Math.min(invocation.remainingMs() / 2, MINUTE);
    for (;;) {
      let hasEndedAny = false;
      const free = this.lanes.filter(({ lane }) => !isManned(lane, now));
      await inParallel(free, async ({ left }) => {
        for (const index of left) {
          const run = batchRunOf(this.watch.run, listing.id, index, settings.retries, this.watch.uses);
          const batch = new Batch({ host, invocation, settings, listing, index, run });
          if (host.clock.monotonicMs() > untilMs || !(await batch.hold(() => batch.endUnrun()))) return;
          hasEndedAny = true;
        }
      });
      const sighting = await this.look();
      if (sighting.result || !hasEndedAny) return sighting;
    }
  }
}

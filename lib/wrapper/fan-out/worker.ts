import { SECOND } from '../../basics/time';
import type { Effect } from '../../core/effects';
import { batchRunOf } from '../../core/fan-out/key';
import { isManned, unfinishedBatches } from '../../core/fan-out/lane';
import type { Listing } from '../../core/fan-out/listing';
import { type BatchMessage, wakeMessage } from '../../core/messages';
import type { JobState, Run, Usage } from '../../core/state';
import { MAX_HOPS } from '../../core/wake';
import { storedName } from '../../job/options';
import { startingMsOf } from '../../job/timeouts';
import { indexesUpTo } from '../../store/fan-out';
import { JobItem } from '../../store/job-item';
import type { Host, Invocation } from '../host';
import type { JobFunction } from '../job-function';
import { Batch } from './batch';
import { ItemRunner } from './item-runner';

/** Between items, the job's item is read this often, to see whether the run is to stop. */
const CHECK_MS = SECOND;
const LANES_A_READ = 25;

/** One invocation's work on one batch. */
export class Worker {
  private readonly jobItem: JobItem;
  private readonly itemMs: number;
  private checkedAtMs = Number.NEGATIVE_INFINITY;
  private isStopped = false;

  constructor(
    private readonly job: JobFunction,
    private readonly host: Host,
    private readonly invocation: Invocation,
    private readonly message: BatchMessage,
  ) {
    const { settings } = job;
    const fullMs = invocation.remainingMs();
    this.jobItem = new JobItem(host.table, host.clock, settings);
    this.itemMs = Math.min(settings.timeoutMs, Math.max(fullMs - startingMsOf(settings), fullMs / 2));
  }

  /** Resolves to whether the batch has items left that a fresh invocation could start now. */
  async work(): Promise<boolean> {
    const { host, job, invocation, itemMs } = this;
    const { settings } = job;
    const { batch: index, hops } = this.message;
    const { state } = await this.jobItem.read();
    const { run, listing } = this.runIn(state) ?? {};
    if (!run || !listing) return false;
    const shared = batchRunOf(run, listing.id, index, settings.retries);
    const batch = new Batch({ host, invocation, settings, listing, index, run: shared });
    const check = (): Promise<Effect[]> => this.check(batch);
    const noteUsage = (usage: Usage): Promise<void> => this.noteUsage(batch, usage);
    const runner = new ItemRunner({ job, host, invocation, batch, run, itemMs, hops, check, noteUsage });

    let reachedEnd = true;
    const isTaken = await batch.hold(async () => {
      reachedEnd = await runner.runAll(() => this.mayStart(batch, run));
      if (batch.run.action) await batch.endUnrun();
    });
    // The coordinator sends the batch again if it has to.
    if (!isTaken) return false;
    await this.wakeIfLast(batch, listing, state.fence).catch(() => {});
    return !reachedEnd && !this.isStopped;
  }

  private runIn({ run }: JobState): { run: Run; listing: Listing } | undefined {
    const listing = run?.away?.kind === 'items' ? run.away.listing : undefined;
    return run && listing?.id === this.message.listing ? { run, listing } : undefined;
  }

  private async mayStart(batch: Batch, { attemptStartedAt }: Run): Promise<boolean> {
    if (this.host.clock.monotonicMs() - this.checkedAtMs >= CHECK_MS) await this.check(batch);
    this.isStopped ||= batch.now().at >= attemptStartedAt + this.job.settings.maxDurationMs;
    return !this.isStopped && this.invocation.remainingMs() >= this.itemMs;
  }

  private async check(batch: Batch): Promise<Effect[]> {
    const { state } = await this.jobItem.read();
    const { phase } = this.runIn(state)?.run ?? {};
    this.checkedAtMs = this.host.clock.monotonicMs();
    batch.run.uses = state.uses?.each;
    if (phase && phase.name !== 'stopping') return [];
    this.isStopped = true;
    if (phase) batch.run.action = 'cancel';
    return [{ type: 'stop', why: phase?.request.note ?? 'its run is over' }];
  }

  private async noteUsage(batch: Batch, usage: Usage): Promise<void> {
    const { state } = await this.jobItem.apply(() => ({ type: 'usage', method: 'each', usage }));
    batch.run.uses = state.uses?.each;
  }

  /** Each worker writes its lane before it reads the others, so the last one sees them all. Failing that, a sweep does. */
  private async wakeIfLast(batch: Batch, listing: Listing, fence: number): Promise<void> {
    const { hops } = this.message;
    const own = this.message.batch % listing.lanes;
    const others = indexesUpTo(listing.lanes).filter((index) => index !== own);
    for (let indexes = [own]; indexes.length > 0; indexes = others.splice(0, LANES_A_READ)) {
      const lanes = await batch.store.readLanes(indexes);
      const isBusy = lanes.some((lane, at) =>
        this.isStopped
          ? isManned(lane, batch.now())
          : unfinishedBatches(lane, listing, indexes[at] ?? 0).length > 0,
      );
      if (isBusy) return;
    }
    if (hops < MAX_HOPS)
      await this.host.invoke(
        this.job.functionName,
        wakeMessage(storedName(this.job.settings), fence, hops + 1),
      );
  }
}

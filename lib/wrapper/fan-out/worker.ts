import { SECOND } from '../../basics/time';
import { batchRunOf } from '../../core/fan-out/key';
import { hasWorker, unfinishedBatches } from '../../core/fan-out/lane';
import type { Listing } from '../../core/fan-out/summary';
import { type BatchMessage, wakeMessage } from '../../core/messages';
import type { JobState, Run, Usage } from '../../core/state';
import { storedName } from '../../job/options';
import { marginMsOf, startingMsOf } from '../../job/timeouts';
import { indexesUpTo } from '../../store/fan-out';
import type { JobScope } from '../job-scope';
import { Batch } from './batch';
import { ItemRunner } from './item-runner';

/** Between items, the job's state is read this often, to see whether the run is to stop. */
const CHECK_MS = SECOND;
const LANES_A_READ = 25;

/** One invocation's work on one batch. */
export class Worker {
  private readonly itemMs: number;
  private checkedAtMs = Number.NEGATIVE_INFINITY;
  private isStopped = false;

  constructor(
    private readonly scope: JobScope,
    private readonly message: BatchMessage,
  ) {
    const { settings } = scope.job;
    const fullMs = this.remainingMs();
    this.itemMs = Math.min(settings.timeoutMs, Math.max(fullMs - startingMsOf(settings), fullMs / 2));
  }

  /** Resolves to whether the batch has items left that a fresh invocation could start now. */
  async work(): Promise<boolean> {
    const { scope, itemMs } = this;
    const { host, job, invocation } = scope;
    const { settings } = job;
    const { batch: index } = this.message;
    const { state } = await scope.item.read();
    const { run, listing } = this.runIn(state) ?? {};
    if (!run || !listing) return false;
    const shared = batchRunOf(run, listing.id, index, settings.retries);
    const batch = new Batch({ host, invocation, settings, listing, index, run: shared });
    const check = (): Promise<string | undefined> => this.check(batch);
    const storeUsage = (usage: Usage): Promise<void> => this.storeUsage(batch, usage);
    const runner = new ItemRunner({ scope, batch, run, itemMs, check, storeUsage });

    let reachedEnd = true;
    const isTaken = await batch.hold(async () => {
      reachedEnd = await runner.runAll(() => this.mayStart(batch, run));
      if (batch.run.action) await batch.endUnrun();
    });
    // The coordinator sends the batch again if it has to.
    if (!isTaken) return false;
    const message = wakeMessage(storedName(settings), state.fence);
    // If this fails, the coordinator looks within a minute anyway.
    await this.coordinatorDueInMs(batch, listing)
      .then((inMs) => inMs === undefined || scope.wake({ inMs, message }).then(() => true))
      .catch(() => {});
    return !reachedEnd && !this.isStopped;
  }

  private remainingMs(): number {
    return this.scope.invocation.remainingMs() - marginMsOf(this.scope.job.settings);
  }

  private runIn({ run }: JobState): { run: Run; listing: Listing } | undefined {
    const listing = run?.away?.kind === 'items' ? run.away.listing : undefined;
    return run && listing?.id === this.message.listing ? { run, listing } : undefined;
  }

  private async mayStart(batch: Batch, { attemptStartedAt }: Run): Promise<boolean> {
    const { host, job } = this.scope;
    if (host.clock.monotonicMs() - this.checkedAtMs >= CHECK_MS) await this.check(batch);
    this.isStopped ||= batch.now().at >= attemptStartedAt + job.settings.maxDurationMs;
    return !this.isStopped && this.remainingMs() >= this.itemMs;
  }

  private async check(batch: Batch): Promise<string | undefined> {
    const { state } = await this.scope.item.read();
    const { phase } = this.runIn(state)?.run ?? {};
    this.checkedAtMs = this.scope.host.clock.monotonicMs();
    batch.run.uses = state.uses?.each;
    if (phase && phase.name !== 'stopping') return undefined;
    this.isStopped = true;
    if (phase) batch.run.action = 'cancel';
    return phase?.request.note ?? 'its run is over';
  }

  private async storeUsage(batch: Batch, usage: Usage): Promise<void> {
    const { state } = await this.scope.interpreter.apply(() => ({ type: 'usage', method: 'each', usage }));
    batch.run.uses = state.uses?.each;
  }

  /** At the next retry, or now if all is done. Each worker writes its lane before it reads the others, so the last sees them all. */
  private async coordinatorDueInMs(batch: Batch, listing: Listing): Promise<number | undefined> {
    const { retryAt } = batch;
    if (retryAt !== undefined && !this.isStopped) return Math.max(retryAt - batch.now().at, 2 * SECOND);
    const own = this.message.batch % listing.lanes;
    const others = indexesUpTo(listing.lanes).filter((index) => index !== own);
    for (let indexes = [own]; indexes.length > 0; indexes = others.splice(0, LANES_A_READ)) {
      const lanes = await batch.store.readLanes(indexes);
      const isBusy = lanes.some((lane, at) =>
        this.isStopped
          ? hasWorker(lane, batch.now())
          : unfinishedBatches(lane, listing, indexes[at] ?? 0).length > 0,
      );
      if (isBusy) return undefined;
    }
    return 0;
  }
}

import { clamp, SECOND } from '../../basics/time';
import { type BatchRun, batchRunOf } from '../../core/fan-out/key';
import type { ItemsAway, JobState, Run, Usage } from '../../core/state';
import type { JobScope } from '../job-scope';
import type { Pacer } from './pacer';

const BETWEEN_ITEMS_MS = SECOND / 4;
/** All workers together read the job's state 50 times a second at most, since its partition serves the lease too. */
const PER_LANE_MS = 20;

/** What a worker knows of its job's state: whether the run goes on, and what other workers have found. */
export class RunCheck {
  private checkedAtMs: number;

  constructor(
    private readonly scope: JobScope,
    private readonly away: ItemsAway,
    private readonly pacer: Pacer,
    private state: JobState,
    readonly run: Run,
  ) {
    this.checkedAtMs = scope.host.clock.monotonicMs();
    this.take(state);
  }

  get uses(): Usage | undefined {
    return this.state.uses?.each;
  }

  get itemFence(): number | undefined {
    return this.state.itemFence;
  }

  /** The run as it now is, unless it has ended. */
  get current(): Run | undefined {
    const { run } = this.state;
    return run?.away?.kind === 'items' && run.away.listing.id === this.away.listing.id ? run : undefined;
  }

  get reasonToStop(): string | undefined {
    const phase = this.current?.phase;
    if (!phase) return 'its run is over';
    return phase.name === 'stopping' ? phase.request.note : undefined;
  }

  get isPastMaxDuration(): boolean {
    return this.scope.now() >= this.run.attemptStartedAt + this.scope.job.settings.maxDurationMs;
  }

  batchRun(batch: number): BatchRun {
    return batchRunOf(
      this.current ?? this.run,
      this.away.listing.id,
      batch,
      this.scope.job.settings.retries,
      this.uses,
    );
  }

  /** For an item that has run this long. */
  everyMs(elapsedMs: number): number {
    return Math.max(clamp(elapsedMs / 4, SECOND, 10 * SECOND), this.away.listing.lanes * PER_LANE_MS);
  }

  async refreshIfOld(): Promise<void> {
    const ageMs = this.scope.host.clock.monotonicMs() - this.checkedAtMs;
    if (ageMs >= Math.max(BETWEEN_ITEMS_MS, this.away.listing.lanes * PER_LANE_MS)) await this.refresh();
  }

  async refresh(): Promise<string | undefined> {
    this.take((await this.scope.item.read()).state);
    return this.reasonToStop;
  }

  async storeUsage(usage: Usage): Promise<void> {
    this.take((await this.scope.interpreter.apply(() => ({ type: 'usage', method: 'each', usage }))).state);
  }

  async holdItems(forMs: number): Promise<void> {
    this.pacer.waitFor(forMs);
    const until = (this.scope.item.storeClock?.().latest ?? 0) + forMs;
    this.take((await this.scope.interpreter.apply(() => ({ type: 'retry-after', until }))).state);
  }

  private take(state: JobState): void {
    this.state = state;
    this.checkedAtMs = this.scope.host.clock.monotonicMs();
    const { itemsWaitUntil = 0 } = state;
    this.pacer.waitFor(itemsWaitUntil - (this.scope.item.storeClock?.().earliest ?? 0));
  }
}

import { type BatchRun, batchRunOf } from '../../core/fan-out/key';
import { mustYield } from '../../core/scheduled/lanes';
import type { ItemsAway, JobState, Run } from '../../core/state';
import type { JobScope } from '../job-scope';
import type { Pacer } from './pacer';
import { StateCheck } from './state-check';

/** For a worker on the items of a run. */
export class RunCheck extends StateCheck {
  /** The job has scheduled items too, which must see that a key is in use. */
  readonly marksKeys: boolean;

  constructor(
    scope: JobScope,
    pacer: Pacer,
    state: JobState,
    readonly run: Run,
    private readonly away: ItemsAway,
    private readonly lane: number,
  ) {
    super(scope, pacer, away.listing.lanes, state);
    this.marksKeys = state.scheduled !== undefined;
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

  /** None of the run's items will start any more. */
  get isOver(): boolean {
    const endAt = this.run.attemptStartedAt + this.scope.job.settings.maxDurationMs;
    return this.reasonToStop !== undefined || this.scope.now() >= endAt;
  }

  /** Scheduled items wait for this worker to leave its lane. */
  get mustMakeWay(): boolean {
    const { state } = this;
    return (
      state.scheduled !== undefined && (!this.marksKeys || mustYield(state, this.lane, this.scope.now()))
    );
  }

  get mayStart(): boolean {
    return !this.isOver && !this.mustMakeWay;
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
}

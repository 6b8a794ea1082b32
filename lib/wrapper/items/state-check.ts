import { clamp, SECOND } from '../../basics/time';
import type { JobEvent } from '../../core/events';
import type { Usage } from '../../core/run-state';
import type { JobState } from '../../core/state';
import type { JobScope } from '../job-scope';
import type { Pacer } from './held-lane';

const BETWEEN_ITEMS_MS = SECOND / 4;
/** All workers together poll the job's state 50 times a second at most, since its partition serves the lease too. */
const PER_LANE_MS = 20;

/** What a worker knows of its job's state: whether to go on, and what other workers have found. */
export class StateCheck {
  private checkedAtMs = 0;

  constructor(
    private readonly scope: JobScope,
    private readonly pacer: Pacer,
    private readonly lanes: number,
    public state: JobState,
  ) {
    this.take(state);
  }

  get uses(): Usage | undefined {
    return this.state.uses?.each;
  }

  /** For an item that has run this long. */
  everyMs(elapsedMs: number): number {
    return Math.max(clamp(elapsedMs / 4, SECOND, 10 * SECOND), this.lanes * PER_LANE_MS);
  }

  async refreshIfOld(): Promise<void> {
    const ageMs = this.scope.host.clock.monotonicMs() - this.checkedAtMs;
    if (ageMs >= Math.max(BETWEEN_ITEMS_MS, this.lanes * PER_LANE_MS)) await this.refresh();
  }

  async refresh(): Promise<void> {
    this.take((await this.scope.store.read()).state);
  }

  async apply(event: JobEvent): Promise<void> {
    this.take((await this.scope.interpreter.apply(() => event)).state);
  }

  private take(state: JobState): void {
    this.state = state;
    this.checkedAtMs = this.scope.host.clock.monotonicMs();
    const { itemsWaitUntil = 0 } = state;
    this.pacer.waitFor(itemsWaitUntil - (this.scope.store.storeClock?.().earliest ?? 0));
  }
}

import { SECOND } from '../../basics/time';
import { cancelledBy } from '../../core/elapsed';
import { heldUntil } from '../../core/scheduled/dispatch';
import { StateCheck } from '../fan-out/state-check';

/** For a worker on scheduled items. */
export class DueCheck extends StateCheck {
  private readonly cancels = this.state.scheduled?.cancels;

  get reasonToStop(): string | undefined {
    return this.state.scheduled?.cancels === this.cancels ? undefined : cancelledBy();
  }

  /** A dispatch may come up to a second before a hold ends. The worker's pace sees to a hold of `RetryAfterError`. */
  get mayStart(): boolean {
    const { state, scope } = this;
    const until = heldUntil({ ...state, itemsWaitUntil: 0 }, scope.job.settings);
    return this.reasonToStop === undefined && until <= scope.now() + SECOND;
  }
}

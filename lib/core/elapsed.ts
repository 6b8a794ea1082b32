import { admitSettled } from './admit';
import { reviewAway } from './away';
import type { Draft } from './events';
import { isPaused } from './health';
import { hasLapsed } from './lease';
import { skipIfStale } from './queue';
import { record } from './record';
import { failed } from './retry';
import { reviewIdleRun, takeResult } from './run';
import type { Result, Run } from './run-state';
import { leaseOf, openTicks } from './state';
import type { Asked } from './tick';
import { noteTried } from './window';

export const cancelledBy = ({ askedBy = 'an operator' }: Asked = {}): string => `cancelled by ${askedBy}`;

/** Records what the passing of time, or a request to cancel, has already decided. */
export function applyElapsed(draft: Draft): void {
  const { state, now } = draft;
  if (!isPaused(state, now)) endPause(draft);
  const lease = leaseOf(state);
  if (state.run && lease && hasLapsed(lease, now)) {
    const result = resultOfLapse(state.run);
    if (draft.settings.runsOn === 'url') result.mayBeRunning = true;
    noteTried(draft, state.run, result, state.uses?.run);
    takeResult(draft, state.run, result);
  }
  if (state.run?.away) reviewAway(draft, state.run, state.run.away);
  if (state.run) reviewIdleRun(draft, state.run);
  // Under `replace`, a run that is between invocations ends at once.
  if (admitSettled(draft) && state.run) reviewIdleRun(draft, state.run);

  state.waiting = state.waiting.filter((tick) => {
    if (!tick.cancelled) return !skipIfStale(draft, tick);
    record(draft, tick, { outcome: 'cancelled', note: cancelledBy(tick.cancelled) });
    return false;
  });
}

/** The time that ticks were held back is no delay of the job's. */
export function endPause({ state, now }: Draft): void {
  if (state.pause) state.resumedAt = openTicks(state).length > 0 ? now.at : undefined;
  state.pause = undefined;
}

function resultOfLapse({ phase }: Run): Result {
  if (phase.name === 'ending') return phase.result;
  return failed(
    'crashed',
    'The sandbox was lost, or was cut off from DynamoDB, before it recorded an outcome.',
  );
}

// A run whose work is elsewhere. No lease stands for that work, so the job is busy until it is seen to have ended.
import { clip } from '../basics/error-text';
import { MINUTE } from '../basics/time';
import type { Draft, JobEvent, WatchedEvent } from './events';
import { keepRaised } from './health';
import { MAX_TEXT_LENGTH } from './limits';
import { askToStop, pastMaxDuration, takeResult } from './run';
import type { Run } from './state';
import { tickKey } from './tick';

/** One throttled request is no reason to wake anyone. */
const OUT_OF_SIGHT_MS = 3 * MINUTE;

export function takeSighting(draft: Draft, { fence, result, away, stop, fault }: WatchedEvent): void {
  const { state, now } = draft;
  const { run } = state;
  if (!run?.away || fence !== state.fence) return;
  if (result) {
    takeResult(draft, run, result);
    return;
  }
  const since = run.away.fault?.since ?? now.at;
  const message = fault && clip(fault, MAX_TEXT_LENGTH);
  const abandoned = message ? run.away.abandoned : undefined;
  run.away = { ...run.away, ...away, abandoned, fault: message ? { message, since } : undefined };
  if (stop) askToStop(run, stop);
  if (message && now.at - since >= OUT_OF_SIGHT_MS)
    keepRaised(draft, 'trouble', { kind: 'out-of-sight', tick: tickKey(run.tick), detail: message });
}

export function reviewAway({ settings, now }: Draft, run: Run): void {
  if (now.earliest - run.attemptStartedAt < settings.maxDurationMs) return;
  const error = pastMaxDuration(settings);
  askToStop(run, { note: error, failure: { outcome: 'timed-out', error } });
}

export function planWatch({ state: { run, fence, open, uses }, effects }: Draft, event: JobEvent): void {
  if (!run?.away) return;
  const { type } = event;
  // A job that was removed has no function, so the sweeper watches its work.
  const isRemoved = event.type === 'sweep' && event.removed === true;
  const isDue =
    isRemoved || type === 'wake' || type === 'finish' || (type === 'tick' && run.phase.name === 'stopping');
  if (isDue)
    effects.push({
      type: 'watch',
      run,
      away: run.away,
      fence,
      hasOpenItems: open !== undefined,
      uses: uses?.each,
    });
}

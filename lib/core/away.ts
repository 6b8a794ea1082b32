// A run whose work is elsewhere. No lease stands for that work, so the job is busy until it is seen to have ended.
import { MINUTE } from '../basics/time';
import type { Draft, JobEvent, WatchedEvent } from './events';
import { clear, keepRaised } from './health';
import { storedText } from './limits';
import { askToStop, pastMaxDuration, takeResult } from './run';
import type { Away, Run } from './state';
import { tickKey } from './tick';

/** One throttled request is no reason to wake anyone. */
const OUT_OF_SIGHT_MS = 3 * MINUTE;
/** ECS kills a container two minutes after a stop at the latest, and then takes a while to clear it away. */
const STOPPING_MS = 10 * MINUTE;

export function takeSighting(
  draft: Draft,
  { fence, result, away, stop, fault, symptom }: WatchedEvent,
): void {
  const { state, now } = draft;
  const { run } = state;
  if (!run?.away || fence !== state.fence) return;
  if (result) {
    clear(draft, 'items-failing', 'no-worker', 'not-stopping');
    takeResult(draft, run, result);
    return;
  }
  const since = run.away.fault?.since ?? now.at;
  const message = storedText(fault);
  const abandoned = message ? run.away.abandoned : undefined;
  run.away = { ...run.away, ...away, abandoned, fault: message ? { message, since } : undefined };
  if (stop) askToStop(run, stop);
  if (symptom) keepRaised(draft, { ...symptom, tick: tickKey(run.tick) });
  if (message && now.at - since >= OUT_OF_SIGHT_MS)
    keepRaised(draft, { kind: 'out-of-sight', tick: tickKey(run.tick), detail: message });
}

export function reviewAway(draft: Draft, run: Run, away: Away): void {
  const { settings, now } = draft;
  const error = pastMaxDuration(settings);
  if (now.earliest - run.attemptStartedAt >= settings.maxDurationMs)
    askToStop(run, { note: error, failure: { outcome: 'timed-out', error } });
  // Items are bounded by their own timeouts, and work that cannot be seen has a fault of its own.
  if (run.phase.name !== 'stopping' || away.kind === 'items' || away.fault) return;
  away.stopAskedAt ??= now.at;
  if (now.at - away.stopAskedAt >= STOPPING_MS)
    keepRaised(draft, { kind: 'not-stopping', tick: tickKey(run.tick), detail: away.arn });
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

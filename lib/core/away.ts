// A run whose work is elsewhere. No lease stands for that work, so the job is busy until it is seen to have ended.

import { quote } from '../basics/input';
import { clamp, floorTo, MINUTE, SECOND } from '../basics/time';
import type { JobSettings } from '../job/options';
import { reviewCommand } from './command';
import type { Draft, JobEvent, Observation, WatchedEvent } from './events';
import { clear, keepRaised } from './health';
import { storedText } from './limits';
import { askToStop, pastMaxDuration, takeResult } from './run';
import type { Away, Run, StopRequest } from './run-state';
import { tickKey } from './tick';

const WATCH_EVERY_MS = MINUTE;
/** One throttled request is no reason to wake anyone. */
const OUT_OF_SIGHT_MS = 3 * MINUTE;
/** ECS kills a container two minutes after a stop at the latest, and then takes a while to clear it away. */
const STOPPING_MS = 10 * MINUTE;

export function takeObservation(
  draft: Draft,
  { fence, result, away, stop, fault, newFault, nextAt }: WatchedEvent,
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
  const abandoned = message || run.away.kind === 'request' ? run.away.abandoned : undefined;
  Object.assign(run.away, away, { abandoned, fault: message ? { message, since } : undefined });
  if (nextAt !== undefined) run.away.watchAt = Math.min(run.away.watchAt ?? nextAt, floorTo(nextAt, SECOND));
  if (away?.sent && state.scheduled) state.scheduled.isReady = undefined;
  if (stop) askToStop(run, stop);
  if (newFault) keepRaised(draft, { ...newFault, tick: tickKey(run.tick) });
  if (message && now.at - since >= OUT_OF_SIGHT_MS)
    keepRaised(draft, { kind: 'out-of-sight', tick: tickKey(run.tick), detail: message });
}

export function reviewAway(draft: Draft, run: Run, away: Away): void {
  if (away.kind === 'request') return;
  const { settings, now } = draft;
  reviewCommand(draft, run);
  const error = pastMaxDuration(settings);
  if (now.earliest - run.attemptStartedAt >= settings.maxDurationMs)
    askToStop(run, { note: error, failure: { outcome: 'timed-out', error } });
  // Items are bounded by their own timeouts, and work that cannot be seen has a fault of its own.
  if (run.phase.name !== 'stopping' || away.kind === 'items' || away.fault) return;
  away.stopAskedAt ??= now.at;
  const detail = away.kind === 'launch' ? away.arn : away.holder?.host;
  if (now.at - away.stopAskedAt >= STOPPING_MS)
    keepRaised(draft, { kind: 'not-stopping', tick: tickKey(run.tick), detail });
}

/** The job's own function checks on the work once a minute, and when an event says that it may have ended. */
export function planWatch({ state: { run, fence }, settings, now, effects }: Draft, event: JobEvent): void {
  const away = run?.away;
  if (!away) return;
  const isFirst = away.watchAt === undefined;
  const isDue = ('offer' in event || event.type === 'finish') && (away.watchAt ?? 0) <= now.latest;
  const mayHaveEnded = event.type === 'wake' && event.at === undefined;
  // A job that was removed has no function, so the sweeper watches its work.
  if (!isDue && !mayHaveEnded && !(event.type === 'sweep' && event.removed)) return;
  if (isDue) away.watchAt = nextLookAt(run, settings, now.earliest);
  effects.push({ type: 'watch', run, away, fence, isFirst });
}

/** There is a look at the end of `maxDuration` too, when work is stopped and a request counts as over. */
function nextLookAt({ away, attemptStartedAt }: Run, { maxDurationMs }: JobSettings, now: number): number {
  if (away?.kind === 'request') return clamp(away.until, now + SECOND, now + WATCH_EVERY_MS);
  const endsAt = floorTo(attemptStartedAt + maxDurationMs, SECOND) + SECOND;
  return Math.min(now + WATCH_EVERY_MS, endsAt > now ? endsAt : Infinity);
}

/** True if only an operator can know that the work has ended. */
export function mayBeForced(away: Away | undefined): away is Away {
  return away?.fault !== undefined || away?.kind === 'request';
}

/** For a look that failed. */
export function outOfSight({ abandoned }: Away, fault: string): Observation {
  return abandoned
    ? { result: { kind: 'cancelled', note: 'freed by force, with the state of its work unknown' } }
    : { fault };
}

export function lockLost(lock: string): StopRequest {
  const error = `The job did not keep lock ${quote(lock)} while its work was under way.`;
  return { note: error, failure: { outcome: 'failed', error } };
}

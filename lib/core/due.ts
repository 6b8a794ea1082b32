// When a job's function next has something to do, and who wakes it then.

import { floorTo, SECOND } from '../basics/time';
import { type JobSettings, storedName } from '../job/options';
import type { Draft, JobEvent } from './events';
import { nextDispatchAt } from './items/dispatch';
import { hasLapsed, type StoreTime } from './lease';
import { wakeMessage } from './messages';
import type { Run } from './run-state';
import { type JobState, leaseOf } from './state';
import { isOperators, needsVerdict, settledAt } from './tick';

const NEVER = Number.POSITIVE_INFINITY;
/** So many leases may follow each other at once. After that, wake-ups start one a second, so no loop can run away. */
const BURST = 1000;

/**
 * A whole second of store time, which may have passed. `undefined` if only another event can bring work.
 * The end of a lease does not count: its holder almost always finishes first, and the sweep finds one that has not.
 */
export function dueAt(state: JobState, settings: JobSettings): number | undefined {
  const { run, settling, waiting, planned, pacedUntil = 0 } = state;
  const at = Math.min(
    Math.max(run ? nextStepAt(run) : nextRunAt(state, settings), pacedUntil),
    ...settling.map((tick) => settledAt(tick, settings)),
    planned ? Math.max(planned.at, settledAt(planned, settings)) : NEVER,
    nextDispatchAt(state, settings),
    state.scheduled?.recountAt ?? NEVER,
    // Only an invocation records the outcome.
    [...waiting, ...settling].some(({ cancelled }) => cancelled) ? 0 : NEVER,
  );
  return at === NEVER ? undefined : floorTo(at, SECOND);
}

function nextStepAt({ phase, away }: Run): number {
  if (away) return away.watchAt ?? 0;
  if (phase.name === 'waiting') return phase.at;
  return phase.name === 'stopping' && !phase.lease ? 0 : NEVER;
}

function nextRunAt(state: JobState, settings: JobSettings): number {
  const { waiting, hold, pause, needsAdoption, ticksWaitUntil = 0 } = state;
  if (needsAdoption && settings.fanOut) return 0;
  const resumeAt = Math.max(pause ? (pause.until ?? NEVER) : 0, ticksWaitUntil);
  const ready = hold ? [] : waiting.filter((tick) => !needsVerdict(tick, settings));
  return Math.min(
    ...ready.map((tick) => Math.max(settledAt(tick, settings), isOperators(tick) ? 0 : resumeAt)),
  );
}

/** Counts a new lease against the job's burst. */
export function paceAfterLease({ pacedUntil = 0 }: JobState, now: StoreTime): number {
  return Math.max(pacedUntil, now.earliest - BURST * SECOND) + SECOND;
}

// A decision that moves the due time asks for one wake-up. Lambda would drop the 16th event of a chain, so its loop
// detection is off. In its place, a wake-up that changes nothing sends one more at most, and leases in a row slow down.

/**
 * Asks for a wake-up if the due time has moved, or if none seems to be on its way.
 * A wake-up that moves nothing is at most passed on, so duplicates die out and never multiply.
 */
export function planWake(draft: Draft, event: JobEvent, dueBefore: number | undefined): void {
  const { state, settings, now, effects } = draft;
  const lease = leaseOf(state);
  const at = lease && hasLapsed(lease, now) ? 0 : dueAt(state, settings);
  // A dispatch that is due moves the time itself, when it tells what it has found.
  const isDispatching =
    effects.some(({ type }) => type === 'dispatch') && nextDispatchAt(state, settings) <= now.latest;
  if (at === undefined || isDispatching) return;
  const inMs = Math.max(0, at - now.earliest);
  const isUnattended =
    event.type === 'wake'
      ? event.at === at && (inMs > 0 || event.fence !== state.fence || !event.offer)
      : inMs === 0;
  if (at !== dueBefore || isUnattended)
    effects.push({ type: 'wake', inMs, message: wakeMessage(storedName(settings), state.fence, at) });
}

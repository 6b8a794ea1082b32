import { SECOND } from '../basics/time';
import { type JobSettings, storedName } from '../job/options';
import { noticesOf } from './effects';
import type { Draft, JobEvent } from './events';
import { isUnhealthy } from './health';
import type { StoreTime } from './lease';
import { hasLapsed } from './lease';
import { timerMessage, wakeMessage } from './messages';
import { runnable, settledAt } from './queue';
import { waitsForLock } from './run-lock';
import type { JobState } from './state';
import { leaseOfRun, openTicks } from './state';

/** Lambda drops an event near its 16th hop. The sweeper carries on from here. */
export const MAX_HOPS = 12;
/** Work that is due this soon is waited for. Anything later is left to the sweeper. */
export const LINGER_MS = 20 * SECOND;
/** A shorter wait to settle costs less than a timer does, and could end before its tick is stored. */
const OWN_WAIT_MS = 1.5 * SECOND;
/** Timers are rounded up to this, so that jobs whose ticks are seconds apart share one. */
export const TIMER_STEP_MS = 10 * SECOND;

/** How long until an invocation would have something to do. `undefined` if a live holder will see to all there is. */
export function dueInMs(state: JobState, settings: JobSettings, now: StoreTime): number | undefined {
  const times = [
    ...startTimes(state, settings, now),
    ...state.settling.map((tick) => settledAt(tick, settings)),
  ];
  return times.length === 0 ? undefined : Math.max(0, Math.min(...times) - now.earliest);
}

function startTimes(state: JobState, settings: JobSettings, now: StoreTime): number[] {
  const { run, leftover } = state;
  if (run?.away) return [];
  const lease = run && leaseOfRun(run);
  if (lease) return hasLapsed(lease, now) ? [0] : [];
  const times = run
    ? [run.phase.name === 'waiting' && run.phase.at > now.latest ? run.phase.at : 0]
    : runnable(state, settings, now).map((tick) => settledAt(tick, settings));
  return times.map((at) => Math.max(at, leftover?.expiresAt ?? 0));
}

/** `undefined` unless it is a scheduled tick that settles then. */
function timerFor({ settling }: JobState, settings: JobSettings, dueAt: number): number | undefined {
  if (!settling.some((tick) => settledAt(tick, settings) === dueAt)) return undefined;
  const stepMs = Math.min(TIMER_STEP_MS, settledAt({ at: 0 }, settings));
  return Math.ceil(dueAt / stepMs) * stepMs;
}

/** Has the job woken, if it has work and it falls to this event to see to that. */
export function planWake({ state, settings, now, effects, admitted }: Draft, event: JobEvent): void {
  const dueMs = dueInMs(state, settings, now) ?? Number.POSITIVE_INFINITY;
  // Only the job's own function can ask about a lock, or about work that is away.
  const isBlocked = state.run !== undefined && (waitsForLock(state.run) || state.run.away !== undefined);
  // Its own function opens the items that failed under format 2.
  const mayHaveOpenItems = settings.fanOut && !state.upgraded && isUnhealthy(state) && !state.run;
  const stopsAway = state.run?.away !== undefined && state.run.phase.name === 'stopping';
  const timerAt =
    dueMs > OWN_WAIT_MS && dueMs <= LINGER_MS ? timerFor(state, settings, now.earliest + dueMs) : undefined;
  const wake = (inMs: number, hops: number): void => {
    if (inMs > LINGER_MS || hops > MAX_HOPS) return;
    effects.push({ type: 'wake', inMs, message: wakeMessage(storedName(settings), state.fence, hops) });
  };
  /** One function waits for all the ticks that settle together, since Lambda bills for sleep. */
  const wakeWhenDue = (inMs: number, hops: number): void => {
    if (timerAt === undefined || hops >= MAX_HOPS) wake(inMs, hops);
    else effects.push({ type: 'timer', message: timerMessage(timerAt, hops) });
  };
  switch (event.type) {
    case 'wake':
    case 'watched':
    case 'finish': {
      // Whoever has had the lease since sees to what is next. Passing this on would multiply wake-ups.
      const isLatest = (event.type === 'finish' ? event.grant : event).fence === state.fence;
      if (isLatest || admitted.length > 0) wakeWhenDue(dueMs, event.hops + 1);
      break;
    }
    case 'tick': {
      const isSettling = state.settling.some(({ at }) => at === event.tick.at);
      const isRepeat = noticesOf(effects).some(({ type }) => type === 'duplicate');
      if (dueMs === 0 || (isSettling && !isRepeat)) wakeWhenDue(dueMs, 1);
      break;
    }
    case 'nudge':
      if (isBlocked || dueMs === 0) wake(0, event.hops + 1);
      break;
    case 'after':
    case 'rename':
      if (dueMs <= LINGER_MS || stopsAway) wake(0, event.hops + 1);
      break;
    case 'cancel':
      // Only an invocation records the outcome.
      if (dueMs === 0 || stopsAway || openTicks(state).some(({ cancelled }) => cancelled)) wake(0, 0);
      break;
    // These have other things to do, so the job's own function does the waiting.
    case 'sweep':
      if (!event.removed && (isBlocked || mayHaveOpenItems || dueMs <= LINGER_MS))
        (isBlocked ? wake : wakeWhenDue)(0, 0);
      break;
    case 'request':
    case 'resume':
      if (dueMs <= LINGER_MS) wake(0, 0);
  }
}

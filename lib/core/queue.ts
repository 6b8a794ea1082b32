import type { Draft } from './events';
import { isPaused } from './health';
import { skip } from './record';
import type { JobState } from './state';
import { hasId, isFromSchedule, isOperators, needsVerdict, settledAt, type Tick, tickKey } from './tick';
import { isCovered } from './window';

/** Ticks wait in time order, but backfills go last, so that they never hold up the present. */
export function enqueue(state: JobState, tick: Tick): void {
  const rank = ({ trigger }: Tick): number => (trigger === 'backfill' ? 1 : 0);
  state.waiting.push({ ...tick, waitedFor: state.run && tickKey(state.run.tick) });
  state.waiting.sort((a, b) => rank(a) - rank(b) || a.at - b.at);
}

/** A pause holds back all but what an operator asks for. */
export function nextInLine({ state, settings, now }: Draft): Tick | undefined {
  if (state.hold) return undefined;
  const isReady = (tick: Tick): boolean =>
    !needsVerdict(tick, settings) && settledAt(tick, settings) <= now.earliest;
  const isOpen = !isPaused(state, now) && (state.ticksWaitUntil ?? 0) <= now.earliest;
  return state.waiting.find((tick) => isReady(tick) && (isOperators(tick) || isOpen));
}

export function isOverdue({ state, settings, now }: Draft, tick: Tick): boolean {
  if (tick.trigger === 'backfill' || tick.redo) return false;
  // No later tick stands in for these, so they outlast a pause.
  const isKept = tick.byApp || (tick.trigger === 'catch-up' && settings.catchUp);
  if (isKept && isPaused(state, now)) return false;
  const dueAt = Math.max(tick.at + settings.settleMs, (isKept && state.resumedAt) || 0);
  return now.earliest - dueAt > settings.maxDelayMs;
}

/** Skips a tick that is too late to be worth running, and says whether it did. */
export function skipIfStale(draft: Draft, tick: Tick): boolean {
  const { covered, run, fence, newest } = draft.state;
  // A manual run covers the newest tick's window, but is no substitute for the tick itself.
  const isSpared = covered !== undefined && hasId(covered.tick) && tick.at === newest;
  const isNeedless = isFromSchedule(tick)
    ? !isSpared && draft.settings.overlap !== 'reschedule'
    : tick.unlessCovered;
  if (isOverdue(draft, tick)) {
    const blocker = tick.waitedFor === undefined ? undefined : { tick: tick.waitedFor };
    skip(draft, tick, 'expired', run ? { tick: tickKey(run.tick), fence } : blocker);
  } else if (covered && isNeedless && isCovered(draft.state, tick.at)) {
    skip(draft, tick, 'superseded', { tick: covered.tick, fence: covered.fence });
  } else {
    return false;
  }
  return true;
}

// Which time a run answers for, and when that time counts as done.
// The first time that code has read both its window and its key, its process blocks until that is stored. So even after
// a lost sandbox, the window is repeated.
import type { Window } from '../job/context';
import type { Draft } from './events';
import type { Failure } from './outcome';
import type { Result, Run, Usage } from './run-state';
import type { JobState } from './state';
import {
  bareTick,
  hasSameIdempotencyKey,
  isFromSchedule,
  isWholeWork,
  type Tick,
  tickKey,
  tickLabel,
  tickTime,
} from './tick';

/** Where the next window starts. `undefined` before the first success. */
export function windowEnd({ covered }: JobState): number | undefined {
  return covered?.end || undefined;
}

/** True if a run for this time, or for a later one, is done. */
export function isCovered({ covered }: JobState, at: number): boolean {
  return covered !== undefined && at <= tickTime(covered.tick);
}

/** A window that was tried under a key is not widened: the run repeats it first. */
export function planRun(state: JobState, waiting: Tick): Pick<Run, 'tick' | 'window' | 'repeats'> {
  const isUncovered = waiting.trigger === 'backfill' && !isCovered(state, waiting.at);
  const tick: Tick = isUncovered ? { ...waiting, uncovered: true } : waiting;
  const { tried } = state;
  if (!tried || tick.redo || !isWholeWork(tick)) return { tick, window: ownWindow(state, tick) };
  return { tick, repeats: tried.tick, window: { from: windowEnd(state), to: tried.to } };
}

export function ownWindow(state: JobState, tick: Tick): Window<number> {
  if (tick.trigger === 'backfill' && !tick.uncovered) return { from: tick.from, to: tick.at };
  const from = windowEnd(state);
  // Its key may have stood for another window, so what is left goes to the next tick.
  if (isFromSchedule(tick) && tick.at <= (state.backfilledAt ?? 0)) return { from, to: from ?? 0 };
  return { from, to: Math.max(Math.min(tick.at, tick.until ?? tick.at), from ?? 0) };
}

/** False if the window that the run has repeated is all that its own tick asks for. */
export function hasOwnWindow({ tick, repeats }: Run): boolean {
  if (!repeats) return false;
  return !hasSameIdempotencyKey(tick, repeats) && !(tick.trigger === 'backfill' && tick.at <= repeats.at);
}

export function moveWindow({ state }: Draft, { tick, repeats = tick, window }: Run): void {
  if (!isWholeWork(tick)) return;
  const { covered, fence } = state;
  const latest = covered && isCovered(state, repeats.at) ? covered : { tick: tickKey(repeats), fence };
  state.covered = { ...latest, end: Math.max(window.to, covered?.end ?? 0) };
  state.tried = undefined;
  if (repeats.trigger === 'backfill' && window.to < repeats.at)
    state.backfilledAt = Math.max(repeats.at, state.backfilledAt ?? 0);
}

/** Remembers the window of an invocation that may have had an effect under its key, until that window is done. */
export function noteTried(
  { state, settings }: Draft,
  run: Run,
  result: Result,
  usage: Usage | undefined,
): void {
  const { tick, repeats = tick, window } = run;
  if (tick.redo || !isWholeWork(tick) || result.kind === 'declined' || result.kind === 'blocked') return;
  if (usage === 'both' || settings.idempotent) state.tried = { tick: bareTick(repeats), to: window.to };
  else if (result.kind === 'succeeded' && state.uses?.run) state.uses.run = undefined;
}

export function noteUsage({ state }: Draft, method: 'run' | 'each', usage: Usage): void {
  if (state.uses?.[method] !== 'both') state.uses = { ...state.uses, [method]: usage };
}

export function toDates({ from, to }: Window<number>): Window {
  return { from: from === undefined ? undefined : new Date(from), to: new Date(to) };
}

/** Code that skips without a look at its window has not said that the window is empty, so that cannot be widened. */
export function declinedRepeat(tick: Tick): Failure {
  return {
    outcome: 'failed',
    error: `It called ctx.skip while repeating the window of ${tickLabel(tickKey(tick))}, which may be half done. Later time waits until that call returns.`,
  };
}

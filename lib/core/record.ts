import { redactJson } from '../basics/redact';
import type { Trigger } from '../job/context';
import { type Draft, notify } from './events';
import { judgeOutcome } from './faults';
import { healthOf } from './health';
import type { Outcome, RunId, SkipReason } from './outcome';
import type { JobState } from './state';
import { idOfTick, isRerun, isWholeWork, type Tick, tickKey, tickTime } from './tick';

/** Past this many, outcomes share a range, so that the state stays small while the sweeper is down. */
const MAX_SINGLE = 20;
const MAX_SHARING = 200;

export type Conclusion = Omit<Outcome, 'tick' | 'trigger' | 'endedAt'>;

/** Ends a tick. The outcome goes into the state, so it is stored by the very write that decides it. */
export function record(draft: Draft, tick: Tick, conclusion: Conclusion): void {
  const { state, settings, now } = draft;
  const outcome: Outcome = {
    tick: tickKey(tick),
    trigger: tick.trigger,
    endedAt: now.at,
    askedBy: tick.askedBy,
    waitedFor: tick.waitedFor,
    after: tick.after,
    input: tick.input,
    partial: tick.trigger === 'backfill' || isWholeWork(tick) ? undefined : true,
    rerun: isRerun(tick) || undefined,
    redo: tick.redo && (tick.redo.action ?? 'retry'),
    redoes: tick.redo?.tick && tickKey(tick.redo.tick),
    ...conclusion,
  };
  // Items can be run again with their run's input.
  if (outcome.input && !outcome.items) outcome.input = redactJson(outcome.input);
  state.outbox.push(outcome);
  state.last = { tick: outcome.tick, outcome: outcome.outcome, reason: outcome.reason, endedAt: now.at };
  judgeOutcome(draft, outcome, tick);
  markUnpublished(draft, outcome);
  if (outcome.error !== undefined && !outcome.refused) pauseAfterFailure(draft, outcome.error);
  notify(draft, { type: 'outcome', outcome, unhealthy: healthOf(state, settings, now) === 'unhealthy' });
}

export function pauseAfterFailure({ state, settings, now }: Draft, error: string): void {
  const { pause } = state;
  const staysPaused = pause && pause.until === undefined && pause.by !== 'all';
  if (settings.pauseOnFailure && settings.enabled && !staysPaused)
    state.pause = { since: now.at, reason: error, by: 'failure' };
}

export function skip(draft: Draft, tick: Tick, reason: SkipReason, holder?: RunId, note?: string): void {
  // Only the first in line knows which jobs they all wait for.
  const waitsForJobs = reason !== 'declined' && reason !== 'paused' && tick.until === undefined;
  const pending = waitsForJobs
    ? (tick.pending ?? draft.state.waiting.find((each) => each.pending)?.pending)
    : undefined;
  record(draft, tick, { outcome: 'skipped', reason, holder, note, pending });
}

/** The open run, or else the tick that is next in line. */
export function holderOf({ run, fence, waiting: [next] }: JobState): RunId | undefined {
  if (run) return { tick: tickKey(run.tick), fence };
  return next && { tick: tickKey(next) };
}

/** The tick that a run's row of history is for. */
export function tickOfOutcome({ tick, trigger, partial, input }: Outcome): Tick {
  return { at: tickTime(tick), id: idOfTick(tick), trigger: trigger as Trigger, input: partial && input };
}

/** Marks an outcome for the sweeper to put on EventBridge, if a rule asks for it. */
export function markUnpublished({ state, settings }: Draft, { tick, outcome, endedAt }: Outcome): void {
  if (!settings.publishes?.includes(outcome)) return;
  const ranges = state.unpublished ?? [];
  const id = Math.max(endedAt, (ranges.at(-1)?.id ?? 0) + 1);
  const shares = ranges.length > MAX_SINGLE && (ranges.at(-1)?.count ?? 0) < MAX_SHARING;
  const at = tickTime(tick);
  const { from = at, to = at, since = endedAt, count = 0 } = (shares && ranges.pop()) || {};
  state.unpublished = [
    ...ranges,
    { id, from: Math.min(from, at), to: Math.max(to, at), since: Math.min(since, endedAt), count: count + 1 },
  ];
}

export function markPublished({ state }: Draft, ids: number[]): void {
  const left = state.unpublished?.filter(({ id }) => !ids.includes(id));
  state.unpublished = left?.length ? left : undefined;
}

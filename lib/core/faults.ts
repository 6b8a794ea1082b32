// What makes a job degraded or unhealthy.

import { clamp, formatDuration, HOUR, MINUTE } from '../basics/time';
import { Timetable } from '../schedule/timetable';
import { queueAlert } from './alerts';
import { SAME_TROUBLE_MS } from './damper';
import type { Draft, JobEvent } from './events';
import { clear, countSuccess, findFault, isStopped, isUnhealthy, keepRaised, raise } from './health';
import { type FaultKind, type NewFault, RULES } from './health-record';
import { blockerOf, type Failure, isFine, type Outcome } from './outcome';
import type { Run } from './run-state';
import { isFromSchedule, needsVerdict, type Tick, tickKey, tickTime } from './tick';
import { isCovered } from './window';

const SLOW_SHARE = 0.8;
/** With the longest backoff and timeout, an attempt fails within the hour that follows the first. */
const RETRYING_MS = 25 * MINUTE;
/** Leaves time for a sweep, and for the alarm. */
const ALARM_LEAD_MS = 5 * MINUTE;
const LOSSES_AN_HOUR = 5;
const SHORTEST_DAY_MS = 23 * HOUR;

export function judgeOutcome(draft: Draft, outcome: Outcome, { byApp }: Tick): void {
  const { state, settings } = draft;
  const { health } = state;
  // Items that failed are open, and count against the job by themselves. The run has done its part.
  const isDone = isFine(outcome) || (outcome.outcome === 'failed' && outcome.items && state.open);
  if (isDone && outcome.trigger !== 'backfill' && !outcome.partial) health.skips = undefined;
  // A tick that onetick declined says nothing of the job's code.
  if (isDone && outcome.startedAt !== undefined && (outcome.redo ?? 'adopt') === 'adopt')
    countSuccess(draft, outcome);
  // After an operator's own run succeeds, the recovery is announced at once.
  if (isFine(outcome) && outcome.trigger === 'manual' && !byApp && health.told)
    health.told.isRelapse = undefined;
  if (isDone) return;

  const kind = faultKindOf(draft, outcome);
  if (!kind) return;
  const { tick, error, note, holder, pending = outcome.after } = outcome;
  const waited = pending && `It waited for ${pending.join(', ')}.`;
  const fault = { kind, tick, detail: error ?? note ?? waited, holder: holder && blockerOf(outcome) };
  if (kind === 'skipping') {
    health.skips = (health.skips ?? 0) + 1;
    const failure = health.faults?.find((fault) => fault.level === 'unhealthy' && fault.kind !== kind);
    if (health.skips < settings.consecutiveSkips) raise(draft, fault);
    // A failure says more than the skips that it causes.
    else if (failure && !RULES[failure.kind].lapsesMs) keepRaised(draft, failure);
    else raise(draft, { ...fault, level: 'unhealthy', detail: state.run?.failure?.error ?? fault.detail });
  } else if (
    (kind === 'missed' || kind === 'expired') &&
    isFromSchedule(outcome) &&
    isCovered(state, tickTime(tick) + 1)
  ) {
    judgeOldLoss(draft, fault);
  } else {
    raise(draft, fault);
  }
}

function faultKindOf(draft: Draft, conclusion: Outcome): FaultKind | undefined {
  const { outcome, reason, holder, pending, refused } = conclusion;
  const owed = draft.settings.runsOn === 'command' ? 'paused-command' : 'paused-tick';
  if (isLostToPause(draft, conclusion)) return isRare(draft, conclusion) ? owed : undefined;
  if (outcome === 'succeeded') return undefined;
  if (refused) return 'refused';
  // Under `replace`, a job that is too slow never finishes at all.
  if (outcome === 'cancelled') return holder ? 'skipping' : undefined;
  if (outcome !== 'skipped') return outcome;
  if (reason === 'expired' || reason === 'backlog-full') return reason;
  // Superseded by a waiting tick is the mark of a busy job, unless both wait for another. Superseded by a run is only late.
  const busy = reason === 'overlap' || (reason === 'superseded' && holder?.fence === undefined && !pending);
  return busy ? 'skipping' : undefined;
}

/** True if the tick would not have run anyway. */
function isLostToPause(draft: Draft, conclusion: Outcome): boolean {
  const { outcome, reason, tick } = conclusion;
  if (reason === 'paused') return true;
  const isInPause = outcome === 'missed' && tickTime(tick) >= (draft.state.pause?.since ?? 0);
  return isFromSchedule(conclusion) && isStopped(draft) && (isInPause || reason === 'expired');
}

/** True if no tick will make up for this one soon. With `catchUp`, the one that has taken its place will. */
function isRare({ state, settings }: Draft, { tick }: Outcome): boolean {
  const at = tickTime(tick);
  if (
    !settings.enabled ||
    isCovered(state, at) ||
    (settings.catchUp && state.waiting.some((each) => isFromSchedule(each) && each.at > at))
  )
    return false;
  const next = Timetable.of(settings).next(at, at);
  return next === undefined || next - at >= SHORTEST_DAY_MS;
}

/** The job has worked since, so this is told once for as long as trouble counts as the same. Only losses that keep coming count against it. */
function judgeOldLoss(draft: Draft, fault: NewFault): void {
  const { state, now } = draft;
  const { health } = state;
  if (isUnhealthy(state)) return;
  if (findFault(state, fault.kind)) {
    raise(draft, { ...fault, level: 'degraded' });
  } else if (!health.lost || now.at - health.lost.since > HOUR) {
    const { toldAt = Number.NEGATIVE_INFINITY } = health.lost ?? {};
    const tells = now.at - toldAt >= SAME_TROUBLE_MS;
    health.lost = { since: now.at, count: 1, toldAt: tells ? now.at : toldAt };
    if (tells) queueAlert(draft, { type: 'lost', since: now.at, fault: { ...fault, at: now.at } });
  } else if (!health.alerts?.some(({ type }) => type === 'lost') && ++health.lost.count >= LOSSES_AN_HOUR) {
    raise(draft, { ...fault, level: 'degraded' });
  }
}

export function judgeWarning(draft: Draft, { tick }: Run, warning: string): void {
  raise(draft, { kind: 'leftover', tick: tickKey(tick), detail: warning });
}

export function judgeRetry(draft: Draft, run: Run, { error }: Failure): void {
  const isLong = run.attempt > 1 && draft.now.at - run.startedAt >= RETRYING_MS;
  raise(draft, {
    kind: 'retrying',
    level: isLong ? 'unhealthy' : 'degraded',
    tick: tickKey(run.tick),
    detail: error,
  });
}

/** While that fault stands, each sweep tries to write the rows. */
export function judgeHistory(draft: Draft, { type }: JobEvent): void {
  const { historyFault: detail } = draft;
  if (detail !== undefined) keepRaised(draft, { kind: 'history', detail });
  else if (type === 'sweep') clear(draft, 'history');
}

export function judgeDuration(draft: Draft, { tick, attemptStartedAt }: Run): void {
  const { settings, now } = draft;
  const durationMs = now.at - attemptStartedAt;
  if (!isFromSchedule(tick) || durationMs <= SLOW_SHARE * settings.intervalMs) return;
  // The gap after this tick may be longer than the shortest.
  const next = Timetable.of(settings).next(tick.at, tick.at);
  if (next === undefined || durationMs <= SLOW_SHARE * (next - tick.at)) return;
  const detail = `It took ${formatDuration(durationMs)}, and has ${formatDuration(next - tick.at)} between ticks.`;
  raise(draft, { kind: 'slow', tick: tickKey(tick), detail });
}

/** By the oldest scheduled tick that has yet to start. */
export function judgeDelay(draft: Draft): void {
  const { state, settings, now } = draft;
  const { run } = state;
  const blocked = run?.phase.name === 'waiting' && run.phase.step === 'lock' ? run.phase : undefined;
  const tick = [...(run && blocked ? [run.tick] : []), ...state.waiting].find(isFromSchedule);
  if (!tick || needsVerdict(tick, settings) || isStopped(draft)) return;
  const delayMs =
    now.at -
    Math.max(tick.at + settings.settleMs + settings.jitterMs, state.resumedAt ?? 0, tick.readyAt ?? 0);
  if (delayMs < clamp(settings.intervalMs, 2 * MINUTE, HOUR)) return;
  const isLate = delayMs >= Math.max(HOUR, settings.intervalMs) - ALARM_LEAD_MS;
  keepRaised(draft, {
    level: isLate ? 'unhealthy' : 'degraded',
    kind: 'behind',
    tick: tickKey(tick),
    detail: `It has waited ${formatDuration(delayMs)}${blocked ? `: ${blocked.note}` : ''}.`,
    holder: run && run.tick !== tick ? tickKey(run.tick) : undefined,
  });
}

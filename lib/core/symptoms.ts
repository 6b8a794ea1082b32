// What makes a job degraded or unhealthy.

import { formatDuration } from '../basics/duration';
import { clip } from '../basics/error-text';
import { clamp, HOUR, MINUTE } from '../basics/time';
import { Timetable } from '../schedule/timetable';
import { queueAlert } from './alerts';
import type { Draft } from './events';
import { countSuccess, isStopped, keepRaised, raise } from './health';
import { MAX_TEXT_LENGTH } from './limits';
import { isHeldBack } from './queue';
import { blockerOf, type Failure, type Outcome, type Run, type Setback } from './state';
import { isScheduled, tickKey, tickTime } from './tick';

const SLOW_SHARE = 0.8;
/** With the longest backoff and timeout, an attempt fails within the hour that follows the first. */
const RETRYING_MS = 25 * MINUTE;
/** Leaves time for a sweep, and for the alarm. */
const ALARM_LEAD_MS = 5 * MINUTE;
const LOSSES_AN_HOUR = 5;

export function judgeOutcome(draft: Draft, outcome: Outcome): void {
  const { state, settings } = draft;
  // Items that failed are open, and count against the job by themselves. The run has done its part.
  const isDone =
    outcome.outcome === 'succeeded' || (outcome.outcome === 'failed' && outcome.items && state.open);
  if (isDone && (outcome.redo ?? 'adopt') === 'adopt') countSuccess(draft, outcome);
  const kind = !isDone && setbackOf(outcome);
  if (!kind || isStopped(draft)) return;
  const { tick, error, note, holder } = outcome;
  const waited = outcome.after && `It waited for ${outcome.after.join(', ')}.`;
  const setback = { kind, tick, detail: error ?? note ?? waited, holder: holder && blockerOf(outcome) };
  const isCovered = state.covered !== undefined && tickTime(state.covered.tick) > tickTime(tick);
  if (kind === 'skipping' && !state.run && state.waiting.some(({ pending }) => pending)) {
    // The job is not busy, but waits for another, which has an alarm of its own.
    keepRaised(draft, 'degraded', setback);
  } else if (kind === 'skipping') {
    state.skips += 1;
    if (state.skips < settings.consecutiveSkips) raise(draft, 'degraded', setback);
    // A failure says more than the skips that it causes.
    else if (state.trouble && state.trouble.kind !== kind) keepRaised(draft, 'trouble', state.trouble);
    else raise(draft, 'trouble', { ...setback, detail: state.run?.failure?.error ?? setback.detail });
  } else if ((kind === 'missed' || kind === 'expired') && isCovered && isScheduled(outcome)) {
    judgeOldLoss(draft, setback);
  } else {
    raise(draft, 'trouble', setback);
  }
}

function setbackOf({ outcome, reason, holder }: Outcome): Setback['kind'] | undefined {
  if (outcome === 'succeeded') return undefined;
  // Under `replace`, a job that is too slow never finishes at all.
  if (outcome === 'cancelled') return holder ? 'skipping' : undefined;
  if (outcome !== 'skipped') return outcome;
  if (reason === 'expired' || reason === 'backlog-full') return reason;
  // Superseded by a waiting tick is the mark of a busy job; superseded by a run is only late.
  const busy = reason === 'overlap' || (reason === 'superseded' && holder?.fence === undefined);
  return busy ? 'skipping' : undefined;
}

/** The job has worked since, so this is told once. Only losses that keep coming count against it. */
function judgeOldLoss(draft: Draft, setback: Omit<Setback, 'at'>): void {
  const { state, now } = draft;
  if (state.trouble) return;
  if (state.degraded?.kind === setback.kind) {
    raise(draft, 'degraded', setback);
  } else if (!state.lost || now.at - state.lost.since > HOUR) {
    state.lost = { since: now.at, count: 1 };
    queueAlert(draft, { type: 'lost', since: now.at, setback: { ...setback, at: now.at } });
  } else if (!state.alerts?.some(({ type }) => type === 'lost') && ++state.lost.count >= LOSSES_AN_HOUR) {
    raise(draft, 'degraded', setback);
  }
}

export function judgeWarning(draft: Draft, { tick }: Run, warning: string): void {
  raise(draft, 'degraded', { kind: 'leftover', tick: tickKey(tick), detail: clip(warning, MAX_TEXT_LENGTH) });
}

export function judgeRetry(draft: Draft, run: Run, { error }: Failure): void {
  const isLong = run.attempt > 1 && draft.now.at - run.startedAt >= RETRYING_MS;
  raise(draft, isLong ? 'trouble' : 'degraded', { kind: 'retrying', tick: tickKey(run.tick), detail: error });
}

export function judgeDuration(draft: Draft, { tick, attemptStartedAt }: Run): void {
  const { settings, now } = draft;
  const durationMs = now.at - attemptStartedAt;
  if (!isScheduled(tick) || durationMs <= SLOW_SHARE * settings.intervalMs) return;
  // The gap after this tick may be longer than the shortest.
  const next = Timetable.of(settings).next(tick.at, tick.at);
  if (next === undefined || durationMs <= SLOW_SHARE * (next - tick.at)) return;
  const detail = `It took ${formatDuration(durationMs)}, and has ${formatDuration(next - tick.at)} between ticks.`;
  raise(draft, 'degraded', { kind: 'slow', tick: tickKey(tick), detail });
}

/** By the oldest scheduled tick that has yet to start. */
export function judgeDelay(draft: Draft): void {
  const { state, settings, now } = draft;
  const { run } = state;
  const blocked = run?.phase.name === 'waiting' && run.phase.step === 'lock' ? run.phase : undefined;
  const tick = [...(run && blocked ? [run.tick] : []), ...state.waiting].find(isScheduled);
  if (!tick || isHeldBack(tick, settings)) return;
  const delayMs =
    now.at -
    Math.max(tick.at + settings.settleMs + settings.jitterMs, state.resumedAt ?? 0, tick.readyAt ?? 0);
  if (delayMs < clamp(settings.intervalMs, 2 * MINUTE, HOUR)) return;
  const isLate = delayMs >= Math.max(HOUR, settings.intervalMs) - ALARM_LEAD_MS;
  keepRaised(draft, isLate ? 'trouble' : 'degraded', {
    kind: 'behind',
    tick: tickKey(tick),
    detail: `It has waited ${formatDuration(delayMs)}${blocked ? `: ${blocked.note}` : ''}.`,
    holder: run && run.tick !== tick ? tickKey(run.tick) : undefined,
  });
}

// The moves of a run from phase to phase.

import { redactResult } from '../basics/redact';
import { floorTo, formatDuration, SECOND } from '../basics/time';
import type { JobSettings } from '../job/options';
import { NO_HOST } from './command';
import { paceAfterLease } from './due';
import { type Draft, notify } from './events';
import { judgeDuration, judgeRetry, judgeWarning } from './faults';
import { noteOpenItemsChanged } from './items/dispatch';
import { noteOpenItems } from './items/open';
import { grantAfter, type LeaseRequest, type StoreTime } from './lease';
import { storedText } from './limits';
import type { Failure } from './outcome';
import { isOverdue, nextInLine } from './queue';
import { type Conclusion, record } from './record';
import { waitForEndpoint } from './request';
import { retryAtOf } from './retry';
import { letGoOfLock, nextTryAt, prepareLock } from './run-lock';
import { leaseOfRun, type Phase, type Result, type Run, type StopRequest } from './run-state';
import { isWholeWork, tickKey, tickLabel } from './tick';
import { hasOwnWindow, moveWindow, ownWindow, planRun } from './window';

type Details = Pick<Conclusion, 'note' | 'items' | 'work' | 'command' | 'refused'>;

export function joinNotes(...notes: (string | undefined)[]): string | undefined {
  return notes.filter(Boolean).join('; ') || undefined;
}

/** Grants the lease if it is free and work is due: the open run's next invocation, or the next tick in line. */
export function grantLease(draft: Draft, offer: LeaseRequest): void {
  const { state, now } = draft;
  const { lease, fence } = grantAfter(state.fence, offer, now);
  const resumed = state.run?.phase.name === 'waiting' && state.run.phase.step === 'continue';
  const phase: Phase = { name: 'executing', lease, resumed };
  const run = state.run ? nextInvocation(state.run, phase, now) : openRun(draft, phase);
  if (!run) return;
  prepareLock(draft, run);
  state.run = run;
  state.fence = fence;
  state.needsAdoption = undefined;
  state.ticksWaitUntil = undefined;
  state.pacedUntil = paceAfterLease(state, now);
  const grant = { owner: offer.owner, fence };
  draft.effects.push({
    type: 'start',
    run,
    grant,
    resumed,
    hasOpenItems: state.open !== undefined,
    uses: state.uses?.run,
  });
}

function openRun(draft: Draft, phase: Phase): Run | undefined {
  const { state, now } = draft;
  const tick = nextInLine(draft);
  if (!tick) return undefined;
  state.waiting = state.waiting.filter((waiting) => waiting !== tick);
  return {
    ...planRun(state, tick),
    phase,
    startedAt: now.at,
    attempt: 1,
    attemptStartedAt: now.at,
  };
}

function nextInvocation(run: Run, phase: Phase, now: StoreTime): Run | undefined {
  if (run.phase.name !== 'waiting' || now.earliest < floorTo(run.phase.at, SECOND)) return undefined;
  const { step } = run.phase;
  return {
    ...run,
    phase,
    attempt: step === 'retry' ? run.attempt + 1 : run.attempt,
    // Waiting for the lock is no part of a run's duration.
    startedAt: step === 'lock' && run.attempt === 1 ? now.at : run.startedAt,
    attemptStartedAt: step === 'continue' ? run.attemptStartedAt : now.at,
  };
}

/** The first request stands, unless it would only end an attempt. It is too late for a run that has succeeded. */
export function askToStop(run: Run, request: StopRequest): void {
  const { phase } = run;
  if (phase.name === 'stopping' && (request.failure || !phase.request.failure)) return;
  if (phase.name === 'ending' && phase.result.kind === 'succeeded') return;
  run.phase = { name: 'stopping', lease: leaseOfRun(run), request };
  if (run.away) run.away.watchAt = 0;
}

/** Ends the invocation that holds the lease, and the lease with it. Or it ends the work that was away. */
export function takeResult(draft: Draft, run: Run, result: Result): void {
  if (waitForEndpoint(draft, run, result)) return;
  const { state, now } = draft;
  const { phase } = run;
  const { items, work, command } = result;
  const tick = tickKey(run.tick);
  const note = storedText(result.note);
  const details = { note, items, work, command };
  const stop = phase.name === 'stopping' ? phase.request : undefined;
  // Whatever became of a fan-out's items, those that are not done are now open.
  const isDone = result.kind === 'succeeded' || run.away?.kind === 'items';
  run.away = undefined;
  if (isDone) moveWindow(draft, run);
  if (items?.succeeded && isWholeWork(run.tick)) state.uses = { ...state.uses, hasDoneItem: true };
  if (result.open) noteOpenItems(draft, result.open);
  // A scheduled item may have ended since that sum was made.
  if (result.open && state.scheduled) noteOpenItemsChanged(draft);
  state.itemFence = result.itemFence ?? state.itemFence;
  if (hasOwnWindow(run) && (isDone || result.kind === 'declined')) {
    endRepeat(draft, run, isDone);
  } else if (result.kind === 'succeeded') {
    close(draft, run, {
      outcome: 'succeeded',
      result: result.value && redactResult(result.value),
      appliedNothing: result.appliedNothing,
      ...details,
    });
    judgeDuration(draft, run);
  } else if (result.kind === 'declined') {
    close(draft, run, { outcome: 'skipped', reason: 'declined', note });
  } else if (result.kind === 'failed') {
    // A request with a failure of its own ends only the attempt.
    failAttempt(draft, run, result.failure, result.retryable && (!stop || stop.failure !== undefined), {
      ...details,
      refused: result.refused,
      retryAfterMs: result.retryAfterMs,
    });
  } else if (stop?.failure) {
    // Items have had their own retries.
    failAttempt(draft, run, stop.failure, items === undefined, details);
  } else if (result.kind === 'cancelled' || stop) {
    cancel(draft, run, details);
  } else if (result.kind === 'missed') {
    letGoOfLock(draft, run);
    state.run = undefined;
    record(draft, run.tick, { outcome: 'missed', note: NO_HOST, repeated: run.repeated });
  } else if (result.kind === 'away') {
    const { away } = result;
    run.away = away.kind === 'launch' || away.kind === 'command' ? { ...away, since: now.at } : away;
    run.phase = { name: 'awaiting' };
  } else if (result.kind === 'continued') {
    run.checkpoint = { progress: result.progress, savedAt: now.at };
    run.read = result.read;
    run.attemptFence ??= state.fence;
    run.phase = { name: 'waiting', step: 'continue', at: now.earliest };
    notify(draft, { type: 'continuing', tick });
  } else if (result.kind === 'blocked') {
    const step = phase.name === 'executing' && phase.resumed ? 'continue' : 'lock';
    run.phase = { name: 'waiting', step, at: nextTryAt(run, now), note };
    notify(draft, { type: 'blocked', tick, note, fault: result.fault });
  }
  if (result.warning) judgeWarning(draft, run, result.warning);
}

/** If the repeat was declined, the run's own window covers its time too. */
function endRepeat(draft: Draft, run: Run, isDone: boolean): void {
  const { state, now } = draft;
  if (isDone && run.repeats) run.repeated = { tick: tickKey(run.repeats), window: run.window };
  run.repeats = undefined;
  run.window = ownWindow(state, run.tick);
  run.checkpoint = undefined;
  run.read = undefined;
  run.attemptFence = undefined;
  letGoOfLock(draft, run);
  if (run.phase.name === 'stopping') cancel(draft, run);
  else run.phase = { name: 'waiting', step: 'rest', at: now.earliest };
}

function failAttempt(
  draft: Draft,
  run: Run,
  cause: Failure,
  retryable: boolean,
  { retryAfterMs, ...details }: Details & { retryAfterMs?: number } = {},
): void {
  const { state, settings, now, random } = draft;
  const failure = { ...cause, error: storedText(cause.error) };
  const at = retryAtOf({ retryAfterMs }, run.attempt, now, random);
  if (!retryable || run.attempt > settings.retries) {
    // The next tick would be the same request again.
    if (settings.runsOn === 'url' && retryAfterMs) state.ticksWaitUntil = at;
    close(draft, run, { ...failure, ...details });
    return;
  }
  letGoOfLock(draft, run);
  judgeRetry(draft, run, failure);
  run.failure = failure;
  run.attemptFence = undefined;
  run.phase = { name: 'waiting', step: 'retry', at };
  notify(draft, {
    type: 'retrying',
    tick: tickKey(run.tick),
    attempt: run.attempt,
    failure,
    inMs: retryAfterMs ?? at - now.at,
  });
}

/** Ends a run that is between invocations, if it is not to have another. */
export function reviewIdleRun(draft: Draft, run: Run): void {
  const { state, settings, now } = draft;
  const { phase } = run;
  if (phase.name === 'stopping' && !phase.lease && !run.away) cancel(draft, run);
  if (phase.name !== 'waiting') return;
  if (phase.step === 'continue' && now.earliest - run.attemptStartedAt >= settings.maxDurationMs) {
    failAttempt(draft, run, { outcome: 'timed-out', error: pastMaxDuration(settings) }, true);
  } else if (phase.step === 'lock' && isOverdue(draft, run.tick)) {
    state.run = undefined;
    letGoOfLock(draft, run);
    const { note } = phase;
    if (run.failure) close(draft, { ...run, attempt: run.attempt - 1 }, { ...run.failure, note });
    else record(draft, run.tick, { outcome: 'skipped', reason: 'expired', note, repeated: run.repeated });
  }
}

export function pastMaxDuration({ maxDurationMs }: JobSettings): string {
  return `The attempt passed its maxDuration of ${formatDuration(maxDurationMs)}.`;
}

function cancel(draft: Draft, run: Run, details: Details = {}): void {
  const { note, by }: Partial<StopRequest> = run.phase.name === 'stopping' ? run.phase.request : {};
  close(draft, run, {
    outcome: 'cancelled',
    ...details,
    note: joinNotes(note, details.note),
    holder: by === undefined ? undefined : { tick: by },
  });
}

function close(draft: Draft, run: Run, conclusion: Conclusion): void {
  const { tick, startedAt, attempt, window, repeats, repeated } = run;
  letGoOfLock(draft, run);
  draft.state.run = undefined;
  const input = tick.input ?? draft.settings.input;
  const waitedForLock = run.lock?.waited && run.lock.name;
  record(draft, tick, {
    ...conclusion,
    note: joinNotes(
      conclusion.note,
      repeats && `it was repeating the window of ${tickLabel(tickKey(repeats))}`,
    ),
    repeated,
    input,
    waitedForLock,
    startedAt,
    attempts: attempt,
    fence: draft.state.fence,
    // Items of earlier runs have windows of their own.
    window: tick.redo && !isWholeWork(tick) ? undefined : window,
  });
}

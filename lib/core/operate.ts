// Operators leave only requests in the state. Outcomes are decided in Lambda, so that CloudWatch sees them all.

import { mayBeForced } from './away';
import { cancelledBy, endPause } from './elapsed';
import type { Draft, OperatorEvent } from './events';
import { clear, isPaused } from './health';
import { scheduledOf } from './items/dispatch';
import { MAX_REQUESTED, OPERATOR_ROOM, storedText } from './limits';
import { enqueue } from './queue';
import { askToStop } from './run';
import { findInState, type JobState } from './state';
import { isFromSchedule, tickKey } from './tick';

export function operate(draft: Draft, event: OperatorEvent): void {
  const { state, history } = draft;
  switch (event.type) {
    case 'request':
      for (const tick of event.ticks) {
        const known = findInState(state, tick) ?? history.get(tickKey(tick));
        if (!known && roomForRequests(state) + (tick.byApp ? 0 : roomForOperator(draft)) > 0)
          enqueue(state, { ...tick, askedBy: event.askedBy });
      }
      break;
    case 'pause':
      pause(draft, event);
      break;
    case 'resume': {
      const { by, earlier } = state.pause ?? {};
      if (!event.all && state.hold?.formerly !== undefined) endSuspension(draft);
      if (event.all && by !== 'all') break;
      endPause(draft);
      if (event.all) state.pause = earlier;
      break;
    }
    case 'erased':
      state.erasedAt = draft.now.at;
      break;
    case 'cancel':
      if (state.run && event.ticks.includes(tickKey(state.run.tick))) {
        askToStop(state.run, { note: cancelledBy(event) });
        endItemDelay(draft);
        if (event.force && mayBeForced(state.run.away))
          Object.assign(state.run.away, { abandoned: true, watchAt: 0 });
      }
      for (const tick of [...state.waiting, ...state.settling]) {
        if (event.ticks.includes(tickKey(tick))) tick.cancelled = { askedBy: event.askedBy };
      }
      if (event.items) cancelItems(draft, event.items);
      if (event.attempt) cancelAttempt(draft, event.attempt);
  }
}

function cancelAttempt(draft: Draft, attempt: string): void {
  const scheduled = scheduledOf(draft);
  scheduled.cancelledAttempts = [...(scheduled.cancelledAttempts ?? []), attempt].slice(-5);
}

function cancelItems(draft: Draft, which: 'running' | 'due'): void {
  const scheduled = scheduledOf(draft);
  if (which === 'due') scheduled.cancelledThrough = draft.now.at;
  else scheduled.cancels = (scheduled.cancels ?? 0) + 1;
  endItemDelay(draft);
}

function endItemDelay(draft: Draft): void {
  if (draft.state.itemsWaitUntil) clear(draft, 'items-behind');
  draft.state.itemsWaitUntil = undefined;
}

function endSuspension({ state, now }: Draft): void {
  state.hold = undefined;
  state.resumedAt = now.at;
}

/** Pausing all jobs, and resuming them, leaves each one's own pause as it was. */
function pause(
  { state, now }: Draft,
  { forMs, reason, all, askedBy }: OperatorEvent & { type: 'pause' },
): void {
  const until = forMs === undefined ? undefined : now.at + forMs;
  const current = isPaused(state, now) ? state.pause : undefined;
  const own = current?.by === 'all' ? current.earlier : current;
  const outlasts = own && (own.until === undefined || (until !== undefined && own.until >= until));
  const made = { since: now.at, until, reason: storedText(reason), askedBy };
  state.pause = !all ? made : outlasts ? own : { ...made, by: 'all', earlier: own };
}

function roomForOperator({ state }: Draft): number {
  return state.waiting.some(({ byApp }) => byApp) ? OPERATOR_ROOM : 0;
}

export function roomForRequests({ waiting }: JobState): number {
  return MAX_REQUESTED - waiting.filter((tick) => !isFromSchedule(tick)).length;
}

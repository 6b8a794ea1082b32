import type { Draft } from './events';
import { isPaused } from './health';
import { hasLapsed, type StoreTime } from './lease';
import { nextInLine, skipIfStale } from './queue';
import { record } from './record';
import { failAttempt, reviewIdleRun } from './run';
import type { JobState } from './state';

export const CANCELLED_BY_OPERATOR = 'cancelled by an operator';

/** Settles what the passing of time, or a cancel flag, has already decided. */
export function keepHouse(draft: Draft): void {
  const { state, now } = draft;
  if (state.lease && hasLapsed(state.lease, now)) {
    state.lease = undefined;
    if (state.run && !state.run.next) {
      const error = 'The holder died, or was cut off, before it recorded an outcome.';
      failAttempt(draft, state.run, { outcome: 'crashed', error }, true);
    }
  }
  if (state.run?.next) reviewIdleRun(draft, state.run);

  state.waiting = state.waiting.filter((tick) => {
    if (!tick.cancelled) return !skipIfStale(draft, tick);
    record(draft, tick, { outcome: 'cancelled', note: CANCELLED_BY_OPERATOR });
    return false;
  });
  if (!isPaused(state, now)) state.pause = undefined;
}

/** How long until an invocation would find work. `undefined` if there is none, or a live holder will see to it. */
export function dueInMs(state: JobState, now: StoreTime): number | undefined {
  const { lease, run } = state;
  if (lease && !lease.leftover) return hasLapsed(lease, now) ? 0 : undefined;
  if (!run && !nextInLine(state, now)) return undefined;
  const stepAt = run?.next && run.next.at > now.latest ? run.next.at : 0;
  return Math.max(0, Math.max(stepAt, lease?.expiresAt ?? 0) - now.earliest);
}

// What work that runs elsewhere is told of its run.
import { fromJson } from '../../basics/json';
import { isoTime } from '../../basics/time';
import type { Trigger, Window } from '../../job/context';
import type { Assignment } from '../executor';

export interface Briefing {
  job: string;
  /** The tick's due time. */
  tick: string;
  trigger: Trigger;
  /** `from` is `null` before the first success. */
  window: { from: string | null; to: string };
  fence: number;
  attempt: number;
  idempotencyKey: string;
  input?: unknown;
}

export function briefingOf(
  { job, trigger, fence, attempt, idempotencyKey, input }: Omit<Briefing, 'tick' | 'window'>,
  at: number,
  { from, to }: Window<number>,
): Briefing {
  const window = { from: from === undefined ? null : isoTime(from), to: isoTime(to) };
  return { job, tick: isoTime(at), trigger, window, fence, attempt, idempotencyKey, input };
}

export function briefingFor(assignment: Assignment): Briefing {
  const { tick, window, input } = assignment;
  return briefingOf({ ...assignment, trigger: tick.trigger, input: fromJson(input) }, tick.at, window);
}

/** Those that have no value are left out. */
export function variablesOf(briefing: Briefing): Record<string, string> {
  const { job, tick, trigger, window, fence, attempt, idempotencyKey, input } = briefing;
  return {
    ONETICK_JOB_NAME: job,
    ONETICK_TICK: tick,
    ONETICK_TRIGGER: trigger,
    ...(window.from && { ONETICK_WINDOW_FROM: window.from }),
    ONETICK_WINDOW_TO: window.to,
    ONETICK_FENCE: String(fence),
    ONETICK_ATTEMPT: String(attempt),
    ONETICK_IDEMPOTENCY_KEY: idempotencyKey,
    ...(input !== undefined && { ONETICK_INPUT: JSON.stringify(input) }),
  };
}

export function eventOf(briefing: Briefing, inputOnly: boolean | undefined): string {
  return JSON.stringify(inputOnly ? (briefing.input ?? {}) : briefing);
}

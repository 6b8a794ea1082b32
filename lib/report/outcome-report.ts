// An outcome as the CLI, the client and EventBridge give it. Times are ISO 8601.

import { fromJson } from '../basics/json';
import { redactValue } from '../basics/redact';
import { isoTime, isoTimeOf } from '../basics/time';
import type { ScheduledTally, Tally } from '../core/items/summary';
import type { Outcome } from '../core/outcome';
import { type Asked, tickTime } from '../core/tick';
import type { Window } from '../job/context';
import { describeOutcome, durationMsOf } from './wording';

export interface TickReport extends Asked {
  tick: string;
  scheduledAt: string;
  /** `items`: it is no run, and sums up the scheduled items that ended from `scheduledAt` to `endedAt`. */
  trigger: Outcome['trigger'];

  waitedFor?: string;
  waitedForLock?: string;
  /** The jobs in its `after` that it has had to wait for. */
  after?: string[];
  input?: unknown;
}

export interface OutcomeReport<Result = unknown>
  extends TickReport,
    Pick<
      Outcome,
      | 'outcome'
      | 'reason'
      | 'holder'
      | 'note'
      | 'error'
      | 'attempts'
      | 'fence'
      | 'pending'
      | 'refused'
      | 'appliedNothing'
      | 'partial'
      | 'rerun'
      | 'redo'
      | 'redoes'
      | 'work'
      | 'command'
    > {
  /** Of a fan-out, or of scheduled items. Any that the counts lack were cancelled or never ran. */
  items?: Tally & { total: number };
  /** What `run` returned. */
  result?: Result;
  message: string;
  startedAt?: string;
  endedAt: string;
  durationMs?: number;
  window?: WindowReport;
  /** The earlier tick's window that it did first, under that tick's key. */
  repeated?: { tick: string; window: WindowReport };
}

export interface WindowReport {
  from?: string;
  to: string;
}

export function reportWindow({ from, to }: Window<number>): WindowReport {
  return { from: isoTimeOf(from), to: isoTime(to) };
}

export function reportOutcome(stored: Outcome): OutcomeReport {
  // An older release may have stored it, and that masked nothing.
  const { scheduled, ...outcome } = redactValue(stored, 'result');
  const { tick, startedAt, endedAt, window, items = scheduled, repeated } = outcome;
  return {
    ...outcome,
    scheduledAt: isoTime(tickTime(tick)),
    input: fromJson(outcome.input),
    result: fromJson(outcome.result),
    items: items && countsOf(items),
    message: describeOutcome({ ...outcome, scheduled }),
    startedAt: isoTimeOf(startedAt),
    endedAt: isoTime(endedAt),
    durationMs: durationMsOf(outcome),
    window: window && reportWindow(window),
    repeated: repeated && { tick: repeated.tick, window: reportWindow(repeated.window) },
  };
}

function countsOf({ total, succeeded, failed, skipped, failures }: ScheduledTally): OutcomeReport['items'] {
  return { total, succeeded, failed, skipped, failures };
}

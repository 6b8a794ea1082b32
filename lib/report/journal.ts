import { messageOf } from '../basics/errors';
import { formatDuration, isoTime } from '../basics/time';
import type { Notice } from '../core/events';
import { isFine, type Outcome } from '../core/outcome';
import { isFromSchedule, tickTime } from '../core/tick';
import type { LogLevel } from '../job/context';
import type { JobSettings } from '../job/options';
import { embedMetrics, type MetricValues } from './metrics';
import { describeHolder, describeOutcome, durationMsOf } from './wording';

/** The version of every log line. */
const FORMAT = 1;

export interface LogEntry {
  level: LogLevel;
  event:
    | Notice['type']
    | 'started'
    | 'item'
    | 'launch'
    | 'log'
    | 'output'
    | 'leftover'
    | 'fault'
    | 'health'
    | 'sweep'
    | 'alert';
  message: string;
  job?: string;
  tick?: string;
  [field: string]: unknown;
}

export type LogLine = LogEntry & { time: string; source: 'job' | 'sweeper' };

/** Writes the JSON lines that dashboards, alarms and `onetick logs` read. */
export class Journal {
  constructor(
    private readonly emit: (line: object) => void,
    private readonly namespace: string,
    private readonly source: LogLine['source'],
  ) {}

  write(at: number, entry: LogEntry, metrics: MetricValues = {}): void {
    const line: LogLine = { ...entry, time: new Date(at).toISOString(), source: this.source };
    this.emit({
      ...line,
      onetick: FORMAT,
      ...embedMetrics(this.namespace, at, metrics),
    });
  }

  report(settings: JobSettings, notice: Notice, at: number): void {
    const [entry, metrics] = entryFor(notice, settings);
    const tick = notice.type === 'outcome' ? notice.outcome.tick : notice.tick;
    this.write(at, { event: notice.type, job: settings.name, tick, ...entry }, metrics);
  }
}

export function faultEntry(action: string, error: unknown): LogEntry {
  return { level: 'warn', event: 'fault', message: `Could not ${action}: ${messageOf(error)}` };
}

type Body = Pick<LogEntry, 'level' | 'message'> & Record<string, unknown>;

function entryFor(notice: Notice, settings: JobSettings): [Body, MetricValues?] {
  switch (notice.type) {
    case 'outcome':
      return outcomeEntry(notice.outcome, notice.unhealthy, settings);
    case 'duplicate':
      return [{ level: 'info', message: 'duplicate delivery, ignored' }, { Duplicates: 1 }];
    case 'not-due':
      return [{ level: 'debug', message: 'not due at this time, ignored' }];
    case 'waiting': {
      const message = `rescheduled${notice.holder ? ` behind ${describeHolder(notice.holder)}` : ''}`;
      return [{ level: 'info', message, holder: notice.holder?.tick }];
    }
    case 'continuing':
      return [{ level: 'info', message: 'continues in a new invocation' }];
    case 'blocked':
      return [{ level: notice.fault ? 'error' : 'info', message: `waiting: ${notice.note}` }];
    case 'retrying': {
      const { attempt, failure, inMs } = notice;
      const message = `attempt ${attempt} ${failure.outcome}, retrying in ${formatDuration(inMs)}: ${failure.error}`;
      return [{ level: 'warn', message, attempt, attempts: attempt, ...failure }];
    }
  }
}

function outcomeEntry(record: Outcome, unhealthy: boolean, settings: JobSettings): [Body, MetricValues] {
  const { outcome, trigger, reason, holder, error, attempts, fence, window, startedAt } = record;
  const durationMs = durationMsOf(record);
  const onSchedule = isFromSchedule(record) && startedAt !== undefined;
  const startDelayMs = onSchedule ? Math.max(0, startedAt - tickTime(record.tick)) : undefined;
  const benign = outcome === 'skipped' || outcome === 'cancelled';
  const body: Body = {
    level: isFine(record) ? 'info' : benign ? 'warn' : 'error',
    message: describeOutcome(record),
    outcome,
    trigger,
    reason,
    holder: holder?.tick,
    holderFence: holder?.fence,
    error,
    note: record.note,
    askedBy: record.askedBy,
    items: record.items?.total,
    ...record.work,
    ...record.command,
    attempts,
    fence,
    durationMs,
    startDelayMs,
    windowFrom: window?.from === undefined ? undefined : isoTime(window.from),
    windowTo: window && isoTime(window.to),
  };
  const metrics: MetricValues = {
    // A metric is billed for every hour in which it has data.
    sharedOnly: (['Ticks', 'IntervalUsed'] as const).filter(
      (name) => !settings.metrics?.includes(name) && (name !== 'Ticks' || isFine(record)),
    ),
    Ticks: 1,
    Skips: reason && 1,
    StartDelay: startDelayMs,
    IntervalUsed: onSchedule ? (100 * (durationMs ?? 0)) / settings.intervalMs : undefined,
    // Trouble that clears before the next sweep must still reach the alarm.
    Unhealthy: unhealthy && settings.alarm ? 1 : undefined,
  };
  return [body, metrics];
}

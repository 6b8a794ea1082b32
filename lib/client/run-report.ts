// What the commands and the status page report of a run that is open. Times are ISO 8601.
import { fromJson } from '../basics/json';
import { floorTo, isoTime, SECOND } from '../basics/time';
import { hasLapsed, type StoreTime } from '../core/lease';
import { describeWait } from '../core/request';
import { type Away, leaseOfRun, type Run } from '../core/run-state';
import type { JobState } from '../core/state';
import { type Tick, tickKey } from '../core/tick';
import type { TickReport } from '../report/outcome-report';
import type { ItemProgress } from './items';

const WAITS = {
  continue: 'between invocations',
  retry: 'waiting to retry',
  lock: 'waiting for lock',
  rest: 'between invocations',
} as const;

export interface RunReport extends TickReport {
  /** `lapsed`: the holder is dead, and the crash is about to be recorded. */
  state:
    | 'running'
    | 'lapsed'
    | 'cancelling'
    | 'ending'
    | 'fanned out'
    | 'running elsewhere'
    | 'waiting for a host'
    | 'unanswered'
    | 'between invocations'
    | 'waiting to retry'
    | 'waiting for lock';
  note?: string;
  /** Where its command runs. */
  host?: string;
  startedAt: string;
  attempt: number;
  fence: number;
  items?: ItemProgress;
  checkpoint?: { savedAt: string; progress: unknown };
}

export function reportTick(tick: Tick): TickReport {
  return {
    tick: tickKey(tick),
    scheduledAt: isoTime(tick.at),
    trigger: tick.trigger,
    askedBy: tick.askedBy,
    waitedFor: tick.waitedFor,
    after: tick.after,
    input: fromJson(tick.input),
  };
}

function describePhase(run: Run, now: StoreTime): Pick<RunReport, 'state' | 'note'> {
  const { phase, failure } = run;
  const lease = leaseOfRun(run);
  if (lease && hasLapsed(lease, now)) return { state: 'lapsed', note: failure?.error };
  switch (phase.name) {
    case 'executing':
      return { state: 'running', note: failure?.error };
    case 'awaiting':
      return {
        state: stateOfAway(run.away),
        note: describeAway(run),
      };
    case 'stopping':
      return { state: 'cancelling', note: describeAway(run) ?? failure?.error };
    case 'ending':
      return { state: 'ending', note: phase.result.note };
    case 'waiting':
      return { state: WAITS[phase.step], note: phase.note ?? failure?.error };
  }
}

function stateOfAway(away: Away | undefined): RunReport['state'] {
  if (away?.kind === 'command')
    return away.result ? 'ending' : away.holder ? 'running' : 'waiting for a host';
  return away?.kind === 'items'
    ? 'fanned out'
    : away?.kind === 'request'
      ? 'unanswered'
      : 'running elsewhere';
}

function describeAway({ away }: Run): string | undefined {
  if (away?.kind === 'request') return describeWait(away);
  if (away?.kind === 'command') return away.holder && `on ${away.holder.host}`;
  const { arn, givenUp } = away?.kind === 'launch' ? away : {};
  if (away?.fault)
    return `the job stays busy, since a call failed: ${away.fault.message}${arn ? ` [${arn}]` : ''}`;
  return (
    arn ??
    (givenUp && `making sure that nothing has started${givenUp.error ? `, after: ${givenUp.error}` : ''}`)
  );
}

export function reportRun(run: Run, { fence, itemsWaitUntil = 0 }: JobState, now: StoreTime): RunReport {
  const isDelayed = run.phase.name === 'awaiting' && itemsWaitUntil > now.at;
  return {
    ...reportTick(run.tick),
    ...describePhase(run, now),
    ...(isDelayed && {
      note: `its items wait until ${isoTime(floorTo(itemsWaitUntil, SECOND))}, as a RetryAfterError asked`,
    }),
    host: run.away?.kind === 'command' ? run.away.holder?.host : undefined,
    startedAt: isoTime(run.startedAt),
    attempt: run.attempt,
    waitedForLock: run.lock?.waited && run.lock.name,
    fence,
    checkpoint: run.checkpoint && {
      savedAt: isoTime(run.checkpoint.savedAt),
      progress: JSON.parse(run.checkpoint.progress),
    },
  };
}

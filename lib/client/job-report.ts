// What the commands and the status page report of jobs, as JSON. Times are ISO 8601.

import { systemClock } from '../basics/clock';
import { messageOf } from '../basics/errors';
import { fromJson } from '../basics/json';
import { redactValue } from '../basics/redact';
import { floorTo, isoTime, isoTimeOf, MINUTE, SECOND } from '../basics/time';
import type { CatalogEntry } from '../core/catalog';
import { type Health, healthOf, isPaused, isRecovering, worstFault } from '../core/health';
import type { OpenFault } from '../core/health-record';
import { hasLapsed, type StoreTime } from '../core/lease';
import {
  emptyState,
  type JobState,
  type LaunchAway,
  leaseOf,
  leaseOfRun,
  type Pause,
  type Run,
} from '../core/state';
import { type Tick, tickKey } from '../core/tick';
import { type JobSettings, storedName } from '../job/options';
import { commandFor, describeFault } from '../report/alert-text';
import type { TickReport } from '../report/outcome-report';
import { dateOfDay } from '../schedule/except';
import { Timetable } from '../schedule/timetable';
import { readCatalog } from '../store/catalog';
import { DueIndex } from '../store/due-index';
import { jobKey } from '../store/format';
import { jobStateOf } from '../store/job-store';
import type { Table } from '../store/table';
import { type ItemProgress, readProgress } from './items';
import { type PendingReport, readPending } from './schedule-report';

const SWEEPER_SILENT_MS = 5 * MINUTE;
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
    | 'between invocations'
    | 'waiting to retry'
    | 'waiting for lock';
  note?: string;
  startedAt: string;
  attempt: number;
  fence: number;
  items?: ItemProgress;
  checkpoint?: { savedAt: string; progress: unknown };
}

export interface JobReport {
  job: string;
  formerly?: string;
  description?: string;
  /** Several are joined by `; `. It is empty for a manual job. */
  schedule: string;
  timezone: string;
  startAt?: string;
  endAt?: string;
  after?: string[];
  /** Local dates. Both ends are included. */
  except?: { from: string; to: string }[];
  /** The shortest time between two ticks. */
  intervalMs: number;
  runsOn?: JobSettings['runsOn'];
  overlap: string;
  removed?: boolean;
  health: Health | 'unreadable';
  /** Why it is unhealthy or degraded. `isRecovering`: it has succeeded since, and must only stay well for a while. */
  trouble?: {
    kind: string;
    at: string;
    since?: string;
    tick?: string;
    message: string;
    command?: string;
    isRecovering?: boolean;
  };
  openItems?: { count: number; since: string };
  /** It has had a scheduled item. */
  takesItems?: true;
  /** If it has scheduled items that are pending. */
  scheduled?: PendingReport;
  pause?: { since: string; until?: string; reason?: string; by?: Pause['by'] };
  run?: RunReport;
  leaseExpiresAt?: string;
  /** `pending`: the jobs that it still waits for. */
  waiting: (TickReport & { pending?: string[] })[];
  /** Ticks that have arrived, and will not be judged until `settleMs` after they were due. */
  settling: TickReport[];
  settleMs: number;
  last?: Omit<NonNullable<JobState['last']>, 'endedAt'> & { endedAt: string };
  nextTick?: string;
}

export interface StatusReport {
  now: string;
  sweeper: { sweptAt?: string; silent: boolean; undelivered?: string };
  jobs: JobReport[];
}

export async function readStatus(table: Table): Promise<StatusReport> {
  const { entries, heartbeat, isEarlier, clock } = await readCatalog(table);
  const current = entries.filter(({ retiredAt }) => !retiredAt);
  const items = await table.getMany(current.map(({ settings }) => jobKey(storedName(settings))));
  const now = clock();
  const reports = current.map(async (entry, index): Promise<JobReport> => {
    try {
      return await readReport(table, entry, jobStateOf(items[index]), now, isEarlier);
    } catch (error) {
      return {
        ...reportJob(entry, emptyState(), now),
        health: 'unreadable',
        trouble: { kind: 'unreadable', message: messageOf(error), at: isoTime(now.at) },
      };
    }
  });
  // A job that was removed is shown for as long as its work is still running.
  const jobs = (await Promise.all(reports)).filter(
    ({ removed, run, scheduled }) => !removed || run || scheduled,
  );
  const silent = heartbeat !== undefined && now.at - heartbeat.sweptAt > SWEEPER_SILENT_MS;
  return {
    now: isoTime(now.at),
    sweeper: { sweptAt: isoTimeOf(heartbeat?.sweptAt), silent, undelivered: heartbeat?.undelivered },
    jobs,
  };
}

/** With the progress of its items, if it has any under way. */
export async function readReport(
  table: Table,
  entry: CatalogEntry,
  state: JobState,
  now: StoreTime,
  isEarlier: boolean,
): Promise<JobReport> {
  const { settings } = entry;
  // Under an earlier release the table has no index.
  const mayHaveSome = state.scheduled ?? (settings.fanOut && !isEarlier);
  const scheduled = mayHaveSome
    ? await readPending(new DueIndex(table, storedName(settings)), now, state.itemsWaitUntil)
    : undefined;
  const report = { ...reportJob(entry, state, now), scheduled };
  const items = state.run && (await readProgress({ table, clock: systemClock, settings }, state.run, now));
  return items && report.run ? { ...report, run: { ...report.run, items } } : report;
}

export function reportJob(
  { settings, removed, health }: CatalogEntry,
  stored: JobState,
  now: StoreTime,
): JobReport {
  const faults = [...(stored.health.faults ?? []), ...(health?.faults ?? [])];
  const state = { ...stored, health: { ...stored.health, faults } };
  const { name, description, schedule, timezone, overlap, enabled } = settings;
  const { pause, run, last } = state;
  const trouble = worstFault(state);
  return {
    job: name,
    formerly: settings.formerly,
    removed,
    description,
    schedule,
    timezone,
    startAt: isoTimeOf(settings.startAt),
    endAt: isoTimeOf(settings.endAt),
    after: settings.after,
    except: settings.except?.map(([first, last = first]) => ({
      from: dateOfDay(first),
      to: dateOfDay(last),
    })),
    intervalMs: settings.intervalMs,
    runsOn: settings.runsOn,
    overlap,
    health: healthOf(state, settings, now),
    trouble: trouble && redactValue(reportTrouble(name, trouble)),
    takesItems: state.scheduled && true,
    openItems: state.open && { count: state.open.count, since: isoTime(state.open.since) },
    pause:
      pause && isPaused(state, now)
        ? { reason: pause.reason, by: pause.by, since: isoTime(pause.since), until: isoTimeOf(pause.until) }
        : undefined,
    run: run && redactValue(reportRun(run, state, now)),
    leaseExpiresAt: isoTimeOf(leaseOf(state)?.expiresAt),
    waiting: redactValue(state.waiting.map((tick) => ({ ...reportTick(tick), pending: tick.pending }))),
    settling: state.settling.map(reportTick),
    settleMs: settings.settleMs,
    last: last && { ...last, endedAt: isoTime(last.endedAt) },
    nextTick: enabled && !removed ? isoTimeOf(Timetable.of(settings).next(now.at, state.newest)) : undefined,
  };
}

function reportTrouble(job: string, trouble: OpenFault): JobReport['trouble'] {
  const { kind, at, since, tick } = trouble;
  return {
    kind,
    at: isoTime(at),
    since: isoTime(since),
    tick,
    message: describeFault(trouble),
    command: commandFor(job, trouble),
    isRecovering: isRecovering(trouble),
  };
}

function reportTick(tick: Tick): TickReport {
  return {
    tick: tickKey(tick),
    scheduledAt: isoTime(tick.at),
    trigger: tick.trigger,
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
        state: run.away?.kind === 'items' ? 'fanned out' : 'running elsewhere',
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

function describeAway({ away }: Run): string | undefined {
  const { arn, givenUp }: Partial<LaunchAway> = away?.kind === 'items' ? {} : { ...away };
  if (away?.fault)
    return `the job stays busy, since a call failed: ${away.fault.message}${arn ? ` [${arn}]` : ''}`;
  return (
    arn ??
    (givenUp && `making sure that nothing has started${givenUp.error ? `, after: ${givenUp.error}` : ''}`)
  );
}

function reportRun(run: Run, { fence, itemsWaitUntil = 0 }: JobState, now: StoreTime): RunReport {
  const isHeld = run.phase.name === 'awaiting' && itemsWaitUntil > now.at;
  return {
    ...reportTick(run.tick),
    ...describePhase(run, now),
    ...(isHeld && {
      note: `its items wait until ${isoTime(floorTo(itemsWaitUntil, SECOND))}, as a RetryAfterError asked`,
    }),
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

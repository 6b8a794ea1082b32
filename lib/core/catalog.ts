import { isDeepStrictEqual } from 'node:util';
import { DAY, HOUR } from '../basics/time';
import { type JobSettings, storedName } from '../job/options';
import { Timetable } from '../schedule/timetable';
import type { HealthRecord } from './health-record';
import { PLAN_AHEAD_MS } from './planned';
import { type JobState, openTicks } from './state';

/** A job as synth resolved it. */
export interface DeployedJob {
  settings: JobSettings;
  functionName: string;
  /** Changes with the job's code and options. Only for jobs with `runOnDeploy`. */
  version?: string;
  /** Its file and class, or the construct that does its work. By these, a renamed job is known again. */
  sources?: string[];
}

/** The sweeper's record of a job. It lets the CLI work from the table alone. */
export interface CatalogEntry extends DeployedJob {
  /** When the sweeper first saw these settings, or their removal. */
  changedAt: number;
  /** Due times up to here are accounted for. It starts at the moment the schedule took effect. */
  checkedThrough: number;
  /** For when the sweeper cannot serve the job, and so cannot use the record in its state. */
  health?: HealthRecord;
  /** When it began to send the data that clears the job's alarm. */
  clearedAt?: number;
  /** While the job is unhealthy: since when its alarm has been told so. */
  firesFrom?: number;
  /** When it last woke the function, to keep it active. */
  wokenAt?: number;
  /** While this job is suspended: the stored name of the removed job that it seems to be. */
  renamedFrom?: string;
  /** The number of its pending keys, if they are too many to count at each `status`. */
  pending?: { count: number; at: number };
  /** So it may have scheduled items. */
  hadFanOut?: true;
  /** For a job that has moved here from another stack: the namespace of its first. */
  namespace?: string;
  removed?: true;
  /** The table that `onetick merge` has copied the job to. */
  movedTo?: string;
  /** When a removed job was found to have nothing left open. The sweeper reads its state no more. */
  retiredAt?: number;
}

/** The jobs of a deployment, bundled with its sweeper. */
export interface Manifest {
  /** A digest of `jobs`. */
  id: string;
  /** The name of its CloudFormation stack. */
  stack?: string;
  /** As in its jobs' settings. */
  owner?: string;
  jobs: DeployedJob[];
}

/** Brings the catalog in line with the manifest. An entry that needs no change is returned as it is. */
export function reconcile(entries: CatalogEntry[], manifest: Manifest, now: number): CatalogEntry[] {
  const unmatched = new Map(entries.map((entry) => [storedName(entry.settings), entry]));
  const current = manifest.jobs.map((job): CatalogEntry => {
    const entry = unmatched.get(storedName(job.settings));
    unmatched.delete(storedName(job.settings));
    if (!entry || entry.removed) return { ...job, changedAt: now, checkedThrough: firstCheckAt(job, now) };
    const fields = ['settings', 'functionName', 'version', 'sources'] as const;
    if (fields.every((field) => isDeepStrictEqual(entry[field], job[field]))) return entry;
    return {
      ...entry,
      version: undefined,
      ...job,
      changedAt: now,
      hadFanOut: entry.settings.fanOut ? true : entry.hadFanOut,
      wokenAt: entry.wokenAt ?? entry.changedAt,
      checkedThrough: hasSameTicks(entry, job) ? entry.checkedThrough : firstCheckAt(job, now),
    };
  });
  const removed = [...unmatched.values()].map(
    (entry): CatalogEntry => (entry.removed ? entry : { ...entry, removed: true, changedAt: now }),
  );
  return [...current, ...removed];
}

/** A schedule of seconds has no ticks until its first delivery has planned some. */
function firstCheckAt({ settings }: DeployedJob, now: number): number {
  return Timetable.of(settings).hasSeconds ? now + PLAN_AHEAD_MS : now;
}

export function hasSameTicks({ settings: a }: DeployedJob, { settings: b }: DeployedJob): boolean {
  return (['schedule', 'timezone', 'enabled', 'startAt', 'endAt'] as const).every((key) => a[key] === b[key]);
}

/** Its function may take events for a while after the deploy that removes it. */
export function canRetire({ removed, changedAt }: CatalogEntry, state: JobState, now: number): boolean {
  const left = [openTicks(state), state.outbox, state.health.alerts ?? [], state.unpublished ?? []].flat();
  return removed === true && now - changedAt > HOUR && left.length === 0;
}

/** Lambda makes a function inactive after 14 idle days, and then fails its next invocation. */
export function needsWaking({ wokenAt, changedAt }: CatalogEntry, { fence }: JobState, now: number): boolean {
  // A fence is no earlier than the time of its lease.
  return now - Math.max(wokenAt ?? changedAt, fence) > 5 * DAY;
}

import type { Duration } from '../basics/time';
import type { DayRange } from '../schedule/except';
import type { TimetableText } from '../schedule/timetable';

export const OVERLAP_POLICIES = ['skip', 'reschedule', 'latest', 'replace'] as const;
export type OverlapPolicy = (typeof OVERLAP_POLICIES)[number];

export interface JobOptions {
  /** The identity of the job's stored state. To change it, give the old one as `formerly`. */
  name: string;
  /**
   * The job's first name, whose windows, keys, claims, pause and history carry on. Keep it for as long as the job exists.
   * @default none
   */
  formerly?: string;
  /**
   * Cron, with or without seconds; `@daily`, `@every 10s` and their kin; AWS's `cron(…)`, `rate(…)` or `at(…)`; or a list.
   * @default none: the job runs only when asked
   */
  schedule?: string | readonly string[];
  /**
   * No tick is earlier than this, such as `'2027-01-31T09:00'` in the job's zone. It is a rate's first tick.
   * @default none
   */
  startAt?: string | Date;
  /**
   * No tick is later than this. A bare date includes the whole day.
   * @default none
   */
  endAt?: string | Date;
  /**
   * Days on which ticks are declined, in the job's zone: `'2027-12-24'`, or a range such as `'2027-12-27..2027-12-31'`.
   * @default none
   */
  except?: readonly (string | { from: string; to: string })[];
  /**
   * Plain JSON of up to 2 KB, given as `ctx.input`. A manual run may bring its own.
   * @default none
   */
  input?: unknown;
  /**
   * A tick waits until each of these jobs has done its latest tick at or before this one. Its window ends where
   * theirs do, unless `window` is `false`. `external` marks a job that another CDK app deploys on this table.
   * @default none
   */
  after?: readonly (string | { job: string; window?: boolean; external?: boolean })[];
  /**
   * A final failure pauses the job, with the error as the reason.
   * @default false
   */
  pauseOnFailure?: boolean;
  /**
   * Lets `run` return `ctx.fanOut(items, { key })`, and clients `schedule` items.
   * At most `concurrency` calls of `each` are under way at once: 10 by
   * default. At most `rate` start in any period, such as `'10/s'` or `'500/m'`. At most `groupConcurrency`
   * items of one group are under way at once.
   * @default none
   */
  fanOut?: { concurrency?: number; rate?: string; groupConcurrency?: number };
  /**
   * The IANA zone of a cron schedule.
   * @default 'UTC'
   */
  timezone?: string;
  /**
   * When the job is busy: `skip` the tick, `reschedule` it to run in time order, keep only the
   * `latest` waiting tick, or cancel the open run and `replace` it.
   * @default 'skip'
   */
  overlap?: OverlapPolicy;
  /**
   * The limit on one invocation, from 3 s to 15 min. For longer work, see `JobContext.continue`.
   * @default '5m'
   */
  timeout?: Duration;
  /**
   * A run starts no sooner than this after its window's end, so that late writes are in. Up to 1 h.
   * @default '10s', or half the interval if that is less
   */
  settle?: Duration;
  /**
   * Further attempts after a failure, timeout or crash. No other setting runs a tick's code again.
   * @default 0
   */
  retries?: number;
  /**
   * A tick that cannot start within this time, once it has settled, is skipped as `expired`.
   * @default '24h'
   */
  maxDelay?: Duration;
  /**
   * How many rescheduled ticks are held at once. Further ones are skipped as `backlog-full`.
   * @default 100
   */
  maxWaiting?: number;
  /**
   * Run ticks that were never delivered. Needs known due times, and `reschedule` or `latest`.
   * @default false
   */
  catchUp?: boolean;
  /**
   * The limit on one attempt, across all its invocations.
   * @default '6h'
   */
  maxDuration?: Duration;
  /**
   * A named lock that the job holds too, to exclude other jobs or hosts.
   * @default none
   */
  lock?: string;
  /**
   * The job's alarm and alerts, and how many skips in a row make it unhealthy.
   * @default { consecutiveSkips: 3 }, or 1 for a job that is daily or rarer, or 3 minutes' worth for a schedule of seconds
   */
  alarm?: boolean | { consecutiveSkips?: number };
  /**
   * Lets Scheduler deliver each tick up to this much later, in whole minutes up to 24 h.
   * @default none
   */
  jitter?: Duration;
  /**
   * The function's memory in MB.
   * @default 512
   */
  memory?: number;
  /**
   * `false` deploys the job with its schedule off. Manual runs still work.
   * @default true
   */
  enabled?: boolean;
  /**
   * Run once when first deployed, and whenever the job's code or options change.
   * @default false
   */
  runOnDeploy?: boolean;
  description?: string;
}

export interface FanOutSettings {
  concurrency: number;
  rate?: { count: number; perMs: number };
  groupConcurrency?: number;
  /** The sum over all the fan-outs of its construct, if there are others. */
  stackConcurrency?: number;
}

/** The options as resolved at synth: what the function, the sweeper and the CLI all go by. */
export interface JobSettings extends TimetableText {
  name: string;
  formerly?: string;
  except?: DayRange[];
  intervalMs: number;
  overlap: OverlapPolicy;
  timeoutMs: number;
  settleMs: number;
  retries: number;
  maxDelayMs: number;
  maxWaiting: number;
  catchUp: boolean;
  maxDurationMs: number;
  lock?: string;
  alarm: boolean;
  consecutiveSkips: number;
  jitterMs: number;
  memoryMb: number;
  enabled: boolean;
  runOnDeploy: boolean;
  description?: string;
  historyRetentionMs: number;
  /** As JSON. */
  input?: string;
  after?: string[];
  /** Those in `after` that have `window: false`. */
  orderOnly?: string[];
  /** Those in `after` that another `ScheduledJobs` deploys. */
  external?: string[];
  /** Its sweeper's name, if its `ScheduledJobs` did not make the table. */
  owner?: string;
  /** The jobs that have this one in their `after`. */
  dependents?: string[];
  pauseOnFailure?: true;
  fanOut?: FanOutSettings;
  /** Its class has only `each`, for scheduled items. */
  hasNoRun?: true;
  /** For a job whose work is not a class of the project's: what it is, such as `task`. */
  runsOn?: 'task' | 'state machine' | 'function' | 'url' | 'command' | 'outbox';
  /** For a command: other exit codes than 0 that are a success. */
  okExitCodes?: number[];
  /** That work uses its window and its idempotency key together. */
  idempotent?: true;
  /** The outcomes that a rule of `onOutcome` asks for. */
  publishes?: string[];
  /** The job's own metrics that the stack reads, and that are therefore emitted while it is well. */
  metrics?: string[];
}

/** The name in the job's items, events, idempotency keys and claims. It stays when the job is renamed. */
export function storedName({ name, formerly }: Pick<JobSettings, 'name' | 'formerly'>): string {
  return formerly ?? name;
}

/** No two jobs of a table may share one of these. */
export function namesOf(job: Pick<JobSettings, 'name' | 'formerly'>): string[] {
  return [job.name.toLowerCase(), storedName(job).toLowerCase()];
}

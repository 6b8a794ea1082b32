import type { Duration } from '../basics/time';
import type { OutcomeKind, SkipReason } from '../core/outcome';
import type { Queryable } from '../fence/postgres/connection';
import type { OutcomeReport } from '../report/outcome-report';
import type { ClientConfig } from './backend';
import type { ItemProgress } from './items';

export interface OnetickClientOptions {
  /** @default the variable ONETICK_TABLE, which every job has, or else the `onetick dev` that runs in this project */
  table?: string;
  /** @default the usual AWS settings */
  clientConfig?: ClientConfig;
  /** The person on whose behalf it acts. Every change is then recorded with this name. */
  operator?: string;
  /** Hears of a fault that only delays a change, such as a wake-up that could not be sent. */
  onWarning?(message: string): void;
}

export interface CallOptions {
  /** Stops the waiting. The change may still have been made. */
  signal?: AbortSignal;
}

export interface ChangeOptions extends CallOptions {
  /** A PostgreSQL connection. The call takes effect if its open transaction commits, and resolves to nothing. */
  transaction?: Queryable;
}

export type KeysOrGroup =
  { keys: readonly (string | number)[]; group?: undefined } | { group: string | number; keys?: undefined };

export interface WaitOptions {
  /** Stops the waiting, not the run. */
  signal?: AbortSignal;
  /** Hears now and then how a fan-out is getting on. */
  onProgress?(progress: ItemProgress): void;
}

export interface RunOptions<Input = unknown> extends WaitOptions, RedoOptions {
  /** Plain JSON of up to 2 KB, in place of the job's own. Such a run leaves the job's window as it is. */
  input?: Input;
  /** Requests with one key make one run, for as long as history is kept. */
  idempotencyKey?: string;
  /** Start it even if the job is paused, as `onetick run` does. Without this, it waits for the pause to end. */
  whilePaused?: boolean;
  /** Resolve to the outcome. */
  wait?: boolean;
}

/** By due time. Both ends are included. */
export interface Period {
  from?: Date;
  to?: Date;
}

export interface HistoryOptions extends Period {
  /** Outcomes and skip reasons. */
  outcomes?: (OutcomeKind | SkipReason)[];
  /** @default 50 */
  limit?: number;
}

export interface PauseOptions {
  /** @default until it is resumed */
  for?: Duration;
  reason?: string;
}

export interface BackfillOptions extends Required<Period>, Pick<WaitOptions, 'signal'> {
  /** Include ticks whose time a later run has covered. Their rows are processed again. */
  covered?: boolean;
  /** Include those, and ticks that have succeeded too. */
  rerun?: boolean;
  /** Only make the plan. */
  dryRun?: boolean;
  onPlan?(plan: BackfillSummary): void;
  onOutcome?(outcome: OutcomeReport): void;
}

export interface BackfillSummary {
  /** The period of each tick that is to run. */
  ticks: { from?: string; to: string }[];
  /** Left out, since they are known to have succeeded. */
  succeeded: number;
  /** Left out, since a later run has covered their time. */
  covered: number;
  /** Left out, since their day is in `except`. */
  excepted: number;
  /** Left out, since they are waiting or running now. */
  open: number;
  /** History reaches back to here. */
  historyFrom: string;
  /** Included, though they may have succeeded before history starts. */
  beyondHistory: number;
}

export interface LogOptions {
  /** @default an hour ago */
  from?: Date;
  /** @default now */
  to?: Date;
  /** Only this tick's lines, whenever it ran. */
  tick?: string;
  /** Only this item's lines. */
  key?: string;
  /** Never ends, and yields new lines as they arrive. */
  follow?: boolean;
}

export interface StackFilter {
  /**
   * On a shared table: only the jobs of this CloudFormation stack.
   * @default every stack's
   */
  stack?: string;
}

export interface CancelOptions {
  /** The ticks in line, and not the open run. */
  waiting?: boolean;
  /** Only this tick, whether it is running or waiting. */
  tick?: string;
  /** Frees a job whose work cannot be seen. */
  force?: boolean;
}

export interface RedoOptions {
  /** Do the open items again. */
  failed?: boolean;
  /** Do again the open items with these keys. */
  keys?: (string | number)[];
  /** With `keys`: do them again though they have succeeded. */
  rerun?: boolean;
  /**
   * Only the items that this run listed.
   * @default every run; with `rerun`, the latest that fanned out
   */
  tick?: string;
}

export type DismissOptions = Dismissal & ({ keys: unknown } | { all: boolean } | { skipped: boolean });

export interface Dismissal {
  keys?: (string | number)[];
  /** Every open item. */
  all?: boolean;
  /** The time that is left to do of every key that `each` has skipped. */
  skipped?: boolean;
}

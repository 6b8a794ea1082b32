import type { ItemEntry } from '../core/items/listing';
import type { Grant } from '../core/lease';
import type { Granted, Held } from '../core/lock';
import type { HalfRead, Result, Usage } from '../core/run-state';
import type { Tick, TickKey } from '../core/tick';
import type { LogLevel, Window } from '../job/context';

/** The fields of Lambda's context, as JSON. */
export type LambdaFields = { awsRequestId: string } & Record<string, unknown>;

/** One invocation's share of a run. It is JSON, so it can go to another process. */
export interface Assignment {
  job: string;
  storedName: string;
  deployment?: string;
  tick: Tick;
  window: Window<number>;
  fence: number;
  /** The fence of the attempt's first invocation. */
  attemptFence: number;
  attempt: number;
  isLastAttempt: boolean;
  idempotencyKey: string;
  /** As JSON. */
  input?: string;
  progress?: string;
  /** It has input of its own, and a regular run will get the same window. */
  sharesWindow: boolean;
  /** Whether this job is known to read its window, its idempotency key, or both. */
  uses?: Usage;
  /** Which of those two the run's earlier invocations have read. */
  read?: HalfRead;
  /** Variables for the job's process. */
  secrets?: Record<string, string>;
  /** The values that its checkpoint or item was stored with, of secrets that have changed since. */
  earlierSecrets?: Record<string, string>;
  /** An earlier attempt had this idempotency key. */
  isRepeat?: boolean;
  /** For a call of `each`. */
  entry?: ItemEntry;
  group?: string;
  /** What `each` returns is kept only for a scheduled item. */
  keepsResult?: boolean;
  /**
   * `keep`: if the call ends well, its process and instance are kept as they are, for the next item.
   * `close`: there is no call, and only the ending that was put off.
   */
  mode?: 'keep' | 'close';
  /** The monotonic time at which the work will be told to stop. */
  stopAtMs: number;
  lambda: LambdaFields;
}

/** What the wrapper does for a job's code. Arguments and values are JSON. */
export interface Services {
  save(progress: string): Promise<void>;
  lock(name: string, waitMs: number): Promise<Granted | Held>;
  unlock(grant: Grant): Promise<void>;
  /** Takes the next items of a fan-out. */
  list(entries: ItemEntry[]): Promise<void>;
  /** The job's code has read its window, or its key too. If that `isNew` to the store, its process blocks until it is stored. */
  noteUsage(usage: Usage, isNew: boolean): Promise<void>;
}

export interface JobLine {
  event: 'log' | 'output';
  level: LogLevel;
  message: string;
  /** A job's own fields go here, where they can neither clash with onetick's nor pass for them. */
  data?: unknown;
  stack?: string;
  /** For a line of an item that has returned. */
  tags?: { key: string; tick: TickKey; fence: number; attempt: number };
}

export interface StopReason {
  name: 'AbortError' | 'TimeoutError';
  message: string;
}

export interface WorkEnd {
  /** `undefined` if the job's code never came to an end by itself. */
  result?: Result;
  /** What was still going on, and was killed. */
  killed: string[];
  /** What could not be killed. */
  survivors: string[];
  /** The process and the instance were kept for the next item, so an assignment to `close` must follow. */
  isKept?: boolean;
  /** What it asked of another system may go on there. */
  mayBeRunning?: true;
}

/** Work that has been started. */
export interface Work {
  /** Resolves when the job's code has returned, thrown or died, to how long it may then take to wind down. */
  readonly finished: Promise<number>;
  /** Resolves when it has wound down. */
  readonly quiet: Promise<void>;
  /** Aborts the job's signal. */
  stop(reason: StopReason): void;
  /** Kills whatever is left, and waits this long at most for it to be dead. */
  end(withinMs: number): Promise<WorkEnd>;
}

/** One way to do a run's work. It knows nothing of leases or outcomes. */
export interface Executor {
  /** Work may be coming. This must load none of the job's code. */
  prepare(): void;
  start(assignment: Assignment, services: Services, log: (line: JobLine) => void): Work;
}

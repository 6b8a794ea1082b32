import type { Context as LambdaContext } from 'aws-lambda';
import type { Duration } from '../basics/time';

/** What started a run. `catch-up` is a tick that the sweeper delivered in Scheduler's place. */
export type Trigger = 'schedule' | 'catch-up' | 'manual' | 'backfill' | 'deploy';

/** Half-open: `from` is in it, `to` is not. */
export interface Window<Time = Date> {
  /** The end of the last successful window; `undefined` before the first success. */
  readonly from: Time | undefined;
  readonly to: Time;
}

export type LogLevel = 'debug' | 'info' | 'warn' | 'error';
export type Logger = Record<LogLevel, (message: string, data?: object) => void>;

/** Who holds a named lock, or was turned away from it. */
export type LockParty = { job: string; tick: string } | { host: string; pid: number };
export type LockHolder = LockParty & { since: Date; expiresAt: Date; fence: number };

export interface HeldLock {
  /** The lock's own fence, which rises with every holder. */
  readonly fence: number;
  /** Aborts before the lock's lease can lapse. Work that carries on is no longer protected. */
  readonly signal: AbortSignal;
}

export type LockResult<Value> = { acquired: true; value: Value } | { acquired: false; holder: LockHolder };

export interface LockOptions {
  /**
   * How long to wait for a held lock; `true` waits for as long as it takes.
   * @default no waiting
   */
  wait?: Duration | boolean;
}

/** Made by `ctx.continue`, to be returned from `run`. */
export interface Continuation {
  readonly continues: true;
}

/** Made by `ctx.skip`, to be returned from `run`. */
export interface Declination {
  readonly declines: true;
}

/** Made by `ctx.fanOut`, to be returned from `run`. */
export interface FanOut<Item = unknown> {
  readonly fansOut: true;
  /** Never set. It lets `@job` check the items against `each`. */
  readonly item?: Item;
}

/** For `each`. Its `window`, `fence`, `attempt` and `idempotencyKey` are the key's own. */
export interface ItemContext<Input = unknown>
  extends Omit<JobContext<never, Input>, 'progress' | 'save' | 'continue' | 'fanOut'> {
  readonly key: string;
  /** As it was given to `schedule`, as text. */
  readonly group: string | undefined;
}

/** Wraps every run, and every item. `next` runs the job, and rejects if it throws, times out or is cancelled. */
export type Middleware = (context: JobContext | ItemContext, next: () => Promise<unknown>) => unknown;

export interface JobContext<Progress = unknown, Input = unknown> {
  /** The job's name. */
  readonly job: string;
  /** The tick's due time, however late it runs. */
  readonly scheduledAt: Date;
  readonly trigger: Trigger;
  /** The job's `input`, or that of a manual run. Its type is yours to state, and is not checked. */
  readonly input: Input;
  /** The span of time that this run answers for, fixed at its first start. */
  readonly window: Window;
  /** Rises with every lease granted. Hand it to a store to have stale writers refused. */
  readonly fence: number;
  /** Counts from 1. */
  readonly attempt: number;
  /** If this attempt fails, `retries` allows no other. */
  readonly isLastAttempt: boolean;
  /** The same for every attempt at this tick. */
  readonly idempotencyKey: string;
  /** Aborts on timeout or cancellation, and once `run` and the work that it did not await are over. */
  readonly signal: AbortSignal;
  /** The run's last checkpoint. */
  readonly progress: Progress | undefined;
  /** Writes JSON lines that carry job, tick and fence. */
  readonly log: Logger;
  /** Lambda's context for this invocation. Its remaining time is `remainingMs()`. */
  readonly lambda: LambdaContext;
  /** The time until `signal` aborts for the timeout. */
  remainingMs(): number;
  /** Stores a checkpoint, of plain JSON, for this run's later invocations and attempts. */
  save(progress: Progress): Promise<void>;
  /** `return ctx.continue(progress)` ends this invocation and carries on in a fresh one. */
  continue(progress: Progress): Continuation;
  /** `return ctx.skip(reason)` ends the run as skipped. The next run's window covers its time. */
  skip(reason: string): Declination;
  /** `return ctx.fanOut(items, { key })` has `each` called for every item. An item is plain JSON, and keys must differ. */
  fanOut<Item>(
    items: Iterable<Item> | AsyncIterable<Item>,
    options: { key(item: Item): string | number },
  ): Promise<FanOut<Item>>;
  /** Runs `work` under a named lock, or says who holds it. */
  withLock<Value>(
    name: string,
    work: (lock: HeldLock) => Value | Promise<Value>,
    options?: LockOptions,
  ): Promise<LockResult<Value>>;
}

export interface Job<Progress = unknown, Input = unknown> {
  /** Plain JSON that it returns is kept in history. */
  run?(context: JobContext<Progress, Input>): unknown;
  /** For the items that `run` lists, or that an application schedules. A job has `run`, `each`, or both. */
  each?(item: never, context: ItemContext<Input>): unknown;
  /** Called after `run`, or after the last of a worker's items, still under the lease. The next call gets a new instance. */
  close?(): unknown;
}

import { fieldOf } from '../basics/error-text';
import { InputError } from '../basics/errors';
import { quote, readInput } from '../basics/input';
import { DAY, parseDuration, within } from '../basics/time';

// Registered symbols, since `instanceof` does not hold between a job's bundle and the wrapper.
const NON_RETRYABLE = Symbol.for('onetick.non-retryable');
const RETRY_AFTER = Symbol.for('onetick.retry-after');
/** The job is busy all that time. */
const MAX_RETRY_AFTER_MS = 7 * DAY;

/** Fails the run for good, whatever `retries` allows. */
export class NonRetryableError extends Error {
  constructor(message?: string, options?: { cause?: unknown }) {
    super(message, options);
    // onetick's own bundles are minified, and lose the names of their classes.
    this.name = new.target === NonRetryableError ? 'NonRetryableError' : new.target.name;
    Object.defineProperty(this, NON_RETRYABLE, { value: true });
  }
}

/**
 * Fails this attempt, and has the next wait until `after`: a duration, a time, or a Retry-After header as it came.
 * From `each`, it holds its own key, and that key's group. With `{ holds: 'job' }`, no item of the job starts before then.
 */
export class RetryAfterError extends Error {
  constructor(message: string, after: string | Date, options?: { cause?: unknown; holds?: 'job' }) {
    super(message, options);
    this.name = new.target === RetryAfterError ? 'RetryAfterError' : new.target.name;
    const place = `RetryAfterError ${quote(message)}`;
    const { holds } = options ?? {};
    if (holds !== undefined && holds !== 'job')
      throw new InputError(
        `${place}: holds ${quote(holds)}: give 'job', or leave it out to delay only this key and its group.`,
      );
    const value: RetryAfter = {
      retryAfterMs: readInput(`${place}: after`, after, waitMsOf),
      holdsJob: holds && true,
    };
    Object.defineProperty(this, RETRY_AFTER, { value });
  }
}

interface RetryAfter {
  retryAfterMs: number;
  holdsJob?: true;
}

export function waitMsOf(given: string | Date, maxMs = MAX_RETRY_AFTER_MS): number {
  if (typeof given === 'number') throw new InputError(`give its unit, as in '${given}s'.`);
  // The header holds seconds, or a date that ends in GMT.
  const text = String(given).trim();
  const isTime = given instanceof Date || / GMT$/i.test(text);
  const at = new Date(given instanceof Date ? given : text).getTime();
  const ms = isTime ? Math.max(0, at - Date.now()) : parseDuration(text.replace(/\d$/, '$&s'));
  if (Number.isNaN(ms)) throw new InputError('give a valid Date, or a duration.');
  return within(ms, 0, maxMs);
}

export function retryAfterOf(error: unknown): RetryAfter | undefined {
  return fieldOf(error, RETRY_AFTER) as RetryAfter | undefined;
}

export function isRetryable(error: unknown): boolean {
  return !fieldOf(error, NON_RETRYABLE);
}

/** A fenced write was refused, because a later holder has written. */
export class StaleFenceError extends Error {
  override readonly name = 'StaleFenceError';

  constructor(
    readonly fence: number,
    target: string,
    options?: { cause?: unknown },
  ) {
    super(
      `Fence ${fence} is stale: a later holder has written to ${target}. This holder must stop.`,
      options,
    );
  }
}

/** A named lock could not be renewed in time, so its work may have been cut short. */
export class LockLostError extends Error {
  override readonly name = 'LockLostError';
}

export function checkFence(fence: number): void {
  if (Number.isSafeInteger(fence) && fence >= 0) return;
  throw new TypeError(`The fence ${quote(fence)} is not a whole number. Pass ctx.fence, or a lock's fence.`);
}

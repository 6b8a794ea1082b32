// A registered symbol, since `instanceof` does not hold between a job's bundle and the wrapper.
import { fieldOf } from '../basics/error-text';

const NON_RETRYABLE = Symbol.for('onetick.non-retryable');

/** Fails the run for good, whatever `retries` allows. */
export class NonRetryableError extends Error {
  constructor(message?: string, options?: { cause?: unknown }) {
    super(message, options);
    // onetick's own bundles are minified, and lose the names of their classes.
    this.name = new.target === NonRetryableError ? 'NonRetryableError' : new.target.name;
    Object.defineProperty(this, NON_RETRYABLE, { value: true });
  }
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

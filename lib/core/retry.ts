import { MINUTE, SECOND } from '../basics/time';
import type { StoreTime } from './lease';
import type { Failure } from './outcome';
import type { Result } from './run-state';

const FIRST_BACKOFF_MS = 20 * SECOND;
const MAX_BACKOFF_MS = 15 * MINUTE;

export function failed(
  outcome: Failure['outcome'],
  error: string,
  retryable = true,
): Result & { kind: 'failed' } {
  return { kind: 'failed', failure: { outcome, error }, retryable };
}

export function backoffMs(attempt: number, random: number): number {
  return Math.round((Math.min(FIRST_BACKOFF_MS * 2 ** (attempt - 1), MAX_BACKOFF_MS) * (1 + random)) / 2);
}

/** A wait that the job's code asked for is rounded up, since due times are whole seconds. */
export function retryAtOf(
  { retryAfterMs }: { retryAfterMs?: number },
  attempt: number,
  now: StoreTime,
  random: number,
): number {
  if (retryAfterMs === undefined) return now.at + backoffMs(attempt, random);
  return Math.ceil((now.at + retryAfterMs) / SECOND) * SECOND;
}

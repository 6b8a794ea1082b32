import { clamp, MINUTE, SECOND } from '../basics/time';
import type { JobSettings } from './options';

export const LAMBDA_TIMEOUT_LIMIT_MS = 15 * MINUTE;

/** The end of a job's timeout: a third for its code to wind down, a third to kill it, and a third to record the outcome. */
export function reserveMsOf({ timeoutMs }: JobSettings): number {
  return clamp(timeoutMs / 10, SECOND, 10 * SECOND);
}

/** A short timeout leaves a busy sandbox too little time to record the outcome, so the function gets this much more. */
export function marginMsOf({ timeoutMs }: JobSettings): number {
  return timeoutMs < 30 * SECOND ? 2 * SECOND : 0;
}

/** A worker starts items only for this long, so that each of them has the whole of its timeout. */
export function startingMsOf({ timeoutMs }: JobSettings): number {
  return Math.min(timeoutMs, MINUTE);
}

export function functionTimeoutMs(settings: JobSettings): number {
  const extraMs = marginMsOf(settings) + (settings.fanOut ? startingMsOf(settings) : 0);
  return Math.min(settings.timeoutMs + extraMs, LAMBDA_TIMEOUT_LIMIT_MS);
}

/** A dead worker's message comes back just after its lease has lapsed. */
export function visibilityMsOf(settings: JobSettings): number {
  return functionTimeoutMs(settings) + 15 * SECOND;
}

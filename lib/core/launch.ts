// Starts work in another AWS service once, and follows it until that service says that it has ended.
// A request is repeated only while the service's token lasts. With no token, it is sent once.
import { MINUTE } from '../basics/time';
import { outOfSight } from './away';
import type { Observation } from './events';
import { storedText } from './limits';
import { failed } from './retry';
import type { LaunchAway, Result } from './run-state';

/** Until a request can no longer take effect: its sender's minute, then the five for which its signature holds. */
const IN_FLIGHT_MS = 6 * MINUTE;
const NOT_VISIBLE_YET_MS = 5 * MINUTE;

export interface ServiceLimits {
  /** For this long after a request, the service starts nothing for a repeat of it. 0 if it has no such token. */
  tokenMs: number;
  /** It still describes work for this long after that has ended. */
  memoryMs: number;
}

export interface LaunchFacts extends ServiceLimits {
  now: number;
  isStopping: boolean;
  /** No other invocation has been given the request to send. */
  isFirst: boolean;
}

/** What the service shows: nothing, or the work and how it stands. */
export type Found = { arn: string; state: Result | 'running' | 'missing' } | undefined;

export function observeLaunch(away: LaunchAway, found: Found, facts: LaunchFacts): Observation {
  const { now, memoryMs, isStopping } = facts;
  const { givenUp, since = now, seenAt = since } = away;
  if (!found)
    return givenUp && now - givenUp.at >= IN_FLIGHT_MS ? { result: neverFound(givenUp, isStopping) } : {};
  const { arn, state } = found;
  if (state === 'running') return { away: { arn, seenAt: now } };
  if (state !== 'missing') return { result: state };
  if (now - seenAt > memoryMs)
    return { result: { ...failed('crashed', 'It has ended, but AWS no longer knows how.'), work: { arn } } };
  return now - seenAt > NOT_VISIBLE_YET_MS
    ? outOfSight(away, `AWS does not know of ${arn}.`)
    : { away: { arn } };
}

/** For work that is not known to have started. A repeat must arrive while the token still holds. */
export function nextLaunchStep(away: LaunchAway, facts: LaunchFacts): 'send' | 'give-up' | 'wait' {
  const { now, tokenMs, isStopping, isFirst } = facts;
  if (away.givenUp) return 'wait';
  const isSafe = isFirst || now - (away.since ?? now) + IN_FLIGHT_MS < tokenMs;
  return isSafe && !isStopping ? 'send' : 'give-up';
}

/** A refusal says nothing of another call with the same token, so it is not yet the end. */
export function observeReply(reply: { arn: string } | { refusal: string }, now: number): Observation {
  return {
    away:
      'arn' in reply
        ? { arn: reply.arn, seenAt: now }
        : { givenUp: { at: now, error: storedText(reply.refusal) } },
  };
}

function neverFound({ error }: { error?: string }, isStopping: boolean): Result {
  if (error !== undefined) return failed('failed', error);
  if (isStopping) return { kind: 'cancelled' };
  return failed(
    'crashed',
    'No request to start it was answered. Nothing is running now, but it may have run.',
  );
}

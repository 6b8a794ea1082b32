import { REQUEST_TIMEOUTS } from '../../aws/connections';
import { messageOf } from '../../basics/errors';
import { SECOND } from '../../basics/time';
import type { ServiceLimits } from '../../core/launch';
import type { Result } from '../../core/run-state';
import type { Briefing } from './briefing';

/** An AWS service that runs a job's work. Each call throws if it gets no clear answer. */
export interface Service<Target = never> {
  limits: ServiceLimits;
  /** All that is needed to start the work and to judge it, since a deploy may change the target meanwhile. `mark` names the attempt. */
  requestFor(target: Target, mark: string, briefing: Briefing): object;
  /** Sends the request, which it is given as JSON. */
  start(request: string): Promise<{ arn: string } | { refusal: string }>;
  /** The work that the request has started, if it is visible. */
  find(request: string): Promise<string | undefined>;
  /** `wasStopped`: onetick has been asked to stop it. */
  describe(
    request: string,
    arn: string,
    context: { wasStopped: boolean; now: number },
  ): Promise<Result | 'running' | 'missing'>;
  stop(request: string, arn: string): Promise<void>;
}

/** Starting work takes longer than a write does. Calls are a minute apart, so no connection is kept. */
export const SLOW_TIMEOUTS = {
  ...REQUEST_TIMEOUTS,
  requestTimeout: 10 * SECOND,
  socketTimeout: 10 * SECOND,
  httpsAgent: { keepAlive: false },
  httpAgent: { keepAlive: false },
};

/** AWS has said no, and would again. Any other error is thrown on, and the call is repeated later. */
export function refusalOf(error: unknown): { refusal: string } {
  const { name, $fault } = Object(error);
  if ($fault !== 'client' || /Throttl|TooManyRequests|RequestLimit|Conflict|Expired/.test(name)) throw error;
  return { refusal: `${name}: ${messageOf(error)}` };
}

export const EXPRESS_REFUSAL =
  'An Express workflow may run twice, and cannot be watched or stopped. Use a Standard one.';

import { REQUEST_TIMEOUTS } from '../../aws/connections';
import { messageOf } from '../../basics/errors';
import { SECOND } from '../../basics/time';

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

import { Agent as HttpAgent } from 'node:http';
import { Agent as HttpsAgent } from 'node:https';
import type { MiddlewareStack } from '@smithy/types';
import { closeIdleSockets } from '../basics/agents';
import { monotonicMs } from '../basics/clock';
import { causesOf, fieldOf } from '../basics/error-text';
import { messageOf } from '../basics/errors';
import { SECOND } from '../basics/time';

/** The SDK has no timeouts of its own, and without the last flag a slow request only logs a warning. */
export const REQUEST_TIMEOUTS = {
  connectionTimeout: 2 * SECOND,
  requestTimeout: 3 * SECOND,
  socketTimeout: 3 * SECOND,
  throwOnRequestTimeout: true,
};

/** For a service that throttles when many jobs start in one second. The SDK's waits then add up to some 15 s. */
export const PATIENT = { requestHandler: REQUEST_TIMEOUTS, maxAttempts: 7 };

/** After this long with no request, the sandbox has probably been frozen. */
const IDLE_MS = 10 * SECOND;

/**
 * One client's keep-alive connections. Lambda drops them while a sandbox is frozen, and each dead one would
 * cost one of the SDK's three attempts. So all the idle ones go after a pause, and when one of them fails.
 */
export class Connections {
  readonly requestHandler = {
    ...REQUEST_TIMEOUTS,
    httpAgent: new HttpAgent({ keepAlive: true, maxSockets: 50 }),
    httpsAgent: new HttpsAgent({ keepAlive: true, maxSockets: 50 }),
  };
  private usedMs = 0;

  /** For the client that was given `requestHandler`. */
  watch<Input extends object, Output extends object>(stack: MiddlewareStack<Input, Output>): void {
    stack.add(
      (next) => async (args) => {
        if (monotonicMs() - this.usedMs > IDLE_MS) this.dropIdle();
        this.usedMs = monotonicMs();
        return next(args).catch((error) => {
          if (!error?.$response) this.dropIdle();
          throw error;
        });
      },
      { step: 'deserialize', priority: 'high' },
    );
  }

  private dropIdle(): void {
    closeIdleSockets(this.requestHandler.httpAgent);
    closeIdleSockets(this.requestHandler.httpsAgent);
  }
}

/** A refusal, or a lack of credentials, will be the same the next time. */
export function mayPass(error: unknown): boolean {
  return !causesOf(error).some((cause) => {
    const name = String(fieldOf(cause, 'name'));
    const isRefusal = fieldOf(cause, '$fault') === 'client' && !/Throttl|Exceeded/.test(name);
    return isRefusal || /ProviderError$/.test(name) || /^Region /.test(messageOf(cause));
  });
}

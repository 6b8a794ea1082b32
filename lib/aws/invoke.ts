import type { LambdaClientConfig } from '@aws-sdk/client-lambda';
import type { DueMessage, NudgeMessage, TickMessage, TimerMessage, WakeMessage } from '../core/messages';

/** An asynchronous invocation. */
export type Invoke = (
  functionName: string,
  message: WakeMessage | DueMessage | NudgeMessage | TimerMessage | TickMessage,
) => Promise<void>;

/** Most ticks and commands invoke nothing, so the client is loaded only when it is needed. */
export function lazyInvoker(config: LambdaClientConfig = {}): Invoke {
  let invoke: Invoke | undefined;
  return async (functionName, message) => {
    invoke ??= (await import('./lambda.js')).lambdaInvoker(config);
    await invoke(functionName, message);
  };
}

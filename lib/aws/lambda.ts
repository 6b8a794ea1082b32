import {
  GetAccountSettingsCommand,
  InvokeCommand,
  LambdaClient,
  type LambdaClientConfig,
} from '@aws-sdk/client-lambda';
import { Connections, REQUEST_TIMEOUTS } from './connections';
import type { Invoke } from './invoke';

export function lambdaInvoker(config: LambdaClientConfig): Invoke {
  const connections = new Connections();
  const client = new LambdaClient({ requestHandler: connections.requestHandler, ...config });
  connections.watch(client.middlewareStack);
  return async (FunctionName, message) => {
    await client.send(
      new InvokeCommand({ FunctionName, InvocationType: 'Event', Payload: JSON.stringify(message) }),
    );
  };
}

/** The concurrency that is left for functions with none reserved. */
export async function readAccountConcurrency(): Promise<number | undefined> {
  const client = new LambdaClient({ requestHandler: REQUEST_TIMEOUTS, maxAttempts: 1 });
  const reply = await client.send(new GetAccountSettingsCommand()).finally(() => client.destroy());
  return reply.AccountLimit?.UnreservedConcurrentExecutions;
}

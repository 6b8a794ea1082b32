import { GetAccountSettingsCommand, LambdaClient } from '@aws-sdk/client-lambda';
import { REQUEST_TIMEOUTS } from './connections';

/** The concurrency that is left for functions with none reserved. */
export async function readAccountConcurrency(): Promise<number | undefined> {
  const client = new LambdaClient({ requestHandler: REQUEST_TIMEOUTS, maxAttempts: 1 });
  const reply = await client.send(new GetAccountSettingsCommand()).finally(() => client.destroy());
  return reply.AccountLimit?.UnreservedConcurrentExecutions;
}

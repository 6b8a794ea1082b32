import { GetParameterCommand, SSMClient } from '@aws-sdk/client-ssm';
import { REQUEST_TIMEOUTS } from './connections';

/** By its ARN. */
export async function readParameter(Name: string): Promise<string> {
  const client = new SSMClient({ region: Name.split(':')[3], requestHandler: REQUEST_TIMEOUTS });
  const reply = await client
    .send(new GetParameterCommand({ Name, WithDecryption: true }))
    .finally(() => client.destroy());
  return reply.Parameter?.Value ?? '';
}

import { Server } from 'node:http';
import {
  CreateTableCommand,
  type CreateTableCommandInput,
  DynamoDBClient,
  type TableDescription,
  UpdateTableCommand,
  waitUntilTableExists,
} from '@aws-sdk/client-dynamodb';
import dynalite from 'dynalite';
import { REQUEST_TIMEOUTS } from '../aws/connections';
import { localConfig } from '../aws/local-config';
import { type Listening, listen } from './loopback';

/** An embedded DynamoDB, held in memory. */
export function startEngine(): Promise<Listening> {
  const server = dynalite({ createTableMs: 0 });
  // dynalite's own `close` closes its database too, and a request that is still under way then throws
  // where nothing can catch it. A database in memory needs no closing.
  server.close = Server.prototype.close;
  return listen(server);
}

/** Tables that exist already keep their data. With `addsIndexes` they get any that they lack, which the embedded engine cannot do. */
export async function createTables(
  endpoint: string,
  tables: CreateTableCommandInput[],
  addsIndexes = false,
): Promise<void> {
  const client = new DynamoDBClient({
    ...localConfig(endpoint),
    requestHandler: REQUEST_TIMEOUTS,
  });
  try {
    for (const table of tables) {
      await client.send(new CreateTableCommand(table)).catch((error: Error) => {
        if (error.name !== 'ResourceInUseException') throw error;
      });
      const { reason } = await waitUntilTableExists(
        { client, minDelay: 0.02, maxDelay: 1, maxWaitTime: 30 },
        { TableName: table.TableName },
      );
      if (addsIndexes) await addIndexes(client, table, reason.Table);
    }
  } finally {
    client.destroy();
  }
}

async function addIndexes(
  client: DynamoDBClient,
  { TableName, AttributeDefinitions, GlobalSecondaryIndexes: wanted = [] }: CreateTableCommandInput,
  { GlobalSecondaryIndexes: existing = [] }: TableDescription = {},
): Promise<void> {
  for (const Create of wanted.filter(
    ({ IndexName }) => !existing.some((index) => index.IndexName === IndexName),
  ))
    await client.send(
      new UpdateTableCommand({ TableName, AttributeDefinitions, GlobalSecondaryIndexUpdates: [{ Create }] }),
    );
}

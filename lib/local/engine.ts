import { Server } from 'node:http';
import {
  CreateTableCommand,
  type CreateTableCommandInput,
  DynamoDBClient,
  type KeySchemaElement,
  type TableDescription,
  UpdateTableCommand,
  waitUntilTableExists,
} from '@aws-sdk/client-dynamodb';
import dynalite from 'dynalite';
import { REQUEST_TIMEOUTS } from '../aws/connections';
import { localConfig } from '../aws/local-config';
import { DUE_INDEX } from '../store/table';
import { type Listening, listen } from './loopback';

/** An embedded DynamoDB, held in memory. */
export function startEngine(): Promise<Listening> {
  const server = dynalite({ createTableMs: 0 });
  // dynalite's own `close` closes its database too, and a request that is still under way then throws
  // where nothing can catch it. A database in memory needs no closing.
  server.close = Server.prototype.close;
  return listen(server);
}

/** The same as the construct makes. */
export function stateTable(TableName: string): CreateTableCommandInput {
  const keysOf = (hash: string, range: string): KeySchemaElement[] => [
    { AttributeName: hash, KeyType: 'HASH' },
    { AttributeName: range, KeyType: 'RANGE' },
  ];
  const { name: IndexName, partitionKey, sortKey } = DUE_INDEX;
  return {
    TableName,
    BillingMode: 'PAY_PER_REQUEST',
    KeySchema: keysOf('pk', 'sk'),
    AttributeDefinitions: ['pk', 'sk', partitionKey, sortKey].map((AttributeName) => ({
      AttributeName,
      AttributeType: 'S',
    })),
    GlobalSecondaryIndexes: [
      { IndexName, KeySchema: keysOf(partitionKey, sortKey), Projection: { ProjectionType: 'KEYS_ONLY' } },
    ],
  };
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

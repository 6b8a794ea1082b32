import { Server } from 'node:http';
import {
  CreateTableCommand,
  type CreateTableCommandInput,
  DeleteTableCommand,
  DynamoDBClient,
  type KeySchemaElement,
  type TableDescription,
  UpdateTableCommand,
  waitUntilTableExists,
  waitUntilTableNotExists,
} from '@aws-sdk/client-dynamodb';
import dynalite from 'dynalite';
import { REQUEST_TIMEOUTS } from '../aws/connections';
import { localConfig } from '../aws/local-config';
import { SECOND } from '../basics/time';
import { DynamoTable } from '../store/dynamo-table';
import { DUE_INDEX, type Row } from '../store/table';
import { type Listening, listen } from './loopback';

/** An embedded DynamoDB, held in memory unless it is given a folder. */
export function startEngine(path?: string): Promise<Listening> {
  const server = dynalite({ createTableMs: 0, deleteTableMs: 0, path });
  // dynalite's own `close` closes its database too, and a request that is still under way then throws
  // where nothing can catch it. Each write is complete, so it needs no closing.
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

/**
 * Tables that exist already keep their data. In the user's own engine they get any index that they lack. The embedded one
 * cannot do that, so there a table whose keys have changed is made anew.
 */
export async function createTables(
  endpoint: string,
  tables: CreateTableCommandInput[],
  isOwnEngine = false,
): Promise<void> {
  const client = new DynamoDBClient({ ...localConfig(endpoint), requestHandler: REQUEST_TIMEOUTS });
  const waiting = { client, minDelay: 0.02, maxDelay: 1, maxWaitTime: 30 };
  try {
    for (const table of tables) {
      await client.send(new CreateTableCommand(table)).catch((error: Error) => {
        if (error.name !== 'ResourceInUseException') throw error;
      });
      const { TableName } = table;
      const { reason } = await waitUntilTableExists(waiting, { TableName });
      if (isOwnEngine) await addIndexes(client, table, reason.Table);
      else if (shapeOf(table) !== shapeOf(reason.Table)) {
        await client.send(new DeleteTableCommand({ TableName }));
        await waitUntilTableNotExists(waiting, { TableName });
        await createTables(endpoint, [table]);
      }
    }
  } finally {
    client.destroy();
  }
}

function shapeOf(table: CreateTableCommandInput | TableDescription): string {
  const parts = ['KeySchema', 'AttributeDefinitions', 'GlobalSecondaryIndexes', 'LocalSecondaryIndexes'];
  return JSON.stringify(table, [...parts, 'IndexName', 'AttributeName', 'AttributeType']);
}

async function addIndexes(
  client: DynamoDBClient,
  { TableName, AttributeDefinitions, GlobalSecondaryIndexes: wanted = [] }: CreateTableCommandInput,
  { GlobalSecondaryIndexes: existing = [] }: TableDescription = {},
): Promise<void> {
  const lacking = wanted.filter(({ IndexName }) => !existing.some((index) => index.IndexName === IndexName));
  for (const Create of lacking)
    await client.send(
      new UpdateTableCommand({ TableName, AttributeDefinitions, GlobalSecondaryIndexUpdates: [{ Create }] }),
    );
}

/** For a table that an earlier `dev` has left. Its sandboxes are dead, so their leases end now. No tick counts as missed while it was stopped. */
export async function resumeTable(name: string, endpoint: string): Promise<void> {
  const table = new DynamoTable(name, localConfig(endpoint));
  const past = Date.now() - 2 * SECOND;
  const update = (field: string, value: unknown): unknown => {
    if (field === 'expiresAt') return Math.min(Number(value), past);
    if (field === 'checkedThrough') return Math.max(Number(value), past);
    if (field === 'dueTime') return String(value).replace(/.*(?=\+held)/, new Date(past).toISOString());
    return value;
  };
  for await (const rows of table.scan()) {
    const changed = rows.flatMap((row): Row[] => {
      const json = JSON.stringify(row, update);
      return json === JSON.stringify(row) ? [] : [JSON.parse(json)];
    });
    await table.putMany(changed);
  }
  table.close();
}

import { randomUUID } from 'node:crypto';
import { createTables, startEngine } from '../../lib/local/engine';
import { DynamoTable } from '../../lib/store/dynamo-table';
import { DUE_INDEX } from '../../lib/store/table';

/** dynalite, unless ONETICK_TEST_ENDPOINT names another engine on loopback. */
export async function openEngine() {
  const given = process.env.ONETICK_TEST_ENDPOINT;
  const { url, close } = given ? { url: given, close: async () => {} } : await startEngine();
  return {
    url,
    close,
    async newTable(endpoint = url) {
      const TableName = `test-${randomUUID()}`;
      await createTables(url, [tableNamed(TableName)]);
      return new DynamoTable(TableName, { endpoint });
    },
  };
}

export function tableNamed(TableName) {
  const keysOf = (hash, range) => [
    { AttributeName: hash, KeyType: 'HASH' },
    { AttributeName: range, KeyType: 'RANGE' },
  ];
  const { name, partitionKey, sortKey } = DUE_INDEX;
  return {
    TableName,
    BillingMode: 'PAY_PER_REQUEST',
    KeySchema: keysOf('pk', 'sk'),
    AttributeDefinitions: ['pk', 'sk', partitionKey, sortKey].map((AttributeName) => ({
      AttributeName,
      AttributeType: 'S',
    })),
    GlobalSecondaryIndexes: [
      {
        IndexName: name,
        KeySchema: keysOf(partitionKey, sortKey),
        Projection: { ProjectionType: 'KEYS_ONLY' },
      },
    ],
  };
}

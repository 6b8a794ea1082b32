import { randomUUID } from 'node:crypto';
import { createTables, startEngine, stateTable } from '../../lib/local/engine';
import { DynamoTable } from '../../lib/store/dynamo-table';

/** dynalite, unless ONETICK_TEST_ENDPOINT names another engine on loopback. */
export async function openEngine() {
  const given = process.env.ONETICK_TEST_ENDPOINT;
  const { url, close } = given ? { url: given, close: async () => {} } : await startEngine();
  return {
    url,
    close,
    async newTable(endpoint = url) {
      const TableName = `test-${randomUUID()}`;
      await createTables(url, [stateTable(TableName)]);
      return new DynamoTable(TableName, { endpoint });
    },
  };
}

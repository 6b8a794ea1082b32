import { IdempotencyConfig, makeIdempotent } from '@aws-lambda-powertools/idempotency';
import { DynamoDBPersistenceLayer } from '@aws-lambda-powertools/idempotency/dynamodb';

const persistenceStore = new DynamoDBPersistenceLayer({
  tableName: process.env.ONETICK_TABLE,
  keyAttr: 'pk',
  sortKeyAttr: 'sk',
});

export const handler = makeIdempotent(async () => {}, {
  persistenceStore,
  config: new IdempotencyConfig({}),
});

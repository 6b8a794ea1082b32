import { DynamoDBClient, PutItemCommand } from '@aws-sdk/client-dynamodb';

const client = new DynamoDBClient();

/** Take a lock and give it back, and nothing else. */
export async function handler({ scheduledAt }) {
  const put = { TableName: process.env.ONETICK_TABLE, Item: { pk: { S: 'floor' }, sk: { S: scheduledAt } } };
  await client.send(new PutItemCommand({ ...put, ConditionExpression: 'attribute_not_exists(pk)' }));
  await client.send(new PutItemCommand({ ...put, ConditionExpression: 'attribute_exists(pk)' }));
}

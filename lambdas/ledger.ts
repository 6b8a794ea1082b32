import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { DynamoDBDocumentClient } from '@aws-sdk/lib-dynamodb';

/** A helper: files without a job may sit beside those with one. */
export function openLedger(): { client: DynamoDBDocumentClient; TableName: string | undefined } {
  return { client: DynamoDBDocumentClient.from(new DynamoDBClient()), TableName: process.env.LEDGER };
}

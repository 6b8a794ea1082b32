import {
  DescribeContinuousBackupsCommand,
  DescribeTableCommand,
  DescribeTimeToLiveCommand,
  DynamoDBClient,
} from '@aws-sdk/client-dynamodb';
import type { Backend } from '../client/backend';
import { TTL_ATTRIBUTE } from '../store/format';
import { DUE_INDEX } from '../store/table';
import { type Finding, ok, problem } from './finding';

export async function checkIndex({ table, config }: Backend): Promise<Finding> {
  const { Table } = await new DynamoDBClient(config).send(
    new DescribeTableCommand({ TableName: table.name }),
  );
  const index = Table?.GlobalSecondaryIndexes?.find(({ IndexName }) => IndexName === DUE_INDEX.name);
  if (Table?.Replicas?.length)
    return problem('The table is global, so two regions can hold one lease.', 'Remove its replicas.');
  if (!index)
    return problem('The table lacks the index of scheduled items.', 'Deploy the stack that makes the table.');
  return index.IndexStatus === 'CREATING'
    ? problem(
        'The index is still being built, so scheduled items wait.',
        'Nothing is lost. Check again in ten minutes.',
      )
    : ok('The index of scheduled items is ready.');
}

export async function checkTtl({ table, config }: Backend): Promise<Finding> {
  const command = new DescribeTimeToLiveCommand({ TableName: table.name });
  const { TimeToLiveDescription: ttl } = await new DynamoDBClient(config).send(command);
  return ttl?.TimeToLiveStatus?.startsWith('ENABL') && ttl.AttributeName === TTL_ATTRIBUTE
    ? ok('Old rows expire.')
    : problem(
        'Old rows never expire.',
        `aws dynamodb update-time-to-live --table-name ${table.name} --time-to-live-specification Enabled=true,AttributeName=${TTL_ATTRIBUTE}`,
      );
}

export async function checkBackups({ table, config }: Backend): Promise<Finding> {
  const command = new DescribeContinuousBackupsCommand({ TableName: table.name });
  const { ContinuousBackupsDescription: backups } = await new DynamoDBClient(config).send(command);
  return backups?.PointInTimeRecoveryDescription?.PointInTimeRecoveryStatus === 'ENABLED'
    ? ok('Point-in-time recovery is on.')
    : problem(
        'Point-in-time recovery is off.',
        `aws dynamodb update-continuous-backups --table-name ${table.name} --point-in-time-recovery-specification PointInTimeRecoveryEnabled=true`,
      );
}

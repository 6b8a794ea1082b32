// The example, for moto. CloudFormation ends the name that it makes for a FIFO queue in .fifo, and moto does not.

import { Stack } from 'aws-cdk-lib';
import { Table } from 'aws-cdk-lib/aws-dynamodb';
import { CfnQueue } from 'aws-cdk-lib/aws-sqs';
import { ScheduledJobs } from 'onetick/cdk';
import { app, stack } from '../../bin/app';

for (const queue of stack.node.findAll())
  if (queue instanceof CfnQueue && queue.fifoQueue) queue.queueName = `${queue.node.addr}.fifo`;

// A second stack, which shares the table by its name, as another app would.
const tableName = app.node.tryGetContext('table');
if (tableName) {
  const second = new Stack(app, 'Second');
  const table = Table.fromTableName(second, 'Shared', tableName);
  new ScheduledJobs(second, 'Jobs', { table, dashboard: false }).addCommand({ name: 'backup' });
}

// The example, for moto. CloudFormation ends the name that it makes for a FIFO queue in .fifo, and moto does not.

import { Fn, Stack } from 'aws-cdk-lib';
import { Table } from 'aws-cdk-lib/aws-dynamodb';
import { CfnQueue } from 'aws-cdk-lib/aws-sqs';
import { ScheduledJobs } from 'onetick/cdk';
import { app, jobs, stack } from '../../bin/app';

for (const queue of stack.node.findAll())
  if (queue instanceof CfnQueue && queue.fifoQueue) queue.queueName = `${queue.node.addr}.fifo`;

// A second stack, which shares the table as another app would.
const table = Table.fromTableName(new Stack(app, 'Second'), 'Shared', Fn.importValue('JobsTable'));
stack.exportValue(jobs.table.tableName, { name: 'JobsTable' });
Stack.of(table).addDependency(stack);
new ScheduledJobs(Stack.of(table), 'Jobs', { table, dashboard: false }).addCommand({ name: 'backup' });

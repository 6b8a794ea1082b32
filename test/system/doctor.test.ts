// The doctor's own calls go to moto, and its probe to the real bundles.
import { CloudWatchClient, DescribeAlarmsCommand, PutMetricAlarmCommand } from '@aws-sdk/client-cloudwatch';
import {
  DynamoDBClient,
  UpdateContinuousBackupsCommand,
  UpdateTimeToLiveCommand,
} from '@aws-sdk/client-dynamodb';
import {
  CreateScheduleCommand,
  CreateScheduleGroupCommand,
  SchedulerClient,
  UpdateScheduleCommand,
} from '@aws-sdk/client-scheduler';
import { CreateTopicCommand, SNSClient, SubscribeCommand } from '@aws-sdk/client-sns';
import {
  CreateQueueCommand,
  PurgeQueueCommand,
  ReceiveMessageCommand,
  SendMessageCommand,
  SQSClient,
} from '@aws-sdk/client-sqs';
import { AccountRootPrincipal, Role } from 'aws-cdk-lib/aws-iam';
import { Topic } from 'aws-cdk-lib/aws-sns';
import { afterAll, expect, test } from 'vitest';
import { LocalCloud } from '../../lib/local/cloud';
import { localArn } from '../../lib/local/loopback';
import { cli } from '../support/cli';
import { policyOf } from '../support/iam';
import { startMoto } from '../support/moto';
import { jobFile, project, tempDir } from '../support/project';
import { startProxy } from '../support/proxy';
import { synth } from '../support/synth';

const { endpoint, stop } = await startMoto();
const [sns, sqs, scheduler, cloudWatch, dynamo] = [
  SNSClient,
  SQSClient,
  SchedulerClient,
  CloudWatchClient,
  DynamoDBClient,
].map((Client) => new Client({ endpoint }));
const { TopicArn } = await sns.send(new CreateTopicCommand({ Name: 'ops' }));
const stack = synth(
  project({
    'lambdas/a.ts': jobFile('a'),
    'lambdas/b.ts': jobFile('past', { schedule: 'cron(0 9 1 12 ? 2020)' }),
  }),
  (scope) => ({ notify: { topic: Topic.fromTopicArn(scope, 'Topic', TopicArn) } }),
  (jobs, scope) => jobs.grantDoctor(new Role(scope, 'doctor', { assumedBy: new AccountRootPrincipal() })),
);
const cloud = await LocalCloud.start({ workDir: tempDir(), dynamoEndpoint: endpoint });
const functions = stack.local.functions.map((each) => ({
  ...each,
  env: { ...each.env, AWS_ENDPOINT_URL_SNS: endpoint },
}));
await cloud.deploy({ ...stack.local, functions });
const [toMoto, toLambda] = [await startProxy(endpoint), await startProxy(cloud.endpoint)];
afterAll(() => Promise.all([cloud.stop(), toMoto.close(), toLambda.close()]).then(stop));

// moto has no such call. It also confirms every subscription at once.
let [concurrency, isConfirmed] = [10, false];
toLambda.rules.add(
  ({ action }) =>
    action === 'GetAccountSettings' && {
      body: JSON.stringify({ AccountLimit: { UnreservedConcurrentExecutions: concurrency } }),
    },
);
toMoto.rules.add(
  ({ action }) =>
    action === 'ListSubscriptionsByTopic' &&
    !isConfirmed && {
      body: `<R><ListSubscriptionsByTopicResult><Subscriptions><member><Protocol>email</Protocol><Endpoint>ops@example.com</Endpoint>
        <SubscriptionArn>PendingConfirmation</SubscriptionArn></member></Subscriptions></ListSubscriptionsByTopicResult></R>`,
    },
);

// moto's CloudFormation makes no schedules or alarms, so they are made here from the template.
const [{ Name: GroupName }] = stack.resources('Scheduler::ScheduleGroup');
await scheduler.send(new CreateScheduleGroupCommand({ Name: GroupName }));
const schedules = stack
  .resources('Scheduler::Schedule')
  .map(({ Name, ScheduleExpression, State, FlexibleTimeWindow }) => ({
    ...{ Name, GroupName, ScheduleExpression, State, FlexibleTimeWindow },
    Target: { Arn: localArn('lambda', `function:${Name}`), RoleArn: localArn('iam', 'role/scheduler') },
  }));
for (const schedule of schedules) await scheduler.send(new CreateScheduleCommand(schedule));
const queue = async (QueueName) => (await sqs.send(new CreateQueueCommand({ QueueName }))).QueueUrl;
const [dead, inbox] = [await queue('dead'), await queue('inbox')];
const { id, Type, Properties, ...alarm } = stack
  .resources('CloudWatch::Alarm')
  .find(({ AlarmName }) => AlarmName.endsWith('dead-letters'));
await cloudWatch.send(
  new PutMetricAlarmCommand({ ...alarm, Dimensions: [{ Name: 'QueueName', Value: 'dead' }] }),
);
await sns.send(new SubscribeCommand({ TopicArn, Protocol: 'sqs', Endpoint: localArn('sqs', 'inbox') }));

const [{ TableName }] = stack.local.tables;
const env = { AWS_ENDPOINT_URL: toMoto.url, AWS_ENDPOINT_URL_LAMBDA: toLambda.url, ONETICK_TABLE: TableName };
async function doctor(...args) {
  const { code, stdout, stderr } = await cli(['doctor', '--json', ...args], { env });
  expect(stderr).toBe('');
  const bad = JSON.parse(stdout).findings.filter(({ status }) => status !== 'ok');
  return {
    code,
    ...Object.fromEntries(
      bad.map(({ check, status, message, remedy }) => [check, `${status}: ${message} ${remedy}`]),
    ),
  };
}
const having = (pattern) => expect.stringMatching(pattern);
const scheduleOfA = schedules.find(({ Name }) => Name.endsWith('-a'));

test('each fault is found, with its remedy', async () => {
  expect((await doctor()).sweeper).toContain('No sweeper has run');
  const sweep = stack.local.schedules.find(({ message }) => message.type === 'sweep');
  await cloud.lambda.invoke(sweep.functionName, sweep.message);
  await scheduler.send(new UpdateScheduleCommand({ ...scheduleOfA, State: 'DISABLED' }));
  await sqs.send(new SendMessageCommand({ QueueUrl: dead, MessageBody: '{}' }));
  // With no timer.
  cloud.lambda.deploy([cloud.lambda.definition(sweep.functionName)]);
  expect(await doctor()).toEqual({
    code: 1,
    ttl: having(/never expire.*update-time-to-live/),
    backups: having(/is off.*update-continuous-backups/),
    concurrency: having(/allows 10 .*Service Quotas/),
    schedules: having(/job 'a' is off.*Enable/),
    'dead-letters': having(/1 dead letter.*receive-message/),
    subscriptions: having(/ops@example.com has not confirmed.*Follow the link/),
    probe: having(/timer is silent/),
  });
});

test('once they are mended it finds none, runs no job, and tests every channel within its grant', async () => {
  [concurrency, isConfirmed] = [1000, true];
  await cloud.deploy({ tables: stack.local.tables, functions });
  await scheduler.send(new UpdateScheduleCommand(scheduleOfA));
  await sqs.send(new PurgeQueueCommand({ QueueUrl: dead }));
  await dynamo.send(
    new UpdateTimeToLiveCommand({
      TableName,
      TimeToLiveSpecification: { Enabled: true, AttributeName: 'ttl' },
    }),
  );
  await dynamo.send(
    new UpdateContinuousBackupsCommand({
      TableName,
      PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: true },
    }),
  );
  const started = [];
  cloud.lambda.on('line', (line) => line.function.job && started.push(line));

  expect([await doctor('--alert'), started]).toEqual([{ code: 0 }, []]);
  const { Messages } = await sqs.send(
    new ReceiveMessageCommand({ QueueUrl: inbox, MaxNumberOfMessages: 10 }),
  );
  expect(Messages.map(({ Body }) => JSON.parse(Body).Subject)).toEqual(['A test from onetick doctor']);
  expect((await cloudWatch.send(new DescribeAlarmsCommand())).MetricAlarms).toMatchObject([
    { StateValue: 'ALARM' },
  ]);
  const allows = policyOf(stack, /^doctor/);
  expect([...toMoto.calls, ...toLambda.calls].filter((call) => !allows(call))).toEqual([]);
});

test('it says what it may not see, and checks the rest', async () => {
  toMoto.rules.add(({ action }) => action === 'DescribeTimeToLive' && 'deny');
  expect(await doctor()).toEqual({ code: 77, ttl: having(/^unseen: Permission is lacking.*grantDoctor/) });
  expect((await cli(['doctor'], { env })).stdout).toMatch(
    /ok +probe: The timer was \d\.\d s late.*0 problem/s,
  );
});

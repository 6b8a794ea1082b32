// The real bundle's calls of ECS and Step Functions, against moto's, and against the synthesised policy.
import {
  CreateClusterCommand,
  DescribeTasksCommand,
  ECSClient,
  ListTasksCommand,
  RegisterTaskDefinitionCommand,
} from '@aws-sdk/client-ecs';
import {
  CreateStateMachineCommand,
  DescribeExecutionCommand,
  ListExecutionsCommand,
  SFNClient,
  StopExecutionCommand,
} from '@aws-sdk/client-sfn';
import { Cluster, ContainerImage, FargateTaskDefinition } from 'aws-cdk-lib/aws-ecs';
import { StateMachine } from 'aws-cdk-lib/aws-stepfunctions';
import { afterAll, expect, test } from 'vitest';
import { wakeMessage } from '../../lib/core/messages';
import { taskService } from '../../lib/executors/launch/tasks';
import { cli } from '../support/cli';
import { deploy, minutesAgo } from '../support/deployment';
import { startMoto } from '../support/moto';
import { project } from '../support/project';
import { startProxy } from '../support/proxy';
import { synth } from '../support/synth';
import { until } from '../support/wait';

const { endpoint, stop } = await startMoto();
afterAll(stop);
const proxy = await startProxy(endpoint);
afterAll(proxy.close);
const [ecs, sfn] = [new ECSClient({ endpoint }), new SFNClient({ endpoint })];

const {
  cluster: { clusterArn: cluster },
} = await ecs.send(new CreateClusterCommand({ clusterName: 'jobs' }));
const {
  taskDefinition: { taskDefinitionArn },
} = await ecs.send(
  new RegisterTaskDefinitionCommand({
    family: 'dump',
    containerDefinitions: [{ name: 'main', image: 'busybox', memory: 64 }],
  }),
);
const { stateMachineArn } = await sfn.send(
  new CreateStateMachineCommand({
    name: 'flow',
    roleArn: 'arn:aws:iam::123456789012:role/flow',
    definition: JSON.stringify({
      StartAt: 'Wait',
      States: { Wait: { Type: 'Wait', Seconds: 600, End: true } },
    }),
  }),
);
const stack = synth(
  project({}),
  { directory: undefined, defaults: { schedule: '* * * * *', settle: '0s' } },
  (jobs, scope) => {
    const taskDefinition = new FargateTaskDefinition(scope, 'Task');
    taskDefinition.addContainer('main', { image: ContainerImage.fromRegistry('busybox') });
    jobs.addTask(
      { name: 'dump', input: { db: 'shop' } },
      { cluster: new Cluster(scope, 'Cluster'), taskDefinition },
    );
    jobs.addStateMachine({ name: 'flow' }, StateMachine.fromStateMachineArn(scope, 'Flow', stateMachineArn));
  },
);
// Only CloudFormation knows a task's ARNs, so this stands for what it would fill in.
const TASK = {
  kind: 'task',
  container: 'main',
  essentialSidecars: [],
  request: { cluster, taskDefinition: taskDefinitionArn, launchType: 'FARGATE' },
};
const aws = await deploy(stack.local, {
  envFor: (job) => ({
    AWS_ENDPOINT_URL: proxy.url,
    ...(job === 'dump' && { ONETICK_TARGET: JSON.stringify(TASK) }),
  }),
});
afterAll(aws.stop);
await aws.sweep({ compareSchedules: false });
const onetick = (...args) =>
  cli(args, { env: { AWS_ENDPOINT_URL: aws.cloud.endpoint, ONETICK_TABLE: aws.table.name } });
const eventFor = (job) =>
  JSON.parse(
    stack.resources('Events::Rule').find(({ id }) => id.startsWith(`JobsJob${job}`)).Targets[0].Input,
  );
const ended = (job) => aws.cloud.lambda.invoke(aws.nameOf(job), eventFor(job));

test('a task gets its variables, keeps the job busy, can be found by its mark, and is stopped by cancel', async () => {
  for (const ago of [1, 2]) await aws.tick('dump', minutesAgo(ago));
  const { taskArns } = await ecs.send(new ListTasksCommand({ cluster }));
  const { tasks } = await ecs.send(new DescribeTasksCommand({ cluster, tasks: taskArns }));
  expect(tasks).toHaveLength(1);
  expect(tasks[0].overrides.containerOverrides[0].environment).toContainEqual({
    name: 'ONETICK_INPUT',
    value: '{"db":"shop"}',
  });
  expect((await onetick('status', 'dump')).stdout).toContain(`running elsewhere: ${taskArns[0]}`);
  expect(await onetick('cancel', 'dump', '--force')).toMatchObject({
    code: 64,
    stderr: expect.stringContaining('without force'),
  });
  const { request } = (await aws.state('dump')).run.away;
  expect(
    await taskService({
      endpoint: proxy.url,
      credentials: { accessKeyId: 'dump', secretAccessKey: 'local' },
    }).find(request),
  ).toBe(taskArns[0]);

  await onetick('cancel', 'dump');
  await until(() => proxy.calls.some(({ action, endMs }) => action === 'StopTask' && endMs));
  await ended('dump');
  expect(await aws.history('dump')).toMatchObject([
    { reason: 'overlap' },
    { outcome: 'cancelled', work: { arn: taskArns[0] } },
  ]);
});

test('an execution whose reply is lost starts once, is stopped by cancel, and is no success if someone else stops it', async () => {
  let drops = 3;
  proxy.rules.add(({ action }) => action === 'StartExecution' && drops-- > 0 && 'drop-reply');
  await aws.tick('flow', minutesAgo(2));
  // As its next look would, a minute later.
  await aws.cloud.lambda.invoke(aws.nameOf('flow'), wakeMessage('flow', 0));
  const list = async () => (await sfn.send(new ListExecutionsCommand({ stateMachineArn }))).executions;
  const [{ executionArn }, ...others] = await list();
  const { input } = await sfn.send(new DescribeExecutionCommand({ executionArn }));
  expect([JSON.parse(input), others]).toMatchObject([
    { job: 'flow', attempt: 1, window: { from: null } },
    [],
  ]);
  await onetick('cancel', 'flow');
  await until(() => proxy.calls.some(({ action, endMs }) => action === 'StopExecution' && endMs));
  await ended('flow');

  await aws.tick('flow', minutesAgo(1));
  await sfn.send(new StopExecutionCommand({ executionArn: (await aws.state('flow')).run.away.arn }));
  await ended('flow');
  expect(await aws.history('flow')).toMatchObject([
    { outcome: 'cancelled', work: { arn: executionArn } },
    { outcome: 'crashed' },
  ]);
});

test.each([
  ['dump', 'ecs'],
  ['flow', 'states'],
])('the policy of %s allows just the calls of %s that it made', (job, service) => {
  const made = new Set(
    proxy.calls.filter(({ caller }) => caller === job).map(({ action }) => `${service}:${action}`),
  );
  const statements = stack.resources('IAM::Policy').find(({ id }) => id.startsWith(`JobsJob${job}`))
    .PolicyDocument.Statement;
  expect(
    new Set(statements.flatMap(({ Action }) => Action).filter((action) => action.startsWith(service))),
  ).toEqual(made);
});

test('an execution is within the resource that its policy names', async () => {
  const [{ work }] = await aws.history('flow');
  const { Resource } = stack
    .resources('IAM::Policy')
    .find(({ id }) => id.startsWith('JobsJobflow'))
    .PolicyDocument.Statement.find(({ Action }) => Action.includes('states:StopExecution'));
  expect([Resource.endsWith('_*'), work.arn.startsWith(Resource.slice(0, -1))]).toEqual([true, true]);
});

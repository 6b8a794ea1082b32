import { Stack } from 'aws-cdk-lib';
import { Vpc } from 'aws-cdk-lib/aws-ec2';
import { Cluster, ContainerImage, FargateTaskDefinition } from 'aws-cdk-lib/aws-ecs';
import { Key } from 'aws-cdk-lib/aws-kms';
import { Secret } from 'aws-cdk-lib/aws-secretsmanager';
import {
  CustomerManagedEncryptionConfiguration,
  DefinitionBody,
  Pass,
  StateMachine,
  StateMachineType,
} from 'aws-cdk-lib/aws-stepfunctions';
import { ScheduledJobs } from 'onetick/cdk';
import { expect, test } from 'vitest';
import { cli } from '../support/cli';
import { appProject, jobFile, project } from '../support/project';
import { newApp, synth } from '../support/synth';

const machineIn = (scope, stateMachineType) =>
  new StateMachine(scope, 'Machine', {
    stateMachineType,
    definitionBody: DefinitionBody.fromChainable(new Pass(scope, 'Pass')),
  });

function taskIn(scope, containers) {
  const taskDefinition = new FargateTaskDefinition(scope, 'Task');
  for (const [name, essential] of Object.entries(containers))
    taskDefinition.addContainer(name, { image: ContainerImage.fromRegistry('busybox'), essential });
  return { cluster: new Cluster(scope, 'Cluster'), taskDefinition };
}

test('a job that is added later is in the manifest, the dashboard and every rule, and a class can wait for it', () => {
  const stack = synth(
    project({ 'lambdas/a.ts': jobFile('report', { after: ['DUMP'] }) }),
    { defaults: { retries: 2, timeout: '10m', memory: 2048 } },
    (jobs, scope) => {
      jobs.onOutcome('All');
      jobs.addTask({ name: 'dump', schedule: '@daily' }, taskIn(scope, { main: true, logs: false }));
    },
  );
  expect(
    require(`${stack.functionOf(undefined).directory}/manifest.json`).jobs.map(({ settings }) => settings),
  ).toMatchObject([
    { name: 'report', after: ['dump'] },
    {
      name: 'dump',
      runsOn: 'task',
      dependents: ['report'],
      retries: 2,
      timeoutMs: 60_000,
      memoryMb: 256,
      publishes: { length: 7 },
    },
  ]);
  expect(JSON.stringify(stack.resources('CloudWatch::Dashboard'))).toContain(stack.functionOf('dump').name);
});

test.each([
  [
    (jobs, scope) => jobs.addStateMachine({ name: 'a' }, machineIn(scope, StateMachineType.EXPRESS)),
    `Job 'a': An Express workflow`,
  ],
  [(jobs, scope) => jobs.addStateMachine({ name: 'a', timeout: '2h' }, machineIn(scope)), 'Use maxDuration'],
  [
    (jobs, scope) => jobs.addTask({ name: 'a' }, taskIn(scope, { main: true, proxy: true })),
    'with container: main, proxy',
  ],
  [
    (jobs, scope) =>
      jobs.addTask({ name: 'a' }, { ...taskIn(scope, { main: false, proxy: true }), container: 'main' }),
    'is not essential',
  ],
  [
    (jobs, scope) =>
      ['a', 'A'].map((name) =>
        jobs.addStateMachine({ name }, scope.node.tryFindChild('Machine') ?? machineIn(scope)),
      ),
    'another job has that name',
  ],
  [(jobs) => jobs.node.root.synth(), 'has no jobs'],
])('what cannot be made safe is refused (%#)', (add, message) => {
  const scope = new Stack(newApp(), 'Test');
  expect(() => add(new ScheduledJobs(scope, 'Jobs'), scope)).toThrow(message);
});

test(`invoke runs the local command in the work's place, and says so if there is none`, async () => {
  const cwd = appProject(
    { 'work.sh': 'echo "$ONETICK_JOB_NAME $ONETICK_INPUT $ONETICK_ATTEMPT $(cat)"; exit 3' },
    `const fn = cdk.aws_lambda.Function.fromFunctionName(stack, 'Fn', 'old');
     jobs.addFunction({ name: 'old', schedule: '@daily', input: { a: 1 } }, fn, { event: 'input', localCommand: 'sh work.sh' });
     jobs.addFunction({ name: 'bare' }, fn);`,
    { directory: undefined },
  );
  expect(await cli(['invoke', 'old'], { cwd })).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/old \{"a":1\} 1 \{"a":1\}.*exited with code 3/s),
  });
  expect(await cli(['invoke', 'bare'], { cwd })).toMatchObject({
    stderr: expect.stringContaining('is not run here'),
    stdout: expect.stringContaining('skipped (declined)'),
  });
});

test('a launcher may run any revision, pass a role that is made later, and read an encrypted execution', () => {
  const { template } = synth(project({ 'lambdas/a.ts': jobFile('report') }), {}, (jobs, scope) => {
    const task = taskIn(scope, { main: true });
    jobs.addTask({ name: 'dump' }, task);
    task.taskDefinition.obtainExecutionRole();
    const encryptionConfiguration = new CustomerManagedEncryptionConfiguration(new Key(scope, 'Key'));
    const definitionBody = DefinitionBody.fromChainable(new Pass(scope, 'Pass'));
    jobs.addStateMachine(
      { name: 'flow' },
      new StateMachine(scope, 'Machine', { definitionBody, encryptionConfiguration }),
    );
  });
  const resourcesFor = (action) =>
    JSON.stringify(
      Object.entries(template.Resources)
        .flatMap(
          ([id, { Properties }]) => (id.startsWith('Jobs') && Properties?.PolicyDocument?.Statement) || [],
        )
        .flatMap(({ Action, Resource }) => (Action === action ? Resource : [])),
    );
  expect(resourcesFor('ecs:RunTask')).toMatch(/task-definition\/\w+:\*/);
  expect(resourcesFor('iam:PassRole')).toMatch(/TaskRole.*ExecutionRole/);
  expect(resourcesFor('kms:Decrypt')).toContain('Key');
});

test('with no NAT, the warning lists an endpoint for each service that the job calls', () => {
  const file = jobFile('report', { fanOut: { concurrency: 1 } }, '} each() {');
  const { warnings } = synth(project({ 'lambdas/a.ts': file }), (scope) => ({
    defaults: {
      vpc: new Vpc(scope, 'Vpc', { natGateways: 0 }),
      secrets: { KEY: new Secret(scope, 'Secret') },
    },
  }));
  expect(warnings.join().match(/(?<=AwsService\.)\w+/g)).toEqual([
    'DYNAMODB',
    'LAMBDA',
    'SQS',
    'SECRETS_MANAGER',
  ]);
});

test('a job may not take the name that another had', () => {
  const root = project({ 'lambdas/a.ts': jobFile('a'), 'lambdas/b.ts': jobFile('b', { formerly: 'A' }) });
  expect(() => synth(root)).toThrow(/would share one window/);
});

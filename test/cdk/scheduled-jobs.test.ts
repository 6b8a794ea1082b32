import { join } from 'node:path';
import { Duration, NestedStack, Stack, Stage } from 'aws-cdk-lib';
import { SubnetType, Vpc } from 'aws-cdk-lib/aws-ec2';
import { FileSystem as Efs } from 'aws-cdk-lib/aws-efs';
import { Architecture, FileSystem } from 'aws-cdk-lib/aws-lambda';
import { Secret } from 'aws-cdk-lib/aws-secretsmanager';
import { ScheduledJobs } from 'onetick/cdk';
import { describe, expect, test } from 'vitest';
import { loadApp } from '../../lib/local/app';
import { jobFile, project } from '../support/project';
import { newApp, resourcesOf, synth } from '../support/synth';

const root = project({
  'lambdas/a.ts': jobFile('report', {
    schedule: '0 9 * * 1-5',
    timezone: 'europe/berlin',
    timeout: '10m',
    jitter: '5m',
    description: 'Sends it',
  }),
  'lambdas/b.ts': jobFile('uneven', { schedule: '*/42 * * * *', runOnDeploy: true }),
});
const directory = join(root, 'lambdas');
const ofJob = (stack, type, job) => stack.resources(type).find(({ id }) => id.startsWith(`JobsJob${job}`));

describe('by default', () => {
  const stack = synth(root);

  test('the table keeps its logical id, and its data', () => {
    expect(stack.resources('DynamoDB::Table')).toMatchObject([
      {
        id: 'JobsTable10C8EDF6',
        DeletionPolicy: 'RetainExceptOnCreate',
        UpdateReplacePolicy: 'Retain',
        BillingMode: 'PAY_PER_REQUEST',
        KeySchema: [{ AttributeName: 'pk' }, { AttributeName: 'sk' }],
        PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: true },
        TimeToLiveSpecification: { AttributeName: 'ttl', Enabled: true },
      },
    ]);
    expect(stack.resources('Logs::LogGroup')).toMatchObject([
      { RetentionInDays: 30, DeletionPolicy: 'RetainExceptOnCreate' },
    ]);
  });

  test('a job has its function and its schedule, both with the dead-letter queue', () => {
    const queue = { 'Fn::GetAtt': [stack.resources('SQS::Queue')[0].id, 'Arn'] };
    const fn = ofJob(stack, 'Lambda::Function', 'report');
    expect(fn).toMatchObject({
      Runtime: 'nodejs24.x',
      Architectures: ['arm64'],
      Timeout: 600,
      Description: 'Sends it',
      DeadLetterConfig: { TargetArn: queue },
      Tags: [{ Key: 'onetick:job', Value: 'report' }],
    });
    expect(fn.ReservedConcurrentExecutions).toBeUndefined();
    expect(ofJob(stack, 'Scheduler::Schedule', 'report')).toMatchObject({
      ScheduleExpression: 'cron(0 9 ? * MON-FRI *)',
      ScheduleExpressionTimezone: 'Europe/Berlin',
      State: 'ENABLED',
      GroupName: stack.resources('Scheduler::ScheduleGroup')[0].Name,
      FlexibleTimeWindow: { Mode: 'FLEXIBLE', MaximumWindowInMinutes: 5 },
      Target: {
        DeadLetterConfig: { Arn: queue },
        Input:
          '{"onetick":1,"type":"tick","job":"report","scheduledAt":"<aws.scheduler.scheduled-time>","kind":"cron"}',
      },
    });
  });

  test(`Scheduler's role trusts only the group, and reaches every function`, () => {
    const role = stack.resources('IAM::Role').find(({ id }) => id.startsWith('JobsSchedulerRole'));
    expect(JSON.stringify(role.AssumeRolePolicyDocument)).toContain(
      `:schedule-group/${stack.resources('Scheduler::ScheduleGroup')[0].Name}"`,
    );
    const patterns = [...JSON.stringify(role.Policies).matchAll(/:function:([^"]+)/g)].map(
      ([, name]) => new RegExp(`^${name.replace('*', '.*')}$`),
    );
    expect(
      stack.local.functions.filter(({ name }) => patterns.some((pattern) => pattern.test(name))),
    ).toHaveLength(3);
  });

  test(`a deploy updates the sweeper, then the jobs' schedules, then the sweeper's schedule`, () => {
    const own = (type) => stack.resources(type).find(({ id }) => id.startsWith('JobsSweeper'));
    for (const schedule of ['report', 'uneven'].map((job) => ofJob(stack, 'Scheduler::Schedule', job))) {
      expect(schedule.DependsOn).toContain(own('Lambda::Function').id);
      expect(own('Scheduler::Schedule').DependsOn).toContain(schedule.id);
    }
  });

  test('having nobody to tell and an uneven schedule get warnings, and a misspelt job a suggestion', () => {
    expect(stack.warnings).toEqual([
      expect.stringContaining('Nobody will hear when a job fails'),
      expect.stringContaining(`Job 'uneven': schedule '*/42 * * * *': the gaps are 42 and 18 minutes`),
    ]);
    expect(() => stack.jobs.job('reprot')).toThrow(`Did you mean 'report'?`);
  });
});

test('the decorator wins over defaults, overrides win over both, and the function runs with the result', () => {
  const stack = synth(root, {
    defaults: { timeout: '1m', retries: 2, environment: { AA: 'default', BB: 'default' } },
    overrides: {
      uneven: {
        schedule: '@hourly',
        enabled: false,
        timeout: Duration.seconds(90),
        memory: 1024,
        architecture: Architecture.X86_64,
        environment: { BB: 'own' },
      },
    },
    historyRetention: Duration.days(45),
  });
  const settings = (job) => JSON.parse(stack.functionOf(job).env.ONETICK_JOB);
  expect(settings('report')).toMatchObject({ timeoutMs: 600_000, retries: 2 });
  expect(settings('uneven')).toMatchObject({
    timeoutMs: 90_000,
    retries: 2,
    historyRetentionMs: 45 * 86_400_000,
  });
  expect(ofJob(stack, 'Lambda::Function', 'uneven')).toMatchObject({
    Timeout: 90,
    MemorySize: 1024,
    Architectures: ['x86_64'],
    Environment: { Variables: { AA: 'default', BB: 'own' } },
  });
  expect(ofJob(stack, 'Scheduler::Schedule', 'uneven')).toMatchObject({
    ScheduleExpression: 'cron(0 * * * ? *)',
    State: 'DISABLED',
  });
  expect(stack.resources('Logs::LogGroup')).toMatchObject([{ RetentionInDays: 60 }]);
});

test(`the version for runOnDeploy follows the job's own code only`, () => {
  const versionWith = (own, other) => {
    const stack = synth(
      project({
        'lambdas/a.ts': jobFile('a', { runOnDeploy: true }, own),
        'lambdas/b.ts': jobFile('b', {}, other),
      }),
    );
    return require(join(stack.functionOf(undefined).directory, 'manifest.json')).jobs[0].version;
  };
  const first = versionWith('', '');
  expect([versionWith('', 'console.log(1)') === first, versionWith('console.log(1)', '') === first]).toEqual([
    true,
    false,
  ]);
});

test.each([
  [SubnetType.PRIVATE_WITH_EGRESS, 0],
  [SubnetType.PRIVATE_ISOLATED, 1],
])('a job in %s subnets, with EFS and a secret', (subnetType, warnings) => {
  const stack = synth(
    root,
    (scope) => {
      const vpc = new Vpc(scope, 'Vpc', {
        subnetConfiguration: [
          { name: 'public', subnetType: SubnetType.PUBLIC },
          { name: 'jobs', subnetType },
        ],
      });
      const accessPoint = new Efs(scope, 'Efs', { vpc }).addAccessPoint('Point');
      return {
        overrides: { report: { vpc, filesystem: FileSystem.fromEfsAccessPoint(accessPoint, '/mnt/data') } },
      };
    },
    (jobs, scope) => new Secret(scope, 'Secret').grantRead(jobs.job('report')),
  );
  expect(ofJob(stack, 'Lambda::Function', 'report')).toMatchObject({
    VpcConfig: {},
    FileSystemConfigs: [{ LocalMountPath: '/mnt/data' }],
  });
  expect(ofJob(stack, 'Lambda::Function', 'uneven').VpcConfig).toBeUndefined();
  expect(JSON.stringify(ofJob(stack, 'IAM::Role', 'report'))).toContain('AWSLambdaVPCAccessExecutionRole');
  expect(JSON.stringify(ofJob(stack, 'IAM::Policy', 'report'))).toMatch(
    /elasticfilesystem:ClientMount.*secretsmanager:GetSecretValue/,
  );
  expect(
    stack.warnings.filter((text) =>
      /Job 'report'.*EndpointAwsService.DYNAMODB.*EndpointAwsService.LAMBDA/.test(text),
    ),
  ).toHaveLength(warnings);
});

test('long names, two stages, and two constructs in a stack share no name and no metric', () => {
  const long = 'a.very-long-job-name-that-goes-on-and-on-well-past-the-limit-of-sixty-four-';
  const jobs = join(
    project({ 'lambdas/a.ts': jobFile(`${long}1`), 'lambdas/b.ts': jobFile(`${long}2`) }),
    'lambdas',
  );
  const app = newApp();
  const stages = ['1', '2'].map((suffix) => new Stage(app, `a-stage-with-a-very-long-name-${suffix}`));
  const constructs = stages
    .map((stage) => new Stack(stage, 'Stack'))
    .flatMap((stack) => ['One', 'Two'].map((id) => new ScheduledJobs(stack, id, { directory: jobs })));
  const templates = stages.map((stage) => stage.synth().stacks[0].template);

  for (const [type, property, count] of [
    ['Lambda::Function', 'FunctionName', 16],
    ['Scheduler::Schedule', 'Name', 12],
    ['Scheduler::ScheduleGroup', 'Name', 4],
    ['CloudWatch::Alarm', 'AlarmName', 16],
  ]) {
    const names = templates
      .flatMap((template) => resourcesOf(template, type))
      .map((resource) => resource[property]);
    expect(new Set(names).size).toBe(count);
    if (property !== 'AlarmName') for (const name of names) expect(name).toMatch(/^[\w-]{1,64}$/);
  }
  expect(new Set(constructs.map(({ jobs }) => jobs[0].metricSkipped().namespace)).size).toBe(4);
  expect(() => loadApp(app.synth().directory)).toThrow(/Several stacks have jobs.*--stack/);
});

test('one namespace twice is refused', () => {
  const app = newApp();
  const add = (id) => new ScheduledJobs(new Stack(app, id), 'Jobs', { directory, namespace: 'prod' });
  expect(add('One').namespace).toBe('prod');
  expect(() => add('Two')).toThrow(/namespace 'prod'.*metrics would mix/);
});

test('a nested stack works, locally too', () => {
  const app = newApp();
  new ScheduledJobs(new NestedStack(new Stack(app, 'Top'), 'Nested'), 'Jobs', { directory });
  expect(loadApp(app.synth().directory).functions).toMatchObject(
    Array(4).fill({ name: expect.stringMatching(/^Top-/), unresolved: [] }),
  );
});

import { join } from 'node:path';
import { NestedStack, Stack } from 'aws-cdk-lib';
import { Vpc } from 'aws-cdk-lib/aws-ec2';
import { SqsQueue } from 'aws-cdk-lib/aws-events-targets';
import { AccountRootPrincipal, Role } from 'aws-cdk-lib/aws-iam';
import { Alias, Key } from 'aws-cdk-lib/aws-kms';
import { Tracing } from 'aws-cdk-lib/aws-lambda';
import { Secret } from 'aws-cdk-lib/aws-secretsmanager';
import { Topic } from 'aws-cdk-lib/aws-sns';
import { Queue } from 'aws-cdk-lib/aws-sqs';
import recommended from 'aws-cdk-lib/recommended-feature-flags.json';
import { ScheduledJobs } from 'onetick/cdk';
import { describe, expect, test } from 'vitest';
import { jobFile, project } from '../support/project';
import { newApp, synth } from '../support/synth';

const root = project({
  'lambdas/a.ts':
    jobFile('a', { schedule: 'rate(1 hour)', description: 'Polls' }) +
    jobFile('b')
      .replace(/import .*/, '')
      .replace(/class \w+/, 'class B'),
});
const textOf = (stack, type, id = '') =>
  JSON.stringify(stack.resources(type).filter((each) => each.id.includes(id)));

describe.each([
  ['recommended', recommended],
  ['no', {}],
])('with everything, under %s feature flags', (_, flags) => {
  const stack = synth(
    root,
    (scope) => ({
      notify: {
        email: [' ops@example.com\n', 'OPS@example.com'],
        topic: new Topic(scope, 'Plain'),
        webhook: Secret.fromSecretNameV2(scope, 'Hook', 'slack-alerts'),
      },
      alarmTopic: new Topic(scope, 'Pager', { enforceSSL: true, masterKey: new Key(scope, 'Key') }),
      dashboard: false,
      defaults: { vpc: new Vpc(scope, 'Vpc'), tracing: Tracing.ACTIVE },
    }),
    (jobs, scope) => {
      jobs.onOutcome('Bad', {
        jobs: ['A'],
        outcomes: ['Failed'],
        target: new SqsQueue(new Queue(scope, 'Queue')),
      });
      jobs.job('b').metricSucceeded();
    },
    flags,
  );

  test(`the shared alarms reach everyone, and a job's reaches the pager, when they fire and clear`, () => {
    const topicsOf = (actions) => actions.map(({ Ref }) => Ref.slice(0, -8));
    const everyone = ['JobsAlerts', 'Plain', 'Pager'];
    const alarms = stack.resources('CloudWatch::Alarm');
    expect(alarms.map(({ AlarmActions }) => topicsOf(AlarmActions))).toEqual([
      everyone,
      ['Pager'],
      ['Pager'],
      everyone,
    ]);
    expect(alarms.map(({ OKActions }) => OKActions)).toEqual(alarms.map(({ AlarmActions }) => AlarmActions));
    expect(alarms[0].WarmUpConfiguration).toEqual({ WarmUpPeriodDurationInMinutes: 30 });
    expect([stack.resources('SNS::Subscription').length, stack.warnings]).toEqual([1, []]);
  });

  test('CloudWatch is let in wherever a policy would keep it out, and a default policy is left alone', () => {
    expect(
      stack
        .resources('SNS::TopicPolicy')
        .map((policy) => [
          policy.id.slice(0, -8),
          JSON.stringify(policy).includes('cloudwatch.amazonaws.com'),
        ]),
    ).toEqual([
      ['PagerPolicy', true],
      ['JobsAlertsPolicy', true],
    ]);
    expect(textOf(stack, 'KMS::Key')).toMatch(/kms:GenerateDataKey.*cloudwatch.amazonaws.com/);
  });

  test('the sweeper may deliver, and jobs know what is asked of them', () => {
    for (const action of ['sns:Publish', 'secretsmanager:GetSecretValue', 'events:PutEvents'])
      expect(textOf(stack, 'IAM::Policy', 'Sweeper')).toContain(action);
    const { env, directory } = stack.functionOf(undefined);
    const asked = [
      { name: 'a', publishes: ['failed'] },
      { name: 'b', metrics: ['Ticks'] },
    ];
    expect(env.ONETICK_WEBHOOK_SECRET).toBe('slack-alerts');
    expect(require(join(directory, 'manifest.json')).jobs.map(({ settings }) => settings)).toMatchObject(
      asked,
    );
    expect(['a', 'b'].map((job) => JSON.parse(stack.functionOf(job).env.ONETICK_JOB))).toMatchObject(asked);
    expect(stack.resources('Events::Rule')[0].EventPattern.detail).toEqual({
      namespace: ['Test'],
      job: ['a'],
      outcome: ['failed'],
    });
  });

  test('a function waits for its dead-letter permission, and jobs share a security group', () => {
    const [policy, ...others] = stack.resources('IAM::Policy').filter(({ id }) => id.startsWith('JobsJoba'));
    expect([JSON.stringify(policy).includes('sqs:SendMessage'), others]).toEqual([true, []]);
    expect(
      stack.resources('Lambda::Function').find(({ id }) => id.startsWith('JobsJoba')).DependsOn,
    ).toContain(policy.id);
    expect(stack.resources('EC2::SecurityGroup')).toHaveLength(1);
  });

  test(`there is no dashboard, and a rate's schedule has no description to be edited`, () => {
    expect([
      stack.resources('CloudWatch::Dashboard'),
      textOf(stack, 'Scheduler::Schedule').includes('Polls'),
    ]).toEqual([[], false]);
  });
});

test('synth says when nobody will hear, and what it cannot grant', () => {
  const { warnings } = synth(
    root,
    (scope) => ({ notify: { webhook: new Secret(scope, 'Hook') } }),
    (_, scope) => {
      const masterKey = Alias.fromAliasName(scope, 'Alias', 'alias/aws/sns');
      new ScheduledJobs(scope, 'Two', {
        directory: join(root, 'lambdas'),
        alarmTopic: new Topic(scope, 'Managed', { masterKey }),
        notify: { topic: Topic.fromTopicArn(scope, 'Imported', 'arn:aws:sns:us-east-1:123456789012:ops') },
      });
    },
  );
  expect(warnings).toEqual(
    [
      'an alarm cannot call a webhook',
      'notify.topic is imported',
      'alarmTopic is encrypted with alias/aws/sns',
    ].map((words) => expect.stringContaining(words)),
  );
});

test.each([
  [{ emails: [] }, `Did you mean 'email'`],
  [{ email: ['a@example.com, b@example.com'] }, 'one address in each entry'],
  [{ webhook: 'https://example.com/SECRET' }, /^(?!.*SECRET).*give a secret/],
  ['ops@example.com', 'give an object'],
])('notify: %j is refused', (notify, words) => {
  expect(
    () =>
      new ScheduledJobs(new Stack(newApp(), 'Test'), 'Jobs', { directory: join(root, 'lambdas'), notify }),
  ).toThrow(words);
});

test.each([false, true])(`a role in another region's stack can be granted access, nested: %s`, (nested) => {
  const app = newApp();
  const [home, abroad] = ['us-east-1', 'eu-west-1'].map(
    (region, index) => new Stack(app, `S${index}`, { env: { account: '123456789012', region } }),
  );
  const jobs = new ScheduledJobs(nested ? new NestedStack(home, 'Nested') : home, 'Jobs', {
    directory: join(root, 'lambdas'),
  });
  jobs.grantOperate(new Role(abroad, 'Operator', { assumedBy: new AccountRootPrincipal() }));
  const text = JSON.stringify(app.synth().getStackByName('S1').template);
  expect(text).toContain(`:dynamodb:us-east-1:123456789012:table/S0-${nested ? '*' : ''}JobsTable10C8EDF6-*`);
  expect(text).toMatch(/:logs:us-east-1:123456789012:log-group:S0-\*?JobsLogs\w+-\*/);
});

import { NestedStack, SecretValue, Stack, Stage } from 'aws-cdk-lib';
import { AttributeType, Table } from 'aws-cdk-lib/aws-dynamodb';
import { Secret } from 'aws-cdk-lib/aws-secretsmanager';
import { expect, test } from 'vitest';
import { ScheduledJobs } from '../../lib/cdk';
import { loadApp, settingsOf } from '../../lib/local/app';
import { newApp, resourcesOf } from '../support/synth';

const URL = { url: 'https://app.example/cron' };

function addStack(scope, id, jobs, props = {}, env = undefined) {
  const stack = new Stack(scope, id, { env });
  const construct = new ScheduledJobs(stack, 'Jobs', typeof props === 'function' ? props(stack) : props);
  for (const options of jobs) construct.addHttp({ schedule: '@hourly', ...options }, URL);
  return construct;
}

const imported = (name) => (stack) => ({ table: Table.fromTableName(stack, 'Shared', name) });
const locked = (...names) => names.map((name) => ({ name, lock: 'ledger' }));

test('stacks that share a table make one, and run together here', () => {
  const app = newApp();
  const { table } = addStack(app, 'Shop', [...locked('a'), { name: 'first', after: ['B'] }]);
  addStack(app, 'Billing', locked('b'), { table });
  addStack(app, 'Apart', [{ name: 'c', after: ['elsewhere'] }], imported('shared-table'));
  const assembly = app.synth();
  const tablesOf = (name) => resourcesOf(assembly.getStackByName(name).template, 'DynamoDB::Table').length;
  expect(['Shop', 'Billing', 'Apart'].map(tablesOf)).toEqual([1, 0, 0]);

  const together = loadApp(assembly.directory, 'billing');
  expect([together.stack, together.functions.flatMap(({ job }) => job ?? [])]).toEqual([
    'Shop, Billing',
    ['a', 'first', 'b'],
  ]);
  expect(settingsOf(together.functions.find(({ job }) => job === 'first'))).toMatchObject({
    after: ['b'],
    external: ['b'],
  });
  expect(loadApp(assembly.directory, 'Apart').tables.at(-1).TableName).toBe('shared-table');
  expect(() => loadApp(assembly.directory)).toThrow('Choose one with --stack');
});

test.each([
  [
    'staging beside production',
    (app) => ['Staging', 'Prod'].map((id) => addStack(app, id, locked('a', 'b'))),
  ],
  ['two stages', (app) => ['a', 'b'].map((name) => addStack(new Stage(app, name), 'S', locked(name)))],
  [
    'two regions',
    (app) =>
      ['eu-west-1', 'us-east-1'].map((region) => addStack(app, region, locked(region), {}, { region })),
  ],
  [
    'one imported table',
    (app) => ['a', 'b'].map((name) => addStack(app, name, locked(name), imported('one'))),
  ],
  [
    'a nested stack',
    (app) => {
      const jobs = addStack(app, 'S', locked('a'));
      new ScheduledJobs(new NestedStack(Stack.of(jobs), 'More'), 'Jobs', { table: jobs.table }).addHttp(
        locked('b')[0],
        URL,
      );
    },
  ],
])('one lock name is legal in %s', (_, build) => {
  const app = newApp();
  build(app);
  expect(() => app.synth()).not.toThrow();
});

test.each([
  [
    `would not keep 'a' in A/Jobs apart from 'b' in B/Jobs`,
    (app) => [addStack(app, 'A', locked('a')), addStack(app, 'B', locked('b'))],
  ],
  [
    `both have a job named 'A'`,
    (app) => addStack(app, 'B', [{ name: 'A' }], { table: addStack(app, 'A', [{ name: 'a' }]).table }),
  ],
  [
    'for ever: a after b after a',
    (app) =>
      addStack(app, 'B', [{ name: 'b', after: ['a'] }], {
        table: addStack(app, 'A', [{ name: 'a', after: ['b'] }]).table,
      }),
  ],
  [`{ job: 'typo', external: true }`, (app) => addStack(app, 'A', [{ name: 'a', after: ['typo'] }])],
  [
    'A lease holds in one account and region',
    (app) =>
      addStack(
        app,
        'B',
        [],
        { table: addStack(app, 'A', [], {}, { region: 'eu-west-1' }).table },
        { region: 'us-east-1' },
      ),
  ],
  [
    'give the table of another ScheduledJobs',
    (app) =>
      addStack(app, 'A', [], (stack) => ({
        table: new Table(stack, 'T', { partitionKey: { name: 'id', type: AttributeType.STRING } }),
      })),
  ],
])('synth refuses: %s', (message, build) => {
  const app = newApp();
  expect(() => [build(app), app.synth()]).toThrow(message);
});

test.each([
  [{ jitter: '5m' }, `'jitter' is not for a command`],
  [{ catchUp: true }, `'catchUp' is not for a command`],
  [{ runOnDeploy: true }, '--now'],
  [{ timeout: '1m' }, 'Use maxDuration'],
  [{ schedule: 'rate(5 minutes)' }, 'hosts cannot agree'],
  [{ schedule: '@every 10s' }, 'once a minute at most'],
])('addCommand refuses %j', (options, message) => {
  expect(() =>
    addStack(newApp(), 'S', []).addCommand({ name: 'job', schedule: '@daily', ...options }),
  ).toThrow(message);
});

test('a command leaves out the defaults that cannot apply, and has no schedule on AWS', () => {
  const job = addStack(newApp(), 'S', [], {
    defaults: { jitter: '5m', runOnDeploy: true, retries: 2 },
  }).addCommand({ name: 'job', schedule: '@daily' });
  expect([job.settings, job.schedules]).toMatchObject([{ jitterMs: 0, runOnDeploy: false, retries: 2 }, []]);
});

test.each([
  () => ({ bearer: 'plain-LEAK' }),
  () => ({ bearer: SecretValue.unsafePlainText('LEAK') }),
  () => ({ headers: { 'X-Api-Key': 'LEAK' } }),
  () => ({ url: 'https://app.example/cron?token=LEAK' }),
  () => ({ url: 'https://me:LEAK@app.example/cron' }),
  () => ({ headers: { 'X-Cron-Key': 'LEAK' } }),
  () => ({ body: 'user=bob&pass=LEAK' }),
  () => ({ body: { password: 'LEAK' } }),
  (stack) => ({ headers: { 'x-shop': `v=${new Secret(stack, 'S').secretValue.unsafeUnwrap()}` } }),
])('addHttp refuses a credential that the template would hold, and does not repeat it: %#', (propsOf) => {
  const jobs = addStack(newApp(), 'S', []);
  expect(() => jobs.addHttp({ name: 'job' }, { ...URL, ...propsOf(Stack.of(jobs)) })).toThrow(
    /^(?!.*LEAK)Job 'job': .*must not be in the template/,
  );
});

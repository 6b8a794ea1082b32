// The outbox on a real PostgreSQL, behind pgbouncer, with the relay's real bundle and policy.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Secret } from 'aws-cdk-lib/aws-secretsmanager';
import { OnetickClient } from 'onetick/client';
import pg from 'pg';
import { afterAll, expect, test } from 'vitest';
import { localConfig } from '../../lib/aws/local-config';
import { DAY } from '../../lib/basics/time';
import { connectionOf } from '../../lib/outbox/connection';
import { cli, start, startCli } from '../support/cli';
import { deploy } from '../support/deployment';
import { numbers } from '../support/fan-out';
import { startPostgres } from '../support/postgres';
import { appProject, project, projectWithLibraries, ROOT } from '../support/project';
import { NEEDS_LIBRARY, STRICT, snippetsOf } from '../support/snippets';
import { synth } from '../support/synth';
import { collect, until } from '../support/wait';

const postgres = await startPostgres();
const bouncer = await postgres.startBouncer(['app', 'relay']);
const clients = [];
async function connect(url = bouncer('app')) {
  const client = new pg.Client(url).on('error', () => {});
  clients.push(client);
  await client.connect();
  return client;
}
const { stdout: migration } = await cli(['outbox-sql']);
const admin = await connect(postgres.urlFor());
await admin.query(`${migration}${migration}
  CREATE ROLE app LOGIN; CREATE ROLE relay LOGIN;
  GRANT SELECT, INSERT, UPDATE ON onetick_outbox TO app;
  GRANT SELECT, INSERT, UPDATE, DELETE ON onetick_outbox, onetick_relays TO relay`);

const eachOnly = (name) => `import { job } from 'onetick';
  @job({ name: '${name}', timezone: 'Asia/Tokyo' }) export class Job { each(item) { return item; } }`;
const root = project({ 'lambdas/remind.ts': eachOnly('Remind'), 'lambdas/other.ts': eachOnly('other') });
const withOutbox = (props = {}) =>
  synth(
    root,
    { defaults: { pauseOnFailure: true }, overrides: { Remind: { formerly: 'reminder' } } },
    (jobs, stack) =>
      jobs.addOutbox({
        connection: Secret.fromSecretNameV2(stack, 'Database', 'db'),
        jobs: ['remind'],
        ...props,
      }),
  );
const aws = await deploy(withOutbox().local, { envFor: () => ({ DATABASE: bouncer('relay') }) });
afterAll(async () => {
  await aws.stop();
  await Promise.all(clients.map((client) => client.end()));
  await postgres.stop();
});
await aws.sweep({ compareSchedules: false });
const onetick = new OnetickClient({ table: aws.table.name, clientConfig: localConfig(aws.cloud.endpoint) });
const app = await connect();

const relay = () => onetick.run('outbox', { wait: true });
const rows = async () => (await admin.query('SELECT job, key, error FROM onetick_outbox')).rows;
const lookUp = async (key) => (await collect(onetick.schedules('remind', { keys: [key] })))[0];
const at = new Date(Date.now() + DAY);
// It has no table and no grant, and needs none.
const schedule = (transaction, key, item) =>
  new OnetickClient().schedule('remind', { key, item, at }, { transaction });

test('an item is scheduled if its transaction commits, however late, and not after a rollback or a savepoint', async () => {
  const late = await connect();
  await late.query('BEGIN');
  await schedule(late, 'late', 1);
  await app.query('BEGIN');
  await schedule(app, 'rolled back', 1);
  await app.query('ROLLBACK; BEGIN');
  await schedule(app, 'kept', 1);
  await app.query('SAVEPOINT one');
  await schedule(app, 'kept', 2);
  await schedule(app, 'undone', 1);
  await app.query('ROLLBACK TO one; COMMIT');
  expect(await relay()).toMatchObject({ outcome: 'succeeded', result: { relayed: 1 } });
  await late.query('COMMIT');
  await relay();
  const found = await Promise.all(['late', 'rolled back', 'kept', 'undone'].map(lookUp));
  expect([found.map((each) => each?.item), await rows()]).toEqual([[1, undefined, 1, undefined], []]);
});

test('the last commit wins, a row that is sent twice acts once, and no transaction holds up the relay', async () => {
  const [first, second] = [await connect(), await connect()];
  await app.query(`SELECT onetick_schedule('remind', 7, '"now"')`);
  await first.query('BEGIN');
  await schedule(first, 7, 'first');
  await relay();
  await until(async () => (await lookUp('7'))?.runs[0]?.outcome === 'succeeded');
  await relay();
  await second.query('BEGIN');
  const waiting = new OnetickClient().unschedule('remind', 7, { transaction: second });
  await first.query('COMMIT');
  await waiting;
  await relay();
  expect(await lookUp('7')).toMatchObject({ item: 'first', runs: [{ result: 'now' }] });
  await second.query('COMMIT');
  await relay();
  expect([await lookUp('7'), await rows()]).toMatchObject([{ nextAt: undefined, runs: [{}] }, []]);
});

test('a late row undoes no later call, and replaces an earlier one', async () => {
  await onetick.schedule('remind', { key: 'earlier', item: 'direct', at });
  for (const key of ['earlier', 'later', 'removed']) await schedule(app, key, 'row');
  await app.query(`SELECT onetick_schedule('remind', 'grouped', "group" => 'gone')`);
  await onetick.schedule('remind', { key: 'later', item: 'direct', at });
  await onetick.unschedule('remind', 'removed');
  await onetick.unschedule('remind', { group: 'gone' });
  await relay();
  const found = await Promise.all(['earlier', 'later', 'removed', 'grouped'].map(lookUp));
  expect(found.map((each) => each?.item)).toEqual(['row', 'direct', undefined, undefined]);
});

test('a row that was made before a forget is dropped, and one that names the job by its former name keeps its order', async () => {
  await app.query(
    `SELECT onetick_schedule('remind', 'erased'), onetick_schedule('remind', 'of-erased', "group" => 'erased')`,
  );
  await onetick.forget('remind', { keys: ['erased'] });
  await onetick.forget('remind', { group: 'erased' });
  await schedule(app, 'first in line', 1);
  await app.query(`SELECT onetick_schedule('reminder', 'twice', at => now() + '1 day')`);
  await app.query(`SELECT onetick_unschedule('remind', 'twice')`);
  await relay();
  expect([await lookUp('twice'), await rows()]).toEqual([undefined, []]);
  expect(JSON.stringify(await collect(aws.table.scan()))).not.toMatch(/erased"/);
});

test('SQL and Node write one row for any key, and text for at is in the zone of the job', async () => {
  const keys = [`it's "ü" \\ \n\t\u0001 😀`, 'x'.repeat(9000)];
  for (const key of keys) {
    await app.query(`SELECT onetick_schedule(' REMIND ', $1, '1')`, [key]);
    await onetick.schedule('remind', { key, item: '\0\ud800', at: '2099-01-01 09:00' }, { transaction: app });
  }
  await app.query(
    `SELECT onetick_schedule('remind', 'daily', '{"a":null,"b":10.50}', schedule => '0 9 * * *', timezone => ' america/new york', start_at => '2099-01-01 00:00Z')`,
  );
  expect(await rows()).toHaveLength(3);
  await relay();
  for (const key of keys)
    expect(await lookUp(key)).toMatchObject({ item: '\0\ud800', nextAt: '2099-01-01T00:00:00Z', runs: [] });
  expect(await lookUp('daily')).toMatchObject({ item: { a: null, b: 10.5 }, nextAt: '2099-01-01T14:00:00Z' });
});

test.each([
  [`'remind', NULL`, 'give a key'],
  [`'no such', 'k'`, 'is not the name of a job'],
  [`'remind', 'k', at => NULL`, `job 'remind', key 'k': at is NULL`],
  [`'remind', 'k', at => 'infinity'`, 'is not between 1971'],
  [`'remind', 'k', at => now(), schedule => '@daily'`, 'not both'],
  [`'remind', 'k', start_at => now()`, 'start_at is for a schedule'],
  [`'remind', 'k', at => now(), timezone => 'UTC'`, 'timezone is for a schedule'],
  ...['Mars/Base', 'IST', 'CEST', 'UTC+3'].map((zone) => [
    `'remind', 'k', schedule => '@daily', timezone => '${zone}'`,
    `no zone '${zone}'`,
  ]),
  [`'remind', 'k', to_jsonb(repeat('é', 9000))`, 'over 16384 bytes'],
  [`'remind', 'k', "group" => repeat('g', 2000)`, 'over 1024 bytes'],
  [`'remind', 'k', '{"id":[9007199254740993]}'`, 'the number 9007199254740993'],
])('the database refuses (%s)', async (args, message) => {
  await expect(app.query(`SELECT onetick_schedule(${args})`)).rejects.toThrow(message);
});

test.each([
  [{ schedule: '61 * * * *' }, () => app, '61'],
  [{ idempotencyKey: 'a' }, () => app, 'takes no idempotencyKey'],
  [{}, () => new pg.Pool(), 'is a pool'],
  [{}, () => undefined, 'has no query'],
  [{}, () => connect(postgres.urlFor('postgres', 'template1')), 'this database has no outbox'],
])('the client refuses %j', async (options, transaction, message) => {
  const call = onetick.schedule('remind', { key: 'k', ...options }, { transaction: await transaction() });
  await expect(call).rejects.toThrow(message);
  expect(await rows()).toEqual([]);
});

test('bad rows are kept and told, and block no other', async () => {
  await app.query(`SELECT onetick_schedule('other', n) FROM generate_series(1, 300) n;
    SELECT onetick_schedule('remind', 'bad', schedule => '61 * * * *'), onetick_schedule('remind', 'good', '1', at => now() + '1 day')`);
  expect((await relay()).error).toMatch(/301 row\(s\) cannot be scheduled.*key 'bad'.*61/);
  expect([(await lookUp('good')).item, (await onetick.job('outbox')).health]).toEqual([1, 'unhealthy']);
  expect(await rows()).toContainEqual({
    job: 'other',
    key: '"1"',
    error: expect.stringContaining('not one of the jobs of addOutbox'),
  });
  await admin.query(`DELETE FROM onetick_outbox WHERE job = 'other'`);
  await schedule(app, 'bad', 'mended');
  expect([(await relay()).outcome, (await lookUp('bad')).item]).toEqual(['succeeded', 'mended']);
});

test('a backlog holds up no later commit, and is told once it is old', async () => {
  const many = numbers(20_000).map((index) => ({ key: `many-${index}`, at }));
  await onetick.schedule('remind', many, { transaction: app });
  await admin.query(`UPDATE onetick_outbox SET made_at = made_at - interval '6 minutes'`);
  await schedule(app, 'urgent', 1);
  expect((await relay()).error).toContain('The relay is behind: rows have waited for 6m');
  expect((await lookUp('urgent')).item).toBe(1);
  await admin.query('DELETE FROM onetick_outbox');
});

test(`a second deployment leaves the first one's rows, and says how to free them`, async () => {
  await admin.query(`UPDATE onetick_relays SET deployment = 'Prod''s'`);
  await schedule(app, 'theirs', 1);
  const { error } = await relay();
  expect([error, await lookUp('theirs')]).toEqual([
    expect.stringContaining(`are relayed by Prod's`),
    undefined,
  ]);
  await admin.query(/DELETE .*/.exec(error)[0]);
  await relay();
  expect((await lookUp('theirs')).item).toBe(1);
});

test(`the manual's trigger and ORM recipes work`, async () => {
  const [, trigger] = /```sql\n(CREATE FUNCTION.*?)```/s.exec(
    readFileSync(join(ROOT, 'docs/transactions.md'), 'utf8'),
  );
  await admin.query(`CREATE TABLE bookings (id int, email text, starts_at timestamptz); ${trigger}
    INSERT INTO bookings VALUES (1001, 'a@example.com', '2099-01-02 00:00Z')`);
  const ORMS = {
    drizzle: [`import { drizzle } from 'drizzle-orm/node-postgres';`, 'drizzle(url).transaction'],
    knex: [`import knex from 'knex';`, `knex({ client: 'pg', connection: url }).transaction`],
    prisma: [
      `import { PrismaClient } from '@prisma/client'; import { PrismaPg } from '@prisma/adapter-pg';`,
      'new PrismaClient({ adapter: new PrismaPg({ connectionString: url }) }).$transaction',
    ],
  };
  const recipes = Object.entries(ORMS).map(([name, [imports, transact]]) => [
    `${name}-recipe.ts`,
    `${snippetsOf('docs/postgres.md').find((code) => NEEDS_LIBRARY.exec(code)?.[1].includes(name))}
     ${imports} import { OnetickClient } from 'onetick/client';
     const url = String(process.env.DATABASE_URL);
     const book = (end: string) => ${transact}(async (tx) => {
       await new OnetickClient().schedule('remind', { key: '${name} ' + end, item: '$1 ?', at: '2099-01-01' }, { transaction: queryable(tx) });
       if (end === 'throws') throw new Error(end);
     });
     void book('commits').then(() => book('throws')).catch(() => process.exit());`,
  ]);
  const cwd = projectWithLibraries({
    ...Object.fromEntries(recipes),
    'tsconfig.json': JSON.stringify({ compilerOptions: STRICT }),
  });
  expect(await start('node_modules/.bin/tsc', [], { cwd }).done).toMatchObject({ code: 0, stdout: '' });
  for (const [file] of recipes)
    await start('node_modules/.bin/tsx', [file], { cwd, env: { DATABASE_URL: bouncer('app') } }).done;
  await relay();
  expect(await lookUp('1001')).toMatchObject({
    item: { email: 'a@example.com' },
    nextAt: '2099-01-01T00:00:00Z',
  });
  for (const name of Object.keys(ORMS))
    expect([(await lookUp(`${name} commits`))?.item, await lookUp(`${name} throws`)]).toEqual([
      '$1 ?',
      undefined,
    ]);
});

test('a connection uses TLS unless it is local, and a bad one is not repeated', () => {
  const rds = JSON.stringify({
    host: 'db.example.com',
    port: 5432,
    username: 'app',
    password: 'p@ss/word',
    dbname: 'shop',
  });
  expect(connectionOf(rds, false)).toMatchObject({
    user: 'app',
    password: 'p@ss/word',
    database: 'shop',
    ssl: true,
  });
  expect(
    new pg.Client(connectionOf('{"url":"postgres://a@db.example.com/b?sslmode=disable"}', false)).ssl,
  ).toBe(false);
  expect(connectionOf(' postgresql://a@db/b\n', true)).toMatchObject({
    connectionString: 'postgresql://a@db/b',
    ssl: false,
  });
  expect(() => connectionOf('mysql://a:hunter2@db/b', false)).toThrow(/^The connection must be a URL[^2]*$/);
});

test.each([
  [{ jobs: [] }, 'name the jobs'],
  [{ jobs: ['remnd'] }, 'Remind'],
  [{ connection: 'postgres://a:hunter2@db/b' }, /give a Secrets Manager secret[^2]*$/],
  [{ every: '1s' }, `every '1s'`],
])('addOutbox refuses %j', (props, message) => {
  expect(() => withOutbox(props)).toThrow(message);
});

test('under dev, a Python application schedules by SQL and takes its own items', async ({
  onTestFinished,
}) => {
  await admin.query('CREATE DATABASE shop TEMPLATE template0');
  const url = postgres.urlFor('postgres', 'shop');
  const shop = start('python3', [join(ROOT, 'test/fixtures/shop.py'), url], {
    env: { LC_ALL: 'C.UTF-8', PGOPTIONS: '-c search_path="My\\ shop"' },
  });
  onTestFinished(() => void shop.child.kill());
  const origin = `http://127.0.0.1:${await until(() => shop.stdout.trim())}`;
  const cwd = appProject(
    { 'lambdas/other.ts': eachOnly('other'), '.env.local': `DATABASE_URL=${url}` },
    `jobs.addHttp({ name: 'receipts', fanOut: {} }, { url: 'https://shop.example.com/receipt', localUrl: '${origin}' });
     const { Secret } = require('aws-cdk-lib/aws-secretsmanager');
     jobs.addOutbox({ connection: Secret.fromSecretNameV2(jobs, 'DatabaseUrl', 'db'), jobs: ['receipts'] });`,
  );
  const dev = startCli(['dev', '--no-watch', '--env-file', '.env.local'], { cwd });
  onTestFinished(() => dev.child.kill() && dev.done);
  await until(() => dev.stdout.includes(`The database 'shop' has no outbox`), 120_000);
  await (await connect(url)).query(`CREATE SCHEMA "My shop"; SET search_path = "My shop"; ${migration}`);

  const key = 'Zoë 100%\n/7';
  for (const booking of [
    { key: 'rolled back', item: 1, commits: false },
    { key, item: { total: 5 }, commits: true },
    { key: 'failing', item: 'bad', commits: true },
  ])
    await fetch(`${origin}/book`, { method: 'POST', body: JSON.stringify(booking) });
  const runsOf = async (each) =>
    JSON.parse((await cli(['schedules', 'receipts', '--key', each, '--json'], { cwd })).stdout || '[]')[0]
      ?.runs;
  await until(async () => (await runsOf('failing'))?.[0]?.outcome === 'failed', 60_000);
  await until(async () => (await runsOf(key))?.[0]?.result === 'sent');
  const got = shop.stdout
    .trim()
    .split('\n')
    .slice(1)
    .map((line) => JSON.parse(line));
  expect(got.filter(({ item }) => item !== 'bad')).toEqual([{ key, group: 'Zoë', item: { total: 5 } }]);
});

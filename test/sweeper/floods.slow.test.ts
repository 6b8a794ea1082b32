// How many messages ordinary trouble sends.
import { expect, test } from 'vitest';
import { DAY, HOUR, MINUTE } from '../../lib/basics/time';
import { readStatus } from '../../lib/client/status';
import { START, World } from '../simulation/world';
import { worldWith } from '../support/world';

const fails = () => Promise.reject(new Error('no'));
const hourOf = ({ scheduledAt }) => Math.floor((scheduledAt - START) / HOUR);
const failsEvery = (hours) => async (context) => hourOf(context) % hours > 0 || fails();
const healthIn = async ({ table }) => (await readStatus(table)).jobs[0].health;

test.each([
  ['fails, and its retry succeeds', { retries: 1 }, async ({ attempt }) => attempt > 1 || fails(), 9],
  [
    'is slow once an hour',
    { schedule: '*/10 * * * *', timeout: '15m' },
    ({ scheduledAt }, { clock }) => clock.sleep(scheduledAt.getUTCMinutes() === 10 ? 9 * MINUTE : 0),
    9,
  ],
  ['always fails', {}, fails, 7],
  ['fails every fifth hour', {}, failsEvery(5), 9],
  ['fails each night, retry and all', { retries: 1 }, failsEvery(24), 10],
  ['fails every 37 hours', {}, failsEvery(37), 9],
])('in a week, an hourly job that %s', async (_, options, code, count) => {
  const { world } = await worldWith({ schedule: '1 * * * *', ...options }, code);
  await world.advance(7 * DAY);
  expect(world.posted.topic).toHaveLength(count);
});

test('in a week, a fan-out with an item that fails every third hour', async () => {
  const world = new World();
  await world.deploy([
    {
      options: { name: 'job', schedule: '1 * * * *', fanOut: { concurrency: 1 } },
      run: (context) => context.fanOut(['a'], { key: (key) => key }),
      each: (_, context) => failsEvery(3)(context),
    },
  ]);
  await world.advance(7 * DAY);
  expect(world.posted.topic).toHaveLength(9);
});

test('a job that waits for a slower one each hour is healthy, and its history names that job', async () => {
  const world = new World();
  await world.deploy([
    { options: { name: 'a-report', schedule: '*/5 * * * *', after: ['import'] }, run: async () => {} },
    {
      options: { name: 'import', schedule: '5 * * * *', timeout: '15m' },
      run: (_, { clock }) => clock.sleep(12 * MINUTE),
    },
  ]);
  await world.advance(DAY);
  expect([await healthIn(world), world.posted.topic]).toEqual(['healthy', []]);
  const skips = world.lines.filter(({ reason }) => reason).map(({ message }) => message);
  expect([skips.length, skips.filter((message) => !message.endsWith('while waiting for import'))]).toEqual([
    24,
    [],
  ]);
});

test.each([
  ['one error', () => 'ECONNREFUSED', 9],
  ['an error for each', (job) => `no route to ${job.replace(/\d/g, (digit) => 'abcdefghij'[digit])}`, 13],
])(`an hour's outage across 60 jobs, with %s`, async (_, errorOf, count) => {
  const world = new World();
  const run = async ({ job }) =>
    world.time.now > START + HOUR + MINUTE || Promise.reject(new Error(errorOf(job)));
  const names = Array.from({ length: 60 }, (_, minute) => `job-${minute}`);
  await world.deploy(
    names.map((name, minute) => ({ options: { name, schedule: `${minute} * * * *` }, run })),
  );
  await world.advance(4 * HOUR);
  const texts = world.posted.topic.map(({ text }) => text);
  expect([texts.length, new Set(texts.join().match(/job-\d+/g)).size]).toEqual([count, 60]);
});

test('overlaps with a decline between them are not in a row', async () => {
  const { world } = await worldWith(
    { schedule: '*/10 * * * *', timeout: '15m' },
    async (context, { clock }) => {
      await clock.sleep(context.scheduledAt.getUTCMinutes() === 10 ? 11 * MINUTE : 0);
      return context.skip('nothing to do');
    },
  );
  await world.advance(6 * HOUR);
  expect(world.lines.filter(({ Unhealthy }) => Unhealthy)).toEqual([]);
});

test('a job that fails once and then only declines gets well', async () => {
  let count = 0;
  const { world } = await worldWith({}, async (context) => (count++ ? context.skip() : fails()));
  await world.advance(20 * MINUTE);
  expect([await healthIn(world), world.posted.topic.length]).toEqual(['healthy', 2]);
});

test('so does one that is only ever run with input', async () => {
  const world = new World();
  await world.deploy([{ options: { name: 'job' }, run: async ({ input }) => input || fails() }]);
  await world.advance(2 * MINUTE);
  for (const input of [0, 1]) {
    void world.client().run('job', { input });
    await world.advance(10 * MINUTE);
  }
  expect([await healthIn(world), world.posted.topic.length]).toEqual(['healthy', 2]);
});

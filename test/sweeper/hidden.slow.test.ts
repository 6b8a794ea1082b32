// Trouble that a pause, a fan-out or the store could keep from people.
import { expect, test } from 'vitest';
import { HOUR, MINUTE } from '../../lib/basics/time';
import { readStatus } from '../../lib/client/status';
import { World } from '../simulation/world';
import { worldWith } from '../support/world';

const MONTHLY = { schedule: '1 0 1 * *' };
const statusIn = async ({ table }) => (await readStatus(table)).jobs[0];
const textsOf = ({ posted }) => posted.topic.map(({ text }) => text);
const operate = async (world, call) => {
  const done = call(world.client());
  await world.advance(15_000);
  return done;
};

test('a monthly run that fails during a short pause is told when the pause ends', async () => {
  const { world } = await worldWith(MONTHLY, async (_, { clock }) => {
    await clock.sleep(2 * MINUTE);
    throw new Error('no');
  });
  await world.advance(MINUTE);
  await operate(world, (client) => client.pauseAll({ for: '10m' }));
  await world.advance(5 * MINUTE);
  expect([await statusIn(world), textsOf(world)]).toMatchObject([
    { health: 'paused', trouble: { kind: 'failed' } },
    [],
  ]);
  await world.advance(7 * MINUTE);
  expect([(await statusIn(world)).health, textsOf(world)]).toEqual([
    'unhealthy',
    [expect.stringContaining('Error: no')],
  ]);
});

test.each([MONTHLY.schedule, 'at(2027-01-01T00:01:00)'])(
  'a pause that covers %s leaves a run owed',
  async (schedule) => {
    const { world } = await worldWith({ schedule });
    await operate(world, (client) => client.pause('job', { for: '10m' }));
    await world.advance(HOUR);
    expect([(await statusIn(world)).health, textsOf(world)]).toEqual([
      'degraded',
      [expect.stringMatching(/fell in a pause.*Next: onetick run job/s)],
    ]);
    await operate(world, (client) => client.run('job'));
    expect((await statusIn(world)).health).toBe('healthy');
  },
);

test.each([
  ['1 0 1 * *', 'latest', ['succeeded']],
  ['1 0 * * *', 'latest', ['paused', 'succeeded']],
  ['1 0 * * *', 'reschedule', ['succeeded', 'succeeded']],
])(
  'with catchUp, %s under %s runs on resume, however long the pause',
  async (schedule, overlap, expected) => {
    const { world, outcomes } = await worldWith({ schedule, overlap, catchUp: true });
    await operate(world, (client) => client.pause('job', { for: '30h' }));
    await world.advance(31 * HOUR);
    expect([await outcomes(), textsOf(world)]).toEqual([expected, []]);
  },
);

test('a pause that a failure made keeps the job unhealthy after a successful run', async () => {
  let count = 0;
  const { world } = await worldWith(
    { pauseOnFailure: true },
    async () => count++ || Promise.reject(new Error('no')),
  );
  await world.advance(MINUTE);
  await operate(world, (client) => client.run('job', { whilePaused: true }));
  await world.advance(HOUR);
  expect([count, await statusIn(world)]).toMatchObject([
    2,
    { health: 'unhealthy', trouble: { kind: 'paused-by-failure' } },
  ]);
  expect(await operate(world, (client) => client.resume('job'))).toMatchObject({ health: 'healthy' });
});

test(`a pause holds the application's runs for as long as it lasts, and leaves room for an operator's`, async () => {
  const { world, calls } = await worldWith({ schedule: '@yearly', maxDelay: '1h' });
  await operate(world, (client) => client.pauseAll());
  for (let mail = 0; mail < 50; mail++)
    expect(await operate(world, (client) => client.run('job', { input: mail }))).toMatchObject({
      waitsForResume: true,
    });
  await operate(world, (client) => client.run('job', { input: 'mine', whilePaused: true }));
  await world.advance(3 * HOUR);
  expect(calls.map(({ input }) => input)).toEqual(['mine']);
  await operate(world, (client) => client.resumeAll());
  await world.advance(10 * MINUTE);
  expect(calls).toHaveLength(51);
});

async function fanOut(options) {
  const world = new World();
  const keys = Array.from({ length: 400 }, (_, index) => `k${index}`);
  await world.deploy([
    {
      options: { name: 'job', ...MONTHLY, timeout: '1m', fanOut: { concurrency: 2 }, ...options },
      run: (context) => context.fanOut(keys, { key: (key) => key }),
      each: (_, context, { clock }) => clock.sleep(HOUR, context.signal),
    },
  ]);
  return world;
}

test.each([
  [0, 'unhealthy', 10],
  [9, 'degraded', 0],
])('items that all time out, with %i retries, are told within minutes', async (retries, health, failed) => {
  const world = await fanOut({ retries });
  await world.advance(5.5 * MINUTE);
  expect([await statusIn(world), textsOf(world)]).toMatchObject([
    { health, run: { items: { failed } } },
    [expect.stringMatching(/items that are failing.*reached its timeout/)],
  ]);
});

test('a fan-out with no worker is told within minutes', async () => {
  const world = await fanOut();
  world.queues.set('job', { send() {} });
  await world.advance(9 * MINUTE);
  expect(textsOf(world)).toEqual([expect.stringMatching(/unhealthy.*no worker takes: 400 of 400/s)]);
});

test('a task that ignores its stop request is told', async () => {
  const world = new World();
  world.ecs.end = () => {};
  await world.deploy([{ options: { name: 'job', ...MONTHLY, timeout: '1m' } }]);
  await world.advance(5 * MINUTE);
  await operate(world, (client) => client.cancel('job'));
  await world.advance(13 * MINUTE);
  expect(textsOf(world)).toEqual([
    expect.stringMatching(/unhealthy.*asked to stop, and its work still runs/s),
  ]);
});

test('history that cannot be written is logged and told with its cause, and loses nothing', async () => {
  const { world, outcomes } = await worldWith({});
  const { put } = world.table;
  world.table.put = (item, condition) =>
    item.sk.startsWith('tick#')
      ? Promise.reject(new Error('AccessDenied'))
      : put.call(world.table, item, condition);
  await world.advance(5 * MINUTE);
  expect(textsOf(world)).toEqual([expect.stringMatching(/cannot be written to history: AccessDenied/)]);
  expect(world.lines.map(({ message }) => message)).toContain('Could not write history rows: AccessDenied');
  world.table.put = put;
  await world.advance(3 * MINUTE);
  expect([(await statusIn(world)).health, await outcomes()]).toEqual(['healthy', Array(8).fill('succeeded')]);
});

test('a run with input that onetick refuses neither pages nor pauses', async () => {
  const { world } = await worldWith({ ...MONTHLY, pauseOnFailure: true }, async (ctx) => [
    ctx.window.to,
    ctx.idempotencyKey,
  ]);
  await operate(world, (client) => client.run('job', { input: 1 }));
  expect(await statusIn(world)).toMatchObject({ health: 'degraded', pause: undefined });
});

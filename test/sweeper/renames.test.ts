import { expect, test } from 'vitest';
import { HOUR, MINUTE, SECOND } from '../../lib/basics/time';
import { readStatus } from '../../lib/client/status';
import { World } from '../simulation/world';
import { scheduledWorld } from '../support/scheduled';

async function worldWithUsage() {
  const world = new World();
  const calls = [];
  const run = ({ job, window, idempotencyKey }) =>
    void calls.push(
      `${job} ${window.from?.getUTCMinutes()}-${window.to.getUTCMinutes()} ${idempotencyKey.split('/')[1]}`,
    );
  const jobOf = (options, sources = ['usage.ts', 'Usage']) => ({
    options: { schedule: '* * * * *', ...options },
    run,
    sources,
  });
  await world.deploy([jobOf({ name: 'usage' })]);
  // A deploy now ends just before a tick, so the tick comes before the sweeper has seen it.
  await world.advance(MINUTE + 25 * SECOND);
  calls.length = 0;
  return { world, calls, jobOf, status: async () => (await readStatus(world.table)).jobs };
}

test('formerly carries the window, the keys, the pause and the history to the new name', async () => {
  const { world, calls, jobOf, status } = await worldWithUsage();
  void world.client().pause('usage', { for: '1m' });
  await world.deploy([jobOf({ name: 'billing', formerly: 'usage' })]);
  await world.advance(90 * SECOND);
  const history = world.client().history('billing');
  await world.advance(SECOND);
  expect([
    calls,
    (await history).map(({ outcome }) => outcome),
    await status(),
    world.posted.topic,
  ]).toMatchObject([
    ['billing 1-3 usage'],
    ['succeeded', 'skipped', 'succeeded'],
    [{ job: 'billing', health: 'healthy' }],
    [],
  ]);
});

test.each([
  ['file', ['usage.ts', 'Billing']],
  ['class', ['billing.ts', 'Usage']],
  ['schedule', ['billing.ts', 'Billing']],
  ['schedule, as a command has no file,', []],
])('with no formerly, a job of the same %s is suspended, until formerly is added', async (_, sources) => {
  const { world, calls, jobOf, status } = await worldWithUsage();
  await world.deploy([jobOf({ name: 'billing' }, sources)]);
  await world.advance(MINUTE);
  const refusal = expect(world.client().run('billing')).rejects.toThrow(
    /is suspended.*Add formerly: 'usage'/,
  );
  void world.client().resumeAll();
  await world.advance(3 * MINUTE);
  await refusal;
  expect([calls, await status(), world.posted.topic]).toMatchObject([
    [],
    [{ health: 'unhealthy' }],
    [{ text: expect.stringMatching(/add formerly: 'usage'.*onetick resume billing/s) }],
  ]);
  await world.deploy([jobOf({ name: 'billing', formerly: 'usage' }, sources)]);
  await world.advance(MINUTE);
  expect([calls, await status()]).toMatchObject([['billing 1-6 usage'], [{ health: 'healthy' }]]);
});

test('a held job refuses changes to its items, which formerly would leave behind', async () => {
  const { world, calls, ask, deploy, schedule, inMs } = await scheduledWorld();
  await schedule({ key: 'old', at: inMs(HOUR) });
  await world.advance(MINUTE);
  await deploy({ name: 'new' });
  await world.advance(2 * MINUTE);
  const refusal = /Job 'new' is suspended.*Add formerly: 'job'/;
  await expect(schedule({ key: 'a' }, 'new')).rejects.toThrow(refusal);
  await expect(ask((client) => client.unschedule('new', 'old'))).rejects.toThrow(refusal);

  await ask((client) => client.resume('new'));
  await world.advance(MINUTE);
  await schedule({ key: 'a' }, 'new');
  await world.advance(MINUTE);
  expect(calls).toMatchObject([{ key: 'a' }]);
});

test('resume starts a held job afresh', async () => {
  const { world, calls, jobOf, status } = await worldWithUsage();
  await world.deploy([jobOf({ name: 'billing' })]);
  await world.advance(40 * SECOND);
  void world.client().resume('billing');
  await world.advance(MINUTE);
  expect([calls, await status()]).toMatchObject([
    ['billing undefined-2 billing', 'billing 2-3 billing'],
    [{ health: 'healthy' }],
  ]);
});

test('a job is suspended too if its formerly is taken away', async () => {
  const { world, calls, jobOf } = await worldWithUsage();
  await world.deploy([jobOf({ name: 'billing', formerly: 'usage' })]);
  await world.advance(MINUTE);
  await world.deploy([jobOf({ name: 'billing' }, ['moved.ts'])]);
  await world.advance(3 * MINUTE);
  expect([calls, world.posted.topic]).toMatchObject([
    ['billing 1-2 usage'],
    [{ text: expect.stringContaining(`formerly: 'usage'`) }],
  ]);
});

test.each([
  [
    'beside one from the same file',
    (jobOf) => [jobOf({ name: 'usage', enabled: false }), jobOf({ name: 'new' })],
  ],
  ['as another is removed', (jobOf) => [jobOf({ name: 'new', schedule: '*/2 * * * *' }, ['new.ts', 'New'])]],
])('a job that is simply new, %s, starts on its first tick', async (_, jobsOf) => {
  const { world, calls, jobOf } = await worldWithUsage();
  await world.deploy(jobsOf(jobOf));
  await world.advance(16 * SECOND);
  expect(calls).toEqual(['new undefined-2 new']);
});

test('the task of a job that was removed keeps its lock until it ends, and people are told', async () => {
  const world = new World();
  world.ecs.behave = () => [9 * HOUR, 0];
  const starts = [];
  const other = {
    options: { name: 'other', schedule: '10 0 * * *', lock: 'db' },
    run: () => starts.push(world.time.now),
  };
  await world.deploy([{ options: { name: 'dump', schedule: '1 0 * * *', lock: 'db' } }, other]);
  await world.advance(3 * MINUTE);
  await world.deploy([other]);
  await world.advance(8 * HOUR);
  expect([starts, (await readStatus(world.table)).jobs[0]]).toMatchObject([
    [],
    { job: 'dump', removed: true },
  ]);
  expect(world.posted.topic.filter(({ text }) => text.includes('dump is removed'))).toMatchObject([
    { text: expect.stringMatching(/still running.*arn:task\/0.*keeps the lock 'db'/) },
  ]);
  await world.advance(1.1 * HOUR);
  expect([starts[0] - world.ecs.tasks[0].to < 2 * MINUTE, await world.history('dump')]).toMatchObject([
    true,
    [{ outcome: 'succeeded' }],
  ]);
});

test.each([
  [true, ['01 01', '01 01', '02 02']],
  [undefined, ['01 01', '02 02']],
])('a task with idempotent: %s', async (idempotent, expected) => {
  const world = new World();
  world.ecs.behave = () => [SECOND, Number(world.ecs.tasks.length === 1)];
  await world.deploy([{ options: { name: 'dump', schedule: '1,2 0 * * *' }, asked: { idempotent } }]);
  await world.advance(3 * MINUTE);
  expect(
    world.ecs.tasks.map(({ window, idempotencyKey }) =>
      [window.to, idempotencyKey].map((text) => /:(\d\d)/.exec(text)[1]).join(' '),
    ),
  ).toEqual(expected);
});

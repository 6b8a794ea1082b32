// What a release has stored must open in every later one. Add a fixture for each new format, and never edit one.

import { expect, test } from 'vitest';
import { HOUR, MINUTE } from '../../lib/basics/time';
import { readLockReports } from '../../lib/client/lock-report';
import { readStatus } from '../../lib/client/status';
import { jobKey } from '../../lib/store/format';
import stored from '../fixtures/format-1.json';
import either from '../fixtures/format-2.json';
import failedKeys from '../fixtures/format-2-failed-keys.json';
import underWay from '../fixtures/format-2-under-way.json';
import released from '../fixtures/format-3.json';
import { World } from '../simulation/world';

test('a table and events in flight of format 1 open whole, and the work in them carries on', async () => {
  const world = new World(1, stored.now);
  await world.table.putMany(stored.items);
  const report = await readStatus(world.table);
  expect(report.jobs).toMatchObject([
    {
      job: 'job',
      health: 'unhealthy',
      run: { checkpoint: { progress: { page: 3 } } },
      waiting: [{ scheduledAt: '2027-01-01T00:04:00Z' }],
    },
  ]);
  expect((await readLockReports(world.table)).locks).toMatchObject([
    { lock: 'warehouse', holder: { job: 'job' } },
  ]);

  const calls = [];
  const options = {
    name: 'job',
    schedule: '* * * * *',
    overlap: 'reschedule',
    lock: 'warehouse',
    enabled: false,
  };
  await world.deploy([
    { options, run: ({ progress, window }) => calls.push([progress, window.from.toISOString()]) },
  ]);
  void world.send('job', stored.events.wake);
  void world.send('job', stored.events.tick);
  const sweep = world.sweep(stored.events.sweep);
  await world.advance(MINUTE / 10);

  expect([await sweep.ended, world.deadLetters]).toEqual([undefined, []]);
  expect(calls).toEqual([
    [{ page: 3 }, '2027-01-01T00:01:00.000Z'],
    [undefined, '2027-01-01T00:03:00.000Z'],
  ]);
  expect((await world.history('job')).map(({ outcome, reason }) => reason ?? outcome)).toEqual([
    'succeeded',
    'failed',
    'succeeded',
    'succeeded',
    'backlog-full',
  ]);
});

test('a table of format 2 opens, and the tick that both of its schedules deliver runs once', async () => {
  const world = new World(1, either.now);
  await world.table.putMany(either.items);
  expect((await readStatus(world.table)).jobs).toMatchObject([{ job: 'job', schedule: '0 0 1 * MON' }]);

  await world.deploy([{ options: { name: 'job', schedule: '0 0 1 * MON', enabled: false }, run: () => {} }]);
  for (const _ of ['by day', 'by weekday']) void world.send('job', either.events.tick);
  await world.advance(2 * MINUTE);
  expect(await world.history('job')).toMatchObject([{ outcome: 'succeeded' }]);
  const formats = [jobKey('job'), { pk: 'catalog', sk: 'job#job' }].map(
    (key) => world.table.peek(key).format,
  );
  expect(formats).toEqual([3, 3]);
});

test('a fan-out, a task and a dependency that were under way in format 2 carry on', async () => {
  const world = new World(1, underWay.now);
  await world.table.putMany(underWay.items);
  const attempts = [];
  const base = { schedule: '1 0 1 1 *', settle: '0s' };
  await world.deploy([
    {
      options: { name: 'bill', ...base, retries: 1, fanOut: { concurrency: 1 } },
      run: () => expect.unreachable('the items are already listed'),
      each: (key, { attempt }) => attempts.push(`${key} ${attempt}`),
    },
    { options: { name: 'report', ...base, after: ['bill'] }, run: () => {} },
    { options: { name: 'dump', ...base } },
  ]);
  await world.advance(20 * MINUTE);

  expect(attempts.sort()).toEqual(['b 2', 'c 2']);
  expect(await world.history('bill')).toMatchObject([{ outcome: 'succeeded', items: { succeeded: 3 } }]);
  expect(await world.history('report')).toMatchObject([{ outcome: 'succeeded', after: ['bill'] }]);
  expect(world.ecs.tasks).toMatchObject([{ trigger: 'schedule' }, { input: { db: 'shop' } }]);
});

test.each([
  ['by the next tick', () => {}],
  ['by a redo', (client) => client.run('bill', { failed: true })],
])('the keys that failed under format 2 become open items, and are billed %s', async (_, act) => {
  const world = new World(1, failedKeys.now);
  await world.table.putMany(failedKeys.items);
  const billed = [];
  await world.deploy([
    {
      options: { name: 'bill', schedule: '@hourly', fanOut: { concurrency: 1 } },
      run: (ctx) => ctx.fanOut(['a', 'b', 'c'], { key: (key) => key }),
      each: (key, { window, idempotencyKey }) =>
        billed.push([`${key} ${window.from.getUTCHours()}-${window.to.getUTCHours()}`, idempotencyKey]),
    },
  ]);
  await world.advance(2 * MINUTE);
  expect([(await readStatus(world.table)).jobs, billed]).toMatchObject([
    [{ health: 'unhealthy', openItems: { count: 1 } }],
    [],
  ]);
  void act(world.client());
  await world.advance(60 * MINUTE);
  expect(billed.map(([what]) => what).sort()).toEqual(['a 2-3', 'b 1-2', 'b 2-3', 'c 2-3']);
  expect(billed.find(([what]) => what === 'b 1-2')[1]).toBe('sim/bill/2027-01-01T02:00:00Z/b');
  expect((await readStatus(world.table)).jobs[0].health).toBe('healthy');
});

test('the pending, repeating, retrying and open items of format 3 carry on', async () => {
  const world = new World(1, released.now);
  await world.table.putMany(released.items);
  const ran = [];
  const jobOf = (name, options, asked) => ({
    options: { name, retries: 1, fanOut: { concurrency: 2 }, ...options },
    asked,
    run: () => expect.unreachable('the items are already listed'),
    each: (_, { key, attempt, scheduledAt }) =>
      ran.push(`${name} ${key} ${attempt} ${scheduledAt.toISOString().slice(11, 16)}`),
  });
  await world.deploy([
    jobOf('remind', {}, { hasNoRun: true }),
    jobOf('meter', {}, { hasNoRun: true }),
    jobOf('bill', { schedule: '10 0 1 1 *', settle: '0s' }),
  ]);
  const { due, lane, batch } = released.events;
  const queued = (body) => ({ Records: [{ eventSource: 'aws:sqs', body: JSON.stringify(body) }] });
  for (const [job, event] of [
    ['remind', due],
    ['remind', queued(lane)],
    ['bill', queued(batch)],
  ])
    void world.send(job, event);
  const client = world.client();
  const answers = (async () => [
    await client.schedule('remind', { key: 'sent', item: 1, at: '2027-01-01T00:02Z' }),
    await client.unschedule('remind', 'open-too'),
    await client.run('remind', { failed: true, wait: true }),
  ])();
  await world.advance(HOUR);

  expect(await answers).toMatchObject([{ isRepeat: true }, { openItem: 'closed' }, { outcome: 'succeeded' }]);
  expect(ran.sort()).toEqual([
    'bill retry 2 00:10',
    'meter fine 1 01:05',
    'meter open 1 00:05',
    'meter open 1 01:05',
    'remind daily 1 01:00',
    'remind open 1 00:02',
    'remind pending ü 1 01:00',
    'remind retry 2 00:10',
  ]);
  const { jobs } = await readStatus(world.table);
  expect([jobs.map(({ health }) => health), world.deadLetters]).toEqual([
    ['healthy', 'healthy', 'healthy'],
    [],
  ]);
});

test('a cancel that 0.3.0 has stored ends its tick, and keeps who asked', async () => {
  const world = new World();
  await world.deploy([{ options: { name: 'job' }, run: async () => {} }]);
  const tick = { at: world.time.now, trigger: 'manual', id: 'manual-1', cancelled: true, cancelledBy: 'ana' };
  const state = { fence: 1, waiting: [tick], settling: [], outbox: [], health: {} };
  await world.table.putMany([{ ...jobKey('job'), format: 3, revision: 'old', trail: [], ...state }]);
  await world.advance(2 * MINUTE);
  expect(await world.history('job')).toMatchObject([{ outcome: 'cancelled', note: 'cancelled by ana' }]);
});

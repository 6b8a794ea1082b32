// Promise 11, in a calm world.

import { expect, test } from 'vitest';
import { DAY, HOUR, MINUTE, SECOND } from '../../lib/basics/time';
import { acquireLock, emptyLock } from '../../lib/core/lock';
import { RenewedLock } from '../../lib/locks/renewed-lock';
import { lockKey } from '../../lib/store/format';
import { LockStore } from '../../lib/store/lock-store';
import { VirtualProcess } from '../../lib/testing/virtual-lambda';
import { START, World } from '../simulation/world';

const takes = (ms) => (_, process) => process.clock.sleep(ms);
const locking = (name, schedule, run, options = {}) => ({
  options: { name, schedule, lock: 'warehouse', ...options },
  run,
});
const outcomesOf = async (world, name) =>
  (await world.history(name)).map(({ outcome, reason }) => reason ?? outcome);
const lockOf = (world, name = 'warehouse') => world.table.peek(lockKey(name));

async function worldOf(jobs) {
  const world = new World();
  await world.deploy(jobs);
  return world;
}

/** A host that waits for the lock, and holds it for this long. */
async function host(
  world,
  holdMs,
  {
    waitMs = DAY,
    leaseMs = 30 * SECOND,
    onHeld = () => {},
    process = new VirtualProcess(world.time, 'host', 3 * DAY),
  } = {},
) {
  const { table, clock, invoke } = world.hostFor(process);
  const lock = await RenewedLock.acquire(
    new LockStore(table, clock, 'warehouse'),
    { leaseMs, waitMs, invoke },
    acquireLock,
  );
  if (lock.kind) return 'refused';
  onHeld();
  await clock.sleep(holdMs);
  await lock.release();
  return lock.signal.aborted ? 'lost' : 'held';
}

test('ten jobs of 20 s on one lock, every five minutes, lose no tick', async () => {
  const names = [...'abcdefghij'];
  const world = await worldOf(names.map((name) => locking(name, '*/5 * * * *', takes(20 * SECOND))));
  await world.advance(64 * MINUTE + 25 * SECOND);
  for (const name of names) expect(await outcomesOf(world, name)).toEqual(Array(12).fill('succeeded'));
});

test('an hourly job beside a minutely one that holds the lock for 40 s loses no tick, and nor does that one', async () => {
  const world = await worldOf([
    locking('minutely', '* * * * *', takes(40 * SECOND)),
    locking('hourly', '@hourly', takes(20 * SECOND)),
  ]);
  await world.advance(6 * HOUR + 5 * MINUTE);
  expect(await outcomesOf(world, 'hourly')).toEqual(Array(6).fill('succeeded'));
  expect(new Set(await outcomesOf(world, 'minutely'))).toEqual(new Set(['succeeded']));
});

test('hosts, jobs and ctx.withLock are served in order of arrival, each within 2 s of the last', async () => {
  const served = [];
  const serve = (name) => () => void served.push([name, world.time.now]);
  const world = await worldOf([
    locking('job', '2 0 * * *', serve('job')),
    locking('inner', '4 0 * * *', ({ withLock }) => withLock('warehouse', serve('inner'), { wait: true }), {
      lock: undefined,
    }),
    locking('last', '5 0 * * *', serve('last')),
  ]);
  void host(world, 6 * MINUTE);
  for (const minutes of [1, 3])
    world.time.after(minutes * MINUTE, () => host(world, 0, { onHeld: serve(`host ${minutes}`) }));
  await world.advance(8 * MINUTE);
  expect(served.map(([name]) => name)).toEqual(['host 1', 'job', 'host 3', 'inner', 'last']);
  expect(Math.max(...served.slice(1).map(([, at], index) => at - served[index][1]))).toBeLessThan(2 * SECOND);
});

test('a caller that does not wait takes no place, one that gives up leaves it, and a dead one lapses', async () => {
  const world = await worldOf([]);
  const results = [];
  const process = new VirtualProcess(world.time, 'host', DAY);
  void host(world, 10 * SECOND);
  await world.advance(SECOND);
  for (const waitMs of [0, SECOND]) void host(world, 0, { waitMs }).then((result) => results.push(result));
  await world.advance(3 * SECOND);
  expect([results, lockOf(world).line]).toEqual([['refused', 'refused'], undefined]);

  void host(world, 0, { process });
  await world.advance(SECOND);
  process.end();
  void host(world, 0).then((result) => results.push(result));
  await world.advance(35 * SECOND);
  expect(results.at(-1)).toBe('held');
});

test('200 refused tries a second do not cost a healthy holder its lock', async () => {
  const world = await worldOf([]);
  const holder = host(world, 20 * SECOND, { leaseMs: 3 * SECOND });
  for (let ms = 100; ms < 20 * SECOND; ms += 5) world.time.after(ms, () => host(world, 0, { waitMs: 0 }));
  await world.advance(25 * SECOND);
  expect([await holder, world.lockWrites.length < 100]).toEqual(['held', true]);
});

test('300 waiters all get their turn, from a line that stays bounded', async () => {
  const world = await worldOf([]);
  const all = Promise.all(Array.from({ length: 300 }, () => host(world, 100)));
  await world.advance(5 * MINUTE);
  expect(await all).toEqual(Array(300).fill('held'));
  expect(Math.max(...world.lockWrites.map(({ after }) => after.line?.length ?? 0))).toBeLessThanOrEqual(250);
});

test('200 waiters that each take a second make under 50 requests each', async () => {
  const world = await worldOf([]);
  const all = Promise.all(Array.from({ length: 200 }, () => host(world, SECOND)));
  await world.advance(5 * MINUTE);
  expect(await all).toEqual(Array(200).fill('held'));
  expect(world.requests).toBeLessThan(200 * 50);
});

test('a waiter bears with an outage', async () => {
  const world = await worldOf([]);
  void host(world, 15 * SECOND);
  await world.advance(SECOND);
  const waiter = host(world, 0);
  await world.advance(SECOND);
  world.faults.storeDown = 1;
  await world.advance(12 * SECOND);
  world.faults = {};
  await world.advance(10 * SECOND);
  expect(await waiter).toBe('held');
});

test(`a fault on a job's lock makes it unhealthy within a minute, and its tick still runs afterwards`, async () => {
  const world = await worldOf([locking('job', '1 0 * * *', takes(0))]);
  await world.table.putMany([{ ...lockKey('warehouse'), format: 9 }]);
  await world.advance(2 * MINUTE);
  expect(world.lines.filter(({ Unhealthy }) => Unhealthy)).toMatchObject([{ trouble: 'lock-fault' }]);
  await world.table.putMany([
    { ...lockKey('warehouse'), ...emptyLock(), format: 1, revision: 'r', trail: [] },
  ]);
  await world.advance(17 * MINUTE);
  expect([
    await outcomesOf(world, 'job'),
    world.state('job').health.faults?.find(({ level }) => level === 'unhealthy'),
  ]).toEqual([['succeeded'], undefined]);
});

const inTwoParts = async (context, process) => {
  await process.clock.sleep(5 * SECOND);
  return context.progress ? undefined : context.continue(1);
};

test.each([
  ['cancelled', (world) => world.operate('job', { type: 'cancel', ticks: ['2027-01-01T00:01:00.000Z'] })],
  ['removed', (world) => world.deploy([])],
])('a run that is %s between invocations lets go of its lock at once', async (_, stop) => {
  const world = await worldOf([locking('job', '1 0 * * *', inTwoParts, { settle: '0s' })]);
  world.sweep();
  world.faults.lostWake = 1;
  await world.advance(40 * SECOND);
  expect(lockOf(world).holding).toBeDefined();
  void stop(world);
  await world.advance(15 * SECOND);
  expect([await outcomesOf(world, 'job'), lockOf(world).holding]).toEqual([['cancelled'], undefined]);
});

test.each([
  [undefined, 'warehouse'],
  ['warehouse', 'other'],
  ['warehouse', undefined],
])('a run continues through a deploy that changes its lock from %s to %s', async (from, to) => {
  const jobWith = (lock) => [locking('job', '1 0 * * *', inTwoParts, { lock })];
  const world = await worldOf(jobWith(from));
  await world.advance(43 * SECOND);
  await world.deploy(jobWith(to));
  await world.advance(10 * SECOND);
  expect(await outcomesOf(world, 'job')).toEqual(['succeeded']);
  for (const name of [from, to].filter(Boolean)) expect(lockOf(world, name).holding).toBeUndefined();
});

test(`two calls of ctx.withLock on the job's own lock take turns`, async () => {
  const events = [];
  const run = async ({ withLock }, process) => {
    const work = (name) => () =>
      process.clock.sleep(events.push(`${name} in`)).then(() => events.push(`${name} out`));
    const results = await Promise.all(
      [['a'], ['b', { wait: true }], ['c']].map(([name, options]) =>
        withLock('warehouse', work(name), options),
      ),
    );
    events.push(results[2].holder.job);
  };
  await (await worldOf([locking('job', '1 0 * * *', run)])).advance(2 * MINUTE);
  expect(events).toEqual(['a in', 'a out', 'b in', 'b out', 'job']);
});

test('a daily job whose lock is held for 24 h 10 min loses one day', async () => {
  const world = await worldOf([locking('job', '1 0 * * *', takes(0))]);
  void host(world, DAY + 10 * MINUTE, { leaseMs: HOUR });
  await world.advance(DAY + 15 * MINUTE);
  expect(await outcomesOf(world, 'job')).toEqual(['expired', 'succeeded']);
});

test.each([
  ['manual', 5],
  ['manual', -20],
  ['backfill', -86_400],
])('a monthly tick waits for a %s run dated %i s from it', async (trigger, seconds) => {
  const due = Date.parse('2027-02-01T00:00:00Z');
  const world = new World(1, due - 30 * SECOND);
  await world.deploy([{ options: { name: 'job', schedule: '@monthly' }, run: takes(2 * MINUTE) }]);
  world.faults.lostTick = 1;
  await world.advance(36 * SECOND);
  void world.operate('job', { type: 'request', ticks: [{ at: due + seconds * SECOND, trigger, id: 'x' }] });
  await world.advance(30 * SECOND);
  void world.deliver('job', due);
  await world.advance(5 * MINUTE);
  expect(await outcomesOf(world, 'job')).toEqual(['succeeded', 'succeeded']);
});

test('a long backfill costs a job none of its live ticks', async () => {
  const world = await worldOf([
    { options: { name: 'job', schedule: '*/5 * * * *' }, run: takes(30 * SECOND) },
  ]);
  const ticks = Array.from({ length: 50 }, (_, index) => ({
    at: START - DAY + index * 5 * MINUTE,
    trigger: 'backfill',
    id: 'b',
  }));
  void world.operate('job', { type: 'request', ticks });
  await world.advance(38 * MINUTE);
  expect(await outcomesOf(world, 'job')).toEqual(Array(57).fill('succeeded'));
});

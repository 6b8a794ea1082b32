import { describe, expect, test } from 'vitest';
import { DAY, floorTo, HOUR, isoTime, MINUTE } from '../../lib/basics/time';
import { jobKey } from '../../lib/store/format';
import { START, World } from '../simulation/world';
import { worldWith } from '../support/world';

const FIRST = floorTo(START, MINUTE) + MINUTE;
const never = () => new Promise(() => {});

describe('a tick that never arrives', () => {
  test('is missed after the grace, and a late delivery takes its place', async () => {
    const { world, lose, outcomes } = await worldWith({ schedule: '1 * * * *' });
    await lose(5 * MINUTE);
    expect(await outcomes()).toEqual([]);
    await world.advance(2 * MINUTE);
    expect(await outcomes()).toEqual(['missed']);
    void world.deliver('job', FIRST);
    await world.advance(MINUTE);
    expect(await outcomes()).toEqual(['succeeded']);
  });

  test('is missed for a monthly job too', async () => {
    const { lose, outcomes } = await worldWith(
      { schedule: '@monthly' },
      undefined,
      Date.parse('2027-01-31T22:00:30Z'),
    );
    await lose(3 * HOUR);
    expect(await outcomes()).toEqual(['missed']);
  });

  test('gets longer with jitter', async () => {
    const { lose, outcomes } = await worldWith({ schedule: '1 * * * *', jitter: '20m' });
    await lose(24 * MINUTE);
    expect(await outcomes()).toEqual([]);
    await lose(3 * MINUTE);
    expect(await outcomes()).toEqual(['missed']);
  });

  test('runs with catchUp, and not again when it does arrive', async () => {
    const { world, lose, calls } = await worldWith({
      schedule: '1 * * * *',
      catchUp: true,
      overlap: 'reschedule',
    });
    await lose(8 * MINUTE);
    void world.deliver('job', FIRST);
    await world.advance(MINUTE);
    expect(calls).toMatchObject([{ trigger: 'catch-up', scheduledAt: new Date(FIRST) }]);
  });

  test('catchUp is bounded by maxDelay and maxWaiting', async () => {
    const { world, lose, outcomes } = await worldWith({
      schedule: '1-40 * * * *',
      catchUp: true,
      overlap: 'reschedule',
      maxDelay: '30m',
      maxWaiting: 5,
    });
    world.faults.sweeperDown = 1;
    await lose(49 * MINUTE);
    world.faults.sweeperDown = 0;
    await world.advance(2 * MINUTE);
    expect(await outcomes()).toEqual([
      ...Array(20).fill('expired'),
      ...Array(5).fill('succeeded'),
      ...Array(15).fill('backlog-full'),
    ]);
  });

  test('of a rate schedule shows as silence', async () => {
    const { world, lose, outcomes } = await worldWith({ schedule: 'rate(10 minutes)' });
    await world.advance(HOUR);
    expect(world.state('job').health.faults).toBeUndefined();
    await lose(20 * MINUTE);
    expect(world.state('job').health.faults[0].kind).toBe('silent');
    expect(await outcomes()).not.toContain('missed');
    await world.advance(40 * MINUTE);
    expect(world.state('job').health.faults).toBeUndefined();
  });
});

describe('deploys', () => {
  test('a slow change of schedule, disabling and re-enabling invent no missed ticks', async () => {
    const { world, jobWith, outcomes } = await worldWith({});
    for (const change of [
      { schedule: '*/7 * * * *' },
      {},
      { enabled: false },
      {},
      { schedule: '* 0 * * *', timezone: 'Asia/Tokyo' },
    ]) {
      void world.deploy([jobWith(change)], 10 * MINUTE);
      await world.advance(HOUR);
    }
    expect(new Set(await outcomes())).toEqual(new Set(['succeeded']));
  });

  test('disabling strands no waiting tick', async () => {
    const { world, jobWith, outcomes } = await worldWith({ overlap: 'reschedule' }, (_, process) =>
      process.clock.sleep(4 * MINUTE),
    );
    await world.advance(3 * MINUTE);
    await world.deploy([jobWith({ enabled: false })]);
    await world.advance(20 * MINUTE);
    expect(await outcomes()).toEqual(Array(3).fill('succeeded'));
  });

  test('removing a job cancels its run and its waiting ticks', async () => {
    const { world, outcomes } = await worldWith({ overlap: 'reschedule' }, never);
    await world.advance(3 * MINUTE);
    await world.deploy([]);
    await world.advance(20 * MINUTE);
    expect(await outcomes()).toEqual(Array(3).fill('cancelled'));
  });

  test('a job that is added back is not cancelled while the deploy finishes', async () => {
    const { world, jobWith, outcomes } = await worldWith({}, (_, process) => process.clock.sleep(40_000));
    await world.deploy([]);
    await world.advance(2 * MINUTE);
    void world.deploy([jobWith()], 5 * MINUTE);
    await world.advance(15 * MINUTE);
    expect(new Set(await outcomes())).toEqual(new Set(['succeeded']));
  });

  test('runOnDeploy runs once for each version, and not while disabled', async () => {
    const { world, jobWith, calls } = await worldWith({ schedule: '@monthly', runOnDeploy: true });
    for (const [version, enabled] of [
      ['one', true],
      ['one', true],
      ['two', true],
      ['three', false],
    ]) {
      await world.deploy([{ ...jobWith({ enabled }), version }]);
      await world.advance(5 * MINUTE);
    }
    expect(calls.map(({ trigger }) => trigger)).toEqual(['deploy', 'deploy']);
  });

  test('a pause survives a deploy', async () => {
    const { world, jobWith, outcomes } = await worldWith({});
    void world.operate('job', { type: 'pause' });
    await world.deploy([jobWith({ schedule: '*/2 * * * *' })]);
    await world.advance(4 * MINUTE);
    expect(await outcomes()).toEqual(['paused', 'paused']);
  });
});

describe('30 2 * * * in Europe/Berlin', () => {
  const nightly = (from) =>
    worldWith({ schedule: '30 2 * * *', timezone: 'Europe/Berlin' }, undefined, Date.parse(from));

  test('runs once on 2027-10-31', async () => {
    const { world, calls, outcomes } = await nightly('2027-10-30T23:00:30Z');
    await world.advance(5 * HOUR);
    expect(calls.map(({ scheduledAt }) => isoTime(+scheduledAt))).toEqual(['2027-10-31T00:30:00Z']);
    expect(await outcomes()).toEqual(['succeeded']);
  });

  test('is delivered by the sweeper just after the gap on 2027-03-28', async () => {
    const { world, calls, outcomes } = await nightly('2027-03-27T01:00:30Z');
    await world.advance(DAY + HOUR);
    expect(calls.map(({ at, trigger }) => `${isoTime(at).slice(0, 16)} ${trigger}`)).toEqual([
      '2027-03-27T01:30 schedule',
      '2027-03-28T01:00 catch-up',
    ]);
    expect(await outcomes()).toEqual(['succeeded', 'succeeded']);
  });

  test('is missed on 2027-03-28 if the night before never arrived', async () => {
    const { lose, outcomes } = await nightly('2027-03-27T01:00:30Z');
    await lose(DAY + HOUR);
    expect(await outcomes()).toEqual(['missed', 'missed']);
  });
});

test('a dead holder is recorded as crashed, and what waited behind it runs', async () => {
  let first = true;
  const { world, jobWith, outcomes } = await worldWith(
    { overlap: 'reschedule', timeout: '3m' },
    (_, process) => {
      if (first) process.end(new Error('Out of memory'));
      first = false;
    },
  );
  await world.advance(2 * MINUTE);
  await world.deploy([jobWith({ enabled: false })]);
  await world.advance(4 * MINUTE);
  expect(await outcomes()).toEqual(['crashed', 'succeeded']);
});

test('a broken item does not keep the sweeper from the other jobs, and pages if it lasts', async () => {
  const world = new World();
  await world.deploy(['a', 'b', 'c'].map((name) => ({ options: { name, schedule: '5 * * * *' }, run() {} })));
  await world.table.putMany([
    { ...jobKey('a'), format: 9 },
    { ...jobKey('b'), format: 1, revision: 'r', trail: [], waiting: 7 },
  ]);
  world.faults.lostTick = 1;
  await world.advance(12 * MINUTE);
  expect(await world.history('c')).toMatchObject([{ outcome: 'missed' }]);
  for (const job of ['a', 'b']) {
    expect(
      world.lines
        .filter((line) => line.job === job)
        .slice(0, 2)
        .map(({ event, Unhealthy }) => [event, Unhealthy]),
    ).toEqual([
      ['fault', undefined],
      ['fault', 1],
    ]);
  }
});

test('a sweep of 300 healthy jobs makes five table calls, and writes no job item', async () => {
  const world = new World();
  await world.deploy(
    Array.from({ length: 300 }, (_, index) => ({
      options: { name: `job${index}`, schedule: '* * * * *' },
      run() {},
    })),
  );
  await world.advance(8 * MINUTE + 45_000);
  const before = { requests: world.requests, writes: world.writes.length };
  await world.advance(15_000);
  expect([world.requests - before.requests, world.writes.length - before.writes]).toEqual([5, 0]);
});

test('a sweep that runs out of time says so, and the next starts where it stopped', async () => {
  const world = new World();
  const names = Array.from({ length: 100 }, (_, index) => `job${index}`);
  await world.deploy(names.map((name) => ({ options: { name, schedule: '1 0 * * *' }, run() {} })));
  world.sweep();
  world.faults.lostTick = 1;
  await world.advance(5 * MINUTE);
  world.lines = [];
  // Every job has work that it never gets to, so every sweep has all of them to serve.
  const ticks = [{ at: START, trigger: 'manual', id: 'm' }];
  const woken = new Set();
  world.invokerFor = (process) => (name) => process.clock.sleep(8000).then(() => woken.add(name));
  for (const name of names) void world.operate(name, { type: 'request', ticks });
  await world.advance(10_000);
  woken.clear();
  await world.advance(5 * MINUTE);
  expect(woken.size).toBe(100);
  const sweeps = world.lines.filter(({ event }) => event === 'sweep');
  expect(
    sweeps.map(({ Sweeps, message }) => [Sweeps, /ran out of time after \d+ of 100/.test(message)]),
  ).toEqual(Array(sweeps.length).fill([undefined, true]));
});

test('a removed job is soon read no more, keeps its history, and can be added back', async () => {
  const { world, jobWith, outcomes } = await worldWith({ schedule: '1 * * * *' });
  await world.advance(2 * MINUTE);
  await world.deploy([]);
  await world.advance(70 * MINUTE);
  const before = world.requests;
  await world.advance(MINUTE);
  expect([world.requests - before, world.table.peek({ pk: 'catalog', sk: 'job#job' }).ttl]).toEqual([
    3,
    expect.any(Number),
  ]);
  await world.deploy([jobWith()]);
  await world.advance(HOUR);
  expect([await outcomes(), world.table.peek({ pk: 'catalog', sk: 'job#job' }).ttl]).toEqual([
    ['succeeded', 'succeeded'],
    undefined,
  ]);
});

test('a schedule that is due every hour keeps firing through the repeated hour', async () => {
  const { world, calls } = await worldWith(
    { timezone: 'America/Los_Angeles' },
    undefined,
    Date.parse('2027-11-07T07:50:30Z'),
  );
  await world.advance(3 * HOUR);
  expect(calls.map(({ scheduledAt }) => +scheduledAt)).toEqual(
    Array.from({ length: 180 }, (_, minute) => Date.parse('2027-11-07T07:51:00Z') + minute * MINUTE),
  );
});

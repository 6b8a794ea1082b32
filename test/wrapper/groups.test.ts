// Promise 19, on the simulator's clock.
import { expect, test } from 'vitest';
import { DAY, HOUR, MINUTE, SECOND } from '../../lib/basics/time';
import { job } from '../../lib/job/decorator';
import { RetryAfterError } from '../../lib/job/errors';
import { testJob } from '../../lib/testing';
import { numbers } from '../support/fan-out';
import { scheduledWorld } from '../support/scheduled';
import { collect } from '../support/wait';

const itemsOf = (group, count, more = {}) =>
  numbers(count).map((index) => ({ key: `${group}/${index}`, group, ...more }));
const taking = (ms) => (_item, _context, process) => process.clock.sleep(ms);
const mostAtOnce = (calls) =>
  Math.max(
    ...calls.map(({ at }) => calls.filter((each) => each.at <= at && at < (each.endedAt ?? Infinity)).length),
  );

test.each([
  ['quick', 60, 600, 2 * SECOND],
  ['slow', 10 * SECOND, 60, 11 * SECOND],
])('behind a backlog of %s items, another group waits for one at most', async (_, ms, count, mostMs) => {
  const { world, calls, schedule, inMs } = await scheduledWorld({}, taking(ms));
  await schedule(itemsOf('big', count));
  const asked = new Map();
  for (const index of numbers(5)) {
    const at = index % 2 ? inMs(700) : undefined;
    asked.set(`small-${index}`, +(at ?? world.time.now));
    await schedule({ key: `small-${index}`, group: index === 4 ? undefined : `tenant-${index % 2}`, at });
    await world.advance(Math.max(1300, 1.3 * ms));
  }
  expect(calls.length).toBeLessThan(count);
  await world.advance(3 * MINUTE);
  for (const [key, at] of asked)
    expect(calls.find((call) => call.key === key).at - at, key).toBeLessThan(mostMs);
  expect(new Set(calls.map(({ key }) => key)).size).toBe(calls.length);
  expect([calls.length, mostAtOnce(calls.slice(0, 100))]).toEqual([count + 5, 4]);
});

test('groups take turns, and keys with no group cannot crowd them out', async () => {
  const { world, calls, schedule, inMs } = await scheduledWorld({ fanOut: { concurrency: 1 } }, taking(500));
  const at = inMs(5 * SECOND);
  await schedule([
    ...itemsOf(undefined, 50, { at }),
    ...['a', 'b', 'c'].flatMap((group) => itemsOf(group, 20, { at })),
  ]);
  await world.advance(20 * SECOND);
  const counts = ['a', 'b', 'c'].map((name) => calls.filter(({ group }) => group === name).length);
  expect(Math.min(...counts)).toBeGreaterThanOrEqual(3);
  expect(Math.max(...counts) - Math.min(...counts)).toBeLessThanOrEqual(1);
});

test('groupConcurrency bounds a group, through a lost sandbox and in a redo, and leaves the rest to others', async () => {
  let fails = true;
  const { world, calls, schedule, ask } = await scheduledWorld(
    { fanOut: { concurrency: 4, groupConcurrency: 2 }, retries: 0, timeout: '20s' },
    async (_item, { key, group }, process) => {
      await process.clock.sleep(SECOND);
      if (key === 'a/3' && fails) process.end(new Error('Lost'));
      if (group === 'a' && fails) throw new Error('no');
    },
  );
  await schedule([...itemsOf('a', 12), ...itemsOf('b', 12)]);
  await world.advance(3 * MINUTE);
  fails = false;
  await ask((client) => client.run('job', { failed: true }));
  await world.advance(2 * MINUTE);
  const own = (name) => calls.filter(({ group }) => group === name);
  expect([own('a').length, own('b').length]).toEqual([24, 12]);
  expect([mostAtOnce(own('a')), mostAtOnce(own('b')), mostAtOnce(calls)]).toEqual([2, 2, 4]);
  expect(await ask((client) => collect(client.items('job')))).toEqual([]);
});

test('a RetryAfterError holds its group and no other, status names it, and cancel ends the hold', async () => {
  let isLimited = true;
  const { world, calls, schedule, status, ask } = await scheduledWorld(
    { retries: 3 },
    async (_item, { group }) => {
      if (group === 'acme' && isLimited) throw new RetryAfterError('429', '6h');
    },
  );
  await schedule({ key: 'first', group: 'acme' });
  await world.advance(5 * SECOND);
  await schedule([...itemsOf('acme', 3), ...itemsOf('other', 3), { key: 'alone' }]);
  await world.advance(90 * MINUTE);
  expect(calls.map(({ group }) => group).sort()).toEqual(['acme', 'other', 'other', 'other', undefined]);
  const { health, scheduled } = await status();
  expect([health, scheduled.pending, scheduled.lateSince]).toEqual(['healthy', 4, undefined]);
  expect(scheduled.groups).toMatchObject([{ group: 'acme', heldUntil: expect.stringContaining('T06:01') }]);
  expect(scheduled.nextAt).toContain('T06:01');

  isLimited = false;
  await ask((client) => client.cancel('job'));
  await world.advance(10 * SECOND);
  expect(calls.filter(({ group }) => group === 'acme')).toHaveLength(4);
});

test('a group that is an hour behind is named, and told', async () => {
  const { world, schedule, status } = await scheduledWorld(
    { fanOut: { concurrency: 4, groupConcurrency: 1 }, timeout: '5m' },
    taking(2 * MINUTE),
  );
  await schedule(itemsOf('slow tenant', 40));
  await world.advance(HOUR + 5 * MINUTE);
  const { trouble, scheduled } = await status();
  expect(trouble.message).toContain(`the group 'slow tenant' has waited 1h`);
  expect(scheduled.groups).toMatchObject([
    { group: 'slow tenant', lateSince: expect.stringContaining('T00:01') },
  ]);
});

test('a group is listed and removed whole, with its open items, and no other is touched', async () => {
  const { world, calls, schedule, ask, inMs, status } = await scheduledWorld({ retries: 0 }, async (item) => {
    if (item === 'bad') throw new Error('no');
  });
  const name = `Zoë's #1 \ud800 *`;
  await schedule([
    { key: 'failed', group: name, item: 'bad' },
    { key: 'later', group: name, at: inMs(HOUR) },
    { key: 'daily', group: name, schedule: '0 9 * * *' },
    { key: 'moved', group: name, at: inMs(2 * MINUTE) },
    { key: 'seven', group: 7, at: inMs(4 * MINUTE) },
    { key: 'none', at: inMs(3 * MINUTE) },
  ]);
  await schedule({ key: 'moved', group: '7', at: inMs(2 * MINUTE) });
  await world.advance(10 * SECOND);
  const list = async (options) =>
    (await ask((client) => collect(client.schedules('job', options)))).map(({ key }) => key);
  expect(await list({ group: name })).toEqual(['later', 'daily']);
  expect(await list({})).toEqual(['moved', 'none', 'seven', 'later', 'daily']);

  expect(await ask((client) => client.unschedule('job', { group: name }))).toEqual({ group: name, keys: 3 });
  await schedule({ key: 'again', group: name, at: inMs(MINUTE) });
  await world.advance(2 * HOUR);
  expect(calls.map(({ key, group }) => [key, group])).toEqual([
    ['failed', name],
    ['again', name],
    ['moved', '7'],
    ['none', undefined],
    ['seven', '7'],
  ]);
  expect(await status()).toMatchObject({ health: 'healthy', openItems: undefined, scheduled: undefined });
});

test('a key that the index does not show yet is void once its group is removed', async () => {
  const { world, calls, schedule, ask, inMs } = await scheduledWorld();
  await ask((client) => client.unschedule('job', { group: 'a' }));
  world.faults.staleIndex = 1;
  await schedule({ key: 'hidden', group: 'a', at: inMs(MINUTE) });
  expect(await ask((client) => client.unschedule('job', { group: 'a' }))).toMatchObject({ keys: 0 });
  world.faults = {};
  await world.advance(2 * MINUTE);
  expect([calls, await ask((client) => collect(client.schedules('job')))]).toEqual([[], []]);
});

test('a key is found though the index was minutes behind, and its group leaves the index in the end', async () => {
  const { world, calls, schedule, until } = await scheduledWorld();
  await schedule({ key: 'first', group: 'a' });
  await world.advance(MINUTE);
  world.faults.staleIndex = 1;
  await schedule({ key: 'second', group: 'a' });
  await world.advance(3 * MINUTE);
  world.faults = {};
  await world.advance(10 * MINUTE);
  expect(calls.map(({ key }) => key)).toEqual(['first', 'second']);
  await until(new Date(world.time.now + DAY + MINUTE).toISOString());
  expect(world.table.peekDue()).toEqual([]);
});

test.each([
  [null, 'group null: give a string or a number'],
  [{ id: 1 }, 'group { id: 1 }: give a string or a number'],
  ['x'.repeat(2000), 'it is over 1024 bytes'],
])('the group %j is refused, and nothing is stored', async (group, message) => {
  const { world, schedule } = await scheduledWorld();
  await expect(schedule([{ key: 'good' }, { key: 'k', group }])).rejects.toThrow(message);
  expect(world.table.peekDue()).toEqual([]);
});

test('isLastAttempt is true only when no retry is left', async () => {
  const seen = [];
  const { world, schedule } = await scheduledWorld({ retries: 2 }, async (_item, { isLastAttempt }) => {
    seen.push(isLastAttempt);
    throw new Error('no');
  });
  await schedule({ key: 'a' });
  await world.advance(5 * MINUTE);
  expect(seen).toEqual([false, false, true]);
});

test('the test kit takes groups, and a group that is undefined lists nothing', async () => {
  class Plain {
    each(_item, { group }) {
      return group;
    }
  }
  job({ name: 'plain' })(Plain);
  const kit = testJob(Plain);
  expect((await kit.schedule({ key: 'a', group: 'g' })).runs).toMatchObject([{ result: 'g' }]);
  for (const key of ['b', 'c']) await kit.schedule({ key, group: key, at: '2027-01-02' });
  expect(await kit.schedules({ group: 'b' })).toMatchObject([{ key: 'b', group: 'b' }]);
  await expect(kit.schedules({ group: undefined })).rejects.toThrow('group undefined');
  expect(await kit.unschedule({ group: 'b' })).toEqual({ group: 'b', keys: 1 });
  expect(await kit.forget({ group: 'g' })).toMatchObject({ keys: 1 });
  await kit.advance('2d');
  expect(await kit.schedules('a', 'b', 'c')).toMatchObject([{ key: 'c', runs: [{ result: 'c' }] }]);
});

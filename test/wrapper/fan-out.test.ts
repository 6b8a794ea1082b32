import { job } from 'onetick';
import { testJob } from 'onetick/testing';
import { expect, test } from 'vitest';
import { MINUTE, SECOND } from '../../lib/basics/time';
import { readStatus } from '../../lib/client/status';
import { tickKey } from '../../lib/core/tick';
import { World } from '../simulation/world';

const byItself = { key: (item) => item };
const numbers = (count) => Array.from({ length: count }, (_, index) => index);

function kitOf(list, each, options = {}) {
  const type = class {
    run = (ctx) =>
      ctx.fanOut(typeof list === 'function' ? list() : list, { key: (item) => item?.id ?? item });
    each = each;
  };
  job({ name: 'job', schedule: '@hourly', fanOut: { concurrency: 3 }, ...options })(type);
  return testJob(type);
}

async function worldOf(count, each, options = {}) {
  const world = new World();
  const definition = (change) => ({
    options: {
      name: 'job',
      schedule: '1 0 * * *',
      fanOut: { concurrency: 2 },
      ...options,
      ...change,
    },
    run: (ctx) => ctx.fanOut(numbers(count), byItself),
    each,
  });
  await world.deploy([definition()]);
  return { world, redeploy: (change) => world.deploy([definition(change)]) };
}

test(`a failed key's next window covers its gap, nobody else is billed twice, and a new key starts with the job's window`, async () => {
  const billed = [];
  let [keys, broken] = [['a', 'b'], undefined];
  const kit = kitOf(
    () => keys,
    (key, { window }) => {
      if (key === broken) throw new Error('card declined');
      billed.push(`${key} ${window.from?.getUTCHours()}-${window.to.getUTCHours()}`);
    },
    { retries: 1 },
  );
  await kit.tick();
  broken = 'b';
  expect(await kit.tick()).toMatchObject({
    outcome: 'failed',
    attempts: 1,
    items: { total: 2, succeeded: 1, failed: 1 },
  });
  expect(await kit.items()).toMatchObject([
    { key: 'a', attempts: 1 },
    { key: 'b', outcome: 'failed', attempts: 2 },
  ]);
  expect(kit.alerts[0].text).toMatch(/'b': Error: card declined.*onetick run job --failed/s);
  [keys, broken] = [['a', 'b', 'c'], undefined];
  await kit.tick();
  expect(billed.sort()).toEqual(['a 1-2', 'a 2-3', 'a undefined-1', 'b 1-3', 'b undefined-1', 'c 2-3']);
});

test('any text is a key of its own', async () => {
  const keys = [
    '',
    ' ',
    'a',
    'A',
    'a#b',
    '../x',
    '\0',
    '\ud800',
    '\ud801',
    '__proto__',
    '日本',
    'x'.repeat(5000),
  ];
  const seen = [];
  const kit = kitOf(keys, (_, { key, attempt }) => void seen.push([key, attempt]), {
    fanOut: { concurrency: 1 },
  });
  expect([(await kit.tick()).items.succeeded, seen]).toEqual([keys.length, keys.map((key) => [key, 1])]);
});

test('no items is a success', async () => {
  expect(await kitOf([], () => {}).tick()).toMatchObject({ outcome: 'succeeded', items: { total: 0 } });
});

async function* failsLate() {
  yield* numbers(5000);
  throw new Error('the cursor broke');
}
test.each([
  [[1, 2, '1'], `two items have the key '1'`],
  [[{ id: 'big', text: 'x'.repeat(20_000) }], /the item 'big' .* limit of 16384 bytes/],
  [[{ id: 'a', at: new Date(0) }], `'at' is 1970`],
  [[{}], 'the key of item 1 is {}'],
  [() => Array(1_000_001), 'over 1,000,000 items'],
  [() => Promise.resolve([]), 'await list()'],
  [failsLate, 'the cursor broke'],
])('a bad list runs no item (%#)', async (list, words) => {
  const seen = [];
  const { error } = await kitOf(list, (item) => seen.push(item)).tick();
  expect(error).toMatch(words);
  expect(seen).toEqual([]);
});

test('an item that hangs, kills its process or loses its sandbox costs no other an attempt or any of its timeout', async () => {
  const calls = [];
  const { world } = await worldOf(
    12,
    async (item, ctx, process, child) => {
      calls.push([item, ctx.remainingMs() > 26 * SECOND]);
      if (item === 2) child.die();
      if (item === 4) process.end(new Error('lost'));
      await (item % 2 === 0 && item < 6 ? new Promise(() => {}) : process.clock.sleep(20 * SECOND));
    },
    { timeout: '30s', fanOut: { concurrency: 1 } },
  );
  await world.advance(10 * MINUTE);
  expect(calls).toEqual(numbers(12).map((item) => [item, true]));
  expect(await world.history('job')).toMatchObject([
    { items: { succeeded: 9, failed: 3 }, error: expect.stringContaining(`'0', '2', '4'`) },
  ]);
});

test('status shows progress and an estimate, and a deploy in mid-run loses and doubles nothing', async () => {
  const calls = [];
  const { world, redeploy } = await worldOf(
    600,
    (item, _, process) => calls.push(item) && process.clock.sleep(2 * SECOND),
  );
  await world.advance(4 * MINUTE);
  const [{ run }] = (await readStatus(world.table)).jobs;
  await redeploy({ fanOut: { concurrency: 7 } });
  await world.advance(10 * MINUTE);
  const [{ outcome, endedAt }] = await world.history('job');
  expect([
    run.state,
    run.items.done > 150,
    Math.abs(Date.parse(run.items.estimatedEndAt) - endedAt) < MINUTE,
  ]).toEqual(['fanned out', true, true]);
  expect([outcome, calls.sort((a, b) => a - b)]).toEqual(['succeeded', numbers(600)]);
});

test('cancel aborts the items under way and starts no more, and the next run starts only once they have stopped', async () => {
  const events = [];
  const { world } = await worldOf(
    50,
    async (item, { signal, scheduledAt }, process) => {
      events.push(`start ${scheduledAt.getUTCMinutes()}`);
      await process.clock.sleep(4 * MINUTE, signal);
      await process.clock.sleep(item * SECOND);
      events.push('stop');
    },
    { schedule: '* * * * *', overlap: 'latest' },
  );
  await world.advance(1.8 * MINUTE);
  void world.operate('job', { type: 'cancel', ticks: [tickKey(world.state('job').run.tick)] });
  await world.advance(15 * SECOND);
  expect(events).toEqual(['start 1', 'start 1', 'stop', 'stop', 'start 2', 'start 2']);
  expect(await world.history('job')).toMatchObject([
    { outcome: 'cancelled', items: { total: 50, succeeded: 0 } },
  ]);
});

test('maxDuration ends the whole, with no second round of attempts', async () => {
  const { world } = await worldOf(100, (_, __, process) => process.clock.sleep(25 * SECOND), {
    maxDuration: '3m',
    retries: 2,
  });
  await world.advance(6 * MINUTE);
  expect(await world.history('job')).toMatchObject([
    { outcome: 'timed-out', attempts: 1, items: { succeeded: 14 } },
  ]);
});

test.each([
  ['every message is lost for a while', (world) => Object.assign(world.faults, { lostWake: 1 }), 'succeeded'],
  ['a deploy takes fanOut away', (_, redeploy) => redeploy({ fanOut: undefined }), 'cancelled'],
])('the run is not left open if %s', async (_, arrange, outcome) => {
  const { world, redeploy } = await worldOf(300, () => {}, { settle: '0s' });
  world.faults.lostWake = 1;
  await world.advance(40 * SECOND);
  await arrange(world, redeploy);
  await world.advance(5 * MINUTE);
  world.faults = {};
  await world.advance(10 * MINUTE);
  expect(await world.history('job')).toMatchObject([{ outcome }]);
});

test('items start at once, though something else wrote to the job while it listed them', async () => {
  const world = new World();
  const calls = [];
  await world.deploy([
    {
      options: { name: 'job', fanOut: { concurrency: 2 } },
      run: (ctx, process) => process.clock.sleep(5 * SECOND).then(() => ctx.fanOut(numbers(3), byItself)),
      each: (item) => void calls.push(item),
    },
  ]);
  await world.advance(MINUTE);
  void world.client().run('job');
  while (!world.state('job')?.run) await world.advance(SECOND);
  void world.client().pause('job');
  await world.advance(10 * SECOND);
  expect(calls.sort()).toEqual([0, 1, 2]);
});

test.each(['20s', '95s'])(
  'a run whose item is cut short by a maxDuration of %s ends within seconds',
  async (maxDuration) => {
    const each = (item, { signal }, process) => item === 1 && process.clock.sleep(4 * MINUTE, signal);
    const { world } = await worldOf(3, each, { maxDuration, fanOut: { concurrency: 1 } });
    await world.advance(5 * MINUTE);
    const [{ outcome, startedAt, endedAt }] = await world.history('job');
    expect(outcome).toBe('timed-out');
    expect(endedAt - startedAt).toBeLessThan((Number.parseInt(maxDuration, 10) + 4) * SECOND);
  },
);

import { inspect } from 'node:util';
import { job } from 'onetick';
import { testJob } from 'onetick/testing';
import { expect, test } from 'vitest';
import { HOUR, MINUTE } from '../../lib/basics/time';
import { emptyState } from '../../lib/core/state';
import { tickKey } from '../../lib/core/tick';
import { moveWindow, ownWindow } from '../../lib/core/window';
import { settingsFor } from '../support/settings';
import { worldWith } from '../support/world';

const hoursOf = ({ from, to }) => `${from?.getUTCHours()}-${to.getUTCHours()}`;
const hourOfKey = (key) => Number(/T(\d\d)/.exec(key)[1]);

/** `code` is the job's `run`, or with `fanOut` its `each` for one tenant. */
function kitOf(code, { fanOut, middleware, ...options } = {}) {
  const type = class {
    run = (ctx) => (fanOut ? ctx.fanOut(['acme'], { key: (key) => key }) : code(ctx));
    each = (_, ctx) => code(ctx);
  };
  job({ name: 'job', schedule: '@hourly', fanOut, ...options })(type);
  return testJob(type, { middleware });
}

const KINDS = [
  ['a run', {}],
  ['an item', { fanOut: { concurrency: 1 } }],
];

test.each(KINDS)('%s repeats a window that it tried under a key, until that succeeds', async (_, options) => {
  const calls = [];
  let repliesAreLost = false;
  const kit = kitOf(({ window, idempotencyKey, scheduledAt }) => {
    calls.push(`${hoursOf(window)} under ${hourOfKey(idempotencyKey)} at ${scheduledAt.getUTCHours()}`);
    if (repliesAreLost) throw new Error('ETIMEDOUT');
  }, options);
  for (repliesAreLost of [false, true, true, false]) await kit.tick();
  expect(calls).toEqual([
    'undefined-1 under 1 at 1',
    ...Array(3).fill('1-2 under 2 at 2'),
    '2-4 under 4 at 4',
  ]);
});

test.each(KINDS)('if %s declines the repeat, its own window covers that time', async (_, options) => {
  const calls = [];
  const endings = ['fail', 'skip', 'skip', 'skip', 'succeed'];
  const kit = kitOf(({ window, idempotencyKey, skip }) => {
    calls.push(`${hoursOf(window)} under ${hourOfKey(idempotencyKey)}`);
    const ending = endings.shift();
    if (ending === 'fail') throw new Error('no');
    return ending === 'skip' ? skip('nothing new') : undefined;
  }, options);
  for (const _ of [1, 2, 3]) await kit.tick();
  expect(calls).toEqual([1, 1, 2, 1, 3].map((hour) => `undefined-${hour} under ${hour}`));
});

test.each([
  ['neither', () => {}],
  ['only the window', ({ window }) => window.to],
  ['only the key', ({ idempotencyKey }) => idempotencyKey],
  [
    'the key, and logs the window',
    ({ idempotencyKey, window, log }) => log.info(idempotencyKey + inspect(window), window),
  ],
  ['the window, and logs its context', (ctx) => ctx.log.info(`${ctx.window.to}`, ctx)],
])('code that reads %s gets no extra call, whatever its middleware reads', async (_, read) => {
  let calls = 0;
  const middleware = (ctx, next) => next().finally(() => `${ctx.window.from} ${ctx.idempotencyKey}`);
  const kit = kitOf(
    (ctx) => {
      read(ctx);
      if (++calls === 1) throw new Error('no');
    },
    { middleware },
  );
  await kit.tick();
  await (await kit.start()).crash();
  await kit.tick();
  expect([calls, kit.windows.map(hoursOf)]).toEqual([3, ['undefined-3']]);
});

test.each(['crash', 'cancel', 'timeOut'])(
  'a window is repeated after %s() on the very first run',
  async (ending) => {
    const calls = [];
    const kit = kitOf(
      ({ window, idempotencyKey }) =>
        void calls.push(`${hoursOf(window)} under ${hourOfKey(idempotencyKey)}`),
    );
    await (await kit.start())[ending]();
    await kit.tick();
    expect([calls, kit.windows.map(hoursOf)]).toEqual([
      ['undefined-1 under 1', 'undefined-1 under 1', '1-2 under 2'],
      ['undefined-1', '1-2'],
    ]);
  },
);

test.each(KINDS)('%s with input may not use both the window and the key', async (_, options) => {
  const calls = [];
  const kit = kitOf(({ window, idempotencyKey }) => calls.push(hoursOf(window) + idempotencyKey), {
    retries: 2,
    ...options,
  });
  expect((await kit.runNow({ input: 1 })).error).toMatch(
    /uses its window and its idempotency key.*without input/,
  );
  expect([calls, await kit.openItems()]).toEqual([[], []]);
});

test('a job that only ever runs with input may use both', async () => {
  @job({ name: 'job' })
  class Job {
    run = ({ window, idempotencyKey }) => window.to && idempotencyKey;
  }
  expect((await testJob(Job).runNow({ input: 1 })).outcome).toBe('succeeded');
});

async function backfillOf(world, from, to, options = {}) {
  const at = (minute) => new Date(Date.parse('2027-01-01T00:00Z') + minute * MINUTE);
  const result = world.client().backfill('job', { from: at(from), to: at(to), ...options });
  await world.advance(10_000);
  return result;
}

test('a backfill leaves out time that a later run has covered, unless it is asked for', async () => {
  const { world, calls } = await worldWith({}, ({ scheduledAt }) => {
    if (scheduledAt.getUTCMinutes() === 2 && calls.length === 2) throw new Error('no');
  });
  await world.advance(2.8 * MINUTE);
  expect(await backfillOf(world, 1, 3)).toMatchObject({ ticks: [], succeeded: 2, covered: 1 });
  expect(await backfillOf(world, 1, 3, { covered: true })).toMatchObject({
    covered: 0,
    outcomes: [{ rerun: true, window: { from: '2027-01-01T00:01:00Z', to: '2027-01-01T00:02:00Z' } }],
  });
});

test('a backfill of time that is not yet covered moves the window, and leaves no gap', async () => {
  const { world, calls } = await worldWith({});
  await world.advance(MINUTE);
  void world.operate('job', { type: 'pause', forMs: 3.4 * MINUTE });
  await world.advance(3 * MINUTE);
  await backfillOf(world, 3, 4);
  await world.advance(MINUTE);
  expect(calls.map(({ window }) => `${window.from?.getUTCMinutes()}-${window.to.getUTCMinutes()}`)).toEqual([
    'undefined-1',
    '1-3',
    '3-4',
    '4-5',
  ]);
});

test('except goes by the date in the zone of the job, and the next window covers those days', async () => {
  const kit = kitOf(() => {}, {
    schedule: '0 6 * * *',
    timezone: 'Asia/Tokyo',
    except: [' 2027-01-03', '2027-01-05 .. 2027-01-06'],
  });
  for (let day = 2; day <= 7; day++) await kit.tick();
  expect(kit.outcomes.map(({ outcome, note }) => note ?? outcome)).toEqual([
    'succeeded',
    '2027-01-03 is in except',
    'succeeded',
    '2027-01-05 is in except',
    '2027-01-06 is in except',
    'succeeded',
  ]);
  expect([(kit.windows[2].to - kit.windows[2].from) / HOUR, kit.alerts]).toEqual([72, []]);
});

test.each([
  ['2027-12-24..2027-12-26'],
  ['2027-12-24/2027-12-26'],
  ['2027-12-24 TO 2027-12-26\n'],
  [{ from: '2027-12-24', to: '2027-12-26' }],
])('except reads the range %j', (range) => {
  expect(settingsFor({ except: [range] }).except).toEqual([[21176, 21178]]);
});

test.each([
  ['24/12/2027', 'write a date as text'],
  [new Date(0), 'write a date as text'],
  ['2027-02-30', 'not a date'],
  ['2027-12-26..2027-12-24', 'the earlier one first'],
])('except refuses %j', (entry, words) => {
  expect(() => settingsFor({ except: [entry] })).toThrow(words);
});

test.each(KINDS)('%s that skips its repeat unseen gets no wider window', async (_, options) => {
  const calls = [];
  let mode = 'fine';
  const kit = kitOf((ctx) => {
    if (mode === 'maintenance' && ctx.scheduledAt.getUTCHours() === 2) return ctx.skip(mode);
    calls.push(`${hoursOf(ctx.window)} under ${hourOfKey(ctx.idempotencyKey)}`);
    if (mode === 'lost') throw new Error('ETIMEDOUT');
  }, options);
  for (mode of ['fine', 'lost', 'maintenance']) await kit.tick();
  expect(kit.health).toBe('unhealthy');
  mode = 'fine';
  await kit.tick();
  expect(calls.slice(1)).toEqual(['1-2 under 2', '1-2 under 2', '2-4 under 4']);
});

test.each([
  ['window', 'idempotencyKey'],
  ['idempotencyKey', 'window'],
])('reading the %s before continue and the %s after it counts as reading both', async (first, second) => {
  const calls = [];
  let isLost = false;
  const read = (ctx, name) => ({ [name]: name === 'window' ? hoursOf(ctx.window) : hourOfKey(ctx[name]) });
  const kit = kitOf((ctx) => {
    if (!ctx.progress) return ctx.continue(read(ctx, first));
    const { window, idempotencyKey } = { ...ctx.progress, ...read(ctx, second) };
    calls.push(`${window} under ${idempotencyKey}`);
    if (isLost) throw new Error('ETIMEDOUT');
  });
  for (isLost of [false, true, false]) await kit.tick();
  expect(calls.slice(1)).toEqual(['1-2 under 2', '1-2 under 2', '2-3 under 3']);
});

test('a tick gets no new time under a key that a backfill with a shorter window has used', () => {
  const state = { ...emptyState(), covered: { tick: tickKey({ at: 3 }), end: 3 } };
  moveWindow(
    { state },
    { tick: { at: 6, trigger: 'backfill', uncovered: true }, window: { from: 3, to: 5 } },
  );
  expect([6, 9].map((at) => ownWindow(state, { at, trigger: 'schedule' }))).toEqual([
    { from: 5, to: 5 },
    { from: 5, to: 9 },
  ]);
});

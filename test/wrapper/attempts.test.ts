import { describe, expect, test } from 'vitest';
import { HOUR, MINUTE, SECOND } from '../../lib/basics/time';
import { tickKey } from '../../lib/core/tick';
import { NonRetryableError } from '../../lib/job/errors';
import { START, World } from '../simulation/world';
import { worldWith } from '../support/world';

const ONCE = '1 0 * * *';
const ENDINGS = {
  failed: () => Promise.reject(new Error('no')),
  'timed-out': () => new Promise(() => {}),
  crashed: (_, process) => process.end(new Error('Out of memory')),
};

describe.each(Object.entries(ENDINGS))('a run that has %s', (outcome, code) => {
  test(`is not run again by Lambda's redelivery, and leaves no dead letter`, async () => {
    const { world, calls, outcomes } = await worldWith({ schedule: ONCE, timeout: '30s' }, code);
    await world.advance(HOUR);
    expect([calls.length, await outcomes(), world.deadLetters]).toEqual([1, [outcome], []]);
  });

  test('is retried with backoff, the same window and key, and a higher fence', async () => {
    const { world, calls } = await worldWith({ schedule: ONCE, timeout: '30s', retries: 5 }, code);
    await world.advance(HOUR);
    expect(calls.map(({ attempt }) => attempt)).toEqual([1, 2, 3, 4, 5, 6]);
    expect(
      new Set(calls.map(({ window, idempotencyKey }) => JSON.stringify([window, idempotencyKey]))).size,
    ).toBe(1);
    for (const [index, call] of calls.slice(1).entries()) {
      expect(call.at - calls[index].at).toBeGreaterThanOrEqual(10 * SECOND * 2 ** index - 1500);
      expect(call.fence).toBeGreaterThan(calls[index].fence);
    }
    expect([await world.history('job'), world.deadLetters]).toMatchObject([[{ outcome, attempts: 6 }], []]);
  });
});

test.each([
  [
    'a NonRetryableError',
    () => Promise.reject(new NonRetryableError('bad input')),
    'NonRetryableError: bad input',
  ],
  ['a continue that is not returned', (context) => void context.continue(1), /called but not returned/],
  [
    'a checkpoint with a Date',
    (context) => context.save({ since: new Date(0) }),
    /checkpoint of job 'job' .* is not JSON: 'since' is 1970/,
  ],
  ['a checkpoint with a Map', (context) => context.continue([new Map()]), /not JSON/],
  ['a checkpoint with NaN', (context) => context.continue({ total: Number.NaN }), /not JSON: 'total' is NaN/],
  ['no checkpoint', (context) => context.continue(undefined), /not JSON/],
  ['a huge checkpoint', (context) => context.save('x'.repeat(40_000)), /over the limit of 32768 bytes/],
])('%s fails the run with no retry', async (_, code, error) => {
  const { world } = await worldWith({ schedule: ONCE, retries: 3 }, code);
  await world.advance(10 * MINUTE);
  expect(await world.history('job')).toMatchObject([
    { outcome: 'failed', attempts: 1, error: expect.stringMatching(error) },
  ]);
});

test.each([[undefined], [null], ['text'], [Object.create(null)]])(
  'throwing %j is a failure like any other',
  async (thrown) => {
    const { world, outcomes } = await worldWith({ schedule: ONCE }, () => Promise.reject(thrown));
    await world.advance(MINUTE);
    expect(await outcomes()).toEqual(['failed']);
  },
);

test('returning after the signal aborted is no success, and the window stays open', async () => {
  const { world, outcomes } = await worldWith({ schedule: ONCE }, (context, process) =>
    process.clock.sleep(HOUR, context.signal),
  );
  await world.advance(10 * MINUTE);
  expect([await outcomes(), world.state('job').covered]).toEqual([['timed-out'], undefined]);
});

describe('a long job', () => {
  const minutes =
    (total, onMinute = (_minute, _context) => {}) =>
    async (context, process) => {
      for (let minute = context.progress ?? 0; minute < total; minute++) {
        if (context.remainingMs() < 2 * MINUTE) return context.continue(minute);
        await process.clock.sleep(MINUTE);
        onMinute(minute, context);
        await context.save(minute + 1);
      }
    };

  test('that is hourly and takes 70 minutes stays busy, past the limit on hops', async () => {
    const { world, calls } = await worldWith({ schedule: '1 0,1 * * *' }, minutes(70));
    await world.advance(2 * HOUR);
    expect(await world.history('job')).toMatchObject([
      { outcome: 'succeeded', attempts: 1 },
      { reason: 'overlap', holder: { tick: tickKey({ at: +calls[0].scheduledAt }) } },
    ]);
    expect(calls).toHaveLength(24);
    expect(calls.every(({ fence }, index) => index === 0 || fence > calls[index - 1].fence)).toBe(true);
  });

  test('is retried from its last checkpoint, and the next run starts afresh', async () => {
    const done = [];
    const code = minutes(10, (minute, { attempt }) => {
      if (minute === 7 && attempt === 1) throw new Error('no');
      done.push(minute);
    });
    const { world } = await worldWith({ schedule: '1 0,1 * * *', retries: 1 }, code);
    await world.advance(2 * HOUR);
    expect(done.join('')).toBe('0123456789'.repeat(2));
  });

  test('times out at maxDuration', async () => {
    const { world } = await worldWith({ schedule: ONCE, maxDuration: '20m' }, minutes(70));
    await world.advance(2 * HOUR);
    const [{ outcome, error, startedAt, endedAt }] = await world.history('job');
    expect([outcome, error, Math.round((endedAt - startedAt) / MINUTE)]).toEqual([
      'timed-out',
      'The attempt passed its maxDuration of 20m.',
      20,
    ]);
  });
});

test('replace aborts the open run, and the new tick starts only after its process has ended', async () => {
  const events = [];
  const { world, calls } = await worldWith(
    { schedule: '1,2 0 * * *', overlap: 'replace', retries: 2 },
    async (context, process, child) => {
      void child.dead.then(() => events.push('dead'));
      await process.clock.sleep(events.push('start') === 1 ? 4 * MINUTE : 0, context.signal);
    },
  );
  await world.advance(2 * MINUTE);
  expect(await world.history('job')).toMatchObject([
    { outcome: 'cancelled', holder: { tick: '2027-01-01T00:02:00.000Z' } },
    { outcome: 'succeeded', attempts: 1 },
  ]);
  expect(events).toEqual(['start', 'dead', 'start', 'dead']);
  expect(calls[0].signal.reason.message).toMatch(/replaced by a newer tick/);
});

test('an assertion that fails in job code fails the test, whatever the retries', async () => {
  const { world } = await worldWith({ schedule: ONCE, retries: 2 }, ({ attempt }) => expect(attempt).toBe(2));
  await expect(world.advance(2 * MINUTE)).rejects.toThrow(/expected 1 to be 2/);
});

test('a process that cannot be killed ends the runtime, and keeps the job busy until the lease lapses', async () => {
  const { world, calls } = await worldWith({ timeout: '90s' }, (_context, _process, child) => {
    child.unkillable = calls.length === 1;
  });
  await world.advance(3 * MINUTE);
  expect(await world.history('job')).toMatchObject([
    { outcome: 'succeeded', note: expect.stringContaining('could not kill a stuck process') },
    { reason: 'overlap' },
    { outcome: 'succeeded' },
  ]);
  expect(
    await world.invocations.findLast(({ process }) => process.deadline < START + 3 * MINUTE).process.ended,
  ).toEqual(new Error('Exited'));
});

test('a context that has outlived its invocation saves nothing', async () => {
  const { world, calls } = await worldWith({ schedule: ONCE });
  await world.advance(MINUTE);
  expect(calls[0].signal.aborted).toBe(true);
  await expect(calls[0].save(1)).rejects.toThrow(/no longer holds its lease/);
});

describe('a named lock', () => {
  async function rivals(options, codes) {
    const world = new World();
    const spans = [];
    const jobs = Object.entries(codes).map(([name, code]) => ({
      options: { name, schedule: '5 0 * * *', lock: 'warehouse', ...options },
      run: (context, process) => spans.push(name) && code(context, process),
    }));
    await world.deploy(jobs);
    await world.advance(2 * HOUR);
    return { spans, histories: await Promise.all(jobs.map(({ options }) => world.history(options.name))) };
  }
  const inParts = (parts) => async (context, process) => {
    await process.clock.sleep(4 * MINUTE);
    const done = (context.progress ?? 0) + 1;
    return done < parts ? context.continue(done) : undefined;
  };

  test('makes the loser wait, and is kept across the invocations of an attempt', async () => {
    const { spans, histories } = await rivals({}, { backup: inParts(3), vacuum: inParts(3) });
    expect(spans.join(' ')).toMatch(/^(\w+) \1 \1 (\w+) \2 \2$/);
    expect(histories).toMatchObject(Array(2).fill([{ outcome: 'succeeded', attempts: 1 }]));
  });

  test('is waited for only within maxDelay, and the skip names its holder', async () => {
    const { histories } = await rivals({ maxDelay: '5m' }, { backup: inParts(3), vacuum: inParts(3) });
    expect(histories.flat().filter(({ outcome }) => outcome === 'skipped')).toMatchObject([
      { reason: 'expired', note: expect.stringMatching(/lock 'warehouse' is held by job \w+, tick/) },
    ]);
  });

  test('through withLock gives the value, or who holds it, or waits', async () => {
    const results = {};
    const code =
      (delayMs, options) =>
      async ({ job, withLock }, process) => {
        await process.clock.sleep(delayMs);
        results[job] = await withLock(
          'set',
          ({ fence }) => process.clock.sleep(MINUTE).then(() => fence),
          options,
        );
      };
    await rivals(
      { lock: undefined },
      { first: code(0), hasty: code(SECOND), patient: code(SECOND, { wait: '2m' }) },
    );
    expect(results.hasty).toMatchObject({
      acquired: false,
      holder: { job: 'first', fence: results.first.value },
    });
    expect(results.patient.value).toBeGreaterThan(results.first.value);
  });

  test(`that is the job's own can be asked for again`, async () => {
    const results = [];
    await rivals({}, { only: async ({ withLock }) => results.push(await withLock('Warehouse', () => 7)) });
    expect(results).toEqual([{ acquired: true, value: 7 }]);
  });
});

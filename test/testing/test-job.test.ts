import { setTimeout } from 'node:timers/promises';
import { type JobContext, job } from 'onetick';
import { testJob } from 'onetick/testing';
import { expect, test, vi } from 'vitest';
import { CacheWarmer } from '../../lambdas/cache-warmer';
import { RepoMirror } from '../../lambdas/repo-mirror';

const at = (time) => new Date(`2027-01-01T${time}Z`);

@job({ name: 'report', schedule: '*/5 * * * *', timeout: '10m' })
class Report {
  readonly #send;

  constructor(send = async (_context: JobContext) => {}) {
    this.#send = send;
  }

  async run(context: JobContext) {
    context.log.info('sending', { big: 1n });
    await this.#send(context);
  }
}

test('ticks, again and late, with their windows and logs', async () => {
  const send = vi.fn();
  const kit = testJob(new Report(send));
  expect(await kit.tick()).toMatchObject({ outcome: 'succeeded', scheduledAt: at('00:05') });
  await kit.tick(at('00:15'));
  await kit.tick(at('00:05'));
  expect(await kit.tick('2027-01-01T00:10:00Z')).toMatchObject({ reason: 'superseded', holder: at('00:15') });
  expect(send).toHaveBeenCalledTimes(2);
  expect(kit.windows).toEqual([
    { from: undefined, to: at('00:05') },
    { from: at('00:05'), to: at('00:15') },
  ]);
  expect(kit.logs[0]).toMatchObject({
    message: 'sending',
    data: { big: '1' },
    job: 'report',
    tick: '2027-01-01T00:05:00.000Z',
    fence: expect.any(Number),
  });
});

test('two ticks overlap', async () => {
  const kit = testJob(Report, { overlap: 'reschedule' });
  const first = await kit.start();
  expect(await first.overlap()).toBeUndefined();
  await first.finish();
  expect(kit.outcomes).toMatchObject([
    { scheduledAt: at('00:05'), outcome: 'succeeded' },
    { scheduledAt: at('00:10'), outcome: 'succeeded' },
  ]);
});

test('two ticks overlap even if the timeout is shorter than the interval', async () => {
  const first = await testJob(Report, { schedule: '@daily' }).start();
  expect(await first.overlap()).toMatchObject({ reason: 'overlap', holder: first.context.scheduledAt });
});

test.each([
  ['timeOut', 'timed-out', 'TimeoutError'],
  ['cancel', 'cancelled', 'AbortError'],
])('%s aborts the signal', async (ending, outcome, name) => {
  const run = await testJob(new Report(() => new Promise(() => {}))).start();
  expect(await run[ending]()).toMatchObject({ outcome });
  expect(run.context.signal.reason.name).toBe(name);
});

test('a crash before the outcome is recorded leads to a retry with the same key', async () => {
  const keys = [];
  const kit = testJob(new Report(async ({ idempotencyKey }) => keys.push(idempotencyKey)), { retries: 1 });
  expect(await (await kit.start()).crash()).toMatchObject({ outcome: 'succeeded', attempts: 2 });
  expect(keys).toEqual(Array(2).fill('test/report/2027-01-01T00:05:00Z'));
});

test('a failure reports its error, and code that hangs is timed out', async () => {
  expect(await testJob(new Report(() => Promise.reject(new RangeError('no')))).tick()).toMatchObject({
    outcome: 'failed',
    error: 'RangeError: no',
  });
  expect(await testJob(new Report(() => new Promise(() => {})), { patience: '20ms' }).tick()).toMatchObject({
    outcome: 'timed-out',
  });
});

test('a manual run takes the window up to now, and missed ticks show on request', async () => {
  const kit = testJob(Report, { detectMissed: true });
  await kit.advance('12m');
  await kit.runNow();
  expect(kit.outcomes).toMatchObject([
    { outcome: 'missed' },
    { trigger: 'manual', window: { to: at('00:12') } },
  ]);
});

test('a monthly job and a rate get their next ticks', async () => {
  for (const [schedule, second] of [
    ['@monthly', '2027-03-01T00:00Z'],
    ['rate(7 minutes)', '2027-01-01T00:14Z'],
  ]) {
    const kit = testJob(Report, { schedule });
    await kit.tick();
    expect((await kit.tick()).scheduledAt).toEqual(new Date(second));
  }
});

test(`it works under a test's fake timers`, async ({ onTestFinished }) => {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  expect(await testJob(Report).tick()).toMatchObject({ outcome: 'succeeded' });
});

test('what is not a job, or not a time, is refused', async () => {
  expect(() => testJob(class Plain {})).toThrow(/Plain is not a job/);
  await expect(testJob(Report).tick('2027-01-01 09:00')).rejects.toThrow(/with its offset/);
});

test('the cache warmer example continues across invocations, and warms each page once', async () => {
  const warmer = new CacheWarmer();
  const kit = testJob(warmer);
  const warm = vi.spyOn(warmer, 'warm').mockImplementation(() => kit.elapse('400ms'));
  expect(await kit.tick()).toMatchObject({ outcome: 'succeeded', attempts: 1 });
  expect(warm.mock.calls.map(([page]) => page)).toEqual([...Array(30).keys()]);
  expect(new Set(warm.mock.calls.map(([, signal]) => signal)).size).toBe(3);
});

test('the mirror example steps over a set that another worker holds', async () => {
  const mirror = new RepoMirror();
  const sync = vi.spyOn(mirror, 'sync').mockResolvedValue();
  const kit = testJob(mirror);
  await kit.holdLock('mirror/alpine');
  await kit.tick();
  expect(sync.mock.calls.map(([set]) => set)).toEqual(['debian', 'fedora']);
  expect(kit.logs).toMatchObject([{ data: { by: { host: 'another-host' } } }]);
});

test('close is called after each run, whose instance is then dropped, and its error fails the run', async () => {
  const events = [];
  @job({ name: 'closing', schedule: '@hourly' })
  class Closing {
    constructor() {
      events.push('new');
    }
    run({ lambda }) {
      events.push(lambda.functionName);
    }
    async close() {
      await setTimeout(20);
      if (events.push('close') > 3) throw new Error('not flushed');
    }
  }
  const kit = testJob(Closing);
  expect([await kit.tick(), await kit.tick()]).toMatchObject([
    { outcome: 'succeeded' },
    { error: 'In close(): Error: not flushed' },
  ]);
  expect(events).toEqual(['new', 'closing', 'close', 'new', 'closing', 'close']);
});

test('the kit shows health, and what notify would send', async () => {
  @job({ name: 'broken', schedule: '@daily' })
  class Broken {
    run() {
      throw new Error('no disk');
    }
  }
  const kit = testJob(Broken);
  expect(kit.health).toBe('new');
  await kit.tick();
  expect([kit.health, kit.alerts]).toEqual([
    'unhealthy',
    [{ subject: 'broken is unhealthy (test)', text: expect.stringContaining('Error: no disk') }],
  ]);
});

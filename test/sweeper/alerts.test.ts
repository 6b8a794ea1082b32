import { expect, test } from 'vitest';
import { DAY, HOUR, MINUTE, SECOND } from '../../lib/basics/time';
import { readStatus } from '../../lib/client/status';
import { OUTCOMES } from '../../lib/core/outcome';
import { jobKey } from '../../lib/store/format';
import { World } from '../simulation/world';
import { worldWith } from '../support/world';

const fails = () => Promise.reject(new Error('fetch failed', { cause: new Error('ECONNREFUSED') }));
const ONCE = { schedule: '1 0 1 1 *' };

async function fleet(count, options, run, asked = {}) {
  const world = new World();
  const names = Array.from({ length: count }, (_, index) => `job-${index}`);
  await world.deploy(names.map((name) => ({ options: { name, ...options }, run, asked })));
  return { world, names };
}

test('an alert has the job, tick, error, cause and next command, and is repeated daily', async () => {
  const { world } = await worldWith(ONCE, fails);
  await world.advance(MINUTE);
  expect(world.posted.topic).toMatchObject([
    {
      subject: 'job is unhealthy (sim)',
      text: [
        'job is unhealthy. The trouble began at 2027-01-01T00:01:10Z.',
        'Tick 2027-01-01T00:01:00Z failed: Error: fetch failed; caused by Error: ECONNREFUSED',
        'Next: onetick logs job --tick 2027-01-01T00:01:00Z --stack sim',
      ].join('\n'),
    },
  ]);
  for (let hour = 0; hour < 50; hour++) await world.skipAhead(HOUR);
  expect(world.posted.topic.slice(1).map(({ text }) => text)).toEqual(
    Array(2).fill(expect.stringMatching(/^job is still unhealthy.*ECONNREFUSED/s)),
  );
});

test.each([
  ['a lost sandbox', 'crashed: The sandbox was lost', 0],
  ['a missed tick', 'never delivered by Scheduler', 1],
])('%s is told', async (_, words, lostTick) => {
  const { world } = await worldWith(ONCE, (_context, process) => new Promise(() => process.end()));
  world.faults.lostTick = lostTick;
  await world.advance(8 * MINUTE);
  expect(world.posted.webhook).toMatchObject([{ text: expect.stringContaining(words) }]);
});

test('a job with alarm: false tells nobody', async () => {
  const { world } = await worldWith({ alarm: false }, fails);
  await world.advance(5 * MINUTE);
  expect([world.state('job').health.faults[0].kind, world.posted.topic]).toEqual(['failed', []]);
});

test('70 jobs that fail together make a few messages, which name them all and hide no odd error', async () => {
  const { world, names } = await fleet(70, { schedule: '* * * * *' }, ({ job }) =>
    job === 'job-69' ? Promise.reject(new Error('the odd one')) : fails(),
  );
  world.faults.slowScheduler = 1;
  await world.advance(10 * MINUTE);
  const texts = world.posted.topic.map(({ text }) => text);
  expect(texts.length).toBeLessThanOrEqual(3);
  expect(Math.max(...texts.map(({ length }) => length))).toBeLessThan(4000);
  expect(new Set(texts.join().match(/job-\d+/g))).toEqual(new Set(names));
  expect(texts.join()).toContain('the odd one');
});

test('a delivery that fails is retried, shows in status, stops the heartbeat, and repeats nothing elsewhere', async () => {
  const { world } = await worldWith(ONCE, fails);
  world.faults.webhookDown = 1;
  await world.advance(MINUTE);
  world.lines = [];
  await world.advance(20 * MINUTE);
  expect((await readStatus(world.table)).sweeper.undelivered).toMatch(/by webhook.*503/);
  expect(world.lines.filter(({ Sweeps }) => Sweeps)).toEqual([]);
  world.faults = {};
  await world.advance(2 * MINUTE);
  expect([world.posted.topic.length, world.posted.webhook.length]).toEqual([1, 1]);
  expect([(await readStatus(world.table)).sweeper.undelivered, world.state('job').health.alerts]).toEqual([
    undefined,
    undefined,
  ]);
});

test('a job whose item cannot be read is told once, and so is its repair', async () => {
  const { world } = await worldWith(ONCE);
  await world.advance(MINUTE);
  const item = world.table.peek(jobKey('job'));
  await world.table.putMany([{ ...item, format: 99 }]);
  await world.advance(30 * MINUTE);
  await world.table.putMany([item]);
  await world.advance(10 * MINUTE);
  expect(world.posted.topic).toMatchObject([
    { text: expect.stringContaining('has format 99') },
    { subject: 'job is well again (sim)' },
  ]);
});

test('only the outcomes that a rule asks for are published', async () => {
  let count = 0;
  const { world } = await fleet(1, { schedule: '* * * * *' }, () => ++count % 2 || fails(), {
    publishes: ['failed'],
  });
  await world.advance(5 * MINUTE);
  expect(world.posted.events).toMatchObject(
    [2, 4].map((minute) => ({
      namespace: 'sim',
      job: 'job-0',
      outcome: 'failed',
      scheduledAt: `2027-01-01T00:0${minute}:00Z`,
    })),
  );
});

test('after ten hours without EventBridge, every outcome is published once, and the item stayed small', async () => {
  const { world } = await fleet(1, { schedule: '* * * * *' }, () => {}, { publishes: OUTCOMES });
  world.faults.eventsDown = 1;
  await world.advance(10 * HOUR);
  expect(JSON.stringify(world.state('job-0')).length).toBeLessThan(4000);
  world.faults = {};
  await world.advance(5 * MINUTE);
  expect(world.posted.events.map(({ tick }) => tick)).toEqual(
    (await world.history('job-0')).map(({ tick }) => tick),
  );
});

test('no function sleeps while ticks settle', async () => {
  const starts = [];
  const { world } = await fleet(20, { schedule: '* * * * *' }, ({ scheduledAt }) =>
    starts.push(world.time.now - scheduledAt),
  );
  await world.advance(31 * SECOND);
  expect(world.invocations.filter(({ process }) => process.isAlive)).toEqual([]);
  await world.advance(2.5 * MINUTE);
  expect([
    starts.length,
    Math.floor(Math.min(...starts) / SECOND),
    Math.floor(Math.max(...starts) / SECOND),
  ]).toEqual([60, 10, 10]);
});

test('an idle function is woken well within the 14 days after which Lambda would make it inactive', async () => {
  const { world, calls } = await worldWith({ schedule: '0 0 1 6 *' });
  const times = [world.time.now];
  for (let day = 0; day < 40; day++) {
    await world.skipAhead(DAY);
    if (world.invocations.splice(0).length > 0) times.push(world.time.now);
  }
  const gaps = times.slice(1).map((at, index) => (at - times[index]) / DAY);
  expect([gaps.length >= 6, gaps.every((days) => days >= 5 && days <= 7), calls]).toEqual([true, true, []]);
});

test(`a dead letter of Scheduler's can be sent to the function as it is`, async () => {
  const { world, calls } = await worldWith({ schedule: '0 0 1 1 *' });
  const tick = { onetick: 1, type: 'tick', job: 'job', scheduledAt: '2027-01-01T00:00:00Z', kind: 'cron' };
  void world.send('job', { FunctionName: 'job', InvocationType: 'Event', Payload: JSON.stringify(tick) });
  await world.advance(5 * MINUTE);
  expect([calls.length, world.deadLetters]).toEqual([1, []]);
});

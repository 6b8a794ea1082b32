import { expect, test } from 'vitest';
import { MINUTE, SECOND } from '../../lib/basics/time';
import { World } from '../simulation/world';

async function urlJob(options, behave, others = []) {
  const world = new World();
  const job = {
    options: { name: 'job', schedule: '* * * * *', timeout: '20s', maxDuration: '150s', ...options },
    asked: { runsOn: 'url' },
  };
  await world.deploy([job, ...others]);
  world.sweep();
  const { calls } = world.endpoint;
  world.endpoint.behave = () => (calls.length === 0 ? behave : { ms: SECOND });
  const outcomes = async () => (await world.history('job')).map(({ outcome, reason }) => reason ?? outcome);
  const ask = async (call) => (await Promise.all([call(world.client()), world.advance(5 * SECOND)]))[0];
  return { world, calls, outcomes, ask };
}

test.each([
  ['a timeout', { ms: 140 * SECOND }, 'timed-out'],
  ['a broken connection', { ms: 140 * SECOND, breaksAfterMs: SECOND }, 'failed'],
  [`a gateway's timeout`, { ms: 140 * SECOND, status: 504, answersAfterMs: SECOND }, 'failed'],
])('after %s the job and its lock stay busy for maxDuration', async (_, behave, outcome) => {
  const starts = [];
  const rival = {
    options: { name: 'rival', schedule: '2 * * * *', lock: 'ledger' },
    run: () => starts.push(world.time.now),
  };
  const { world, calls, outcomes, ask } = await urlJob({ lock: 'ledger' }, behave, [rival]);
  await world.advance(90 * SECOND);
  expect((await ask((client) => client.job('job'))).run).toMatchObject({
    state: 'unanswered',
    note: expect.stringContaining('stays busy until 2027-01-01T00:03:41Z'),
  });
  expect(world.state('job').health.told).toMatchObject({ type: 'unhealthy', kinds: ['unanswered'] });
  await world.advance(3 * MINUTE);
  expect(await outcomes()).toEqual([outcome, 'overlap', 'overlap', 'succeeded']);
  expect(starts[0] - calls[0].from).toBeGreaterThanOrEqual(150 * SECOND);
  expect(starts[0] - calls[0].from).toBeLessThan(155 * SECOND);
});

test.each([
  ['a refused connection', { ms: undefined }],
  ['an error', { ms: SECOND, status: 500 }],
])('after %s the job is free at once', async (_, behave) => {
  const { world, outcomes } = await urlJob({}, behave);
  await world.advance(50 * SECOND);
  expect([await outcomes(), world.state('job').run]).toEqual([['failed'], undefined]);
});

test('a cancel waits for the endpoint, unless it is forced', async () => {
  const { world, outcomes, ask } = await urlJob({}, { ms: 140 * SECOND });
  await world.advance(42 * SECOND);
  await ask((client) => client.cancel('job'));
  expect((await ask((client) => client.cancel('job'))).busyUntil).toBe('2027-01-01T00:03:41Z');
  expect(await outcomes()).toEqual([]);
  await ask((client) => client.cancel('job', { force: true }));
  expect(await world.history('job')).toMatchObject([
    { outcome: 'cancelled', note: expect.stringContaining('freed by force') },
  ]);
});

test.each([0, 1])('with %i retries, nothing is sent before Retry-After', async (retries) => {
  const { world, calls } = await urlJob(
    { retries },
    { ms: SECOND, status: 429, headers: { 'retry-after': '200' } },
  );
  await world.advance(5 * MINUTE);
  expect(calls[1].from - calls[0].to).toBeGreaterThanOrEqual(200 * SECOND);
  expect(calls[1].from - calls[0].to).toBeLessThan(203 * SECOND);
});

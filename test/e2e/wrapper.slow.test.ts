// The synthesised bundles, in real processes, on a DynamoDB engine behind a faulty proxy.

import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { afterAll, describe, expect, test } from 'vitest';
import { floorTo, MINUTE, SECOND } from '../../lib/basics/time';
import { wakeMessage } from '../../lib/core/messages';
import { tickKey } from '../../lib/core/tick';
import { jobKey } from '../../lib/store/format';
import { deploy, minutesAgo, tracedJobs } from '../support/deployment';
import { project } from '../support/project';
import { synth } from '../support/synth';
import { until } from '../support/wait';

const root = project({
  'lambdas/jobs.ts': tracedJobs({
    racing: [{}, 'await gate()'],
    repeated: [{ overlap: 'reschedule' }],
    dropped: [{}],
    skewed: [{ timeout: '1m' }, 'await gate()'],
    blocking: [{ timeout: '1m' }, `while (!existsSync(process.env.GATES + '/blocking.open'));`],
    killed: [{ timeout: '5s' }, 'await gate()'],
    stale: [
      { timeout: '1m' },
      `if (window.to < Date.now() - 5 * 60_000) await sleep(500); else await gate()`,
    ],
    down: [{}],
    slow: [
      { timeout: '4s' },
      `if (!existsSync(process.env.GATES + '/slow.open')) { await sleep(6000); trace('resumed'); }`,
    ],
    chained: [{ overlap: 'reschedule' }, 'await gate()'],
    console: [{}],
    managed: [{}],
    throwing: [{}, `throw new RangeError('out of range')`],
  }),
  'skew.cjs': `
    const Real = Date, skew = () => Number(require('node:fs').readFileSync(process.env.GATES + '/skew', 'utf8'));
    globalThis.Date = class extends Real {
      constructor(...args) { args.length ? super(...args) : super(Real.now() + skew()); }
      static now() { return Real.now() + skew(); }
    };`,
});
const ENV = {
  skewed: { NODE_OPTIONS: `--require ${JSON.stringify(join(root, 'skew.cjs'))}` },
  managed: { AWS_LAMBDA_INITIALIZATION_TYPE: 'lambda-managed-instances' },
};
const aws = await deploy(synth(root).local, { envFor: (job) => ENV[job] });
afterAll(aws.stop);

const { outcomes } = aws;
const started = (job, count = 1) => until(() => aws.trace(job, 'start')[count - 1]);
const lapsed = async (job) => setTimeout((await aws.state(job)).lease.expiresAt - Date.now() + 100);

test('50 racing ticks make one run, and each skip names it', async () => {
  // Dated ahead of the run's start or just behind it: ticks that are on time, not an outage's backlog.
  const now = floorTo(Date.now(), SECOND) + 20 * SECOND;
  const deliver = async (index) => {
    while ((await aws.tick('racing', now - index, 'rate')).error);
  };
  const ticks = Array.from({ length: 50 }, (_, index) => deliver(index));
  await until(async () => (await aws.history('racing')).length === 49, 110_000);
  aws.open('racing');
  await Promise.all(ticks);

  const [run, ...others] = aws.trace('racing', 'start');
  const holder = { tick: tickKey({ at: run.tick }), fence: run.fence };
  expect(others).toEqual([]);
  expect((await aws.history('racing')).filter(({ reason }) => reason === 'overlap')).toMatchObject(
    Array(49).fill({ holder }),
  );
  expect(aws.lines('racing').filter(({ reason }) => reason === 'overlap')).toMatchObject(
    Array(49).fill({ holder: holder.tick, holderFence: holder.fence, Skips: 1 }),
  );
});

describe.concurrent('one job each', () => {
  test('a tick delivered again after it finished, and after later ones, does not run again', async () => {
    for (const ago of [9, 9, 8, 7, 6, 9, 7]) await aws.tick('repeated', minutesAgo(ago) + ago * SECOND);
    expect(aws.trace('repeated', 'start').map(({ tick }) => tick)).toEqual([9, 8, 7, 6].map(minutesAgo));
    expect(new Set(aws.trace('repeated').map(({ pid }) => pid)).size).toBe(1);
  });

  test('writes that are applied but whose replies are dropped make one run', async () => {
    const seen = new Set();
    aws.proxy.rules.add(
      ({ caller, action, text }) =>
        caller === 'dropped' && action === 'PutItem' && !seen.has(text) && seen.add(text) && 'drop-reply',
    );
    expect([await aws.tick('dropped', minutesAgo(2)), await aws.tick('dropped', minutesAgo(2))]).toEqual([
      {},
      {},
    ]);
    expect([seen.size, aws.trace('dropped', 'start').length, await outcomes('dropped')]).toEqual([
      2,
      1,
      ['succeeded'],
    ]);
  });

  test('runner clocks 3 minutes off either way cause no takeover', async () => {
    const skew = (minutes) => writeFileSync(join(aws.workDir, 'skew'), String(minutes * MINUTE));
    skew(-3);
    const holder = aws.tick('skewed', minutesAgo(1));
    await started('skewed');
    for (const [ago, minutes] of [
      [2, 3],
      [3, 0],
      [4, -3],
    ]) {
      skew(minutes);
      await aws.tick('skewed', minutesAgo(ago));
    }
    aws.open('skewed');
    await holder;
    expect(await outcomes('skewed')).toEqual(['overlap', 'overlap', 'overlap', 'succeeded']);
  });

  test('a job that blocks the event loop keeps its lease', async () => {
    const holder = aws.tick('blocking', minutesAgo(1));
    await started('blocking');
    await setTimeout(13 * SECOND);
    await aws.tick('blocking', minutesAgo(2));
    aws.open('blocking');
    await holder;
    expect(await outcomes('blocking')).toEqual(['overlap', 'succeeded']);
  });

  test('a killed holder does not wedge the job', async () => {
    const holder = aws.tick('killed', minutesAgo(2));
    process.kill((await started('killed')).sandbox, 'SIGKILL');
    expect((await holder).error).toMatch(/SIGKILL/);
    aws.open('killed');
    await lapsed('killed');
    await aws.tick('killed', minutesAgo(1));
    expect(await outcomes('killed')).toEqual(['crashed', 'succeeded']);
  });

  test(`a stale holder's release changes nothing`, async () => {
    const stale = aws.tick('stale', minutesAgo(9));
    const { sandbox: pid } = await started('stale');
    process.kill(pid, 'SIGSTOP');
    // As if the stopped sandbox had outlived its lease.
    const { item } = await aws.table.get(jobKey('stale'));
    item.run.phase.lease.expiresAt = 0;
    await aws.table.putMany([item]);
    const successor = aws.tick('stale', minutesAgo(0));
    await started('stale', 2);
    const before = await aws.state('stale');
    process.kill(pid, 'SIGCONT');
    await stale;
    expect(await aws.state('stale')).toEqual(before);
    aws.open('stale');
    await successor;
    expect(await outcomes('stale')).toEqual(['crashed', 'succeeded']);
  });

  test('with DynamoDB down or hanging, no job code runs, and that is an error', async () => {
    for (const fault of [
      () => 'refuse',
      () => new Promise(() => {}),
      ({ action }) => action === 'PutItem' && 'throttle',
    ]) {
      const rule = (call) => call.caller === 'down' && fault(call);
      aws.proxy.rules.add(rule);
      expect((await aws.tick('down', minutesAgo(1))).error).toMatch(/Cannot update 'job#down'/);
      aws.proxy.rules.delete(rule);
    }
    expect([aws.trace('down'), await outcomes('down')]).toEqual([[], []]);
  });

  test('a timed-out job never resumes in a warm sandbox', async () => {
    expect(await aws.tick('slow', minutesAgo(2))).toEqual({});
    aws.open('slow');
    await aws.tick('slow', minutesAgo(1));
    expect(await outcomes('slow')).toEqual(['timed-out', 'succeeded']);
    const trace = aws.trace('slow');
    expect(trace.map(({ event }) => event)).toEqual(['start', 'start', 'end']);
    expect(trace[1].pid).not.toBe(trace[0].pid);
  });

  test('rescheduled ticks are handed over in time order, with windows that tile', async () => {
    const holder = aws.tick('chained', minutesAgo(5));
    await started('chained');
    for (const ago of [2, 4, 3]) await aws.tick('chained', minutesAgo(ago));
    aws.open('chained');
    await holder;
    await started('chained', 4);
    const edges = [undefined, ...[5, 4, 3, 2].map((ago) => new Date(minutesAgo(ago)).toISOString())];
    expect(aws.trace('chained', 'start').map(({ window }) => window)).toEqual(
      edges.slice(1).map((to, index) => ({ from: edges[index], to })),
    );
  });

  test('an event that is not a tick is refused, and DynamoDB is not called', async () => {
    const tick = { onetick: 1, type: 'tick', job: 'console', scheduledAt: '<aws.scheduler.scheduled-time>' };
    const refusals = [
      [{}, /not a tick.*onetick run console/],
      [null, /not a tick/],
      [tick, /scheduledAt must be/],
      [{ ...tick, onetick: 2 }, /format 1/],
      [wakeMessage('other', 0), /another job/],
    ];
    for (const [event, message] of refusals)
      expect((await aws.cloud.lambda.invoke(aws.nameOf('console'), event)).error).toMatch(message);
    expect(aws.proxy.calls.filter(({ caller }) => caller === 'console')).toEqual([]);
  });

  test('Lambda Managed Instances are refused', async () => {
    expect((await aws.tick('managed', minutesAgo(1))).error).toMatch(/Managed Instances/);
  });

  test(`a failure logs a stack that points into the job's source`, async () => {
    await aws.tick('throwing', minutesAgo(1));
    const { stack } = await until(() => aws.lines('throwing').find((line) => line.stack));
    expect(stack).toMatch(/^RangeError: out of range\n\s+at Job\d+\.run \(.*lambdas\/jobs\.ts:\d+:\d+\)/);
  });
});

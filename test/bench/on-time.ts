import { setTimeout } from 'node:timers/promises';
import { SECOND } from '../../lib/basics/time';
import { OnetickClient } from '../../lib/client/client';
import { deploy, tracedJobs } from '../support/deployment';
import { project } from '../support/project';
import { synth } from '../support/synth';
import { until } from '../support/wait';
import { median, report } from './measure';

const DEFAULT = { settle: undefined };
const JOBS = {
  hourly: [{ ...DEFAULT, schedule: '@hourly' }],
  requested: [{ ...DEFAULT, schedule: undefined }],
  waiting: [{ ...DEFAULT, overlap: 'reschedule' }, 'await gate()'],
  retried: [{ ...DEFAULT, retries: 3 }, `if (attempt < 4) throw new Error('no')`],
  continued: [DEFAULT, 'if ((ctx.progress ?? 0) < 30) return ctx.continue((ctx.progress ?? 0) + 1)'],
  poll: [{ ...DEFAULT, schedule: '*/10 * * * * *' }],
};

const spread = (values) => ({
  count: values.length,
  'median ms': median(values),
  'worst ms': Math.max(...values),
});

/** The sweeper runs once, to register the jobs, and is then down. */
export async function benchOnTime() {
  const aws = await deploy(synth(project({ 'lambdas/jobs.ts': tracedJobs(JOBS) })).local);
  await aws.sweep();
  const starts = (job, count) =>
    until(() => aws.trace(job, 'start').length >= count && aws.trace(job, 'start'), 300 * SECOND);
  const perSecond = (runs) => ({
    'runs a second': ((runs.length - 1) * SECOND) / (runs.at(-1).ms - runs[0].ms),
  });
  const settledAgo = (seconds) => Date.now() - (20 + seconds) * SECOND;

  const client = new OnetickClient({ table: aws.table.name, clientConfig: { endpoint: aws.cloud.endpoint } });
  for (let count = 0; count < 50; count++) await client.run('requested');
  const requested = perSecond(await starts('requested', 50));
  void aws.tick('waiting', settledAgo(100), 'rate');
  await starts('waiting', 1);
  for (let count = 60; count > 0; count--) await aws.tick('waiting', settledAgo(count), 'rate');
  aws.open('waiting');
  const waiting = perSecond((await starts('waiting', 61)).slice(1));
  report('Draining', { '50 requested runs': requested, '60 waiting ticks': waiting });

  await aws.tick('continued', settledAgo(0), 'rate');
  const invocations = await starts('continued', 31);
  await aws.tick('poll', Date.now(), 'seconds');
  await aws.tick('retried', settledAgo(0), 'rate');
  await aws.tick('hourly', Math.floor(Date.now() / SECOND) * SECOND, 'rate');
  const retryTimes = new Set();
  while (aws.trace('retried', 'start').length < 4) {
    retryTimes.add((await aws.state('retried')).run?.phase.at);
    await setTimeout(SECOND);
  }
  const retries = aws.trace('retried', 'start').slice(1);
  const lateness = async (job, count, settleMs) =>
    spread((await starts(job, count)).map(({ at, tick }) => at - tick - settleMs));
  report('From the due time to the start of job code, with the sweeper down', {
    'a tick that arrives on the second': await lateness('hourly', 1, 10 * SECOND),
    'a retry': spread([...retryTimes].filter(Boolean).map((at, index) => retries[index].at - at)),
    'a continuation': spread(invocations.slice(1).map(({ ms }, index) => ms - invocations[index].ms)),
    'a tick every 10 s': await lateness('poll', 12, 5 * SECOND),
  });
  await aws.stop();
}

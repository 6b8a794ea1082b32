// The release's real bundles fill a table, and this code's bundles carry on with it.

import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { jobKey } from '../../lib/store/format';
import { cli, start } from '../support/cli';
import { deploy, minutesAgo, tracedJobs } from '../support/deployment';
import { project } from '../support/project';
import { releasedPackage, synthWith } from '../support/released';
import { synth } from '../support/synth';
import { until } from '../support/wait';

const files = {
  'lambdas/jobs.ts': tracedJobs({
    open: [
      { overlap: 'reschedule', lock: 'warehouse' },
      `if (ctx.progress) return trace('resumed', ctx.progress); await gate(); return ctx.continue(3)`,
    ],
    failed: [{}, `if (!existsSync(process.env.GATES + '/failed.open')) throw new Error('no')`],
    paused: [{}],
    locked: [{ lock: 'host' }],
  }),
};

test('an open run, waiting ticks, a leftover lease, a pause and a held lock carry on', async () => {
  // Synth blocks this process, and so the engine: no lease may be running then.
  const { local } = synth(project(files));
  const released = releasedPackage('0.1.0');
  const aws = await deploy(
    await synthWith(released, {
      'lambdas/jobs.ts': files['lambdas/jobs.ts'].replace(/"settle":"0s",|,"settle":"0s"/g, ''),
    }),
  );
  onTestFinished(aws.stop);
  const env = { AWS_ENDPOINT_URL: aws.proxy.url, ONETICK_TABLE: aws.table.name };
  const oldCli = (...args) =>
    start(process.execPath, [join(released, 'dist/bin/onetick.js'), ...args], { env });
  await aws.sweep();
  await oldCli('pause', 'paused').done;
  const host = oldCli('exec', 'host', 'sh', '-c', 'echo held; sleep 100');
  onTestFinished(() => host.child.kill());
  void aws.tick('open', minutesAgo(3));
  await until(() => host.stdout && aws.trace('open').length);
  await aws.tick('open', minutesAgo(2));
  await aws.tick('failed', minutesAgo(3));
  expect((await aws.state('failed')).lease.leftover).toBe(true);

  await aws.redeploy(local);
  expect(await cli(['pause', 'open'], { env })).toMatchObject({
    stderr: expect.stringContaining('Run `cdk deploy` with this version'),
  });
  const sweeps = setInterval(() => aws.sweep({ compareSchedules: false }), 1000);
  onTestFinished(() => clearInterval(sweeps));
  aws.open('failed');
  const ticks = ['open', 'failed', 'paused', 'locked'].map((job) => aws.tick(job, minutesAgo(1)));
  await ticks[3];
  // The new tick waits, since the old holder could not finish on a state that new code had written.
  expect((await aws.table.get(jobKey('open'))).item.format).toBe(1);
  aws.open('open');
  await until(
    async () => (await aws.outcomes('open')).length === 3 && (await aws.outcomes('failed')).length === 2,
  );
  expect(aws.trace('locked')).toEqual([]);
  host.child.kill();
  await host.done;
  // That release's host does not nudge, and the job would ask again only after a minute.
  await aws.sweep({ type: 'nudge', jobs: ['locked'] });
  await until(async () => (await aws.outcomes('locked')).length === 1);

  expect(await Promise.all(['open', 'failed', 'paused', 'locked'].map(aws.outcomes))).toEqual([
    ['succeeded', 'succeeded', 'succeeded'],
    ['failed', 'succeeded'],
    ['paused'],
    ['succeeded'],
  ]);
  expect(aws.trace('open', 'resumed').map(({ data }) => data)).toEqual([3, 3, 3]);
  expect((await cli(['history', 'open'], { env })).stdout.match(/succeeded/g)).toHaveLength(3);
});

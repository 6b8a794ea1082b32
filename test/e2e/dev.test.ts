import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { cli, isRunning, startCli } from '../support/cli';
import { appProject, jobFile, writeFiles } from '../support/project';
import { until } from '../support/wait';

test('dev runs the app, serves the CLI, reloads, and leaves no process behind on Ctrl-C', async ({
  onTestFailed,
  onTestFinished,
}) => {
  const hung = `const { pid } = require('node:child_process').spawn('sleep', ['300']); console.log('pids', process.pid, pid); await new Promise(() => {})`;
  const cwd = appProject({
    'lambdas/greet.ts': jobFile('greet', {}, `ctx.log.info('first version')`),
    'lambdas/hung.ts': jobFile('hung', {}, hung),
  });
  const dev = startCli(['dev', '--every', '2s'], { cwd });
  onTestFinished(() => dev.child.kill());
  onTestFailed(() => console.log(dev.stdout, dev.stderr));
  await until(
    () => /first version/.test(dev.stdout) && /hung .*skipped \(overlap\), held by run/.test(dev.stdout),
  );

  // On a busy machine the first sweep may be late, and a slow start may make greet skip a few ticks.
  await expect
    .poll(async () => (await cli(['status'], { cwd })).stdout, { timeout: 30_000, interval: 500 })
    .toMatch(/greet +healthy[\s\S]*hung .*\(running\)/);
  const run = await cli(['run', 'greet', '--wait'], { cwd });
  expect(run.code, run.stderr).toBe(0);
  expect(await cli(['pause', 'greet'], { cwd, env: { ONETICK_TABLE: 'production' } })).toMatchObject({
    code: 64,
    stderr: expect.stringContaining('Choose with --table or --dev'),
  });
  const page = /Status page: (http:\/\/[\d.:]+)/.exec(dev.stdout)[1];
  expect((await (await fetch(`${page}/timeline.json`)).json()).jobs).toHaveLength(2);

  writeFiles(cwd, { 'lambdas/greet.ts': jobFile('greet', { overlapp: 'skip' }) });
  await until(() => dev.stderr.includes('The last good version keeps running'));
  writeFiles(cwd, { 'lambdas/greet.ts': jobFile('greet', {}, `ctx.log.info('second version')`) });
  await until(() => dev.stdout.includes('second version'));

  dev.child.kill('SIGINT');
  expect(await dev.done).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/JOB +SUCCEEDED +SKIPPED.*\ngreet +[1-9]/),
  });
  const pids = /pids (\d+) (\d+)/.exec(dev.stdout).slice(1).map(Number);
  await until(() => !pids.some(isRunning), 5000);
  expect(existsSync(join(cwd, '.onetick/dev.json'))).toBe(false);
});

test('the summary of dev counts the items of a job that has no ticks', async ({ onTestFinished }) => {
  const cwd = appProject({
    'lambdas/remind.ts': `import { job } from 'onetick';
      @job({ name: 'remind', retries: 0 })
      export class Remind { each(_, { key }) { if (key === 'bad') throw new Error('no'); } }`,
  });
  const dev = startCli(['dev'], { cwd });
  onTestFinished(() => dev.child.kill());
  await until(() => dev.stdout.includes('NEXT TICK HERE'));
  await until(async () => (await cli(['status'], { cwd })).stdout.includes('remind'));
  for (const key of ['good', 'bad'])
    expect(await cli(['schedule', 'remind', '--key', key], { cwd })).toMatchObject({ code: 0 });
  await until(() => /"good"\] succeeded/.test(dev.stdout) && /"bad"\] failed/.test(dev.stdout));
  dev.child.kill('SIGINT');
  expect((await dev.done).stdout).toContain('Scheduled items of remind: 1 failed, 1 succeeded.');
});

test.each([
  [[], 'There is no cdk.json'],
  [['--every', '2'], `--every '2'`],
  [['--endpoint', 'localhost:8000'], 'give a URL'],
])('dev %j is refused', async (args, message) => {
  expect(await cli(['dev', ...args])).toMatchObject({ code: 64, stderr: expect.stringContaining(message) });
});

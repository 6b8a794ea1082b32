import { createServer } from 'node:http';
import { expect, test } from 'vitest';
import { listen } from '../../lib/local/loopback';
import { start, startCli } from '../support/cli';
import { ROOT } from '../support/project';
import { until } from '../support/wait';

test('npm start shows runs, skips with their holder and rescheduled ticks, and exits 0', async () => {
  const { code, stdout, stderr } = await start('npm', ['start'], { cwd: ROOT }).done;
  expect([code, stderr]).toEqual([0, '']);
  for (const line of [
    /cache-warmer .*skipped \(overlap\), held by run/,
    /cache-warmer .*resumed/,
    /repo-mirror .*rescheduled behind run/,
    /summed [1-9]\d* sale/,
    /tenant-invoices .*"tenant-2"\] billed/,
    /tenant-invoices .*succeeded after .*, 3 items/,
  ]) {
    expect(stdout).toMatch(line);
  }
  expect(stdout).not.toMatch(/failed|timed-out|crashed/);
});

test('the smoke test passes against onetick dev', async ({ onTestFinished }) => {
  const site = await listen(createServer((_, response) => response.end('hello')));
  onTestFinished(site.close);
  const dev = startCli(['dev', '--every', '4s', '--no-watch', '--app', 'npx tsx test/smoke/app.ts'], {
    cwd: ROOT,
    env: { SMOKE_URL: site.url },
  });
  onTestFinished(() => dev.child.kill() && dev.done);
  await until(() => dev.stdout.includes('Status page'));
  const { code, stdout, stderr } = await start('npx', ['tsx', 'test/smoke/run.ts', '--dev'], { cwd: ROOT })
    .done;
  expect([code, stderr, stdout.match(/^ok {2}(?!doctor,)/gm)?.length]).toEqual([0, '', 19]);
});

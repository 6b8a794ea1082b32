import { once } from 'node:events';
import { readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { cli, startCli } from '../support/cli';
import { appProject, jobFile, tempDir, writeFiles } from '../support/project';
import { until } from '../support/wait';

test('invoke runs one job once, with only its asset, and exits by the outcome', async () => {
  const cwd = appProject({
    'node_modules/unshipped/index.js': '',
    'lambdas/report.ts': jobFile(
      'report',
      { schedule: '@daily', timezone: 'Japan' },
      `console.log('window', JSON.stringify(ctx.window))`,
    ),
    'lambdas/other.ts': jobFile('other', { runOnDeploy: true }, `\nrequire(['un', 'shipped'].join(''))`),
  });
  const ran = await cli(['invoke', 'Report', '--tick', '5 Jan 2026'], { cwd });
  expect(ran).toMatchObject({ code: 0, stderr: '' });
  expect(ran.stdout.match(/window .*/g)).toEqual([
    expect.stringMatching(/2026-01-03T15:00.*2026-01-04T15:00/),
  ]);
  expect(ran.stdout).not.toContain('other');

  const failed = await cli(['invoke', 'other'], { cwd });
  expect(failed.code).toBe(1);
  expect(failed.stdout).toContain(`bundling: { nodeModules: ['unshipped'] }`);
  expect(failed.stdout).toContain(`${join(cwd, 'lambdas/other.ts')}:4`);
  expect(await cli(['invoke', 'reprot'], { cwd })).toMatchObject({
    code: 64,
    stderr: expect.stringContaining(`'report'`),
  });
});

// Node 20 has no WebSocket client.
test.skipIf(!globalThis.WebSocket)('a job stands at a breakpoint for longer than its timeout', async () => {
  const cwd = appProject({
    'lambdas/a.ts': jobFile('a', { timeout: '5s' }, `debugger; console.log('went on')`),
  });
  const run = startCli(['invoke', 'a', '--inspect', '--inspect-port', '0'], { cwd });
  onTestFinished(() => void run.child.kill());
  const [url] = await until(() => /ws:\/\/[\w.:/-]+/.exec(run.stdout + run.stderr), 60_000);
  const socket = new WebSocket(url);
  const events = [];
  socket.onmessage = ({ data }) => events.push(JSON.parse(data));
  const send = (method) => socket.send(JSON.stringify({ id: events.length + 1, method }));
  await once(socket, 'open');
  for (const method of ['Debugger.enable', 'Runtime.runIfWaitingForDebugger']) send(method);
  await until(() => events.some(({ method }) => method === 'Debugger.paused'));
  const { url: script, sourceMapURL } = events.find(({ params }) => params?.url?.endsWith('/job.mjs')).params;
  const map = JSON.parse(readFileSync(new URL(sourceMapURL, script), 'utf8'));
  expect(map.sources.map((source) => new URL(source, map.sourceRoot).href)).toContain(
    pathToFileURL(join(cwd, 'lambdas/a.ts')).href,
  );
  await setTimeout(8000);
  send('Debugger.resume');
  expect(await run.done).toMatchObject({ code: 0, stdout: expect.stringContaining('went on') });
});

test('dev reloads for a workspace package, a shipped file and the env file', async () => {
  const shared = tempDir('shared');
  writeFiles(shared, { 'package.json': '{}', 'index.js': `exports.word = 'one';` });
  const cwd = appProject(
    {
      '.env': 'WORD=one',
      'lambdas/word.txt': 'one',
      'lambdas/a.ts': `import { word } from 'shared';
      ${jobFile('a', {}, `console.log('saw', word, require('fs').readFileSync('word.txt', 'utf8'), process.env.WORD)`)}`,
    },
    '',
    { defaults: { bundling: { files: ['word.txt'] } } },
  );
  symlinkSync(shared, join(cwd, 'node_modules/shared'));
  const dev = startCli(['dev', '--every', '1s', '--env-file', '.env', '--port', '0'], { cwd });
  onTestFinished(() => dev.child.kill() && dev.done.then(() => {}));
  const sees = (words) => until(() => dev.stdout.includes(`saw ${words}`), 60_000);
  await sees('one one one');
  writeFiles(shared, { 'index.js': `exports.word = 'two';` });
  await sees('two one one');
  writeFiles(cwd, { 'lambdas/word.txt': 'two' });
  await sees('two two one');
  writeFiles(cwd, { '.env': 'WORD=two' });
  await sees('two two two');
  expect(dev.stdout.match(/A file changed/g)).toHaveLength(3);
});

test('dev runs an app that has no job files', async () => {
  const cwd = appProject(
    {},
    `jobs.addCommand({ name: 'here', schedule: '@daily' }, { localCommand: 'echo hello' });`,
    { directory: undefined },
  );
  const { code, stdout } = await startCli(['dev', '--every', '1s', '--for', '6s'], { cwd }).done;
  expect([code, stdout]).toEqual([0, expect.stringMatching(/here .*hello/)]);
});

const REMIND = `import { job } from 'onetick';
  @job({ name: 'remind', retries: 2 })
  export class Remind {
    async each(item, { key, attempt }) {
      console.log('got', key, attempt);
      if (item === 'bad') throw new Error('no');
      if (item === 'slow' && attempt === 1) await new Promise((resolve) => setTimeout(resolve, 60_000));
      return { token: item };
    }
  }`;

test('invoke --item runs one item once, and exits by its outcome', async () => {
  const cwd = appProject({ 'lambdas/remind.ts': REMIND });
  const invoke = (...args) => cli(['invoke', 'remind', ...args], { cwd });
  expect(await invoke('--item', '"ETH"', '--key', 'a')).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/got a 1.*"token": "ETH"/s),
  });
  const { code, stdout } = await invoke('--item', '"bad"');
  expect([code, stdout.match(/got .*/g)]).toEqual([1, ['got invoke 1']]);
  expect(await invoke()).toMatchObject({ code: 64, stderr: expect.stringContaining('--item') });
});

test('dev carries on after a restart, unless it is --fresh, and is found from another folder', async () => {
  const cwd = appProject({
    'lambdas/remind.ts': REMIND,
    'lambdas/gone.ts': jobFile('gone', { schedule: '@every 5s' }),
  });
  const onetick = (...args) => cli(args, { env: { ONETICK_DEV: cwd } });
  const startDev = async (...args) => {
    const dev = startCli(['dev', ...args], { cwd });
    onTestFinished(() => dev.child.kill());
    await until(async () => (await onetick('status')).stdout.includes('remind'));
    return dev;
  };
  const first = await startDev();
  expect(first.stdout).toContain(`ONETICK_DEV=${cwd}`);
  await onetick('schedule', 'remind', '--key', 'later', '--item', '1', '--in', '1d');
  await onetick('schedule', 'remind', '--key', 'cut', '--item', '"slow"');
  await until(() => first.stdout.includes('got cut 1'));
  writeFiles(cwd, { 'lambdas/gone.ts': '' });
  await setTimeout(12_000);
  first.child.kill('SIGKILL');
  expect((await first.done).stdout).not.toMatch(/Could not|not running|not deployed/);

  const second = await startDev();
  await until(() => second.stdout.includes('got cut 2'), 90_000);
  expect((await onetick('schedules', 'remind')).stdout).toContain('later');
  second.child.kill('SIGINT');
  await second.done;

  await startDev('--fresh');
  expect((await onetick('schedules', 'remind')).stdout).not.toContain('later');
});

import { spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { afterAll, describe, expect, test } from 'vitest';
import { lockKey } from '../../lib/store/format';
import { isRunning, start, startCli } from '../support/cli';
import { openEngine } from '../support/engine';
import { tempDir } from '../support/project';
import { startProxy } from '../support/proxy';
import { until } from '../support/wait';

const engine = await openEngine();
const table = await engine.newTable();
const proxy = await startProxy(engine.url);
afterAll(() => Promise.all([proxy.close(), engine.close()]));

const env = { AWS_ENDPOINT_URL: proxy.url, ONETICK_TABLE: table.name, SHELL: '/bin/sh' };
const exec = (args, options = {}) =>
  startCli(['exec', ...args], { ...options, env: { ...env, ...options.env } });
const lockState = async (name) => (await table.get(lockKey(name))).item;
const hasFlock = spawnSync('flock', ['--version']).stdout?.includes('util-linux');

/** Holds a lock with a command that has a child of its own. Resolves to both their pids. */
async function hold(args, run = exec, script = 'sleep 100 & echo $$ $!; wait') {
  const running = run([...args, 'sh', '-c', script]);
  await until(() => running.stdout.includes('\n'));
  return Object.assign(running, { pids: running.stdout.trim().split(' ').map(Number) });
}

describe.concurrent.each([
  ['onetick exec', exec],
  ...(hasFlock ? [['flock', (args, options) => start('flock', args, { ...options, env })]] : []),
])('%s', (_, run) => {
  const newLock = () => join(tempDir(), 'a.lock');

  test.each([
    [['sh', '-c', 'exit 42'], { code: 42 }],
    [
      ['printf', '%s|', 'a b', '$HOME', '', '*', '--verbose', '-n', '--'],
      { code: 0, stdout: 'a b|$HOME||*|--verbose|-n|--|' },
    ],
    [['sh', '-c', 'cat; echo err >&2'], { stdout: 'in', stderr: 'err\n' }],
    [['-c', 'echo a | tr a b; exit 3'], { code: 3, stdout: 'b\n' }],
    [['-c', 'a', 'b'], { code: 64 }],
    [['sh', '-c', 'kill -TERM $$'], { code: 143 }],
    [['no-such-command'], { code: 69 }],
    [['/etc/passwd'], { code: 69 }],
  ])('LOCK %j', async (command, expected) => {
    const lock = newLock();
    expect(await run([lock, ...command], { input: 'in' }).done).toMatchObject(expected);
    expect((await run(['-n', lock, 'true']).done).code).toBe(0);
  });

  test('on a busy lock', async () => {
    const lock = newLock();
    const holder = await hold([lock], run);
    const waiter = run([lock, 'echo', 'ran']);
    for (const [flags, code] of [
      [['-n'], 1],
      [['-w', '0'], 1],
      [['-w0.2'], 1],
      [['-xn', '-E', '9'], 9],
      [['--nonblock', '--conflict-exit-code=0'], 0],
      [['--nb'], 1],
      [['--timeout', '.1'], 1],
    ]) {
      expect(await run([...flags, lock, 'echo', 'ran']).done).toMatchObject({ code, stdout: '', stderr: '' });
    }
    expect(waiter.stdout).toBe('');
    for (const pid of holder.pids) process.kill(pid);
    expect(await waiter.done).toMatchObject({ code: 0, stdout: 'ran\n' });
  });

  test.each([
    [[], 1],
    [['-o'], 0],
  ])('with %j, a process left in the background makes a rival exit %i', async (flags, code) => {
    const lock = newLock();
    const { pids } = await hold([...flags, lock], run, 'sleep 100 >/dev/null 2>&1 & echo $$ $!');
    await until(() => !isRunning(pids[0]));
    expect((await run(['-w', '3', lock, 'true']).done).code).toBe(code);
    process.kill(pids[1]);
    expect((await run([lock, 'true']).done).code).toBe(0);
  });
});

describe.concurrent('beyond flock', () => {
  test.each([
    [['-s', 'x', 'true'], '-s, --shared is not supported'],
    [['--unlock', 'x', 'true'], '--unlock is not supported'],
    [['-F', 'x', 'true'], '--no-fork is not supported'],
    [['-n', '9'], 'file-descriptor form'],
    [['-w', 'soon', 'x', 'true'], `-w 'soon'`],
    [['-E', '74', 'x', 'true'], 'must not pass for a busy lock'],
    [['--schedule', 'rate(1 minute)', 'x', 'true'], 'cannot agree'],
  ])('%j is refused', async (args, message) => {
    expect(await exec(args).done).toMatchObject({ code: 64, stderr: expect.stringContaining(message) });
  });

  test('the command sees a rising fence, and --verbose tells of it', async () => {
    const first = await exec(['--verbose', 'fence', '--', 'printenv', 'ONETICK_FENCE']).done;
    const second = await exec(['fence', '--', 'printenv', 'ONETICK_FENCE']).done;
    expect(Number(second.stdout)).toBeGreaterThan(Number(first.stdout));
    expect(first.stderr).toContain(`its fence is ${first.stdout}`);
  });

  test('signals pass through, and the lock is released', async () => {
    const holder = await hold(
      ['signals'],
      exec,
      `trap 'echo usr1' USR1; trap 'exit 7' INT; echo $$; while :; do sleep 0.1; done`,
    );
    holder.child.kill('SIGUSR1');
    await until(() => holder.stdout.includes('usr1'));
    holder.child.kill('SIGINT');
    expect([(await holder.done).code, (await lockState('signals')).holding]).toEqual([7, undefined]);
  });

  test('an unreachable store has a code of its own, and the command does not run', async () => {
    expect(
      await exec(['-n', '-E', '0', 'x', 'echo', 'ran'], { env: { AWS_ENDPOINT_URL: 'http://127.0.0.1:9' } })
        .done,
    ).toMatchObject({ code: 74, stdout: '' });
  });

  test('--max-runtime ends a command that ignores SIGTERM', async () => {
    const holder = await hold(
      ['--max-runtime', '2', 'hung'],
      exec,
      `trap '' TERM; sleep 100 & echo $$ $!; wait`,
    );
    expect([
      (await holder.done).code,
      holder.pids.filter(isRunning),
      (await lockState('hung')).holding,
    ]).toEqual([124, [], undefined]);
  });

  test.each([
    ['outage', () => proxy.rules.add(({ text }) => text.includes('"outage"') && 'refuse'), 70],
    ['sigkill', (child) => child.kill('SIGKILL'), null],
    ['sigstop', (child) => child.kill('SIGSTOP'), 70],
  ])('after %s, the whole group is dead before the lease lapses', async (name, strike, code) => {
    const holder = await hold(['--lease', '8s', name], exec, `trap '' TERM; sleep 100 & echo $$ $!; wait`);
    strike(holder.child);
    await until(() => !holder.pids.some(isRunning));
    expect(Date.now()).toBeLessThan((await lockState(name)).holding.expiresAt);
    holder.child.kill('SIGCONT');
    expect((await holder.done).code).toBe(code);
  });

  test(`by default a dead host's lock lapses within 60 s, and a live one is renewed`, async () => {
    const holder = await hold(['default']);
    const { expiresAt, since } = (await lockState('default')).holding;
    expect(expiresAt - since).toBeLessThan(60_000);
    await until(async () => (await lockState('default')).holding.expiresAt > expiresAt);
    holder.child.kill();
    await holder.done;
  });

  test('--schedule runs a short command once on five hosts', async () => {
    const run = (...args) =>
      exec(['--schedule', '0 0 1 1,7 *', '--timezone', 'Pacific/Kiritimati', ...args]).done;
    const together = await Promise.all([1, 2, 3].map(() => run('tick', 'printenv', 'ONETICK_TICK')));
    const results = [
      ...together,
      await run('-n', 'tick', 'printenv', 'ONETICK_TICK'),
      await run('tick', 'printenv', 'ONETICK_TICK'),
    ];
    expect(results.map(({ code, stderr }) => [code, stderr])).toEqual(Array(5).fill([0, '']));
    expect(results.map(({ stdout }) => stdout).join('')).toMatch(/^\d{4}-(12-31|06-30)T10:00:00Z\n$/);
    expect((await lockState('tick')).turnedAway.length).toBeGreaterThanOrEqual(4);

    expect(await run('tick', 'echo', 'other')).toMatchObject({
      stdout: '',
      stderr: expect.stringContaining('its own --id'),
    });
    expect((await run('--id', 'other', 'tick', 'echo', 'other')).stdout).toBe('other\n');
  });
});

test('a host that starts just before the store reaches the tick claims that tick', async ({
  onTestFinished,
}) => {
  const shifted = await startProxy(engine.url);
  onTestFinished(shifted.close);
  const runAt = async (time) => {
    shifted.clockOffsetMs = Date.parse(time) - Date.now();
    return (
      await exec(['--schedule', '@hourly', 'early', 'printenv', 'ONETICK_TICK'], {
        env: { AWS_ENDPOINT_URL: shifted.url, TZ: 'UTC' },
      }).done
    ).stdout.trim();
  };
  expect([
    await runAt('2030-01-01T08:59:55Z'),
    await runAt('2030-01-01T09:00:04Z'),
    await runAt('2030-01-01T10:00:01Z'),
  ]).toEqual(['2030-01-01T09:00:00Z', '', '2030-01-01T10:00:00Z']);
});

test('five processes make 200 increments to an unprotected file, through kills and an outage', async () => {
  const cwd = tempDir();
  writeFileSync(join(cwd, 'ledger'), '');
  // Read, wait, write back: any overlap loses a line. A worker repeats an increment until its line is there.
  const increment = 'cp ledger "copy$$"; sleep 0.02; echo "$0" >> "copy$$"; mv "copy$$" ledger';
  const ledger = () => readFileSync(join(cwd, 'ledger'), 'utf8').split('\n').filter(Boolean);
  const running = new Set();
  const codes = [];
  const workers = Promise.all(
    [0, 1, 2, 3, 4].map(async (worker) => {
      for (let count = 0; count < 40; count++) {
        const id = `${worker}-${count}`;
        for (let code = 1; code !== 0 && !ledger().includes(id); codes.push(code)) {
          const { child, done } = exec(['--lease', '3s', 'counter', 'sh', '-c', increment, id], { cwd });
          running.add(child);
          ({ code } = await done);
          running.delete(child);
        }
      }
    }),
  );

  for (const count of [30, 120]) {
    await until(() => ledger().length >= count, 200_000);
    await until(async () => {
      const { holding } = await lockState('counter');
      return [...running].find(({ pid }) => pid === holding?.party.pid)?.kill('SIGKILL');
    });
  }
  await until(() => ledger().length >= 160, 200_000);
  const outage = () => 'refuse';
  proxy.rules.add(outage);
  await until(() => codes.includes(74));
  await setTimeout(3000);
  proxy.rules.delete(outage);
  await workers;

  expect([ledger().length, new Set(ledger()).size]).toEqual([200, 200]);
  expect(codes).toContain(null);
}, 600_000);

import { once } from 'node:events';
import { setTimeout } from 'node:timers/promises';
import { LockLostError, withLock } from 'onetick';
import { afterAll, describe, expect, test } from 'vitest';
import { lockKey } from '../../lib/store/format';
import { start } from '../support/cli';
import { openEngine } from '../support/engine';
import { ROOT } from '../support/project';
import { startProxy } from '../support/proxy';
import { until } from '../support/wait';

const engine = await openEngine();
const table = await engine.newTable();
const proxy = await startProxy(engine.url);
afterAll(() => Promise.all([proxy.close(), engine.close()]));
const options = { table: table.name, clientConfig: { endpoint: proxy.url } };
const holding = async (name) => (await table.get(lockKey(name))).item.holding;

describe.concurrent('withLock outside Lambda', () => {
  test('gives the value, or who holds the lock', async () => {
    const { value } = await withLock(
      'nested',
      async ({ fence }) => ({
        fence,
        inner: await withLock('nested', () => 1, { ...options, wait: '200ms' }),
      }),
      options,
    );
    expect(value.inner).toMatchObject({
      acquired: false,
      holder: { pid: process.pid, fence: value.fence, since: expect.any(Date) },
    });
  });

  test('keeps waiters apart, with rising fences', async () => {
    const events = [];
    const work = async ({ fence }) => {
      events.push(fence);
      await setTimeout(20);
      events.push(fence);
    };
    await Promise.all(Array.from({ length: 10 }, () => withLock('queue', work, { ...options, wait: true })));
    expect(events).toEqual([...new Set(events)].sort().flatMap((fence) => [fence, fence]));
    expect(events).toHaveLength(20);
  });

  test('releases after an error, and passes it on', async () => {
    await expect(
      withLock('error', () => Promise.reject(new RangeError('no')), options),
    ).rejects.toBeInstanceOf(RangeError);
    expect(await holding('error')).toBeUndefined();
  });

  test('is renewed again and again, through a lost reply', async () => {
    let puts = 0;
    proxy.rules.add(
      ({ action, text }) =>
        action === 'PutItem' && text.includes('"renewed"') && ++puts === 2 && 'drop-reply',
    );
    const expiries = new Set();
    // It goes by renewals, not by time, since a short lease is rightly lost when the machine stalls.
    const work = ({ signal }) =>
      until(
        async () => signal.throwIfAborted() ?? expiries.add((await holding('renewed')).expiresAt).size === 3,
      );
    expect(await withLock('renewed', work, { ...options, lease: '24s' })).toEqual({
      acquired: true,
      value: true,
    });
  });

  test('aborts its signal before the lease can lapse, when renewal fails', async () => {
    let leftMs = 0;
    const work = async ({ signal }) => {
      proxy.rules.add(({ text }) => text.includes('"cut"') && 'refuse');
      await once(signal, 'abort');
      leftMs = (await holding('cut')).expiresAt - Date.now();
    };
    await expect(withLock('cut', work, { ...options, lease: '3s' })).rejects.toBeInstanceOf(LockLostError);
    expect(leftMs).toBeGreaterThan(0);
  });

  test('stops waiting when its signal aborts', async () => {
    const wait = () =>
      withLock('aborted', () => {}, { ...options, wait: true, signal: AbortSignal.timeout(200) });
    await expect(withLock('aborted', wait, options)).rejects.toMatchObject({ name: 'TimeoutError' });
  });

  test('a store that is down is an error, not a busy lock', async () => {
    await expect(withLock('down', () => {}, { table: 'any' })).rejects.toThrow(
      /Cannot update 'locks' \/ 'down'/,
    );
  });

  test('leaves no timer or request behind, and a failed renewal does not crash the process', async () => {
    let requests = 0;
    proxy.rules.add(({ text }) => text.includes('"tidy"') && ++requests > 2 && requests < 9 && 'refuse');
    const script = `
      const { withLock } = require('onetick');
      withLock('tidy', () => require('node:timers/promises').setTimeout(4000), { lease: '12s' })
        .then(() => setImmediate(() => setImmediate(() => console.log(process.getActiveResourcesInfo().filter((kind) => /Timeout|TCP/.test(kind))))));`;
    const env = { ONETICK_TABLE: table.name, AWS_ENDPOINT_URL: proxy.url };
    expect(await start(process.execPath, ['-e', script], { cwd: ROOT, env }).done).toMatchObject({
      code: 0,
      stdout: '[]\n',
      stderr: '',
    });
    expect(await holding('tidy')).toBeUndefined();
  });
});

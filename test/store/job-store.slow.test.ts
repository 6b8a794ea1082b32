import { setTimeout } from 'node:timers/promises';
import { afterAll, expect, test } from 'vitest';
import { systemClock } from '../../lib/basics/clock';
import { floorTo, isoTime, MINUTE } from '../../lib/basics/time';
import { tickMessage } from '../../lib/core/messages';
import { inProcessExecutor } from '../../lib/executors/in-process';
import { jobKey } from '../../lib/store/format';
import { readHistory } from '../../lib/store/history';
import { jobStateOf } from '../../lib/store/job-store';
import { handleJobEvent } from '../../lib/wrapper/wrapper';
import { openEngine } from '../support/engine';
import { startProxy } from '../support/proxy';
import { settingsFor } from '../support/settings';
import { collect, until } from '../support/wait';

const engine = await openEngine();
afterAll(engine.close);
const minute = floorTo(Date.now(), MINUTE);

/** The wrapper in this process, on the engine. */
async function rig(options, run = async () => {}) {
  const proxy = await startProxy(engine.url);
  const table = await engine.newTable(proxy.url);
  const settings = settingsFor(options);
  const lines = [];
  const host = { table, clock: systemClock, emit: (line) => lines.push(line), invoke: async () => {} };
  const job = {
    settings,
    namespace: 'test',
    functionName: 'job',
    executor: inProcessExecutor(async () => ({ run }), systemClock),
  };
  const state = async () => (await table.get(jobKey(settings.name))).item;
  return {
    proxy,
    table,
    lines,
    state,
    history: async () => collect(readHistory(table, settings.name, jobStateOf(await state()))),
    tick: (ago) =>
      handleJobEvent(tickMessage(settings.name, isoTime(minute - ago * MINUTE), 'cron'), job, host, {
        lambda: { awsRequestId: 'r' },
        remainingMs: () => 5 * MINUTE,
      }),
  };
}

test('an uncontended tick makes four requests, and each write is of one unit', async () => {
  const { tick, proxy } = await rig({ name: 'a-job-with-a-fairly-long-name' });
  for (let ago = 12; ago > 0; ago--) await tick(ago);
  proxy.calls.length = 0;
  await tick(0);
  expect(proxy.calls.map(({ action }) => action)).toEqual(['GetItem', 'PutItem', 'PutItem', 'PutItem']);
  // Without DynamoDB's type tags and JSON's punctuation, which is no less than what it bills.
  for (const { text } of proxy.calls.slice(1))
    expect(JSON.stringify(JSON.parse(text).Item).replace(/"(S|N|M|L|BOOL)":|["{}]/g, '').length).toBeLessThan(
      1024,
    );
});

test('a function whose timeout was lowered by hand still runs its job', async () => {
  const { tick, history } = await rig({ timeout: '15m' });
  await tick(0);
  expect(await history()).toMatchObject([{ outcome: 'succeeded' }]);
});

test('a duplicate writes nothing, history included', async () => {
  const { tick, proxy, lines } = await rig({});
  for (const ago of [1, 2, 3, 4]) await tick(ago);
  proxy.calls.length = 0;
  for (const ago of [1, 2, 3, 4]) await tick(ago);
  expect(proxy.calls.filter(({ action }) => action === 'PutItem')).toEqual([]);
  expect(lines.filter(({ event }) => event === 'duplicate')).toHaveLength(4);
});

test('a skip whose reply is lost is still logged, once', async () => {
  const { tick, proxy, lines } = await rig({});
  await tick(0);
  const dropOnce = ({ action }) => action === 'PutItem' && proxy.rules.delete(dropOnce) && 'drop-reply';
  proxy.rules.add(dropOnce);
  await tick(1);
  expect(lines.slice(2)).toMatchObject([{ event: 'outcome', reason: 'superseded' }]);
});

test('a storm of 180 ticks never makes a finished run look crashed', async () => {
  let release: (value?: unknown) => void;
  const { tick, history, state } = await rig(
    { overlap: 'skip' },
    () =>
      release === undefined &&
      new Promise((resolve) => {
        release = resolve;
      }),
  );
  const holder = tick(0);
  await until(() => release);
  const storm = Promise.allSettled(Array.from({ length: 180 }, (_, index) => tick(index + 1)));
  await setTimeout(50);
  release();
  await holder;
  expect((await state()).lease).toBeUndefined();
  // Those that gave way are delivered again, as Lambda would.
  for (const [index, { status }] of (await storm).entries()) if (status === 'rejected') await tick(index + 1);
  const outcomes = (await history()).map(({ outcome }) => outcome);
  expect(outcomes).toEqual(['succeeded', ...Array(180).fill('skipped')]);
});

test('while history cannot be written the item stays bounded, and nothing is lost', async () => {
  const { tick, proxy, state, history } = await rig({});
  proxy.rules.add(({ action, text }) => action === 'PutItem' && text.includes('"tick#') && 'deny');
  for (let ago = 0; ago < 50; ago++) await tick(ago);
  await expect(tick(50)).rejects.toThrow(/takes no ticks until 50 outcomes are copied/);
  proxy.rules.clear();
  await tick(50);
  expect((await state()).outbox).toHaveLength(1);
  expect(await history()).toHaveLength(51);
});

test('an item of another format is refused, and left as it is', async () => {
  const { tick, table, state } = await rig({});
  await table.putMany([{ ...jobKey('job'), format: 4 }]);
  await expect(tick(0)).rejects.toThrow(/has format 4.*Upgrade onetick/);
  expect(await state()).toEqual({ ...jobKey('job'), format: 4 });
});

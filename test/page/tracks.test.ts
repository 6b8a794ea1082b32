import { expect, onTestFinished, test } from 'vitest';
import { localConfig } from '../../lib/aws/local-config';
import { HOUR, MINUTE, SECOND } from '../../lib/basics/time';
import { OnetickClient } from '../../lib/client/client';
import { Tracks } from '../../lib/page/tracks';
import { World } from '../simulation/world';
import { openEngine } from '../support/engine';
import { startProxy } from '../support/proxy';

test('tracks in view are read once, however many marks they have, and one out of view makes room', async () => {
  const world = new World();
  await world.deploy(['a', 'b'].map((name) => ({ options: { name, schedule: '* * * * *' }, run: () => {} })));
  await world.advance(10 * MINUTE);
  const engine = await openEngine();
  const [table, proxy] = [await engine.newTable(), await startProxy(engine.url)];
  onTestFinished(() => Promise.all([proxy.close(), engine.close()]));
  await table.putMany([...world.table.items.values()].map((json) => JSON.parse(json)));

  const client = new OnetickClient({ table: table.name, clientConfig: localConfig(proxy.url) });
  const [a, b] = (await client.status()).jobs;
  const tracks = new Tracks(client, 15);
  const reads = async (job, laterMs) => {
    const now = world.time.now + laterMs;
    proxy.calls.length = 0;
    expect(await tracks.marksIn(job, { from: now - HOUR, to: now }, now)).toHaveLength(10);
    return proxy.calls.length > 0;
  };

  expect([await reads(a, 0), await reads(b, 0)]).toEqual([true, true]);
  expect([await reads(a, 3 * SECOND), await reads(b, 3 * SECOND)]).toEqual([false, false]);
  expect([await reads(b, 5 * MINUTE), await reads(a, 5 * MINUTE)]).toEqual([false, true]);
});

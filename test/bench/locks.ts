import { setTimeout } from 'node:timers/promises';
import { withLock } from '../../lib/locks/with-lock';
import { openEngine } from '../support/engine';
import { startProxy } from '../support/proxy';
import { releasedModules } from '../support/released';
import { report, timed } from './measure';

/** 200 waiters queue behind a holder of 20 s, and each then holds the lock for 1 s. */
async function crowd(lock, engine) {
  const proxy = await startProxy(engine.url);
  const options = {
    table: (await engine.newTable()).name,
    clientConfig: { endpoint: proxy.url },
    wait: true,
  };
  const { ms } = await timed(async () => {
    const first = lock('crowded', () => setTimeout(20_000), options);
    await setTimeout(200);
    await Promise.all([
      first,
      ...Array.from({ length: 200 }, () => lock('crowded', () => setTimeout(1000), options)),
    ]);
  });
  await proxy.close();
  return { requests: proxy.calls.length, s: ms / 1000 };
}

export async function benchLocks() {
  const engine = await openEngine();
  const results = {
    onetick: await crowd(withLock, engine),
    'onetick 0.1.0': await crowd(releasedModules('0.1.0', 'index').withLock, engine),
  };
  report('200 waiters on one lock', results, 'onetick 0.1.0');
  await engine.close();
}

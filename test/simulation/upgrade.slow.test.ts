import { expect, test } from 'vitest';
import { MINUTE } from '../../lib/basics/time';
import { releasedModules } from '../support/released';
import { simulate } from './simulate';
import { World } from './world';

const STORE = ['store/job-item', 'store/lock-item'];

test.each([
  ['0.1.0', ['runtime/wrapper', 'runtime/sweeper', 'runtime/renewed-lock']],
  ['0.2.0', ['wrapper/wrapper', 'sweeper/sweeper', 'locks/renewed-lock']],
])(
  'every promise holds through a deploy over release %s, at any moment',
  async (version, paths) => {
    const released = { ...releasedModules(version, ...paths, ...STORE), version };
    for (let seed = 1; seed <= 400; seed++) {
      const { broken } = await simulate(seed, released);
      expect(broken, `seed ${seed}`).toEqual([]);
    }
  },
  600_000,
);

test('a fan-out that is under way in 0.2.0 at the deploy sends each receipt once, and leaves its failures open', async () => {
  const world = new World();
  world.released = {
    ...releasedModules('0.2.0', 'wrapper/wrapper', 'sweeper/sweeper', ...STORE),
    version: '0.2.0',
  };
  world.upgradeAt = { sweeper: world.time.now + 2 * MINUTE, jobs: world.time.now + 3 * MINUTE };
  const orders = Array.from({ length: 300 }, (_, id) => id);
  const sent = [];
  await world.deploy([
    {
      options: { name: 'receipts', schedule: '1,15 0 * * *', fanOut: { concurrency: 1 } },
      run: (ctx) => ctx.fanOut(ctx.window.from ? [] : orders, { key: (id) => id }),
      async each(id, _, process) {
        await process.clock.sleep(1000);
        if (id % 100 === 7) throw new Error('bad address');
        sent.push(id);
      },
    },
  ]);
  await world.advance(20 * MINUTE);
  expect([sent.sort((a, b) => a - b), world.state('receipts').open.count]).toEqual([
    orders.filter((id) => id % 100 !== 7),
    3,
  ]);
});

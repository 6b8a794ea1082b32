import { expect, test } from 'vitest';
import { MINUTE, SECOND } from '../../lib/basics/time';
import { World } from '../simulation/world';
import { fanOutOf } from '../support/fan-out';

/** A minutely job beside two large fan-outs. Resolves to how late its runs were. */
async function besideFanOuts(world, concurrency, count, each) {
  const delays = [];
  await world.deploy([
    ...['a', 'b'].map((name) => fanOutOf(count, each, { name, fanOut: { concurrency } })),
    {
      options: { name: 'plain', schedule: '* * * * *' },
      run: (ctx) => void delays.push(world.time.now - ctx.scheduledAt - 10 * SECOND),
    },
  ]);
  await world.advance(6 * MINUTE);
  return delays;
}

test('in an account with a concurrency of 10, fan-outs leave room for the sweeper and for other jobs', async () => {
  const world = new World();
  world.accountConcurrency = 10;
  const delays = await besideFanOuts(world, 50, 500, (_, __, process) => process.clock.sleep(SECOND));
  expect([delays.length, Math.max(...delays) < 2 * SECOND]).toEqual([6, true]);
  expect(world.lines.filter(({ Sweeps }) => Sweeps)).toHaveLength(6);
  expect(world.lines.find(({ message }) => message.includes('concurrency is only 10'))).toBeDefined();
  expect([...(await world.history('a')), ...(await world.history('b'))]).toMatchObject(
    Array(2).fill({ outcome: 'succeeded' }),
  );
});

test('when the table throttles, fan-outs slow down, and other jobs stay on time', async () => {
  const world = new World();
  // A tenth of a new table's 4,000, against a tenth as many workers.
  world.writesASecond = 400;
  const delays = await besideFanOuts(world, 25, 16_000, (_, { window }) => window.to);
  expect([delays.length, Math.max(...delays) < 3 * SECOND]).toEqual([6, true]);
  expect([...(await world.history('a')), ...(await world.history('b'))]).toMatchObject(
    Array(2).fill({ items: { succeeded: 16_000 } }),
  );
  expect(world.throttled / 32_000).toBeLessThan(1 / 3);
});

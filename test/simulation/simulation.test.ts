import { expect, test } from 'vitest';
import { OUTCOMES, SKIP_REASONS } from '../../lib/core/state';
import { simulate } from './simulate';

const SEEDS = 2000;
const SEEDS_PER_TEST = 500;

test.each(Array.from({ length: SEEDS / SEEDS_PER_TEST }, (_, index) => index * SEEDS_PER_TEST + 1))(
  `${SEEDS_PER_TEST} seeds from %i keep every promise, and reach every outcome`,
  async (first) => {
    const reached = new Set();
    for (let seed = first; seed < first + SEEDS_PER_TEST; seed++) {
      const { trace, broken, report } = await simulate(seed);
      expect(broken, report).toEqual([]);
      for (const { outcome, reason } of [...trace.histories.values()].flat())
        reached.add(outcome).add(reason);
    }
    expect([...reached]).toEqual(expect.arrayContaining([...OUTCOMES, ...SKIP_REASONS]));
  },
  600_000,
);

test('a seed replays exactly', async () => {
  const [first, second] = [await simulate(7), await simulate(7)].map(({ trace }) =>
    trace.world.lines.map(({ time, message }) => time + message),
  );
  expect(first.length).toBeGreaterThan(20);
  expect(second).toEqual(first);
});

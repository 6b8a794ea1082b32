import { expect, test } from 'vitest';
import { OUTCOMES, SKIP_REASONS } from '../../lib/core/outcome';
import { bundleSimulator } from './bundle';

const { simulate } = await bundleSimulator();

test('150 seeds keep every promise, and reach every outcome', async () => {
  const reached = new Set();
  for (let seed = 1; seed <= 150; seed++) {
    const { trace, broken, report } = await simulate(seed);
    expect(broken, report).toEqual([]);
    for (const { outcome, reason } of [...trace.histories.values()].flat()) reached.add(outcome).add(reason);
  }
  expect([...reached]).toEqual(expect.arrayContaining([...OUTCOMES, ...SKIP_REASONS]));
}, 600_000);

test('a seed replays exactly', async () => {
  const [first, second] = [await simulate(7), await simulate(7)].map(({ trace }) =>
    trace.world.lines.map(({ time, message }) => time + message),
  );
  expect(first.length).toBeGreaterThan(20);
  expect(second).toEqual(first);
});

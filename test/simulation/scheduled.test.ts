import { expect, test } from 'vitest';
import { bundleSimulator } from './bundle';

const { simulateScheduled } = await bundleSimulator();

test('over 10 seeds, each scheduled item runs once, or is replaced, or is told of', async () => {
  for (let seed = 1; seed <= 10; seed++) {
    const { broken, report } = await simulateScheduled(seed);
    expect(broken, report).toEqual([]);
  }
});

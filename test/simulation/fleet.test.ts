import { expect, test } from 'vitest';
import { bundleSimulator } from './bundle';

const { simulateFleet } = await bundleSimulator();

test('over 5 seeds, a URL, a command on three hosts and a job that moves between stacks keep every promise', async () => {
  for (let seed = 1; seed <= 5; seed++) {
    const { broken, report } = await simulateFleet(seed);
    expect(broken, report).toEqual([]);
  }
});

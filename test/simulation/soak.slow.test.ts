// Each goes on from the seed at which `npm test` stops.
import { expect, test } from 'vitest';
import { bundleSimulator } from './bundle';
import { EXAMPLES } from './ledger/examples';

const { SOAKED_SEEDS, simulate, simulateFleet, simulateLedger, simulateScheduled } = await bundleSimulator();

test.each([
  ['the simulator', 40_000, 151, simulate],
  ['the ledger check', 5000, 21, (seed) => simulateLedger(seed, EXAMPLES)],
  ['the model check', 5000, 11, simulateScheduled],
  ['the check of URLs, hosts and stacks', 3000, 6, simulateFleet],
])('%s keeps every promise for %i ticks', async (_, wanted, first, play) => {
  for (let seed = first, ticks = 0; ticks < wanted || seed <= SOAKED_SEEDS; seed++) {
    const { trace, broken, report } = await play(seed);
    expect(broken, report).toEqual([]);
    ticks += trace.world.fired.length;
  }
});

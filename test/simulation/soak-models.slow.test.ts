import { test } from 'vitest';
import { EXAMPLES } from './ledger/examples';
import { simulator, soak } from './soak';

test.each([
  ['the ledger check', 5000, 21, (seed) => simulator.simulateLedger(seed, EXAMPLES)],
  ['the model check', 5000, 11, simulator.simulateScheduled],
  ['the check of URLs, hosts and stacks', 3000, 6, simulator.simulateFleet],
])('%s keeps every promise for %i ticks', (_, wanted, first, play) => soak(play, wanted, first));

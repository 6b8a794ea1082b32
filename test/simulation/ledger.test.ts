import { expect, test } from 'vitest';
import { bundleSimulator } from './bundle';
import { EXAMPLES } from './ledger/examples';

const { simulateLedger } = await bundleSimulator();

test(`over 20 seeds, each row reaches each of the manual's example jobs once`, async () => {
  for (let seed = 1; seed <= 20; seed++) {
    const { broken, report } = await simulateLedger(seed, EXAMPLES);
    expect(broken, report).toEqual([]);
  }
});

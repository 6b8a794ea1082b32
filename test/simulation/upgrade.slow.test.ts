import { expect, test } from 'vitest';
import { MINUTE } from '../../lib/basics/time';
import { releasedModules } from '../support/released';
import { bundleSimulator } from './bundle';

const PATHS = [
  'wrapper/wrapper',
  'sweeper/sweeper',
  'client/client',
  'locks/renewed-lock',
  'store/lock-store',
];
const { simulate, simulateScheduled } = await bundleSimulator();
const released = releasedModules('0.3.0', ...PATHS);

test.each([
  ['a deploy over the last release', false],
  ['such a deploy that CloudFormation rolls back', true],
])('the promises hold through %s, at any moment', async (_, isRolledBack) => {
  const prepare = (world) => world.planUpgrade(released, 6 * MINUTE, isRolledBack);
  for (let seed = 1; seed <= 150; seed++)
    expect((await simulate(seed, prepare)).broken, `seed ${seed}`).toEqual([]);
  for (let seed = 1; seed <= 60; seed++) {
    const { broken, trace } = await simulateScheduled(seed, prepare);
    // The release did not keep promise 18, so the last redo may send an item that a later call has done.
    const isByRedo = (text) => Date.parse(/at (\S+) again$/.exec(text)?.[1]) > trace.calmAt;
    expect(
      broken.filter((text) => !text.startsWith('scheduled: 18') && !isByRedo(text)),
      `seed ${seed}`,
    ).toEqual([]);
    const { pending, open, status } = trace.after;
    // In 0.3.0, a key's listed and scheduled retries wait for each other until the run is cancelled.
    if (isRolledBack && status.run && pending.some(({ runs }) => runs[0]?.outcome === 'retrying')) {
      expect(status.health, `seed ${seed}`).toBe('unhealthy');
      continue;
    }
    expect([pending.filter(({ schedule }) => !schedule), open, status.run], `seed ${seed}`).toMatchObject([
      [],
      [],
      undefined,
    ]);
  }
});

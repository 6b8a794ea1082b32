import { expect } from 'vitest';
import { bundleSimulator } from './bundle';

export const simulator = await bundleSimulator();

/** Plays seeds until this many ticks have fired. `first` is the seed at which `npm test` stops. */
export async function soak(play, wanted, first) {
  for (let seed = first, ticks = 0; ticks < wanted || seed <= simulator.SOAKED_SEEDS; seed++) {
    const { trace, broken, report } = await play(seed);
    expect(broken, report).toEqual([]);
    ticks += trace.world.fired.length;
  }
}

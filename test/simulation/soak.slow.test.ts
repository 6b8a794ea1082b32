// The longest soak has a file of its own, so that it has a core of its own.
import { test } from 'vitest';
import { simulator, soak } from './soak';

test('the simulator keeps every promise for 40000 ticks', () => soak(simulator.simulate, 40_000, 151));

import { uptime } from 'node:os';
import { type Clock, monotonicMs, systemClock } from './clock';
import { SECOND } from './time';

const STEP_MS = 200;
const JUMP_MS = 2 * SECOND;

/** Linux stops its monotonic clock, and so every timer, while the machine sleeps. Its uptime goes on. */
const elapsedMs = (): number => (process.platform === 'linux' ? uptime() * SECOND : monotonicMs());

/**
 * For leases held by a machine that may be suspended. A sleep also ends early when the wall clock leaps ahead,
 * which is all that a virtual machine may see of a pause. So callers check the time when they wake.
 */
export const hostClock: Clock = {
  ...systemClock,
  monotonicMs: elapsedMs,
  async sleep(ms, signal) {
    const endMs = elapsedMs() + ms;
    do {
      const wallMs = Date.now();
      if (!(await systemClock.sleep(Math.min(STEP_MS, endMs - elapsedMs()), signal))) return false;
      if (Date.now() - wallMs > STEP_MS + JUMP_MS) return true;
    } while (elapsedMs() < endMs);
    return true;
  },
};

import timers from 'node:timers/promises';
import type { Clock } from '../basics/clock';

// Taken now, so that a test's fake timers do not stop this clock.
const { setImmediate } = timers;

interface Timer {
  at: number;
  fire(): void;
}

/** A clock that moves only when told to, with seeded randomness. */
export class VirtualTime implements Clock {
  /** Latest first. */
  private readonly timers: Timer[] = [];
  private tokens = 0;

  constructor(
    public now: number,
    private seed = 1,
  ) {}

  get nextTimerAt(): number | undefined {
    return this.timers.at(-1)?.at;
  }

  monotonicMs(): number {
    return this.now;
  }

  /** Returns a way to cancel it. Timers for one moment fire in the order they were set. */
  after(ms: number, fire: () => void): () => void {
    const timer = { at: this.now + Math.max(0, Math.ceil(ms)), fire };
    this.timers.splice(this.timers.findLastIndex(({ at }) => at > timer.at) + 1, 0, timer);
    return () => {
      const index = this.timers.lastIndexOf(timer);
      if (index >= 0) this.timers.splice(index, 1);
    };
  }

  sleep(ms: number, signal?: AbortSignal): Promise<boolean> {
    return new Promise((resolve) => {
      if (signal?.aborted) return resolve(false);
      const abort = (): void => {
        cancel();
        resolve(false);
      };
      const cancel = this.after(ms, () => {
        signal?.removeEventListener('abort', abort);
        resolve(true);
      });
      signal?.addEventListener('abort', abort);
    });
  }

  /** A linear congruential generator: plenty for jitter, and repeatable. */
  random(): number {
    this.seed = (Math.imul(this.seed, 1_664_525) + 1_013_904_223) >>> 0;
    return this.seed / 2 ** 32;
  }

  token(): string {
    return (++this.tokens).toString(36).padStart(8, '0');
  }

  /** Fires each timer up to `until`. After each, `settle` lets all that it woke run as far as it can. */
  async runUntil(until: number, settle: () => Promise<unknown> = flush): Promise<void> {
    await settle();
    while (this.nextTimerAt !== undefined && this.nextTimerAt <= Math.max(until, this.now)) {
      const timer = this.timers.pop() as Timer;
      this.now = Math.max(this.now, timer.at);
      timer.fire();
      await settle();
    }
    this.now = Math.max(this.now, until);
  }
}

/** Resolves once no promise callback is left to run. */
export function flush(): Promise<void> {
  return setImmediate();
}

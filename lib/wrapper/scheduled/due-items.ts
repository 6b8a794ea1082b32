import { itemOf, startsAt, stepOf } from '../../core/scheduled/occurrence';
import { settledAt } from '../../core/tick';
import type { ClaimedItem, Worker } from '../fan-out/worker';
import type { DueCheck } from './due-check';
import type { DueKeys, HeldKey } from './due-keys';
import type { DuePicker } from './due-picker';

/** The index may still show keys that others have taken. After this many tries at such keys, a later dispatch sees to them. */
const MAX_MISSES = 5;
const AFTER_MISS_MS = 20;

/** Feeds a worker with scheduled items. */
export class DueItems {
  constructor(
    private readonly worker: Worker,
    private readonly check: DueCheck,
    private readonly picker: DuePicker,
    private readonly keys: DueKeys,
  ) {}

  /** Resolves to whether it had to stop while items may still be due. */
  async work(): Promise<boolean> {
    const { worker, picker, keys } = this;
    for (let misses = 0; misses < MAX_MISSES; ) {
      if (!(await worker.waitForTurn(() => keys.report({ isLast: true })))) return true;
      const { ids, waitMs } = await picker.next(worker.claimSize);
      if (waitMs !== undefined) {
        await keys.sleep(waitMs);
        continue;
      }
      if (ids.length === 0) return false;
      try {
        const { held, hasWritten } = await keys.claim(ids);
        misses = hasWritten ? 0 : misses + 1;
        if (held.length > 0) await worker.runClaim(held.map((key) => this.claimed(key)));
      } finally {
        await keys.giveBack();
      }
      if (misses > 1) await keys.sleep(misses * AFTER_MISS_MS);
      await keys.report();
    }
    return false;
  }

  private claimed(held: HeldKey): ClaimedItem {
    const { keys, check } = this;
    return {
      begin: async () => {
        const { state } = held;
        const facts = keys.facts();
        const step = stepOf(state, facts);
        const { tick } = state.scheduled.current;
        // The item before it may have shown that `each` reads the window.
        if (held.isGivenBack || step.kind === 'rest' || facts.now.at < startsAt(tick.at, facts))
          return undefined;
        held.hasStarted = true;
        return {
          key: itemOf(state).key,
          step,
          uses: check.uses,
          settled: () => keys.sleep(settledAt(tick, facts.settings) - keys.facts().now.at),
          end: (ending) => keys.end(held, ending, facts.job),
        };
      },
      keepAlone: () => keys.giveBack().then(() => keys.report({ isLast: true })),
    };
  }
}

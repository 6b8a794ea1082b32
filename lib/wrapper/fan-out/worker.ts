import { awaitFor } from '../../basics/clock';
import { clamp, SECOND } from '../../basics/time';
import { CLAIM_MS } from '../../core/fan-out/batch';
import type { Run } from '../../core/state';
import { startingMsOf } from '../../job/timeouts';
import type { CallEnd } from '../call-code';
import type { JobScope } from '../job-scope';
import { type ItemAttempt, ItemRunner } from './item-runner';
import type { Pacer } from './pacer';
import type { StateCheck } from './state-check';

/** Behind an item that takes this long, the rest of the claim goes back to the other workers. */
const SLOW_MS = 3 * CLAIM_MS;
/** For a longer wait the worker ends, and another comes later. */
const MAX_SLEEP_MS = 5 * SECOND;

/** An item that a worker has claimed, from a run's list or from those that are scheduled. */
export interface ClaimedItem {
  /** `undefined` if it is not to run. */
  begin(): Promise<(ItemAttempt & { end(ending: CallEnd): Promise<void> }) | undefined>;
  /** Gives back the items behind it. `calling` resolves when its attempt ends. */
  keepAlone(calling?: Promise<unknown>): Promise<void>;
}

/** One invocation's work on items, one at a time, under a lane's lease. */
export class Worker {
  readonly runner: ItemRunner;
  /** How many items to claim next. */
  claimSize = 1;
  private readonly itemMs: number;

  /** Scheduled items have no `run`. */
  constructor(
    private readonly scope: JobScope,
    private readonly check: StateCheck,
    readonly pacer: Pacer,
    run?: Run,
  ) {
    const { settings } = scope.job;
    const fullMs = this.scope.workMs();
    this.itemMs = Math.min(settings.timeoutMs, Math.max(fullMs - startingMsOf(settings), fullMs / 2));
    this.runner = new ItemRunner(scope, run, this.itemMs, check);
  }

  /** An item that starts after this wait would still have the whole of its timeout. */
  hasTimeAfter(waitMs: number): boolean {
    return waitMs <= MAX_SLEEP_MS && this.scope.workMs() - waitMs >= this.itemMs;
  }

  /** Waits until an item may start, and says whether one may. */
  async waitForTurn(beforeSleep: () => Promise<unknown>): Promise<boolean> {
    for (;;) {
      await this.check.refreshIfOld();
      const { waitMs } = this.pacer;
      if (!this.check.mayStart || !this.hasTimeAfter(waitMs)) return false;
      if (waitMs <= CLAIM_MS) return true;
      await beforeSleep();
      await this.scope.host.clock.sleep(this.pacer.waitMs - CLAIM_MS / 10);
    }
  }

  /** Runs as many as fit in about the time of a claim. An item's ending is stored while the next one runs. */
  async runClaim(items: ClaimedItem[]): Promise<void> {
    const { clock } = this.scope.host;
    const startedMs = clock.monotonicMs();
    const writes: Promise<void>[] = [];
    let count = 0;
    for (const item of items) {
      const { waitMs } = this.pacer;
      const isOver = count > 0 && clock.monotonicMs() + waitMs - startedMs > 2 * CLAIM_MS;
      if (isOver || waitMs > CLAIM_MS || !this.check.mayStart || !this.hasTimeAfter(waitMs)) break;
      while (this.pacer.waitMs > 0) await clock.sleep(this.pacer.waitMs);
      await this.runItem(item, writes);
      count++;
    }
    const eachMs = (clock.monotonicMs() - startedMs) / Math.max(1, count);
    this.claimSize = clamp(Math.floor(CLAIM_MS / eachMs), 1, 4 * Math.max(1, count, this.claimSize / 2));
    await Promise.all(writes);
  }

  /** Ends the job's process. Resolves to a warning, if that went badly. */
  async close(): Promise<string | undefined> {
    const { survived, warning } = await this.runner.close();
    if (survived) await this.scope.host.exit();
    return warning;
  }

  private async runItem(item: ClaimedItem, writes: Promise<void>[]): Promise<void> {
    const { runner, pacer, check } = this;
    const { clock, exit } = this.scope.host;
    const attempt = await item.begin();
    if (!attempt) return;

    const startedMs = runner.hasProcess ? clock.monotonicMs() : undefined;
    const calling = runner.call(attempt);
    if (!(await awaitFor(clock, SLOW_MS, calling))) {
      await Promise.allSettled(writes);
      await item.keepAlone(calling);
    }
    const ending = await calling;
    // A new process must load the job first, so its first item may have started at any time until now.
    pacer.noteStart(startedMs ?? clock.monotonicMs());
    const write = attempt.end(ending);
    write.catch(() => {});
    writes.push(write);
    // Only the loss of the sandbox will end what could not be killed, so the item stays claimed and the lane leased.
    if (ending.survived)
      await Promise.allSettled(writes)
        .then(() => item.keepAlone())
        .then(exit, exit);
    const { result } = ending;
    if (result.kind === 'failed' && result.retryAfterMs !== undefined)
      await check.holdItems(result.retryAfterMs).catch(() => {});
  }
}

import { awaitFor } from '../../basics/clock';
import { clamp, SECOND } from '../../basics/time';
import { CLAIM_MS } from '../../core/items/batch';
import { startingMsOf } from '../../job/timeouts';
import type { JobScope } from '../job-scope';
import type { ClaimedItem, ItemFeed } from './feed';
import { GroupGate } from './group-gate';
import type { HeldLane, Pacer } from './held-lane';
import { ItemRunner } from './item-runner';
import { Keys } from './keys';
import type { StateCheck } from './state-check';

/** Behind an item that takes this long, the rest of the claim goes back to the other workers. */
const SLOW_MS = 3 * CLAIM_MS;
/** For a longer wait the worker ends, and another comes later. */
export const MAX_SLEEP_MS = 5 * SECOND;
export const AFTER_FAULT_MS = 5 * SECOND;

/** One invocation's work on items, one at a time, under a lane's lease. */
export class Worker {
  readonly runner: ItemRunner;
  readonly groups: GroupGate;
  /** How many items to claim next. */
  claimSize = 1;
  private readonly itemMs: number;

  constructor(
    readonly scope: JobScope,
    readonly check: StateCheck,
    readonly pacer: Pacer,
    readonly lane: HeldLane,
    readonly laneCount: number,
  ) {
    const { settings } = scope.job;
    const fullMs = scope.workMs();
    this.itemMs = Math.min(settings.timeoutMs, Math.max(fullMs - startingMsOf(settings), fullMs / 2));
    this.runner = new ItemRunner(scope, this.itemMs, check);
    this.groups = new GroupGate(scope, lane);
  }

  newKeys(): Keys {
    const { scope, check, pacer, lane } = this;
    return new Keys({
      ...scope.host,
      settings: scope.job.settings,
      storeClock: lane.clock,
      job: () => check.state,
      onFault: () => pacer.backOff(),
      onFiled: (error) => check.apply({ type: 'worked', hasFiled: true, error }),
    });
  }

  /** The feeds that have items get equal shares of the worker's time. It ends once `feeds` gives none, or none has an item soon. */
  async work(feeds: () => ItemFeed[]): Promise<void> {
    const { clock } = this.scope.host;
    const usedMs = new Map<ItemFeed, number>();
    let last: ItemFeed | undefined;
    for (;;) {
      await this.check.refreshIfOld();
      const all = feeds();
      const waitMs = Math.max(this.pacer.waitMs, Math.min(...all.map((feed) => feed.waitMs)));
      if (!this.hasTimeAfter(waitMs)) return;
      // A feed that has had nothing to do has saved up no time.
      const sinceMs = last ? (usedMs.get(last) ?? 0) : 0;
      for (const feed of all)
        if (feed.waitMs > 0 || !usedMs.has(feed)) usedMs.set(feed, sinceMs + clock.random());
      const [feed] = all
        .filter((each) => each.waitMs === 0 && waitMs <= CLAIM_MS)
        .sort((a, b) => (usedMs.get(a) ?? 0) - (usedMs.get(b) ?? 0));
      const startedMs = clock.monotonicMs();
      if (feed ? feed !== last : last?.run) await last?.rest();
      if (!feed) {
        await clock.sleep(Math.max(1, startedMs + waitMs - clock.monotonicMs()));
        continue;
      }
      last = feed;
      await feed.step();
      usedMs.set(feed, (usedMs.get(feed) ?? 0) + clock.monotonicMs() - startedMs);
    }
  }

  /** Runs as many as fit in about the time of a claim. An item's ending is stored while the next one runs. */
  async runClaim(feed: ItemFeed, items: ClaimedItem[]): Promise<void> {
    const { clock } = this.scope.host;
    const startedMs = clock.monotonicMs();
    const writes: Promise<void>[] = [];
    let count = 0;
    try {
      for (const item of items) {
        const { waitMs } = this.pacer;
        const isOver = count > 0 && clock.monotonicMs() + waitMs - startedMs > 2 * CLAIM_MS;
        if (isOver || waitMs > CLAIM_MS || !feed.mayStart || !this.hasTimeAfter(waitMs)) break;
        while (this.pacer.waitMs > 0) await clock.sleep(this.pacer.waitMs);
        await this.runItem(feed, item, writes);
        count++;
      }
      const eachMs = (clock.monotonicMs() - startedMs) / Math.max(1, count);
      this.claimSize = clamp(Math.floor(CLAIM_MS / eachMs), 1, 4 * Math.max(1, count, this.claimSize / 2));
    } finally {
      await Promise.allSettled(writes);
    }
    await Promise.all(writes);
  }

  /** An item that starts after this wait would still have the whole of its timeout. */
  private hasTimeAfter(waitMs: number): boolean {
    return waitMs <= MAX_SLEEP_MS && this.scope.workMs() - waitMs >= this.itemMs;
  }

  private async runItem(feed: ItemFeed, item: ClaimedItem, writes: Promise<void>[]): Promise<void> {
    const { runner, pacer, check, lane } = this;
    const { clock, exit } = this.scope.host;
    const call = await item.begin();
    if (!call) return;

    const startedAt = lane.clock().at;
    const startedMs = runner.hasProcess ? clock.monotonicMs() : undefined;
    const calling = runner.call(feed, item, call);
    if (!(await awaitFor(clock, SLOW_MS, calling))) {
      await Promise.allSettled(writes);
      // Whatever fails here, the attempt must be seen to its end.
      await item.keepAlone(calling).catch((error) => this.scope.reportFault('give back items', error));
    }
    const { result, usage, survived } = await calling;
    // A new process must load the job first, so its first item may have started at any time until now.
    pacer.noteStart(startedMs ?? clock.monotonicMs());
    const write = item.end({ result, usage, survived, startedAt });
    write.catch(() => {});
    writes.push(write);
    // Only the loss of the sandbox will end what could not be killed, so the item stays claimed and the lane leased.
    if (survived)
      await Promise.allSettled(writes)
        .then(() => item.keepAlone())
        .then(exit, exit);
    await item.leave?.();
    if (result.kind !== 'failed' || !result.retryAfterMs) return;
    const { retryAfterMs, holdsJob } = result;
    if (!holdsJob) return call.group && this.groups.delay(call.group, retryAfterMs);
    pacer.waitFor(retryAfterMs);
    await check.apply({ type: 'retry-after', until: lane.clock().latest + retryAfterMs }).catch(() => {});
  }
}

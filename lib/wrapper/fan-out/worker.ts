import { awaitFor } from '../../basics/clock';
import { clamp, SECOND } from '../../basics/time';
import { CLAIM_MS, type Claim } from '../../core/fan-out/batch';
import { startingMsOf } from '../../job/timeouts';
import type { JobScope } from '../job-scope';
import { Batch } from './batch';
import { BatchPicker } from './batch-picker';
import type { HeldLane } from './held-lane';
import { ItemRunner } from './item-runner';
import type { Pacer } from './pacer';
import type { RunCheck } from './run-check';

/** Behind an item that takes this long, the rest of the claim goes back to the other workers. */
const SLOW_MS = 3 * CLAIM_MS;
/** For a longer wait the worker ends, and its message comes back later. */
const MAX_SLEEP_MS = 5 * SECOND;

/** One invocation's work on items, one at a time, under a lane's lease. */
export class Worker {
  readonly runner: ItemRunner;
  private readonly picker: BatchPicker;
  private readonly itemMs: number;
  private claimSize = 1;

  constructor(
    private readonly scope: JobScope,
    private readonly lane: HeldLane,
    private readonly check: RunCheck,
    private readonly pacer: Pacer,
  ) {
    const { settings } = scope.job;
    const fullMs = this.scope.workMs();
    this.itemMs = Math.min(settings.timeoutMs, Math.max(fullMs - startingMsOf(settings), fullMs / 2));
    this.picker = new BatchPicker(lane);
    this.runner = new ItemRunner(scope, check.run, this.itemMs, {
      check: () => check.refresh(),
      checkEveryMs: (elapsedMs) => check.everyMs(elapsedMs),
      storeUsage: (usage) => check.storeUsage(usage),
    });
  }

  /** Resolves to how long it is until there is more for this lane to do, or to Infinity. */
  async work(): Promise<number> {
    const { picker, lane } = this;
    let hasWorked = false;
    for (;;) {
      await this.check.refreshIfOld();
      if (this.isStopped) return Number.POSITIVE_INFINITY;
      const index = await picker.next(hasWorked);
      const dueInMs = index === undefined ? Math.max(1, picker.nextAt - lane.clock().latest) : 0;
      const waitMs = Math.max(dueInMs, this.pacer.waitMs);
      if (!this.hasTimeAfter(0) || (dueInMs > 0 && !this.hasTimeAfter(waitMs))) return waitMs;
      if (index === undefined) {
        await this.sleep(waitMs);
        continue;
      }
      const batch = await Batch.open(lane, index, this.check.batchRun(index), this.check.itemFence);
      const visit = await this.workOn(batch).finally(() => this.giveBack(batch));
      await batch.finish();
      if (visit === 'interrupted') return this.isStopped ? Number.POSITIVE_INFINITY : this.pacer.waitMs;
      hasWorked = visit === 'worked';
      picker.leave(index, batch.nextClaimAt);
    }
  }

  private get isStopped(): boolean {
    return this.check.reasonToStop !== undefined || this.check.isPastMaxDuration;
  }

  /** An item that starts after this wait would still have the whole of its timeout. */
  private hasTimeAfter(waitMs: number): boolean {
    return waitMs <= MAX_SLEEP_MS && this.scope.workMs() - waitMs >= this.itemMs;
  }

  private async sleep(ms: number): Promise<void> {
    await this.lane.show();
    await this.scope.host.clock.sleep(ms);
  }

  /** Waits until an item may start, and says whether one may. */
  private async waitForTurn(batch: Batch): Promise<boolean> {
    for (;;) {
      await this.check.refreshIfOld();
      const { waitMs } = this.pacer;
      if (this.isStopped || !this.hasTimeAfter(waitMs)) return false;
      if (waitMs <= CLAIM_MS) return true;
      await batch.record();
      await this.sleep(this.pacer.waitMs - CLAIM_MS / 10);
    }
  }

  private async workOn(batch: Batch): Promise<'idle' | 'worked' | 'interrupted'> {
    let hasWorked = false;
    while (batch.nextClaimAt <= this.lane.clock().latest) {
      if (!(await this.waitForTurn(batch))) return 'interrupted';
      const claim = await batch.claimNext(this.claimSize, 'run');
      if (!claim) break;
      hasWorked = true;
      batch.run.uses = this.check.uses;
      await (claim.purpose === 'lost' ? this.endLost(batch, claim) : this.runClaim(batch, claim));
      await this.lane.show();
    }
    return hasWorked ? 'worked' : 'idle';
  }

  /** Lost items that have no result yet stay claimed, so that none runs again uncounted. */
  private giveBack(batch: Batch): Promise<void> {
    return batch.record(batch.claim?.purpose === 'lost' ? batch.claim.items : []);
  }

  private async endLost(batch: Batch, claim: Claim): Promise<void> {
    // The dead worker may have read its window since this one last looked.
    await this.check.refresh();
    batch.run.uses = this.check.uses;
    await batch.endUnrun(claim);
    await batch.record();
    for (const item of claim.items.map((position) => batch.itemAt(position)))
      this.runner.log(item, item.result);
  }

  /** A key is written while the next item runs. */
  private async runClaim(batch: Batch, { items, fence }: Claim): Promise<void> {
    const { clock } = this.scope.host;
    const startedMs = clock.monotonicMs();
    const writes: Promise<void>[] = [];
    let count = 0;
    for (const position of items) {
      const { waitMs } = this.pacer;
      const isOver = count > 0 && clock.monotonicMs() + waitMs - startedMs > 2 * CLAIM_MS;
      if (isOver || waitMs > CLAIM_MS || this.isStopped || !this.hasTimeAfter(waitMs)) break;
      while (this.pacer.waitMs > 0) await clock.sleep(this.pacer.waitMs);
      await this.runItem(batch, position, fence, writes);
      count++;
    }
    const eachMs = (clock.monotonicMs() - startedMs) / Math.max(1, count);
    this.claimSize = clamp(Math.floor(CLAIM_MS / eachMs), 1, 4 * Math.max(1, count, this.claimSize / 2));
    await Promise.all(writes);
  }

  private async runItem(
    batch: Batch,
    position: number,
    fence: number,
    writes: Promise<void>[],
  ): Promise<void> {
    const { runner, pacer, check } = this;
    const { clock, exit } = this.scope.host;
    const item = batch.itemAt(position);
    const run = { ...batch.run, uses: check.uses };
    const step = batch.keys.stepFor(item, run, fence);
    if (step.kind === 'rest') return batch.end(position, await batch.keys.mark(item, run));

    const startedMs = runner.hasProcess ? clock.monotonicMs() : undefined;
    const calling = runner.call(item, step, run.uses);
    const ending =
      (await awaitFor(clock, SLOW_MS, calling)) ?? (await this.awaitSlow(batch, position, writes, calling));
    // A new process must load the job first, so its first item may have started at any time until now.
    pacer.noteStart(startedMs ?? clock.monotonicMs());
    const storing = batch.keys.end(item, run, fence, ending);
    // Only the loss of the sandbox will end what could not be killed, so the item stays claimed and the lane leased.
    if (ending.survived)
      await Promise.allSettled([storing, ...writes])
        .then(() => batch.record([position]))
        .then(exit, exit);
    const write = storing.then((result) => {
      batch.end(position, result);
      runner.log(item, result);
    });
    write.catch(() => {});
    writes.push(write);
    const { result } = ending;
    if (result.kind === 'failed' && result.retryAfterMs !== undefined)
      await check.holdItems(result.retryAfterMs).catch(() => {});
  }

  /** Meanwhile the earlier results are stored and shown, and the items behind this one go back to the other workers. */
  private async awaitSlow<Ending>(
    batch: Batch,
    position: number,
    writes: Promise<void>[],
    calling: Promise<Ending>,
  ): Promise<Ending> {
    const { clock } = this.scope.host;
    await Promise.allSettled(writes);
    if ((batch.claim?.items.length ?? 0) > 1) await batch.record([position]);
    if ((await this.lane.show()) && !(await awaitFor(clock, 2 * SECOND, calling))) await this.lane.show();
    return calling;
  }
}

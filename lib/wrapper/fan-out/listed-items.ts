import { awaitFor } from '../../basics/clock';
import { SECOND } from '../../basics/time';
import type { Claim } from '../../core/fan-out/batch';
import { Batch } from './batch';
import { BatchPicker } from './batch-picker';
import type { HeldLane } from './held-lane';
import type { RunCheck } from './run-check';
import type { ClaimedItem, Worker } from './worker';

/** Time for a worker on scheduled items to take the lane. */
export const MAKE_WAY_MS = 2 * SECOND;

/** Feeds a worker with the items that a run has listed. */
export class ListedItems {
  private readonly picker: BatchPicker;

  constructor(
    private readonly worker: Worker,
    private readonly lane: HeldLane,
    private readonly check: RunCheck,
  ) {
    this.picker = new BatchPicker(lane);
  }

  /** Resolves to how long it is until there is more for this lane to do, or to Infinity. */
  async work(): Promise<number> {
    const { worker, picker, lane, check } = this;
    let hasWorked = false;
    for (;;) {
      await check.refreshIfOld();
      if (!check.mayStart) return this.interruptedMs;
      const index = await picker.next(hasWorked);
      const dueInMs = index === undefined ? Math.max(1, picker.nextAt - lane.clock().latest) : 0;
      const waitMs = Math.max(dueInMs, worker.pacer.waitMs);
      if (!worker.hasTimeAfter(0) || (dueInMs > 0 && !worker.hasTimeAfter(waitMs))) return waitMs;
      if (index === undefined) {
        await lane.show();
        await lane.context.host.clock.sleep(waitMs);
        continue;
      }
      const batch = await Batch.open(lane, index, check.batchRun(index), check.state.itemFence);
      const visit = await this.workOn(batch).finally(() => this.giveBack(batch));
      await batch.finish();
      if (visit === 'interrupted') return this.interruptedMs;
      hasWorked = visit === 'worked';
      picker.leave(index, batch.nextClaimAt);
    }
  }

  private get interruptedMs(): number {
    if (this.check.isOver) return Number.POSITIVE_INFINITY;
    return Math.max(this.worker.pacer.waitMs, this.check.mustMakeWay ? MAKE_WAY_MS : 0);
  }

  private async workOn(batch: Batch): Promise<'idle' | 'worked' | 'interrupted'> {
    const { worker, lane } = this;
    let hasWorked = false;
    while (batch.nextClaimAt <= lane.clock().latest) {
      if (!(await worker.waitForTurn(() => batch.record().then(() => lane.show())))) return 'interrupted';
      const claim = await batch.claimNext(worker.claimSize, 'run');
      if (!claim) break;
      hasWorked = true;
      batch.run.uses = this.check.uses;
      await (claim.purpose === 'lost'
        ? this.endLost(batch, claim)
        : worker.runClaim(claim.items.map((position) => this.claimed(batch, position, claim.fence))));
      await lane.show();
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
    for (const { key, result } of claim.items.map((position) => batch.itemAt(position)))
      this.worker.runner.log(key, result);
  }

  private claimed(batch: Batch, position: number, fence: number): ClaimedItem {
    const { check, lane } = this;
    return {
      begin: async () => {
        const item = batch.itemAt(position);
        const run = { ...batch.run, uses: check.uses };
        const step = await batch.keys.begin(item, run, fence, check.marksKeys);
        if (step.kind === 'rest') return void batch.end(position, step.result);
        return {
          key: item.key,
          step,
          uses: run.uses,
          end: async (ending) => {
            const result = await batch.keys.end(item, run, fence, ending);
            if (ending.survived) return;
            batch.end(position, result);
            this.worker.runner.log(item.key, result);
          },
        };
      },
      keepAlone: async (calling) => {
        if (!calling || (batch.claim?.items.length ?? 0) > 1) await batch.record([position]);
        // Meanwhile the earlier results are shown.
        if (calling && (await lane.show()) && !(await awaitFor(lane.context.host.clock, 2 * SECOND, calling)))
          await lane.show();
      },
    };
  }
}

import { hasListingWorker, unfinishedBatches } from '../../core/fan-out/lane';
import { spacingMsOf } from '../../core/fan-out/pace';
import { type BatchMessage, wakeMessage } from '../../core/messages';
import { storedName } from '../../job/options';
import { indexesUpTo } from '../../store/fan-out';
import type { JobScope } from '../job-scope';
import { endLaneUnrun } from './batch';
import { HeldLane } from './held-lane';
import { ListedItems, MAKE_WAY_MS } from './listed-items';
import { Pacer } from './pacer';
import { RunCheck } from './run-check';
import { Worker } from './worker';

const LANES_A_READ = 25;

/** Takes the message's lane, works, and leaves it. Resolves to how long it is until the message should come again, or to Infinity. */
export async function serveLane(scope: JobScope, message: BatchMessage): Promise<number> {
  const {
    job: { settings },
    host,
    invocation,
  } = scope;
  const { state } = await scope.item.read();
  const { run } = state;
  const away = run?.away;
  if (!run || away?.kind !== 'items' || away.listing.id !== message.listing) return Number.POSITIVE_INFINITY;

  scope.job.executor.prepare();
  const index = message.batch % away.listing.lanes;
  const pacer = new Pacer(
    host.clock,
    spacingMsOf(settings.fanOut?.rate, away.width ?? away.listing.lanes, index),
  );
  const check = new RunCheck(scope, pacer, state, run, away, index);
  if (check.mustMakeWay) return MAKE_WAY_MS;
  const context = { host, invocation, settings, away, onFault: () => pacer.backOff() };
  const lane = await HeldLane.take(context, index, pacer.spacingMs, check.marksKeys ? 'marking' : undefined);
  // Scheduled items may have the lane for a moment. Otherwise the coordinator sends the message again if it has to.
  if (!lane) return check.marksKeys ? MAKE_WAY_MS : Number.POSITIVE_INFINITY;
  pacer.waitFor((lane.state.readyAt ?? 0) - lane.clock().earliest);

  const worker = new Worker(scope, check, pacer, run);
  let againInMs = 0;
  let warning: string | undefined;
  try {
    // The job's first scheduled item waits for the workers that it can see. One that it could not see must see it.
    if (!check.marksKeys) await check.refresh();
    againInMs = await new ListedItems(worker, lane, check).work().finally(async () => {
      warning = await worker.close();
    });
    if (check.current && check.reasonToStop) {
      const hasTime = (): boolean => invocation.remainingMs() > settings.timeoutMs / 2;
      if (!(await endLaneUnrun(lane, (batch) => check.batchRun(batch), hasTime))) againInMs = 0;
    }
  } finally {
    await lane.leave({
      warning,
      readyAt: pacer.readyAt(lane.clock()),
      retryAt: Number.isFinite(againInMs) ? Math.ceil(lane.clock().at + againInMs) : undefined,
    });
  }
  if (check.mustMakeWay) await check.apply({ type: 'worked', nextAt: scope.now() });
  // If this fails, the coordinator looks within a minute anyway.
  await wakeIfLast(scope, lane, check, state.fence).catch(() => {});
  return againInMs;
}

/** Each worker writes its lane before it reads the others, so the last one sees them all. */
async function wakeIfLast(scope: JobScope, lane: HeldLane, check: RunCheck, fence: number): Promise<void> {
  const { listing } = lane.context.away;
  for (const left = indexesUpTo(listing.lanes); left.length > 0; ) {
    const indexes = left.splice(0, LANES_A_READ);
    const isBusy = (await lane.store.read(indexes)).some(
      (each, at) =>
        hasListingWorker(each, lane.clock()) ||
        (!check.isOver && unfinishedBatches(each, listing, indexes[at] ?? 0).length > 0),
    );
    if (isBusy) return;
  }
  await scope.wake({ inMs: 0, message: wakeMessage(storedName(scope.job.settings), fence) });
}

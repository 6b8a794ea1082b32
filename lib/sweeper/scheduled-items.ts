import type { CatalogEntry } from '../core/catalog';
import type { SweepEvent } from '../core/events';
import { hasWorker, NO_WORKER_AFTER_MS } from '../core/fan-out/lane';
import type { StoreTime } from '../core/lease';
import { storedName } from '../job/options';
import { DueIndex } from '../store/due-index';
import { indexesUpTo, LaneStore } from '../store/fan-out';
import type { Host } from '../wrapper/host';

/** It reads one row of each shard, however many items are pending. */
export async function checkScheduledItems(
  { table, clock }: Host,
  { settings, hadFanOut }: CatalogEntry,
  now: StoreTime,
): Promise<SweepEvent['items']> {
  if (!settings.fanOut && !hadFanOut) return undefined;
  const job = storedName(settings);
  const [next] = (await new DueIndex(table, job).first(1)).keys;
  if (!next || now.at - next.at < NO_WORKER_AFTER_MS) return next && { nextAt: next.at };
  const lanes = await new LaneStore(table, clock, job).read(indexesUpTo(settings.fanOut?.concurrency ?? 0));
  const isAttended = lanes.some(
    (lane) =>
      hasWorker(lane, now) || now.at - Math.max(lane.takenAt ?? 0, lane.readyAt ?? 0) < NO_WORKER_AFTER_MS,
  );
  return { nextAt: next.at, isUnattended: !isAttended };
}

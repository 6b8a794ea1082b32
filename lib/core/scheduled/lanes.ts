// Scheduled items use the same lanes as a fan-out, so one `concurrency` and one `rate` bound both.
import { clamp, SECOND } from '../../basics/time';
import type { JobSettings } from '../../job/options';
import { hasListingWorker, hasWorker, type Lane } from '../fan-out/lane';
import { laneCountOf } from '../fan-out/pace';
import type { StoreTime } from '../lease';
import type { JobState } from '../state';
import { dueThrough } from './dispatch';
import type { ScheduledItems } from './summary';

const MAX_BUSY_WAIT_MS = 10 * SECOND;
const YIELD_MS = 5 * SECOND;

export interface LaneChoice {
  /** All that are free, to be used from the first. */
  free: number[];
  yielding?: ScheduledItems['yielding'];
  /** When to look again. */
  nextAt: number;
}

export function laneCountFor({ fanOut }: JobSettings, account: ScheduledItems['account']): number {
  return fanOut ? laneCountOf(fanOut, account?.limit) : 0;
}

/** For `count` due items, of which the oldest was due at `since`. `random` keeps callers from all choosing one lane. */
export function chooseLanes(
  lanes: Lane[],
  { count, since }: { count: number; since: number },
  now: StoreTime,
  random: number,
): LaneChoice {
  const soon = dueThrough(now);
  const first = Math.floor(random * lanes.length);
  const indexes = lanes.map((_, step) => (first + step) % lanes.length);
  const where = (test: (lane: Lane) => boolean): number[] =>
    indexes.filter((index) => test(lanes[index] as Lane));
  const free = where((lane) => !hasWorker(lane, now) && (lane.readyAt ?? 0) < soon);
  if (free.length > 0) return { free, nextAt: soon };

  // A fan-out's worker may be in the middle of a slow item, so the longer the wait, the more are asked.
  const lateMs = Math.max(0, now.at - since);
  const asked = where((lane) => hasListingWorker(lane, now)).slice(
    0,
    Math.ceil(count * (1 + lateMs / SECOND)),
  );
  if (asked.length > 0) return { free, yielding: { lanes: asked, until: soon + YIELD_MS }, nextAt: soon };
  const busyUntil = soon + clamp(lateMs / 10, 0, MAX_BUSY_WAIT_MS);
  return {
    free,
    nextAt: Math.min(...lanes.map((lane) => (hasWorker(lane, now) ? busyUntil : (lane.readyAt ?? 0)))),
  };
}

export function mustYield({ scheduled }: JobState, lane: number, now: number): boolean {
  const { lanes = [], until = 0 } = scheduled?.yielding ?? {};
  return now < until && lanes.includes(lane);
}

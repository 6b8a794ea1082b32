// What the client and the commands report of scheduled items. Times are ISO 8601.
import { floorTo, isoTime, isoTimeOf, SECOND } from '../basics/time';
import type { ItemResult } from '../core/fan-out/item-result';
import { parseEntry } from '../core/fan-out/listing';
import type { StoreTime } from '../core/lease';
import type { ScheduledKey } from '../core/scheduled/state';
import { tickKey, tickTime } from '../core/tick';
import type { DueIndex } from '../store/due-index';

/** As many as one read unit gives. */
const KEYS_A_SHARD = 25;
/** An item has this long to start before it counts as late. */
const LATE_MS = 2 * SECOND;

/** One due time of a key. */
export interface ScheduledRun extends Pick<ItemResult, 'outcome' | 'attempts' | 'error'> {
  tick: string;
  scheduledAt: string;
  retryAt?: string;
  endedAt?: string;
}

export interface ScheduleReport {
  key: string;
  /** What it is to run next, or else what it is running. */
  item?: unknown;
  schedule?: string;
  timezone?: string;
  /** Its next due time that has not been started. */
  nextAt?: string;
  /** The latest ten that have ended, newest first, after any that is under way. */
  runs: ScheduledRun[];
}

export interface PendingReport {
  /** Keys that have something to run, or are running. Past about 150, a crash may have left it a little off. */
  pending: number;
  nextAt?: string;
  /** The due time of the oldest item that has yet to start. */
  lateSince?: string;
  /** None starts before this, as a `RetryAfterError` asked. */
  waitsUntil?: string;
}

export function reportKey(key: string, { plan, current, history }: ScheduledKey): ScheduleReport {
  const { entry } = plan ?? current ?? {};
  const hasBegun = current && (current.lease ?? current.result);
  const runs: ScheduledRun[] = history.map(({ tick, outcome, attempts, error, endedAt }) => ({
    tick,
    scheduledAt: isoTime(tickTime(tick)),
    outcome,
    attempts,
    error,
    endedAt: isoTime(endedAt),
  }));
  if (hasBegun) {
    const { tick, lease, result: { outcome = 'pending', attempts = 0, error, retryAt } = {} } = current;
    const standing = lease
      ? ({ outcome: 'running', attempts: attempts + 1 } as const)
      : { outcome, attempts, retryAt: isoTimeOf(retryAt) };
    runs.unshift({ tick: tickKey(tick), scheduledAt: isoTime(tick.at), error, ...standing });
  }
  return {
    key,
    item: entry && parseEntry(entry).item,
    schedule: plan?.repeats?.schedule,
    timezone: plan?.repeats?.timezone,
    nextAt: isoTimeOf(current && !hasBegun ? current.tick.at : plan?.at),
    runs,
  };
}

/** It costs the same however many are pending. */
export async function readPending(
  index: DueIndex,
  now: StoreTime,
  itemsWaitUntil = 0,
): Promise<PendingReport | undefined> {
  const { keys, isAll } = await index.first(KEYS_A_SHARD);
  if (keys.length === 0) return undefined;
  const waiting = keys.filter(({ isHeld }) => !isHeld);
  const [oldest] = waiting;
  const isLate = oldest !== undefined && oldest.at < now.at - LATE_MS;
  return {
    pending: isAll ? keys.length : Math.max(keys.length, await index.count()),
    // Behind a long backlog, the next is out of sight.
    nextAt: isoTimeOf(isLate ? (isAll ? waiting.find(({ at }) => at > now.at)?.at : undefined) : oldest?.at),
    waitsUntil: itemsWaitUntil > now.at ? isoTime(floorTo(itemsWaitUntil, SECOND)) : undefined,
    lateSince: isLate ? isoTime(oldest.at) : undefined,
  };
}

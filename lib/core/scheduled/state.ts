// What a key's record keeps of the items that an application schedules for it.
import { SECOND } from '../../basics/time';
import type { Window } from '../../job/context';
import type { TimetableText } from '../../schedule/timetable';
import type { ItemResult } from '../fan-out/item-result';
import type { ItemEntry } from '../fan-out/listing';
import type { Lease } from '../lease';
import type { Tick, TickKey } from '../tick';

const HISTORY_LENGTH = 10;
const DONE_LENGTH = 100;
/** The id of every tick of a repeating key. */
export const REPEATING_ID = 'item';

/** What a key is to run next. */
export interface Plan {
  entry: ItemEntry;
  at: number;
  /** The id of its ticks. For a one-time item it is a digest of the call, by which a repeat is known. */
  id: string;
  madeAt: number;
  repeats?: TimetableText & { isDaily?: true };
}

/** One due time of a key, from its first claim until it has its outcome. */
export interface Occurrence {
  tick: Tick;
  entry: ItemEntry;
  window: Window<number>;
  madeAt: number;
  /** Of the attempts that have ended. If it is final, the job's open items have yet to show it. */
  result?: ItemResult;
  lease?: Lease;
  /** It was unscheduled while it ran, so it gets no retry. */
  isLast?: true;
}

export interface Ended extends Pick<ItemResult, 'outcome' | 'attempts' | 'error'> {
  tick: TickKey;
  endedAt: number;
}

export interface ScheduledKey {
  /** When it was first scheduled. */
  since: number;
  plan?: Plan;
  current?: Occurrence;
  /** It waits for its window to settle, or for a run that has listed the key. */
  notBefore?: number;
  /** A run's item waits for the key, and goes before its next due time. */
  wantedUntil?: number;
  /** The latest tick of a daily schedule, and its local date, in days since 1970. */
  lastDaily?: { at: number; day: number };
  /** Newest first. */
  history: Ended[];
  /** The ids of the one-time items that have had their outcome, newest first. */
  done?: string[];
  /** `each` reads the window, so the record must not expire. */
  isKept?: true;
}

/** When a worker next has something to do with the key. `undefined` if nothing is pending. */
export function dueTimeOf(key: ScheduledKey | undefined): number | undefined {
  const { plan, current, notBefore = 0 } = key ?? {};
  // Store time is known only to the second.
  if (current?.lease) return current.lease.expiresAt + SECOND;
  if (current) return Math.max(current.result?.retryAt ?? current.tick.at, current.madeAt, notBefore);
  return plan && Math.max(plan.at, plan.madeAt, notBefore);
}

export function withEnded(key: ScheduledKey, ended: Ended): ScheduledKey {
  return { ...key, current: undefined, history: [ended, ...key.history].slice(0, HISTORY_LENGTH) };
}

export function withDone(key: ScheduledKey, { id = REPEATING_ID }: Tick): ScheduledKey {
  return id === REPEATING_ID ? key : { ...key, done: [id, ...(key.done ?? [])].slice(0, DONE_LENGTH) };
}

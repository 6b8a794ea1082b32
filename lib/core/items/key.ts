// A key's record. It has a fence, a window, what it has tried and its plan, and one attempt runs at a time.
// Only `decideKey` changes it.

import { SECOND } from '../../basics/time';
import type { Window } from '../../job/context';
import type { TimetableText } from '../../schedule/timetable';
import type { Lease } from '../lease';
import type { Tried } from '../run-state';
import type { JobState } from '../state';
import { isFromSchedule, type Tick, type TickKey } from '../tick';
import type { Group } from './group';
import { type ItemResult, isFinal } from './item-result';
import type { ItemEntry, Origin } from './listing';
import type { OpenBatch } from './open';

/** The id of every tick of a repeating key. */
export const REPEATING_ID = 'item';
/** Where the due index has a key whose open items must be brought up to date. That comes before any other work. */
export const TO_FILE = 0;

/** Where an item came from: a run's list, or a call of `schedule`. */
export type Feed = 'listed' | 'scheduled';

/** One key's work for one tick. */
export interface Item {
  entry: ItemEntry;
  origin: Origin;
  result: ItemResult;
  /** For an item that a run has listed: that listing, and the batch that keeps the item if it is left open. */
  listing?: number;
  batch?: string;
  /** `run` chose it by its window, so it may carry that window's rows. */
  isByWindow?: true;
  /** When its latest attempt began, if that is known. */
  startedAt?: number;
  retried?: Retried[];
}

/** What a key is to run next. */
export interface Plan {
  entry: ItemEntry;
  at: number;
  /** The id of its ticks. For a call with a time it is a digest of the call, by which a repeat is known. */
  id: string;
  madeAt: number;
  repeats?: TimetableText & { isDaily?: true };
  /** The zone that its one time was given in. */
  timezone?: string;
  isForNow?: true;
  /** It has replaced a plan that was due then, and keeps that place in line. */
  waitsSince?: number;
}

/** One due time of a key, from its first claim until it has its outcome. */
export interface Occurrence {
  tick: Tick;
  entry: ItemEntry;
  window: Window<number>;
  madeAt: number;
  /** Of the attempts that have ended. It is final only if a process of the last one could not be killed. */
  result?: ItemResult;
  lease?: Lease;
  /** When its latest attempt began. */
  startedAt?: number;
  retried?: Retried[];
  /** Where the due index still has it. To move a key there is two more writes, so only a slow attempt does. */
  indexedAt?: number;
  /** A later call has replaced it, so no further attempt starts. */
  isLast?: true;
  /** Calls for now have put it off for as long as a window settles, and no further one does. It counts as started. */
  isPromised?: true;
  /** An operator gave up the key's time to here while the attempt ran. */
  dismissedTo?: number;
}

/** One of the last few attempts that were followed by another. */
export interface Retried {
  startedAt?: number;
  error?: string;
}

/** An entry in a scheduled key's history. */
export interface Ended extends Pick<ItemResult, 'outcome' | 'attempts' | 'error' | 'note'> {
  tick: TickKey;
  startedAt?: number;
  endedAt: number;
  /** What `each` returned, as JSON. */
  result?: string;
  retried?: Retried[];
  isRedo?: true;
}

/** Points to a key's latest open item of one feed. */
export interface OpenRef {
  batch: string;
  /** For a listed item, a digest of its entry. For a scheduled one, its tick. */
  item: string;
  /** Where its window ends. */
  to: number;
  /** When it first failed. An item that was skipped has none. */
  since?: number;
  /** A redo of it has been under way since then. */
  redoneAt?: number;
}

/** Changes that the job's open items have yet to show. */
export interface Filing {
  add?: OpenBatch & { id: string };
  /** The open batches to remove this key from. */
  close: string[];
}

export interface ScheduledKey {
  /** When it was first scheduled. */
  since: number;
  /** When the application last called. */
  calledAt?: number;
  /** The last row of the outbox that it took, and its `calledAt` after that. */
  relayed?: { id: string; name: string; madeAt: number; at?: number };
  /** The key's URL gave no final answer, and may be at work on it until then. */
  busyUntil?: number;
  /** Of its last call of `schedule`. `key` is the start of a key whose id is a digest, as JSON, for `forget`. */
  group?: Group & { key?: string };
  plan?: Plan;
  current?: Occurrence;
  /** It waits for its window to settle, for a listed item, or as a `RetryAfterError` asked. */
  notBefore?: number;
  /** A listed item waits for the key, and goes before its next attempt. */
  wantedUntil?: number;
  /** The latest tick of a daily schedule, and its local date, in days since 1970. */
  lastDaily?: { at: number; day: number };
  /** Newest first, as are the next two. */
  history: Ended[];
  /** The ids of the one-time items that have had their outcome. */
  done?: string[];
  /** Digests of the calls that had an idempotency key: of that key, and of the item and any schedule. */
  calls?: [key: string, call: string][];
  /** `each` reads the window, so the record must not expire. */
  isKept?: true;
  toFile?: Filing;
}

export interface KeyState {
  fence: number;
  /** Where the key's next window starts. Its first attempt sets it, so that a failure loses no time. */
  next?: { from?: number };
  /** `isUnsure`: it failed under format 2, which did not record what the code had read. */
  tried?: Tried & { entry: ItemEntry; isUnsure?: true };
  open?: Partial<Record<Feed, OpenRef>>;
  /** How its latest listed item stands. If that item's worker dies, this tells whether the attempt had ended. */
  last?: ItemResult & { listing: number; fence?: number };
  /** The tick of its last success under format 2. */
  succeeded?: TickKey;
  scheduled?: ScheduledKey;
}

/** A redo lists a scheduled item again, and it is still the application's. */
export function feedOf({ origin: { tick } }: { origin: { tick: Tick } }): Feed {
  return isFromSchedule(tick) && tick.id !== undefined ? 'scheduled' : 'listed';
}

/** When a worker can next start something of the key. `undefined` if nothing is pending. */
export function dueTimeOf(scheduled: ScheduledKey | undefined): number | undefined {
  const { plan, current, notBefore: waitsUntil = 0, busyUntil = 0 } = scheduled ?? {};
  const notBefore = Math.max(waitsUntil, busyUntil);
  // Store time is known only to the second.
  if (current?.lease) return current.indexedAt ?? current.lease.expiresAt + SECOND;
  if (current) return Math.max(current.result?.retryAt ?? current.tick.at, current.madeAt, notBefore);
  return plan && Math.max(plan.waitsSince ?? Math.max(plan.at, plan.madeAt), notBefore);
}

export function indexTimeOf(scheduled: ScheduledKey | undefined): number | undefined {
  return scheduled?.toFile ? TO_FILE : dueTimeOf(scheduled);
}

/** A record is kept for good if `each` reads its window, and otherwise while it has something pending or open. */
export function mayExpire({ open, tried, last, scheduled }: KeyState, job: JobState | undefined): boolean {
  // A client cannot tell whether a listed item's code read its window.
  const hasWindow = job ? job.uses?.each : last;
  const isNeeded = hasWindow ?? scheduled?.isKept ?? open ?? tried ?? indexTimeOf(scheduled);
  return isNeeded === undefined && (!last || isFinal(last));
}

// A lane is the right to work on one item at a time. Its lease is what bounds concurrency, whatever SQS delivers.
// These rules are pure, like `decide`.

import { MINUTE, SECOND } from '../../basics/time';
import type { FanOutSettings, JobSettings } from '../../job/options';
import type { NewFault } from '../health-record';
import { hasLapsed, type Lease, type LeaseRequest, leaseFor, type StoreTime } from '../lease';
import type { ScheduledItems } from '../state';
import { dueThrough } from './dispatch';
import { emptyTally, shortName, sumOf } from './listing';
import type { ItemFailure, Listing, Tally } from './summary';

/** A run that ends sooner tells of its failures itself. */
const FAILING_AFTER_MS = 2 * MINUTE;
export const NO_WORKER_AFTER_MS = 5 * MINUTE;
/** While no listing is open, all that is about one stays as it is. */
export const NO_LISTING = { id: 0 };
/** Covers clocks that run apart, and requests that overtake each other on their way. */
const RATE_MARGIN = 1.02;
/** Of a large account's concurrency, this much is left for other functions. A small one keeps half. */
const SPARE_CONCURRENCY = 100;

export interface Lane {
  /** `isListed`: its worker has come to the listing's items. A lease of 0.3.0 has `use` in its place, or neither. */
  lease?: Lease & { isListed?: boolean; use?: string };
  /** When a worker last took it. */
  takenAt?: number;
  /** Under a `rate`, its next item starts no sooner than this. */
  readyAt?: number;
  /** The listing that the other fields are about. */
  listing?: number;
  /** In hexadecimal: a bit for each of its own batches that has an outcome for every item. */
  finished: string;
  /** Of those batches. */
  tally: Tally;
  /** About how many items its workers have ended, in any lane's batches. */
  progress: number;
  /** About how many of those have failed. */
  failed?: number;
  /** The latest attempt that failed, even if it is to be retried. */
  failure?: ItemFailure;
  touchedAt?: number;
  /** When the listing is next worth its worker's visit. */
  retryAt?: number;
  /** The batch in which it last claimed items. It moves on only once any claim that was lost there is accounted for. */
  batch?: number;
}

/** What a worker has to add to a lane. */
export interface LaneNews extends Pick<Lane, 'failure'>, Pick<Tally, 'fence' | 'note' | 'warning'> {
  ended: number;
  failed: number;
}

/** A job's lanes outlast its listings, and keep only their lease and their pace from one to the next. */
export function laneIn(stored: Lane | undefined, { id }: Pick<Listing, 'id'>): Lane {
  if (stored && (stored.listing ?? id) >= id) return stored;
  return {
    lease: stored?.lease,
    readyAt: stored?.readyAt,
    takenAt: stored?.takenAt,
    listing: id,
    finished: '0',
    tally: emptyTally(),
    progress: 0,
  };
}

const bitOf = ({ lanes }: Listing, batch: number): bigint => 1n << BigInt(Math.floor(batch / lanes));

export function hasWorker({ lease }: Lane, now: StoreTime): boolean {
  return lease !== undefined && !hasLapsed(lease, now);
}

/** It has no worker, and its `rate` lets an item start within the second. */
export function isFree(lane: Lane, now: StoreTime): boolean {
  return !hasWorker(lane, now) && (lane.readyAt ?? 0) < dueThrough(now);
}

export function hasListingWorker(lane: Lane, now: StoreTime): boolean {
  return hasWorker(lane, now) && lane.lease?.isListed !== false;
}

/** Every `lanes`-th batch is a lane's own. They are given in the order in which to work on them. */
export function unfinishedBatches(lane: Lane, listing: Listing, index: number, first = 0): number[] {
  const { batches, lanes } = listing;
  const finished = BigInt(`0x${lane.finished}`);
  const left = Array.from(
    { length: Math.ceil((batches - index) / lanes) },
    (_, round) => index + round * lanes,
  ).filter((batch) => (finished & bitOf(listing, batch)) === 0n);
  return [...left.filter((batch) => batch >= first), ...left.filter((batch) => batch < first)];
}

/** `undefined` if the lane has a worker. One that died may have started an item at any time before its lease ended. */
export function takeLane(
  lane: Lane,
  offer: LeaseRequest,
  spacingMs: number,
  now: StoreTime,
): Lane | undefined {
  if (hasWorker(lane, now) && lane.lease?.owner !== offer.owner) return undefined;
  const readyAt =
    lane.lease && spacingMs > 0 && !hasWorker(lane, now) ? lane.lease.expiresAt + spacingMs : lane.readyAt;
  return { ...lane, readyAt, takenAt: now.at, lease: { ...leaseFor(offer, now), isListed: false } };
}

export function addNews(
  lane: Lane,
  { ended, failed, failure = lane.failure, ...rest }: LaneNews,
  now: StoreTime,
): Lane {
  return {
    ...lane,
    tally: sumOf([lane.tally, { ...emptyTally(), ...rest }]),
    progress: lane.progress + ended,
    failed: (lane.failed ?? 0) + failed,
    failure,
    touchedAt: now.at,
  };
}

/** Any worker may finish any lane's batch. To repeat this is harmless. */
export function finishBatch(lane: Lane, listing: Listing, batch: number, tally: Tally): Lane {
  const before = BigInt(`0x${lane.finished}`);
  const after = before | bitOf(listing, batch);
  return after === before
    ? lane
    : { ...lane, finished: after.toString(16), tally: sumOf([lane.tally, tally]) };
}

/** The lanes that a listing needs workers in now, and when it next needs one. A free lane stands in for one that a scheduled item has. */
export function lanesToCall(
  lanes: Lane[],
  listing: Listing,
  now: StoreTime,
): { called: number[]; nextAt: number } {
  const soon = dueThrough(now);
  const needs = lanes.map((lane, index) => {
    if (hasListingWorker(lane, now)) return Number.POSITIVE_INFINITY;
    const hasWork = lane.lease?.isListed || unfinishedBatches(lane, listing, index).length > 0;
    return Math.max(lane.retryAt ?? (hasWork ? 0 : Number.POSITIVE_INFINITY), lane.readyAt ?? 0);
  });
  const isNeeded = (index: number): boolean => (needs[index] ?? 0) < soon;
  const count = needs.filter((at) => at < soon).length;
  const free = lanes.flatMap((lane, index) => (isFree(lane, now) ? index : []));
  const called = [...free.filter(isNeeded), ...free.filter((index) => !isNeeded(index))].slice(0, count);
  const later = needs.filter((at) => at >= soon);
  return { called, nextAt: Math.min(...later, called.length < count ? soon + 10 * SECOND : Infinity) };
}

/** A worker that dies loses its last few seconds of `progress`, which the tallies make up for in the end. */
export function countOf(lanes: Lane[]): { ended: number; failed: number } {
  const sum = (part: (lane: Lane) => number): number => lanes.reduce((total, lane) => total + part(lane), 0);
  const { succeeded, skipped, failed } = sumOf(lanes.map(({ tally }) => tally));
  return {
    ended: Math.max(
      sum(({ progress }) => progress),
      succeeded + skipped + failed,
    ),
    failed: Math.max(
      sum((lane) => lane.failed ?? 0),
      failed,
    ),
  };
}

/** What people should hear of a run whose items are still under way. Its first messages were sent at `sentAt`. */
export function faultOfLanes(
  lanes: Lane[],
  { total }: Listing,
  sentAt: number,
  now: StoreTime,
): NewFault | undefined {
  const { ended, failed } = countOf(lanes);
  const activeAt = Math.max(
    sentAt,
    ...lanes.flatMap(({ touchedAt = 0, retryAt = 0 }) => [touchedAt, retryAt]),
  );
  if (now.at - activeAt >= NO_WORKER_AFTER_MS && !lanes.some((lane) => hasWorker(lane, now))) {
    const remedy = `Check that its queue's event source is enabled, and that Lambda does not throttle it.`;
    return { kind: 'no-worker', detail: `${total - ended} of ${total} are waiting. ${remedy}` };
  }
  const failure = lanes.find((lane) => lane.failure)?.failure;
  // Retries are no news while other items get through.
  if (!failure || (failed === 0 && ended > 0) || now.at - sentAt < FAILING_AFTER_MS) return undefined;
  const example = `such as ${shortName(failure.key)}: ${failure.error}`;
  return failed > 0
    ? { kind: 'items-failing', level: 'unhealthy', detail: `${failed} of ${total} so far, ${example}` }
    : { kind: 'items-failing', detail: `none has succeeded yet, and some are being retried, ${example}` };
}

// How many lanes a fan-out has, and how often each may start an item.

/** `accountLimit`: the concurrency that the account's functions share. The stack's fan-outs split their part of it. */
export function laneCountOf(
  { concurrency, rate, stackConcurrency = concurrency }: FanOutSettings,
  accountLimit = Number.POSITIVE_INFINITY,
): number {
  const available = Math.max(accountLimit / 2, accountLimit - SPARE_CONCURRENCY);
  const share = Math.floor((available * concurrency) / stackConcurrency);
  return Math.max(1, Math.min(concurrency, share, rate?.count ?? concurrency));
}

export function laneCountFor({ fanOut }: JobSettings, account: ScheduledItems['account']): number {
  return fanOut ? laneCountOf(fanOut, account?.limit) : 0;
}

/**
 * The least time between two starts in one lane. Each lane has a whole number of the period's starts, and spaces them
 * evenly by its own clock. So no period has more than `count` in all, and the workers need not agree on the time.
 */
export function spacingMsOf(rate: FanOutSettings['rate'], lanes: number, index: number): number {
  if (!rate) return 0;
  const { count, perMs } = rate;
  // A deploy may have lowered the rate in the middle of a run.
  const starts = count < lanes ? count / lanes : Math.floor(count / lanes) + Number(index < count % lanes);
  return (RATE_MARGIN * perMs) / starts;
}

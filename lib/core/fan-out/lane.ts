// A lane is the right to work on one item at a time. Its lease is what bounds concurrency, whatever SQS delivers.
// These rules are pure, like `decide`.
import { quote } from '../../basics/input';
import { clamp, MINUTE, SECOND } from '../../basics/time';
import type { NewFault } from '../health-record';
import { hasLapsed, type Lease, type LeaseRequest, leaseFor, type StoreTime } from '../lease';
import { emptyTally, sumOf } from './listing';
import type { ItemFailure, Listing, Tally } from './summary';

/** A lane that has work and no worker for this long has lost its messages. */
const LOST_AFTER_MS = 30 * SECOND;
const MAX_RESEND_WAIT_MS = 10 * MINUTE;
/** A run that ends sooner tells of its failures itself. */
const FAILING_AFTER_MS = 2 * MINUTE;
export const NO_WORKER_AFTER_MS = 5 * MINUTE;

/** `scheduled`: its worker runs scheduled items. `marking`: it runs a listing's, and marks each key first. */
export type LaneUse = 'scheduled' | 'marking';

export interface Lane {
  lease?: Lease & { use?: LaneUse };
  /** When a worker last took it for scheduled items. */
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
  /** When its worker means to be back. */
  retryAt?: number;
}

/** What a worker has to add to a lane. */
export interface LaneNews extends Pick<Lane, 'failure'> {
  ended: number;
  failed: number;
}

/** For scheduled items, which leave all that is about a listing as it is. */
export const NO_LISTING = { id: 0 };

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

export function hasListingWorker(lane: Lane, now: StoreTime): boolean {
  return hasWorker(lane, now) && lane.lease?.use !== 'scheduled';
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
  offer: LeaseRequest & { use?: LaneUse },
  spacingMs: number,
  now: StoreTime,
): Lane | undefined {
  if (hasWorker(lane, now) && lane.lease?.owner !== offer.owner) return undefined;
  const readyAt =
    lane.lease && spacingMs > 0 && !hasWorker(lane, now) ? lane.lease.expiresAt + spacingMs : lane.readyAt;
  return { ...lane, readyAt, lease: { ...leaseFor(offer, now), use: offer.use } };
}

export function addNews(
  lane: Lane,
  { ended, failed, failure = lane.failure }: LaneNews,
  now: StoreTime,
): Lane {
  return {
    ...lane,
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

/** Whether an unfinished lane needs its message again. While sending brings no worker, the waits grow. */
export function needsResending(
  lane: Lane,
  sent: { firstAt: number; lastAt: number },
  now: StoreTime,
): boolean {
  const expectedAt = Math.max(lane.touchedAt ?? sent.firstAt, lane.retryAt ?? 0);
  const waitMs = clamp(sent.lastAt - expectedAt, LOST_AFTER_MS, MAX_RESEND_WAIT_MS);
  return !hasWorker(lane, now) && now.at >= Math.max(expectedAt, sent.lastAt) + waitMs;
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
  const example = `such as ${quote(failure.key)}: ${failure.error}`;
  return failed > 0
    ? { kind: 'items-failing', level: 'unhealthy', detail: `${failed} of ${total} so far, ${example}` }
    : { kind: 'items-failing', detail: `none has succeeded yet, and some are being retried, ${example}` };
}

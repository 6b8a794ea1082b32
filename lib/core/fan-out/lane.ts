// A lane's lease is what bounds concurrency, whatever SQS delivers. These rules are pure, like `decide`.
import { clamp, MINUTE, SECOND } from '../../basics/time';
import { hasLapsed, type Lease, type LeaseRequest, leaseFor, type StoreTime } from '../lease';
import { batchesOfLane, emptyTally, type Listing, sumOf, type Tally } from './listing';

/** A lane that has work and no worker for this long has lost its messages. */
const LOST_AFTER_MS = 30 * SECOND;
const MAX_RESEND_WAIT_MS = 10 * MINUTE;
/** Between two of its messages, a busy lane has no worker for a moment. */
const GAP_MS = 2 * SECOND;

export interface Lane {
  lease?: Lease;
  /** In hexadecimal: a bit for each of its batches that has an outcome for every item. */
  finished: string;
  /** Of those batches. */
  tally: Tally;
  /** About how many of its items have an outcome. */
  progress: number;
  touchedAt?: number;
  /** When an item is next due for a retry. */
  retryAt?: number;
}

/** What one worker did to one batch. */
export interface Shift {
  batch: number;
  /** Items that got their outcome. */
  ended: number;
  /** Once every item of the batch has one. */
  tally?: Tally;
  retryAt?: number;
}

export const emptyLane = (): Lane => ({ finished: '0', tally: emptyTally(), progress: 0 });

const bitOf = ({ lanes }: Listing, batch: number): bigint => 1n << BigInt(Math.floor(batch / lanes));

export function isManned({ lease }: Lane, now: StoreTime): boolean {
  return lease !== undefined && !hasLapsed(lease, now);
}

export function unfinishedBatches(lane: Lane, listing: Listing, index: number): number[] {
  const finished = BigInt(`0x${lane.finished}`);
  return batchesOfLane(listing, index).filter((batch) => (finished & bitOf(listing, batch)) === 0n);
}

/** `undefined` if the batch is finished, or the lane has a worker. */
export function takeLane(
  lane: Lane,
  listing: Listing,
  batch: number,
  offer: LeaseRequest,
  now: StoreTime,
): Lane | undefined {
  const isFinished = (BigInt(`0x${lane.finished}`) & bitOf(listing, batch)) !== 0n;
  if (isFinished || (isManned(lane, now) && lane.lease?.owner !== offer.owner)) return undefined;
  return { ...lane, lease: leaseFor(offer, now) };
}

/** With no shift, the worker gives up without having stored its results. */
export function leaveLane(
  lane: Lane,
  listing: Listing,
  owner: string,
  shift: Shift | undefined,
  now: StoreTime,
): Lane | undefined {
  if (lane.lease?.owner !== owner) return undefined;
  const left = { ...lane, lease: undefined, touchedAt: now.at };
  if (!shift) return left;
  const { batch, ended, tally } = shift;
  const retries = [shift.retryAt, (lane.retryAt ?? 0) > now.at ? lane.retryAt : undefined].filter(
    (at) => at !== undefined,
  );
  return {
    ...left,
    finished: tally ? (BigInt(`0x${lane.finished}`) | bitOf(listing, batch)).toString(16) : lane.finished,
    tally: tally ? sumOf([lane.tally, tally]) : lane.tally,
    progress: lane.progress + ended,
    retryAt: retries.length > 0 ? Math.min(...retries) : undefined,
  };
}

/** Whether an unfinished lane needs its messages again. While sending brings no worker, the waits grow. */
export function needsResending(
  lane: Lane,
  sent: { firstAt: number; lastAt: number },
  now: StoreTime,
): boolean {
  const { touchedAt = sent.firstAt, retryAt } = lane;
  if (isManned(lane, now)) return false;
  if (touchedAt <= sent.lastAt) {
    const waitMs = clamp(sent.lastAt - Math.max(touchedAt, retryAt ?? 0), LOST_AFTER_MS, MAX_RESEND_WAIT_MS);
    const isNewlyDue = retryAt !== undefined && retryAt > sent.lastAt;
    if (!isNewlyDue) return now.at >= sent.lastAt + waitMs;
  }
  return now.at >= Math.max(retryAt ?? touchedAt + LOST_AFTER_MS, touchedAt + GAP_MS);
}

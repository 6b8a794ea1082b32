// A lane's lease is what bounds concurrency, whatever SQS delivers. These rules are pure, like `decide`.
import { quote } from '../../basics/input';
import { clamp, MINUTE, SECOND } from '../../basics/time';
import type { NewFault } from '../health-record';
import { hasLapsed, type Lease, type LeaseRequest, leaseFor, type StoreTime } from '../lease';
import { batchesOfLane, emptyTally, sumOf } from './listing';
import type { ItemFailure, Listing, Tally } from './summary';

/** A lane that has work and no worker for this long has lost its messages. */
const LOST_AFTER_MS = 30 * SECOND;
const MAX_RESEND_WAIT_MS = 10 * MINUTE;
/** Between two of its messages, a busy lane has no worker for a moment. */
const GAP_MS = 2 * SECOND;
/** A run that ends sooner tells of its failures itself. */
const FAILING_AFTER_MS = 2 * MINUTE;
const NO_WORKER_AFTER_MS = 5 * MINUTE;

export interface Lane {
  lease?: Lease;
  /** In hexadecimal: a bit for each of its batches that has an outcome for every item. */
  finished: string;
  /** Of those batches. */
  tally: Tally;
  /** About how many of its items have an outcome. */
  progress: number;
  /** About how many of those have failed. */
  failed?: number;
  /** What its worker has done and has yet to store. It is written when an item fails. */
  live?: Count;
  /** The latest attempt that failed, even if it is to be retried. */
  failure?: ItemFailure;
  touchedAt?: number;
  /** When an item is next due for a retry. */
  retryAt?: number;
}

/** Items that got their outcome, and those of them that failed. */
export interface Count {
  ended: number;
  failed: number;
}

/** What one worker did to one batch. */
export interface BatchProgress extends Count {
  batch: number;
  failure?: ItemFailure;
  /** Once every item of the batch has one. */
  tally?: Tally;
  retryAt?: number;
}

export const emptyLane = (): Lane => ({ finished: '0', tally: emptyTally(), progress: 0 });

const bitOf = ({ lanes }: Listing, batch: number): bigint => 1n << BigInt(Math.floor(batch / lanes));

export function hasWorker({ lease }: Lane, now: StoreTime): boolean {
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
  if (isFinished || (hasWorker(lane, now) && lane.lease?.owner !== offer.owner)) return undefined;
  return { ...lane, lease: leaseFor(offer, now) };
}

/** Without `done`, the worker gives up without having stored its results. */
export function leaveLane(
  lane: Lane,
  listing: Listing,
  owner: string,
  done: BatchProgress | undefined,
  now: StoreTime,
): Lane | undefined {
  if (lane.lease?.owner !== owner) return undefined;
  const left = { ...lane, lease: undefined, live: undefined, touchedAt: now.at };
  if (!done) return left;
  const { batch, ended, tally } = done;
  const retries = [done.retryAt, (lane.retryAt ?? 0) > now.at ? lane.retryAt : undefined].filter(
    (at) => at !== undefined,
  );
  return {
    ...left,
    finished: tally ? (BigInt(`0x${lane.finished}`) | bitOf(listing, batch)).toString(16) : lane.finished,
    tally: tally ? sumOf([lane.tally, tally]) : lane.tally,
    progress: lane.progress + ended,
    failed: (lane.failed ?? lane.tally.failed) + done.failed,
    failure: done.failure ?? lane.failure,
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
  if (hasWorker(lane, now)) return false;
  if (touchedAt <= sent.lastAt) {
    const waitMs = clamp(sent.lastAt - Math.max(touchedAt, retryAt ?? 0), LOST_AFTER_MS, MAX_RESEND_WAIT_MS);
    const isNewlyDue = retryAt !== undefined && retryAt > sent.lastAt;
    if (!isNewlyDue) return now.at >= sent.lastAt + waitMs;
  }
  return now.at >= Math.max(retryAt ?? touchedAt + LOST_AFTER_MS, touchedAt + GAP_MS);
}

export function countOf(lanes: Lane[]): Count {
  const sum = (part: (lane: Lane) => number): number => lanes.reduce((total, lane) => total + part(lane), 0);
  return {
    ended: sum(({ progress, live }) => progress + (live?.ended ?? 0)),
    failed: sum(({ tally, failed = tally.failed, live }) => failed + (live?.failed ?? 0)),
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

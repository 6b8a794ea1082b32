// A worker takes a lane, and gives each feed an equal share of its time. It claims about 100 ms of work at once.
// The listed feed writes a claim in a batch's row, and then reads the claimed keys. The due feed writes a lease in each
// key, and then reads the claims. So one of them always sees the other, and a key never runs twice at once.
// If a worker dies, its leases lapse. The next one reads each claimed key to see which attempts had ended.

import { attempt } from '../../basics/errors';
import { quote } from '../../basics/input';
import { chunksOf } from '../../basics/parallel';
import { MINUTE, SECOND } from '../../basics/time';
import { hasListingWorker, laneCountFor, spacingMsOf, unfinishedBatches } from '../../core/items/lane';
import { actionOf } from '../../core/items/listing';
import type { Listing } from '../../core/items/summary';
import {
  type BatchMessage,
  batchMessage,
  type LaneMessage,
  laneMessage,
  wakeMessage,
} from '../../core/messages';
import type { ItemsAway, Run } from '../../core/run-state';
import type { JobState } from '../../core/state';
import { storedName } from '../../job/options';
import { DueIndex } from '../../store/due-index';
import { indexesUpTo } from '../../store/listings';
import type { JobFunction } from '../host';
import type { JobScope } from '../job-scope';
import { DueFeed } from './due-feed';
import { DuePicker, type DueStart } from './due-picker';
import type { ItemFeed } from './feed';
import { GroupPicker } from './group-picker';
import { HeldLane, Pacer } from './held-lane';
import { ListedFeed } from './listed-feed';
import { StateCheck } from './state-check';
import { AFTER_FAULT_MS, MAX_SLEEP_MS, Worker } from './worker';

const LANES_A_READ = 25;

export interface LaneCall extends DueStart {
  /** The listing that the coordinator has sent for this worker for. */
  listing?: number;
  /** If it has just been read. */
  state?: JobState;
}

/** Takes a lane, works on all its feeds, and leaves it. Says whether the lane was free. */
export async function serveLane(scope: JobScope, index: number, call: LaneCall): Promise<boolean> {
  const { job, host } = scope;
  const { settings } = job;
  const state = call.state ?? (await scope.store.read()).state;
  // A listing keeps the lanes that it began with, whatever a deploy has changed since.
  const listing = workableListing(state)?.away.listing;
  const count =
    listing && index < listing.lanes ? listing.lanes : laneCountFor(settings, state.scheduled?.account);
  if (index >= count || (call.listing !== undefined && call.listing !== listing?.id)) return true;

  job.executor.prepare();
  const pacer = new Pacer(host.clock, spacingMsOf(settings.fanOut?.rate, count, index));
  const check = new StateCheck(scope, pacer, count, state);
  const lane = await HeldLane.take(scope, index, pacer);
  if (!lane) return false;
  const worker = new Worker(scope, check, pacer, lane, count);
  const ungrouped = new DuePicker(worker, new DueIndex(host.table, storedName(settings)), call);
  const due = [new DueFeed(worker, ungrouped, call.look), new DueFeed(worker, new GroupPicker(worker, call))];
  let listed: ListedFeed | undefined;
  const feeds = (): ItemFeed[] => {
    const open = workableListing(check.state);
    if (
      open &&
      index < open.away.listing.lanes &&
      open.away.listing.id !== listed?.listing.id &&
      !listed?.hasJoined
    )
      listed = new ListedFeed(worker, open.run, open.away, call.listing === open.away.listing.id);
    // The run cannot end while this worker's process may hold what its items have left running.
    return !listed ? due : listed.hasJoined && listed.waitMs > MAX_SLEEP_MS ? [] : [...due, listed];
  };
  await worker.work(feeds).catch((error) => {
    scope.reportFault('work on items, which will be tried again', error);
    pacer.waitFor(AFTER_FAULT_MS);
  });
  await leave(worker, due, listed);
  return true;
}

/** The due feeds report while the lane is still held, so no more workers race for the job's state than it has lanes. */
async function leave(worker: Worker, due: DueFeed[], listed: ListedFeed | undefined): Promise<void> {
  const { scope, check, lane, pacer } = worker;
  await listed?.rest().catch((error) => scope.reportFault('store the results of items', error));
  for (const feed of due) await feed.report(true);
  const closing = await worker.runner.close();
  const listedMs = Math.max(listed?.waitMs ?? Infinity, pacer.waitMs);
  await lane.leave((stored) => listed?.leftIn(stored, listedMs, listed.hasJoined ? closing : {}) ?? stored);
  if ((closing.note ?? closing.warning) && !listed?.hasJoined)
    await check.apply({ type: 'worked', ...closing });

  if (Math.min(listedMs, ...due.map(({ waitMs }) => Math.max(waitMs, pacer.waitMs))) < SECOND)
    await callWorkers(scope.job, [lane.index], listedMs < SECOND ? listed?.listing : undefined);
  if (listed && listedMs >= SECOND && listedMs < MINUTE)
    await check.apply({ type: 'watched', fence: listed.listing.id, nextAt: lane.clock().at + listedMs });
  if (listed && listedMs === Infinity) await wakeIfLast(worker, listed);
}

/** Each worker writes its lane before it reads the others, so the last one sees them all. */
async function wakeIfLast({ scope, lane }: Worker, { listing, mayStart }: ListedFeed): Promise<void> {
  for (const indexes of chunksOf(indexesUpTo(listing.lanes), LANES_A_READ)) {
    const isBusy = (await lane.store.read(indexes, listing)).some(
      (each, at) =>
        hasListingWorker(each, lane.clock()) ||
        (mayStart && unfinishedBatches(each, listing, indexes[at] ?? 0).length > 0),
    );
    if (isBusy) return;
  }
  await scope.wake({ inMs: 0, message: wakeMessage(storedName(scope.job.settings), listing.id) });
}

/** Sends a message for each lane. */
export async function callWorkers(
  { queue }: Pick<JobFunction, 'queue'>,
  lanes: number[],
  listing?: Listing,
): Promise<void> {
  const messages = lanes.map((lane) =>
    listing
      ? { group: `${listing.id}-${lane}`, body: batchMessage(listing.id, lane) }
      : { group: `lane-${lane}`, body: laneMessage(lane) },
  );
  if (messages.length > 0) await queue?.send(messages);
}

/** The open run, if it has items for workers to run. */
function workableListing({ run, scheduled }: JobState): { run: Run; away: ItemsAway } | undefined {
  return run?.away?.kind === 'items' && !actionOf(run) && !scheduled?.isReady
    ? { run, away: run.away }
    : undefined;
}

/** A message only points at work in DynamoDB, so one that fails is not tried again. The job sends another. */
export async function serveMessages(scope: JobScope, records: { body: string }[]): Promise<void> {
  for (const { body } of records) {
    const message: BatchMessage | LaneMessage = Object(attempt(() => JSON.parse(body)));
    try {
      if (message.onetick !== 1 || (message.type !== 'batch' && message.type !== 'lane'))
        scope.reportFault('read a message, and dropped it', quote(body));
      else if (message.type === 'lane') await serveLane(scope, message.lane, { hasMore: true });
      else if (!(await serveLane(scope, message.batch, { listing: message.listing })))
        // A scheduled item has taken the lane since, so the coordinator is to choose another.
        await scope.interpreter.apply(() => ({
          type: 'watched',
          fence: message.listing,
          nextAt: scope.now() + 2 * SECOND,
        }));
    } catch (error) {
      scope.reportFault('work on items, which will be tried again', error);
    }
  }
}

// One invocation's hold on a lane, for scheduled items.
import { type Lane, laneIn, NO_LISTING, takeLane } from '../../core/fan-out/lane';
import { spacingMsOf } from '../../core/fan-out/pace';
import type { StoreTime } from '../../core/lease';
import { laneCountFor } from '../../core/scheduled/lanes';
import type { JobState } from '../../core/state';
import { storedName } from '../../job/options';
import { LaneStore } from '../../store/fan-out';
import type { Snapshot } from '../../store/revised-row';
import { Pacer } from '../fan-out/pacer';
import { Worker } from '../fan-out/worker';
import type { JobScope } from '../job-scope';
import { DueCheck } from './due-check';
import { DueItems } from './due-items';
import { DueKeys } from './due-keys';
import { DuePicker } from './due-picker';

const MAX_LANES_TRIED = 3;

export interface DueWork {
  /** It takes the first that is free. */
  lanes: number[];
  /** Keys to start with, which the due index may not show yet. */
  ids: string[];
  /** If it has just been read. */
  state?: JobState;
}

/** It never rejects: what it leaves is in the due index, where the next dispatch or sweep finds it. */
export async function serveDueLane(scope: JobScope, { lanes, ids, state: given }: DueWork): Promise<void> {
  try {
    const state = given ?? (await scope.item.read()).state;
    const count = laneCountFor(scope.job.settings, state.scheduled?.account);
    for (const index of lanes.filter((lane) => lane < count).slice(0, MAX_LANES_TRIED))
      if (await serve(scope, state, { index, count }, ids)) return;
  } catch (error) {
    scope.reportFault('work on scheduled items, which will be tried again', error);
  }
}

/** Says whether the lane was free. */
async function serve(
  scope: JobScope,
  state: JobState,
  place: { index: number; count: number },
  ids: string[],
): Promise<boolean> {
  const { host, invocation, job } = scope;
  const { settings } = job;
  const pacer = new Pacer(host.clock, spacingMsOf(settings.fanOut?.rate, place.count, place.index));
  const check = new DueCheck(scope, pacer, place.count, state);
  if (!check.mayStart) return true;

  const row = new LaneStore(host.table, host.clock, storedName(settings)).lane(place.index);
  const owner = host.clock.token() + host.clock.token();
  const update = async (
    change: (lane: Lane, now: StoreTime) => Lane | undefined,
    from?: Snapshot<Lane>,
  ): Promise<Snapshot<Lane>> => {
    const { snapshot } = await row.update(
      (stored, clock) => ({
        write: change(laneIn(stored, NO_LISTING), clock()),
        // No sooner than a listing that uses the lane too would have it expire.
        deleteAfter: clock().at + settings.maxDurationMs + settings.historyRetentionMs,
        result: undefined,
      }),
      { from, patient: from !== undefined },
    );
    return snapshot;
  };
  const taken = await update((lane, now) => {
    const offer = { owner, lifetimeMs: invocation.remainingMs(), use: 'scheduled' } as const;
    return takeLane({ ...lane, takenAt: now.at }, offer, pacer.spacingMs, now);
  });
  const { lease, readyAt = 0 } = taken.state ?? {};
  if (lease?.owner !== owner) return false;
  pacer.waitFor(readyAt - taken.clock().earliest);

  job.executor.prepare();
  const worker = new Worker(scope, check, pacer);
  const keys = new DueKeys(scope, check, worker, { owner, expiresAt: lease.expiresAt }, taken.clock);
  const picker = new DuePicker(keys.index, host.clock, taken.clock, place, ids);
  let hasLeftSome = false;
  try {
    hasLeftSome = await new DueItems(worker, check, picker, keys).work();
  } finally {
    const warning = await worker.close();
    await update(
      (lane, now) =>
        lane.lease?.owner === owner ? { ...lane, lease: undefined, readyAt: pacer.readyAt(now) } : undefined,
      taken,
    );
    if (hasLeftSome) keys.noteDue(scope.now());
    await keys.report({ warning, isLast: true });
  }
  return true;
}

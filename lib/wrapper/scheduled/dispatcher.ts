// Finds workers for the scheduled items that are due, and says when to look again.
import { HOUR } from '../../basics/time';
import type { EffectOf } from '../../core/effects';
import type { DispatchedEvent } from '../../core/events';
import { laneMessage } from '../../core/messages';
import { dueThrough } from '../../core/scheduled/dispatch';
import { chooseLanes, laneCountFor } from '../../core/scheduled/lanes';
import type { JobState } from '../../core/state';
import { storedName } from '../../job/options';
import { DueIndex, SHARDS } from '../../store/due-index';
import { indexesUpTo, LaneStore } from '../../store/fan-out';
import type { Applied } from '../../store/job-store';
import { OpenItemStore } from '../../store/open-items';
import type { JobScope } from '../job-scope';
import type { DueWork } from './due-lane';

/** Resolves to the work that this invocation is to do itself, which is quicker than through the queue. */
export async function dispatch(
  scope: JobScope,
  { ids, mayWork }: EffectOf<'dispatch'>,
  { state, now }: Applied,
): Promise<DueWork | undefined> {
  const { host, job } = scope;
  const name = storedName(job.settings);
  const tell = (found: Omit<DispatchedEvent, 'type'>): Promise<Applied> =>
    scope.interpreter.apply(() => ({ type: 'dispatched', ...found }));
  const through = dueThrough(now);
  const perShard = Math.ceil((2 * laneCountFor(job.settings, state.scheduled?.account)) / SHARDS.length) + 1;
  const { keys } = await new DueIndex(host.table, name).first(perShard);
  const [oldest] = keys;
  const due = [...new Set([...keys.filter(({ at }) => at < through).map(({ id }) => id), ...ids])];
  if (due.length === 0) return void (oldest && (await tell({ nextAt: oldest.at })));
  if (!(await isReady(scope, state))) return void (await tell({ nextAt: through }));

  const known = state.scheduled?.account;
  const account =
    known && now.at - known.checkedAt < HOUR
      ? known
      : { limit: await job.accountConcurrency?.(), checkedAt: now.at };
  const lanes = await new LaneStore(host.table, host.clock, name).read(
    indexesUpTo(laneCountFor(job.settings, account)),
  );
  const waiting = { count: due.length, since: Math.min(oldest?.at ?? now.at, now.at) };
  const { free, ...found } = chooseLanes(lanes, waiting, now, host.clock.random());
  const told = await tell({ ...found, account, isReady: true });
  const sent = free.slice(Number(mayWork), due.length);
  if (sent.length > 0)
    await job.queue
      ?.send(sent.map((lane) => ({ group: `lane-${lane}`, body: laneMessage(lane) })))
      .catch((error) => scope.reportFault('send for more workers', error));
  if (!mayWork || free.length === 0) return undefined;
  return { lanes: free.filter((lane) => !sent.includes(lane)), ids, state: told.state };
}

export async function recount(scope: JobScope, { id }: EffectOf<'recount'>): Promise<void> {
  const { host, job, interpreter } = scope;
  const open = await new OpenItemStore(host.table, host.clock, storedName(job.settings)).summarise();
  await interpreter.apply(() => ({ type: 'dispatched', open, recounted: id }));
}

/** A fan-out's worker that began before the job's first scheduled item does not mark the keys that it uses. */
async function isReady({ host, job }: JobScope, { scheduled, run }: JobState): Promise<boolean> {
  if (scheduled?.isReady || run?.away?.kind !== 'items') return true;
  const lanes = await new LaneStore(host.table, host.clock, storedName(job.settings), run.away).read();
  return run.away.keepsOpen === true && lanes.every(({ lease }) => !lease || lease.use);
}

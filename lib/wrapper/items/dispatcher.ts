// Finds workers for the scheduled items that are due, and says when to look again.

import { clamp, DAY, SECOND } from '../../basics/time';
import type { EffectOf, Look } from '../../core/events';
import { dueThrough, takenThrough } from '../../core/items/dispatch';
import { TO_FILE } from '../../core/items/key';
import { hasWorker, isFree, type Lane, laneCountFor } from '../../core/items/lane';
import { storedName } from '../../job/options';
import { DueIndex, SHARDS } from '../../store/due-index';
import type { Applied } from '../../store/job-store';
import { indexesUpTo, LaneStore } from '../../store/listings';
import { OpenItemStore } from '../../store/open-items';
import type { JobScope } from '../job-scope';
import { callWorkers, serveLane } from './serve-lane';

const MAX_BUSY_WAIT_MS = 10 * SECOND;

/** This invocation becomes one of the workers if it may, which is quicker than through the queue. */
export async function dispatch(
  scope: JobScope,
  { ids, groups: namedGroups, mayWork }: EffectOf<'dispatch'>,
  { state, now }: Applied,
): Promise<void> {
  const { host, job } = scope;
  const { settings } = job;
  const tell = (look: Omit<Look, 'at'>): Promise<Applied> =>
    scope.interpreter.apply(() => ({ type: 'worked', look: { at: now.latest, ...look } }));
  const known = state.scheduled?.account;
  const through = takenThrough(state, settings, now);
  const perShard = Math.ceil((2 * laneCountFor(settings, known)) / SHARDS.length) + 1;
  const [{ keys }, entries] = await Promise.all([
    new DueIndex(host.table, storedName(settings)).first(perShard),
    state.scheduled?.hasGroups && DueIndex.ofGroups(host.table, storedName(settings)).first(2 * perShard),
  ]);
  const all = [...keys, ...(entries?.keys ?? [])].sort((a, b) => a.at - b.at);
  const dueGroups = (entries?.keys ?? []).flatMap(({ id, at }) => (at < through ? id : []));
  const groups = [...new Set([...namedGroups, ...dueGroups])];
  const named = ids.map((id) => ({ id, at: TO_FILE }));
  const due = [...named, ...keys.filter(({ id, at }) => at < through && !ids.includes(id))];
  const nextAt = all.find(({ at }) => at >= through)?.at;
  if (due.length + groups.length === 0) return void (await tell({ nextAt }));

  const isKnown = known && now.at - known.checkedAt < DAY;
  const account = isKnown ? known : { limit: await job.accountConcurrency?.(), checkedAt: now.at };
  const count = laneCountFor(settings, account);
  const first = Math.floor(host.clock.random() * count);
  const needed = due.length + (await workersFor(scope, groups, count, through));
  // A lone item needs no other worker, so one write after it can tell of both the look and the item.
  const isLone = needed === 1 && mayWork && isKnown && !settings.fanOut?.rate;
  if (
    isLone &&
    (await serveLane(scope, first, { state, keys: due, groups, look: { at: now.latest, nextAt } }))
  )
    return;

  const indexes = indexesUpTo(count).map((step) => (first + step) % count);
  const lanes = await new LaneStore(host.table, host.clock, settings).read(indexes);
  const free = indexes.filter((_, at) => isFree(lanes[at] as Lane, now)).slice(0, needed);
  const soon = dueThrough(now);
  const lateMs = now.at - (all.find(({ at }) => at !== TO_FILE)?.at ?? now.at);
  const busyUntil = soon + clamp(lateMs / 10, 0, MAX_BUSY_WAIT_MS);
  const freeAt = Math.min(...lanes.map((lane) => (hasWorker(lane, now) ? busyUntil : (lane.readyAt ?? 0))));
  const told = await tell({ account, hasDue: true, nextAt: Math.max(soon, freeAt) });
  const [own] = mayWork ? free.splice(0, 1) : [];
  await callWorkers(job, free).catch((error) => scope.reportFault('send for more workers', error));
  if (own !== undefined)
    await serveLane(scope, own, { state: told.state, keys: named, groups: namedGroups, hasMore: true });
}

/** How many workers these groups can keep busy, up to about `most`. Groups with no item due need one between them. */
async function workersFor(
  { host, job }: JobScope,
  groups: string[],
  most: number,
  through: number,
): Promise<number> {
  if (groups.length === 0 || groups.length >= most) return groups.length;
  const limit = Math.min(most, job.settings.fanOut?.groupConcurrency ?? most);
  const pages = await Promise.all(
    groups.map((id) => DueIndex.ofKeysIn(host.table, storedName(job.settings), id).first(limit)),
  );
  return Math.max(1, pages.flatMap(({ keys }) => keys).filter(({ at }) => at < through).length);
}

export async function recount(
  { host, job, interpreter }: JobScope,
  { id }: EffectOf<'recount'>,
): Promise<void> {
  const open = await new OpenItemStore(host.table, host.clock, storedName(job.settings)).summarise();
  await interpreter.apply(() => ({ type: 'recounted', id, open }));
}

// What `status` says of a job's pending items. Its cost is bounded, however many there are.

import { systemClock } from '../basics/clock';
import { floorTo, isoTime, isoTimeOf, SECOND } from '../basics/time';
import type { CatalogEntry } from '../core/catalog';
import { nameOf } from '../core/items/group';
import { TO_FILE } from '../core/items/key';
import { hasWorker } from '../core/items/lane';
import type { StoreTime } from '../core/lease';
import type { JobState } from '../core/state';
import { type JobSettings, storedName } from '../job/options';
import { COUNTED_A_SHARD, DueIndex, type DueKey, PENDING_GROUPS, WAITING_GROUPS } from '../store/due-index';
import { GroupStore } from '../store/group-store';
import { indexesUpTo, LaneStore } from '../store/listings';
import type { Table } from '../store/table';

/** As many as one read unit gives. */
const KEYS_A_SHARD = 25;
/** Of those that are delayed, and of the others that are next in line. */
const GROUPS_READ = 20;
const GROUPS_NAMED = 5;
const LANES_READ = 25;
/** An item has this long to start before it counts as late. */
const LATE_MS = 2 * SECOND;

export interface PendingReport {
  /** Keys that have something to run, or are running. */
  pending: number;
  /** Past about 4,000, they are counted only now and then. Until the first time, `pending` is the least that there are. */
  isRough?: true;
  /** There are more groups, or larger ones, than are counted. So `pending` is the least that there are. */
  isLeast?: true;
  /** Some are under way. */
  isRunning?: true;
  nextAt?: string;
  /** The due time of the oldest item that has yet to start, and that is in no delayed group. */
  lateSince?: string;
  /** None starts before this, as a `RetryAfterError` asked. */
  waitsUntil?: string;
  /** A few of the groups that are delayed, and of those that are furthest behind. */
  groups?: GroupReport[];
}

export interface GroupReport {
  group: string;
  heldUntil?: string;
  lateSince?: string;
}

interface Counted {
  /** The first few, earliest first. Any other is due at `knownUntil` or later. */
  keys: DueKey[];
  knownUntil: number;
  count: number;
  isAll: boolean;
}

export async function readPending(
  table: Table,
  { settings, pending: swept }: CatalogEntry,
  { itemsWaitUntil = 0 }: JobState,
  now: StoreTime,
): Promise<PendingReport | undefined> {
  const [own, { groups, others }] = await Promise.all([
    count(new DueIndex(table, storedName(settings))),
    readGroups(table, settings, now),
  ]);
  const counts = [
    own.isAll ? own.count : Math.max(own.count, swept?.count ?? 0),
    ...groups.map((each) => each.count),
  ];
  const pending = counts.reduce((a, b) => a + b, others);
  if (pending === 0) return undefined;

  const waitingIn = ({ keys }: Counted): DueKey[] => keys.filter(({ isLeased }) => !isLeased);
  const lateIn = (each: Counted): number | undefined =>
    waitingIn(each).find(({ at }) => at < now.at - LATE_MS)?.at;
  const isDelayed = ({ heldUntil }: { heldUntil: number }): boolean => heldUntil > now.at;
  const free = [own, ...groups.filter((group) => !isDelayed(group))];
  const lateSince = Math.min(...free.map((each) => lateIn(each) ?? Infinity));
  // Behind a long backlog, the next is out of sight.
  const knownUntil = Math.min(...free.map((each) => each.knownUntil));
  const times = [
    ...free.flatMap(waitingIn).map(({ at }) => at),
    ...groups
      .filter(isDelayed)
      .flatMap((group) => waitingIn(group).map(({ at }) => Math.max(at, group.heldUntil))),
  ];
  const nextAt = Math.min(
    ...times.filter((at) => lateSince === Infinity || (at > now.at && at <= knownUntil)),
  );
  const behind = groups
    .filter((group) => !isDelayed(group) && lateIn(group))
    .sort((a, b) => (lateIn(a) ?? 0) - (lateIn(b) ?? 0));
  const named = [groups.filter(isDelayed), behind].flatMap((some) => some.slice(0, GROUPS_NAMED));
  const ifFinite = (at: number): string | undefined => (at < Infinity ? isoTime(at) : undefined);
  const ifLater = (at: number): string | undefined =>
    at > now.at ? isoTime(floorTo(at, SECOND)) : undefined;
  const reports = named.map((each) => ({
    group: each.group,
    heldUntil: ifLater(each.heldUntil),
    lateSince: isoTimeOf(lateIn(each)),
  }));
  // Behind a backlog, the index does not show the keys that are leased.
  const isRunning =
    [own, ...groups].some(({ keys }) => keys.some((key) => key.isLeased)) ||
    (lateSince < Infinity && (await hasWorkers(table, settings, now)));
  return {
    pending,
    isRough: own.isAll ? undefined : true,
    isLeast: others > 0 || groups.some(({ isAll }) => !isAll) || undefined,
    isRunning: isRunning || undefined,
    nextAt: ifFinite(nextAt),
    waitsUntil: ifLater(itemsWaitUntil),
    lateSince: ifFinite(lateSince),
    groups: reports.length > 0 ? reports : undefined,
  };
}

async function hasWorkers(table: Table, settings: JobSettings, now: StoreTime): Promise<boolean> {
  const indexes = indexesUpTo(Math.min(LANES_READ, settings.fanOut?.concurrency ?? 0));
  return (await new LaneStore(table, systemClock, settings).read(indexes)).some((lane) =>
    hasWorker(lane, now),
  );
}

async function count(index: DueIndex): Promise<Counted> {
  const { keys: all, knownUntil } = await index.first(KEYS_A_SHARD);
  const keys = all.filter(({ at }) => at !== TO_FILE);
  const isShort = knownUntil === Infinity || keys.length === 0;
  return {
    keys,
    knownUntil,
    ...(isShort ? { count: keys.length, isAll: true } : await index.count(COUNTED_A_SHARD)),
  };
}

/** `others`: how many more groups there are, at least. */
async function readGroups(
  table: Table,
  settings: JobSettings,
  now: StoreTime,
): Promise<{ groups: (Counted & { group: string; heldUntil: number })[]; others: number }> {
  const job = storedName(settings);
  const index = DueIndex.ofGroups(table, job, PENDING_GROUPS);
  const { keys: entries, knownUntil } = await index.first(GROUPS_READ);
  const inLine = entries.filter(({ shard }) => shard !== WAITING_GROUPS).slice(0, GROUPS_READ);
  const ids = [
    ...new Set([...entries.filter(({ shard }) => shard === WAITING_GROUPS), ...inLine].map(({ id }) => id)),
  ];
  const store = new GroupStore(table, systemClock, settings);
  await store.read(ids, () => now);
  const groups = await Promise.all(
    ids.map(async (id) => {
      const { name = '""', heldUntil = 0 } = store.stateOf(id) ?? {};
      return { group: nameOf({ name }), heldUntil, ...(await count(DueIndex.ofKeysIn(table, job, id))) };
    }),
  );
  const total = knownUntil === Infinity ? entries.length : (await index.count(COUNTED_A_SHARD)).count;
  return { groups: groups.filter((group) => group.count > 0), others: Math.max(0, total - ids.length) };
}

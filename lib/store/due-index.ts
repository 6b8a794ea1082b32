// Finds a job's scheduled keys, and its groups, by their due time. A row's own write puts it in the index, or takes it out.
// `dueShard` is `job#<name>#due#<shard>`, and `dueTime` is the time and the id. A shard is a number for a key with no group,
// `pending#<group>` or `open#<group>` for one with a group, and `groups-…` for a group itself.

import { type GroupState, isIdle, turnAtOf } from '../core/items/group';
import { indexTimeOf, type KeyState, TO_FILE } from '../core/items/key';
import { hashOf } from '../core/items/listing';
import { groupKey, jobPartition, keyKey } from './format';
import type { IndexRow, Key, Table } from './table';

/** A partition takes 1,000 writes a second. With this many, a new table's own limit comes first. */
export const SHARDS = [0, 1, 2, 3, 4, 5, 6, 7];
const GROUP_SHARDS = ['groups-0', 'groups-1', 'groups-2', 'groups-3'];
/** Of the groups that are delayed, or have no slot free. */
export const WAITING_GROUPS = 'groups-waiting';
/** Of those that are only to be looked at again. */
export const IDLE_GROUPS = 'groups-idle';
/** Every group that is known to have a pending key is in one of these. */
export const PENDING_GROUPS = [...GROUP_SHARDS, WAITING_GROUPS];
/** `status` counts this many keys of each shard itself. For more, it goes by the sweeper's count. */
export const COUNTED_A_SHARD = 500;
/** Follows the time of a key whose attempt is slow. That time is the end of its lease. */
const LEASED = '+held';

type Shard = number | string;

/** A key, or a group. */
export interface DueKey {
  id: string;
  shard: Shard;
  at: number;
  isLeased: boolean;
}

/** The earliest keys of some shards, in order of time. Any key that it lacks is due at `knownUntil` or later. */
export interface DueKeys {
  keys: DueKey[];
  knownUntil: number;
}

export const duePartition = (job: string, shard: Shard): string => `${jobPartition(job)}#due#${shard}`;
export const shardOfGroup = (id: string, keys: 'pending' | 'open'): string => `${keys}#${id}`;

/** With the id, since dynalite's index loses some of the rows that share both keys. */
export function dueTimeText(at: number, id: string, isLeased = false): string {
  return `${new Date(at).toISOString()}${isLeased ? LEASED : ''}#${id}`;
}

/** A group's key that has only an open item is in the index too, so that `unschedule` can find it. */
export function dueAttributes(job: string, id: string, { scheduled, open }: KeyState): object | undefined {
  const { group, current } = scheduled ?? {};
  const at = indexTimeOf(scheduled);
  if (at === undefined)
    return group && open?.scheduled && attributes(job, shardOfGroup(group.id, 'open'), dueTimeText(0, id));
  const isLeased = current?.lease !== undefined && at > current.lease.expiresAt;
  const shard = group && at !== TO_FILE ? shardOfGroup(group.id, 'pending') : hashOf(id) % SHARDS.length;
  return attributes(job, shard, dueTimeText(at, id, isLeased));
}

export function groupAttributes(job: string, id: string, state: GroupState): object | undefined {
  const at = turnAtOf(state);
  if (at === undefined) return undefined;
  const own = GROUP_SHARDS[hashOf(id) % GROUP_SHARDS.length] as string;
  const isWaiting = at === state.heldUntil || at === state.fullUntil;
  const shard = isIdle(state) ? IDLE_GROUPS : isWaiting ? WAITING_GROUPS : own;
  return attributes(job, shard, dueTimeText(at, id));
}

function attributes(job: string, shard: Shard, dueTime: string): object {
  return { dueShard: duePartition(job, shard), dueTime };
}

export const timeOfDue = ({ dueTime }: IndexRow): number => Date.parse(dueTime.replace(/[+#].*/, ''));

/** By default it has the keys that are in no group. */
export class DueIndex {
  static ofGroups(table: Table, job: string, shards = [...PENDING_GROUPS, IDLE_GROUPS]): DueIndex {
    return new DueIndex(table, job, shards, groupKey(job, ''));
  }

  static ofKeysIn(table: Table, job: string, group: string): DueIndex {
    return new DueIndex(table, job, [shardOfGroup(group, 'pending')]);
  }

  constructor(
    private readonly table: Table,
    private readonly job: string,
    readonly shards: Shard[] = SHARDS,
    /** Of its rows, but for their id. */
    private readonly prefix: Key = keyKey(job, ''),
  ) {}

  async first(count: number, shards = this.shards): Promise<DueKeys> {
    const pages = await Promise.all(
      shards.map(async (shard) => {
        const page: DueKey[] = [];
        for await (const key of this.shard(shard, count)) if (page.push(key) === count) break;
        return page;
      }),
    );
    return {
      keys: pages.flat().sort((a, b) => a.at - b.at),
      knownUntil: Math.min(...pages.map((page) => page[count - 1]?.at ?? Number.POSITIVE_INFINITY)),
    };
  }

  /** In order of time. */
  async *all(): AsyncGenerator<DueKey> {
    const sources = this.shards.map((shard) => this.shard(shard, 25));
    const heads = await Promise.all(sources.map(async (source) => ({ source, next: await source.next() })));
    for (;;) {
      const [first] = heads
        .filter(({ next }) => !next.done)
        .sort((a, b) => a.next.value.at - b.next.value.at);
      if (!first) return;
      yield first.next.value;
      first.next = await first.source.next();
    }
  }

  /** Earliest first. A row that moves meanwhile may be in the index twice, but is in no chunk twice. */
  ids(chunkSize: number): AsyncIterable<string[]> {
    return idsInChunks(this.all(), chunkSize);
  }

  /** It counts no more than `limit` keys of a shard. */
  async count(limit: number, shards = this.shards): Promise<{ count: number; isAll: boolean }> {
    const counts = await Promise.all(
      shards.map((shard) => this.table.countDue(duePartition(this.job, shard), limit, this.prefix.pk)),
    );
    return { count: counts.reduce((a, b) => a + b), isAll: counts.every((count) => count < limit) };
  }

  /** It passes over any row that is not this job's own, or whose time cannot be read. */
  private async *shard(shard: Shard, firstPageSize: number): AsyncGenerator<DueKey> {
    const { pk, sk } = this.prefix;
    for await (const row of this.table.queryDue(duePartition(this.job, shard), firstPageSize)) {
      const at = timeOfDue(row);
      if (row.pk.startsWith(pk) && row.sk === sk && at >= 0)
        yield { id: row.pk.slice(pk.length), shard, at, isLeased: row.dueTime.includes(LEASED) };
    }
  }
}

export async function* idsInChunks(entries: AsyncIterable<DueKey>, size: number): AsyncIterable<string[]> {
  let chunk = new Set<string>();
  for await (const { id } of entries) {
    if (chunk.add(id).size < size) continue;
    yield [...chunk];
    chunk = new Set();
  }
  if (chunk.size > 0) yield [...chunk];
}

// Finds a job's scheduled keys by their due time. A key's own write puts it in the index, or takes it out.
import { dueTimeOf, type ScheduledKey } from '../core/scheduled/state';
import { jobPartition, keyPartition } from './format';
import type { IndexRow, Key, Table } from './table';

/** An item is three writes to the index, and a partition takes 1,000 a second. So a new table's own limit comes first. */
export const SHARDS = [0, 1, 2, 3, 4, 5, 6, 7];
/** Follows the time of a key that a worker holds. That time is the end of its lease. */
const HELD = '+held';

export interface DueKey {
  id: string;
  at: number;
  isHeld: boolean;
}

/** FNV-1a. It chooses a key's shard, so it is part of the stored format. */
export function hashOf(id: string): number {
  let hash = 0x811c9dc5;
  for (let index = 0; index < id.length; index++) hash = Math.imul(hash ^ id.charCodeAt(index), 0x01000193);
  return hash >>> 8;
}

export const duePartition = (job: string, shard: number | '*'): string => `${jobPartition(job)}#due#${shard}`;

export function dueAttributes(job: string, id: string, key: ScheduledKey | undefined): object | undefined {
  const at = dueTimeOf(key);
  if (at === undefined) return undefined;
  // With the id, since dynalite's index loses some of the rows that share both keys.
  const dueTime = `${new Date(at).toISOString()}${key?.current?.lease ? HELD : ''}#${id}`;
  return { dueShard: duePartition(job, hashOf(id) % SHARDS.length), dueTime };
}

export const timeOfDue = ({ dueTime }: IndexRow): number => Date.parse(dueTime.replace(/[+#].*/, ''));

export class DueIndex {
  constructor(
    private readonly table: Table,
    private readonly job: string,
  ) {}

  /** The earliest keys of each shard, in order of time. `isAll`: there are no others. */
  async first(count: number, shards = SHARDS): Promise<{ keys: DueKey[]; isAll: boolean }> {
    const pages = await Promise.all(
      shards.map(async (shard) => {
        const page: DueKey[] = [];
        for await (const key of this.shard(shard, count)) if (page.push(key) === count) break;
        return page;
      }),
    );
    return {
      keys: pages.flat().sort((a, b) => a.at - b.at),
      isAll: pages.every(({ length }) => length < count),
    };
  }

  /** In order of time. */
  async *all(): AsyncIterable<DueKey> {
    const sources = SHARDS.map((shard) => this.shard(shard, 25));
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

  /** The count of pending keys is only for people to see. A writer that dies at the wrong moment leaves it a little off. */
  async count(): Promise<number> {
    const rows = await this.table.getMany(SHARDS.map((shard) => this.countKey(shard)));
    return rows.reduce((sum, row) => sum + Number(row?.count ?? 0), 0);
  }

  addToCount(amount: number, random: number): Promise<void> {
    return this.table.add(this.countKey(Math.floor(random * SHARDS.length)), amount);
  }

  private async *shard(shard: number, firstPageSize: number): AsyncGenerator<DueKey> {
    const prefix = keyPartition(this.job, '');
    for await (const row of this.table.queryDue(duePartition(this.job, shard), firstPageSize))
      yield { id: row.pk.slice(prefix.length), at: timeOfDue(row), isHeld: row.dueTime.includes(HELD) };
  }

  private countKey(shard: number): Key {
    return { pk: duePartition(this.job, shard), sk: 'count' };
  }
}

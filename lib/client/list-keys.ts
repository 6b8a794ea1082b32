// Reads a job's scheduled keys, as the caller iterates.

import { readingAt } from '../basics/input';
import { chunksOf } from '../basics/parallel';
import { idOfKey, parseEntry } from '../core/items/listing';
import { DueIndex, type DueKey, idsInChunks, PENDING_GROUPS, shardOfGroup } from '../store/due-index';
import { BadRecord, KEYS_A_READ } from '../store/key-store';
import type { RemoteJob } from './remote-job';
import { type ItemKey, readGroup, readKeys } from './schedule-input';
import { readKeyReport, reportKey, type ScheduleReport } from './schedule-report';

/** Those of the keys that it knows, whether or not they are pending. */
export async function* listKeys(job: RemoteJob, given: ItemKey[]): AsyncIterable<ScheduleReport> {
  const all = readingAt(job.place, () => readKeys(given));
  for (const keys of chunksOf(all, KEYS_A_READ)) {
    const rows = await job.newKeyStore().read(keys.map(idOfKey), job.catalog.clock);
    for (const [index, row] of rows.entries()) {
      if (row instanceof BadRecord) throw row;
      const { scheduled } = row.state ?? {};
      if (scheduled && (scheduled.plan ?? scheduled.current ?? scheduled.history[0]))
        yield reportKey(keys[index] as string, scheduled);
    }
  }
}

/** Earliest first. */
export async function* listPending(
  job: RemoteJob,
  options: { group?: unknown },
): AsyncIterable<ScheduleReport> {
  // A group that is `undefined` by mistake must not list every tenant's items.
  const group = 'group' in options ? readingAt(job.place, () => readGroup(options.group)) : undefined;
  const entries = group
    ? DueIndex.ofKeysIn(job.backend.table, job.storedName, group.id).all()
    : allPending(job);
  for await (const ids of idsInChunks(entries, 100)) {
    for (const row of await job.newKeyStore().read(ids, job.catalog.clock)) {
      const { scheduled } = (row instanceof BadRecord ? undefined : row.state) ?? {};
      const { entry } = scheduled?.plan ?? scheduled?.current ?? {};
      if (entry && scheduled && (!group || scheduled.group?.id === group.id))
        yield reportKey(parseEntry(entry).key, scheduled);
    }
  }
}

/** A group's keys that have only an open item. */
export async function* listOpen(job: RemoteJob, group: unknown): AsyncIterable<ScheduleReport> {
  const { id } = readingAt(job.place, () => readGroup(group));
  for await (const ids of new DueIndex(job.backend.table, job.storedName, [shardOfGroup(id, 'open')]).ids(25))
    yield* (await Promise.all(ids.map((each) => readKeyReport(job, each)))).flatMap((report) => report ?? []);
}

/** In about the order in which they would start. A group is read only once its time comes. */
async function* allPending({ backend: { table }, storedName }: RemoteJob): AsyncIterable<DueKey> {
  /** The next entry of each source. The earliest is at the end. */
  const heads: { source: AsyncIterator<DueKey>; entry: DueKey; isGroup: boolean }[] = [];
  const advance = async (source: AsyncIterator<DueKey>, isGroup: boolean): Promise<void> => {
    const { done, value: entry } = await source.next();
    if (done) return;
    const place = heads.findLastIndex((head) => head.entry.at > entry.at) + 1;
    heads.splice(place, 0, { source, entry, isGroup });
  };
  await Promise.all([
    advance(new DueIndex(table, storedName).all(), false),
    advance(DueIndex.ofGroups(table, storedName, PENDING_GROUPS).all(), true),
  ]);
  for (let head = heads.pop(); head; head = heads.pop()) {
    if (head.isGroup) await advance(DueIndex.ofKeysIn(table, storedName, head.entry.id).all(), false);
    else yield head.entry;
    await advance(head.source, head.isGroup);
  }
}

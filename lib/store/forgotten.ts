// All that `forget` leaves of a key or a group: two times, under a digest. They are among the keys, so that `grantSchedule` reaches them.

import { digestIdOf } from '../core/items/listing';
import { keyPartition, toRow } from './format';
import type { Key, Table } from './table';

/** `window`: where a key's window ended. `key` and `group`: when it was forgotten, for the outbox's older rows. */
type Kind = 'window' | 'key' | 'group';

const keyOf = (job: string, kind: Kind, id: string): Key => ({
  pk: keyPartition(job, digestIdOf(id)),
  sk: `forgotten-${kind}`,
});

export async function markForgotten(
  table: Table,
  job: string,
  { kind, id, at, deleteAfter }: { kind: Kind; id: string; at: number; deleteAfter?: number },
): Promise<void> {
  await table.put(toRow(keyOf(job, kind, id), { at }, deleteAfter));
}

/** By id, for those that were forgotten. */
export async function readForgotten(
  table: Table,
  job: string,
  kind: Kind,
  ids: string[],
): Promise<Map<string, number>> {
  const unique = [...new Set(ids)];
  const rows = await table.getMany(unique.map((id) => keyOf(job, kind, id)));
  return new Map(unique.flatMap((id, index) => (rows[index] ? [[id, Number(rows[index].at)]] : [])));
}

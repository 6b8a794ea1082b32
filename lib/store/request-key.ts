import { createHash } from 'node:crypto';
import type { Tick } from '../core/tick';
import { type JobSettings, storedName } from '../job/options';
import { fromRow, requestKey, toRow } from './format';
import type { Condition, Table } from './table';

/** The tick that a caller's idempotency key stands for: this one, unless the key has been used while history lasts. */
export async function tickForKey(
  table: Table,
  settings: JobSettings,
  idempotencyKey: string,
  tick: Tick,
  now: number,
): Promise<Tick> {
  const { historyRetentionMs } = settings;
  const key = requestKey(
    storedName(settings),
    createHash('sha256').update(idempotencyKey).digest('base64url'),
  );
  for (;;) {
    const { item } = await table.get(key);
    const earlier = item && fromRow<{ tick: Tick; at: number; id: string }>(item);
    // DynamoDB may keep an item for days after its time, and by then history may have forgotten the run.
    if (earlier && now - earlier.at < historyRetentionMs) return earlier.tick;
    const condition: Condition = earlier ? { absent: true, equals: ['id', earlier.id] } : { absent: true };
    if (await table.put(toRow(key, { tick, at: now, id: tick.id }, now + historyRetentionMs), condition))
      return tick;
  }
}

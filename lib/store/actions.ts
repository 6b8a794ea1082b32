// What people and applications have asked of a job.

import { createHash } from 'node:crypto';
import type { Tick } from '../core/tick';
import { type JobSettings, storedName } from '../job/options';
import { actionPartition, fromRow, requestKey, toRow } from './format';
import type { Condition, Table } from './table';

export interface Action {
  action:
    | 'run'
    | 'redo'
    | 'dismiss'
    | 'backfill'
    | 'pause'
    | 'resume'
    | 'cancel'
    | 'schedule'
    | 'unschedule'
    | 'forget';
  by: string;
  at: number;
  /** The ticks or keys, or a pause's length and reason. */
  detail?: string;
}

/** `id` starts with a time, and so orders the rows. One that is repeated is stored once. */
export async function writeAction(
  table: Table,
  settings: JobSettings,
  id: string,
  action: Action,
): Promise<void> {
  const key = { pk: actionPartition(storedName(settings)), sk: id };
  await table.put(toRow(key, action, action.at + settings.historyRetentionMs), { absent: true });
}

export async function hasAction(table: Table, settings: JobSettings, id: string): Promise<boolean> {
  return (await table.get({ pk: actionPartition(storedName(settings)), sk: id })).item !== undefined;
}

/** Newest first. */
export async function* readActions(table: Table, job: string): AsyncIterable<Action> {
  for await (const row of table.query(actionPartition(job), { descending: true })) yield fromRow<Action>(row);
}

/** The tick that a caller's idempotency key stands for: this one, unless the key has been used while history lasts. */
export async function tickForIdempotencyKey(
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
    // DynamoDB may keep a row for days after its time, and by then history may have forgotten the run.
    if (earlier && now - earlier.at < historyRetentionMs) return earlier.tick;
    const condition: Condition = earlier ? { absent: true, equals: ['id', earlier.id] } : { absent: true };
    if (await table.put(toRow(key, { tick, at: now, id: tick.id }, now + historyRetentionMs), condition))
      return tick;
  }
}

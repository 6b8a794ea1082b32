// Makes the calls that transactions have left in the outbox. It keeps no cursor, since commits do not arrive in order.
// There is one row for each job and key. A key remembers the last row that it took, so one that is sent twice acts once.

import type { Clock } from '../basics/clock';
import { InputError, messageOf } from '../basics/errors';
import { quote } from '../basics/input';
import { floorTo, formatDuration, MINUTE } from '../basics/time';
import type { OnetickClient } from '../client/client';
import { storedText } from '../core/limits';

const ROWS_A_READ = 250;
const BEHIND_AFTER_MS = 5 * MINUTE;

export interface OutboxRow {
  job: string;
  id: string;
  /** As JSON, as are the options. A row with none is a call of `unschedule`. */
  key: string;
  options?: string;
  /** By the database's clock, which is never compared with another. */
  ageMs: number;
}

export type Side = 'oldest' | 'newest' | 'bad';

/** `remove` and `setAside` pass over a row that has changed since it was read, and resolve to the number of the rest. */
export interface Outbox {
  read(side: Side, limit: number, offset: number): Promise<OutboxRow[]>;
  remove(rows: OutboxRow[]): Promise<number>;
  setAside(rows: (OutboxRow & { error: string })[]): Promise<number>;
}

export interface Relaying {
  outbox: Outbox;
  client: Pick<OnetickClient, 'relay'>;
  clock: Pick<Clock, 'monotonicMs'>;
  /** The names that it has a grant for, in lower case. */
  jobs: string[];
  /** In monotonic time. It starts no batch after this. */
  untilMs: number;
}

/** It takes from both ends in turn, so that one large transaction does not hold up those that follow. */
export async function relay(relaying: Relaying): Promise<{ count: number; behind?: string }> {
  const { outbox, clock, untilMs } = relaying;
  const left = { oldest: 0, newest: 0, bad: 0 };
  let count = 0;
  const take = async (side: Side): Promise<OutboxRow[]> => {
    const readMs = clock.monotonicMs();
    const rows = await outbox.read(side, ROWS_A_READ, left[side]);
    const errors = await send(relaying, rows, readMs);
    const bad = rows.flatMap((row) =>
      errors.has(row.id) ? { ...row, error: storedText(errors.get(row.id) ?? '') } : [],
    );
    const removed = await outbox.remove(rows.filter(({ id }) => !errors.has(id)));
    left[side] += rows.length - removed - (await outbox.setAside(bad));
    count += rows.length - bad.length;
    return rows;
  };
  for (;;) {
    const rows = await take('oldest');
    if (rows.length < ROWS_A_READ) break;
    await take('newest');
    if (clock.monotonicMs() < untilMs) continue;
    const ageMs = rows.at(-1)?.ageMs ?? 0;
    const behind = `The relay is behind: rows have waited for ${formatDuration(floorTo(ageMs, MINUTE))}. For large loads, call schedule with an array and no transaction.`;
    return { count, behind: ageMs < BEHIND_AFTER_MS ? undefined : behind };
  }
  await take('bad');
  return { count };
}

/** Resolves to the errors of the rows that are bad, by their id. Any other fault leaves them all for the next run. */
async function send(
  { client, jobs }: Relaying,
  rows: OutboxRow[],
  readMs: number,
): Promise<Map<string, string>> {
  const errors = new Map<string, string>();
  for (const job of new Set(rows.map((row) => row.job))) {
    const own = rows.filter((row) => row.job === job);
    try {
      if (!jobs.includes(job))
        throw new InputError(
          `Job ${quote(job)} is not one of the jobs of addOutbox. Add it there, or correct the name.`,
        );
      const calls = own.map(({ ageMs, ...row }) => ({ ...row, madeAtMs: readMs - ageMs }));
      for (const [id, error] of await client.relay(job, calls)) errors.set(id, messageOf(error));
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      for (const { id } of own) errors.set(id, error.message);
    }
  }
  return errors;
}

// A row is usually dated by now(), the start of its transaction. So a window is complete only once every
// transaction that began before its end is over.

import { monotonicMs, systemClock } from '../../basics/clock';
import { quote } from '../../basics/input';
import { formatDuration, isoTime, SECOND } from '../../basics/time';
import { attemptOf } from '../../job/attempt';
import type { JobContext, Window } from '../../job/context';
import { checkClient, epochMs, type Queryable, select } from './connection';
import { writerTest } from './privileges';

export interface WriterOptions {
  /**
   * The tables that the job reads by window. Roles that cannot write to any of them are not waited for.
   * @default every table
   */
  tables?: string[];
}

export type Reader = Pick<JobContext, 'job' | 'window' | 'remainingMs'>;

const POLL_MS = 100;
/** A window that ends further ahead of the database's clock is a test's, and is not waited for. */
const MAX_CLOCK_LAG_MS = 30 * SECOND;

// Other roles cannot see when a transaction began, but they can see its advisory locks. So a claim announces
// its start as the second key of one, in seconds since 2020. Otherwise two jobs would wait for each other.
const ANNOUNCEMENT = 1_869_505_908;
const secondsOf = (timestamp: string): string =>
  `floor(extract(epoch FROM ${timestamp} - timestamptz '2020-01-01Z'))::int`;
export const ANNOUNCE = `pg_advisory_xact_lock_shared(${ANNOUNCEMENT}, ${secondsOf('now()')})::text`;

/** Every transaction holds a lock on its own virtual id, and any role may see that. */
const OPEN = `
  WITH locks AS MATERIALIZED (SELECT * FROM pg_locks WHERE granted)
  SELECT own.virtualxid AS id, own.pid::text AS pid, a.usename::text AS role, a.usesysid::text AS role_id
  FROM locks own JOIN pg_stat_activity a ON a.pid = own.pid
  WHERE own.locktype = 'virtualxid' AND own.mode = 'ExclusiveLock' AND own.pid <> pg_backend_pid()
    AND a.datname = current_database() AND a.usesysid IS NOT NULL AND a.application_name <> 'pg_dump'
    AND (a.xact_start IS NULL OR a.xact_start < $1::text::timestamptz)
    AND NOT EXISTS (SELECT FROM pg_stat_progress_vacuum v WHERE v.pid = own.pid)
    AND NOT EXISTS (
      SELECT FROM locks said
      WHERE said.pid = own.pid AND said.locktype = 'advisory' AND said.classid = ${ANNOUNCEMENT} AND said.objsubid = 2
        AND said.objid::bigint >= ${secondsOf('least($1::text::timestamptz, now())')})`;

const PREPARED = `
  SELECT gid AS id, NULL::text AS pid, owner::text AS role, to_regrole(quote_ident(owner))::oid::text AS role_id
  FROM pg_prepared_xacts WHERE database = current_database()`;

type Transaction = { id: string; pid: string | null; role: string; role_id: string };

/** The database's time when the writers of a context's window were found to be gone. */
const waits = new WeakMap<Window, number>();
/** By source: no writer is left for any window that ends by `through`. So a process's items wait once between them. */
const settled = new Map<string, { through: number; at: number }>();

/**
 * Waits for the transactions that could still date a row inside the window. `claimWindow` and `applyPage` do this
 * themselves, except above READ COMMITTED: there, call this before BEGIN. It fails after half the remaining time.
 */
export async function waitForWriters(
  client: Queryable,
  context: Reader,
  { tables }: WriterOptions = {},
): Promise<void> {
  checkClient(client, context.job);
  const to = context.window.to.getTime();
  const source = attemptOf(context)?.item === undefined ? undefined : await sourceOf(client, tables);
  const known = source === undefined ? undefined : settled.get(source);
  if (known && known.through >= to) return void waits.set(context.window, known.at);

  const limitMs = context.remainingMs() / 2;
  const giveUpMs = monotonicMs() + limitMs;
  const mayWrite = await writerTest(client, context.job, tables);
  const lagMs = to - (await clockOf(client));
  if (lagMs > 0 && lagMs <= MAX_CLOCK_LAG_MS) await systemClock.sleep(lagMs + 1);

  const open = async (): Promise<Transaction[]> => {
    await select(client, 'SELECT pg_stat_clear_snapshot()::text');
    return select<Transaction>(client, OPEN, context.window.to.toISOString());
  };
  // One that is open now may be prepared later, so those are looked for second.
  for (const list of [open, () => select<Transaction>(client, PREPARED)]) {
    let left = await mayWrite(await list());
    while (left.length > 0) {
      if (monotonicMs() > giveUpMs) throw stillOpen(context, left, limitMs);
      await systemClock.sleep(POLL_MS);
      const ids = new Set((await list()).map(({ id }) => id));
      left = left.filter(({ id }) => ids.has(id));
    }
  }
  const at = await clockOf(client);
  waits.set(context.window, at);
  if (source && at >= to) settled.set(source, { through: to, at });
}

/** Differs for another database, and after a restart or a failover. */
async function sourceOf(client: Queryable, tables: string[] | undefined): Promise<string> {
  const [row] = await select<{ id: string }>(
    client,
    `SELECT concat_ws(' ', pg_postmaster_start_time(), inet_server_addr(), inet_server_port(), current_database(), current_schemas(false)) AS id`,
  );
  return JSON.stringify([row?.id, tables]);
}

/** Whether `waitForWriters` was done before a transaction that began at this time. */
export function waitedBefore({ window }: Reader, beganAt: number): boolean {
  return (waits.get(window) ?? Number.POSITIVE_INFINITY) <= beganAt;
}

async function clockOf(client: Queryable): Promise<number> {
  const [row] = await select<{ ms: string }>(client, `SELECT ${epochMs('clock_timestamp()')} AS ms`);
  return Number(row?.ms);
}

function stillOpen({ job, window }: Reader, left: Transaction[], limitMs: number): Error {
  const names = left
    .slice(0, 3)
    .map(({ id, pid, role }) => `${pid ? `pid ${pid}` : `prepared ${quote(id)}`} of role ${quote(role)}`);
  return new Error(
    `Job '${job}' claimed nothing: after ${formatDuration(limitMs)}, ${names.join(', ')} is still in a transaction that could ` +
      `date a row before ${isoTime(window.to.getTime())}. End it, or raise the timeout. If it is harmless, pass { tables }, ` +
      `or grant the job's role pg_read_all_stats.`,
  );
}

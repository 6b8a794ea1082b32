import type { CatalogEntry } from '../core/catalog';
import type { HealthRecord } from '../core/health-record';
import type { Storm } from '../core/storm';
import { type JobSettings, storedName } from '../job/options';
import type { StoreClock } from './clock';
import { CATALOG_PARTITION, fromRow, isReadable, toRow } from './format';
import { migrateEntry } from './migrations';
import type { Key, Row, Table } from './table';

const entryKey = (job: string): Key => ({ pk: CATALOG_PARTITION, sk: `job#${job}` });
const heartbeatKey = (owner: string | undefined): Key => ({
  pk: CATALOG_PARTITION,
  sk: owner === undefined ? 'sweeper' : `sweeper#${owner}`,
});
/** Its row says that the rows of that table have been copied to this one. */
export const mergedKey = (table: string): Key => ({ pk: CATALOG_PARTITION, sk: `merged#${table}` });

/** A job that a stack deploys, and that its sweeper has not registered. */
export interface Refusal {
  job: string;
  reason: string;
  health?: HealthRecord;
}

/** A sweeper's record of itself. A table has one for each `ScheduledJobs`. */
export interface Heartbeat {
  /** When the last full sweep ended, or else the first that fell short. */
  sweptAt: number;
  /** The job that the last sweep had no time for. The next starts with it. */
  resumeAt?: string;
  /** Why the last sweep could not deliver an alert or an outcome. */
  undelivered?: string;
  storm?: Storm;
  namespace: string;
  logGroup: string;
  /** The sweeper's own. */
  functionName: string;
  timerName?: string;
  stack?: string;
  /** As in its jobs' settings. */
  owner?: string;
  refusals?: Refusal[];
  /** The table that its stack had before it shared this one, until that is merged into this one. */
  formerTable?: string;
  /** Another sweeper has found that this one no longer exists. */
  deleted?: true;
}

export interface Catalog {
  entries: CatalogEntry[];
  heartbeats: Heartbeat[];
  clock: StoreClock;
}

export function heartbeatOf(
  { heartbeats }: Pick<Catalog, 'heartbeats'>,
  { owner }: { owner?: string },
): Heartbeat | undefined {
  return heartbeats.find((each) => each.owner === owner);
}

/** Format 2 did not record it. */
export function stackOf({ stack, namespace }: Heartbeat): string {
  return stack ?? namespace;
}

async function readHeartbeat(table: Table, owner?: string): Promise<Omit<Catalog, 'entries'>> {
  const { item, clock } = await table.get(heartbeatKey(owner));
  const heartbeats = item && isReadable(item) ? [fromRow<Heartbeat>(item)] : [];
  return { heartbeats, clock };
}

/** The catalog is derived from the deployments, so an entry that cannot be read is left to be written anew. */
export async function readCatalog(table: Table): Promise<Catalog> {
  const catalog: Catalog = { ...(await readHeartbeat(table)), entries: [] };
  for await (const row of table.query(CATALOG_PARTITION, { from: 'job#', to: 'sweeper$' })) {
    if (row.sk.startsWith('sweeper#') && isReadable(row)) catalog.heartbeats.push(fromRow(row));
    else catalog.entries.push(...entryIn(row));
  }
  return catalog;
}

/** With only this job and its sweeper, if that is all that an operator needs. It costs the same on a table of any size. */
export async function readCatalogFor(table: Table, job: string): Promise<Catalog> {
  const entry = await readEntry(table, job);
  if (entry?.settings.name !== job || entry.removed || entry.settings.after) return readCatalog(table);
  return { ...(await readHeartbeat(table, entry.settings.owner)), entries: [entry] };
}

/** By the job's stored name. */
export async function readEntry(table: Table, job: string): Promise<CatalogEntry | undefined> {
  const [row] = await table.getMany([entryKey(job)]);
  return row && entryIn(row)[0];
}

function entryIn(row: Row): CatalogEntry[] {
  return isReadable(row) && row.settings ? [migrateEntry(fromRow(row))] : [];
}

/** False if this is the table's first deploy, or the sweeper has found the job to be simply new. */
export async function mayBeRenamed(table: Table, settings: JobSettings): Promise<boolean> {
  const [entry, heartbeat] = await table.getMany([entryKey(storedName(settings)), heartbeatKey(undefined)]);
  if (entry && !entry.removed) return entry.renamedFrom !== undefined;
  return heartbeat !== undefined || settings.owner !== undefined;
}

function rowOf(entry: CatalogEntry): Row {
  const { settings, retiredAt } = entry;
  return toRow(entryKey(storedName(settings)), entry, retiredAt && retiredAt + settings.historyRetentionMs);
}

/** Takes a name for a stack. False if another has written it since `seen` was read. */
export function claimEntry(
  table: Table,
  entry: CatalogEntry,
  seen: CatalogEntry | undefined,
): Promise<boolean> {
  return table.put(rowOf(entry), { absent: true, equals: seen && ['functionName', seen.functionName] });
}

export async function writeCatalog(
  table: Table,
  entries: CatalogEntry[],
  heartbeat?: Heartbeat,
): Promise<void> {
  const rows = entries.map(rowOf);
  await table.putMany(heartbeat ? [...rows, toRow(heartbeatKey(heartbeat.owner), heartbeat)] : rows);
}

import type { CatalogEntry } from '../core/catalog';
import type { Storm } from '../core/storm';
import { storedName } from '../job/options';
import type { StoreClock } from './clock';
import { CATALOG_PARTITION, FORMAT, fromRow, isReadable, toRow } from './format';
import { migrateEntry } from './migrations';
import type { Key, Row, Table } from './table';

const entryKey = (job: string): Key => ({ pk: CATALOG_PARTITION, sk: `job#${job}` });
const SWEEPER_KEY = { pk: CATALOG_PARTITION, sk: 'sweeper' };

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
}

export interface Catalog {
  entries: CatalogEntry[];
  heartbeat?: Heartbeat;
  /** The last full sweep was by an earlier release, whose functions could not read what this one writes. */
  isEarlier: boolean;
  clock: StoreClock;
}

export async function readHeartbeat(table: Table): Promise<Omit<Catalog, 'entries'>> {
  const { item, clock } = await table.get(SWEEPER_KEY);
  const heartbeat = item && isReadable(item) ? fromRow<Heartbeat>(item) : undefined;
  return { heartbeat, isEarlier: heartbeat !== undefined && item?.format !== FORMAT, clock };
}

/** The catalog is derived from the deployment, so an entry that cannot be read is left to be written anew. */
export async function readCatalog(table: Table): Promise<Catalog> {
  const rest = await readHeartbeat(table);
  const entries: CatalogEntry[] = [];
  for await (const row of table.query(CATALOG_PARTITION, { from: 'job#', to: 'job$' }))
    if (isReadable(row) && row.settings) entries.push(migrateEntry(fromRow(row)));
  return { ...rest, entries };
}

/** False if this is the first deploy, or the sweeper has found the job to be simply new. */
export async function mayBeRenamed(table: Table, job: string): Promise<boolean> {
  const [entry, heartbeat] = await table.getMany([entryKey(job), SWEEPER_KEY]);
  return entry && !entry.removed ? entry.renamedFrom !== undefined : heartbeat !== undefined;
}

export async function writeCatalog(
  table: Table,
  entries: CatalogEntry[],
  heartbeat?: Heartbeat,
): Promise<void> {
  const items: Row[] = entries.map((entry) =>
    toRow(
      entryKey(storedName(entry.settings)),
      entry,
      entry.retiredAt && entry.retiredAt + entry.settings.historyRetentionMs,
    ),
  );
  await table.putMany(heartbeat ? [...items, toRow(SWEEPER_KEY, heartbeat)] : items);
}

import type { CatalogEntry } from '../core/catalog';
import type { Storm } from '../core/storm';
import { storedName } from '../job/options';
import type { StoreClock } from './clock';
import { CATALOG_PARTITION, fromItem, isReadable, toItem } from './format';
import { decodeUnserved } from './health-format';
import type { Item, Key, Table } from './table';

const ENTRY_FORMAT = 2;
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
  clock: StoreClock;
}

/** The catalog is derived from the deployment, so an entry that cannot be read is left to be written anew. */
export async function readCatalog(table: Table): Promise<Catalog> {
  const { item, clock } = await table.get(SWEEPER_KEY);
  const entries: CatalogEntry[] = [];
  for await (const row of table.query(CATALOG_PARTITION, { from: 'job#', to: 'job$' })) {
    if (isReadable(row) && row.settings) entries.push(decodeEntry(row));
  }
  return { entries, heartbeat: item && isReadable(item) ? fromItem(item) : undefined, clock };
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
  const items: Item[] = entries.map((entry) =>
    toItem(
      entryKey(storedName(entry.settings)),
      entry,
      entry.retiredAt && entry.retiredAt + entry.settings.historyRetentionMs,
      ENTRY_FORMAT,
    ),
  );
  await table.putMany(heartbeat ? [...items, toItem(SWEEPER_KEY, heartbeat)] : items);
}

function decodeEntry(row: Item): CatalogEntry {
  const { faultAt, faultToldAt, ...entry } = fromItem<
    CatalogEntry & { faultAt?: number; faultToldAt?: number }
  >(row);
  if (faultToldAt !== undefined) entry.health = decodeUnserved({ faultAt, faultToldAt });
  // Release 0.1.0 had no `settle`.
  entry.settings.settleMs ??= 0;
  return entry;
}

import { attempt } from '../basics/errors';
import { type CatalogEntry, type Manifest, reconcile } from '../core/catalog';
import { findRenames, hasWindow } from '../core/rename';
import { storedName } from '../job/options';
import { jobKey } from '../store/format';
import { jobStateOf } from '../store/job-store';
import type { Table } from '../store/table';

/** The catalog as the manifest would have it, with each new job marked that seems to be one that was removed. */
export async function updateCatalog(
  table: Table,
  stored: CatalogEntry[],
  manifest: Manifest,
  now: number,
): Promise<CatalogEntry[]> {
  const entries = reconcile(stored, manifest, now);
  const renames = findRenames(stored, entries);
  const names = [...new Set(renames.map(({ removed }) => storedName(removed.settings)))];
  const items = await table.getMany(names.map(jobKey));
  // An item that cannot be read may well have a window.
  const withWindow = names.filter((_, index) => attempt(() => hasWindow(jobStateOf(items[index]))) ?? true);
  for (const { added, removed } of renames)
    if (withWindow.includes(storedName(removed.settings))) added.renamedFrom ??= storedName(removed.settings);
  return entries;
}

// Brings the catalog in line with this stack's manifest, and leaves other stacks' jobs to them.
import { attempt } from '../basics/errors';
import { inParallel } from '../basics/parallel';
import { type CatalogEntry, type DeployedJob, type Manifest, reconcile } from '../core/catalog';
import { entryKeyedAs, indexByName, isOwnedBy, moveEntry } from '../core/ownership';
import { findRenames, hasWindow } from '../core/rename';
import { namesOf, storedName } from '../job/options';
import { type Catalog, claimEntry, heartbeatOf, mergedKey, stackOf } from '../store/catalog';
import { jobKey } from '../store/format';
import { jobStateOf } from '../store/job-store';
import type { Table } from '../store/table';
import type { SweeperScope } from './deployment';

export interface Registration {
  /** This stack's. */
  entries: CatalogEntry[];
  /** Its jobs that must not run, each with the reason. */
  refused: Map<DeployedJob, string>;
  formerTable?: string;
}

/** It writes nothing. */
export async function planRegistration(scope: SweeperScope, catalog: Catalog): Promise<Registration> {
  const { manifest } = scope.deployment;
  const own = catalog.entries.filter(isOwnedBy(manifest.owner));
  const others = catalog.entries.filter((entry) => !isOwnedBy(manifest.owner)(entry));
  const formerTable = await findFormerTable(scope, catalog);
  const refused = await findRefused(scope, { ...catalog, entries: others }, formerTable);
  // One that is refused a new name carries on under the name that it has.
  const jobs = manifest.jobs.flatMap((job) => {
    const entry = entryKeyedAs(own, job.settings);
    return !refused.has(job) ? job : entry && !entry.removed ? entry : [];
  });
  const entries = await updateCatalog(scope.host.table, own, { ...manifest, jobs }, catalog.clock().latest);
  for (const entry of entries.filter((each) => !entryKeyedAs(own, each.settings))) {
    const from = entryKeyedAs(others, entry.settings);
    if (from) moveEntry(entry, from, heartbeatOf(catalog, from.settings)?.namespace);
  }
  return { entries, refused, formerTable };
}

/** On a shared table, a new name is taken by a conditional write before its job is served. */
export async function register(scope: SweeperScope, catalog: Catalog): Promise<Registration> {
  const registration = await planRegistration(scope, catalog);
  const { owner } = scope.deployment.manifest;
  if (owner === undefined && catalog.heartbeats.every((each) => each.owner === undefined))
    return registration;
  const lost = new Set<CatalogEntry>();
  await inParallel(registration.entries, async (entry) => {
    const seen = entryKeyedAs(catalog.entries, entry.settings);
    const isNew = !entry.removed && (!seen || seen.removed);
    if (isNew && !(await claimEntry(scope.host.table, entry, seen))) lost.add(entry);
  });
  return { ...registration, entries: registration.entries.filter((entry) => !lost.has(entry)) };
}

/** A stack that had a table of its own left its jobs' windows there. Without them, they would process all history again. */
async function findFormerTable(
  { deployment, host }: SweeperScope,
  catalog: Catalog,
): Promise<string | undefined> {
  const heartbeat = heartbeatOf(catalog, deployment.manifest);
  if (heartbeat && !heartbeat.formerTable) return undefined;
  const tables = (await deployment.listFormerTables?.()) ?? [];
  const merged = await host.table.getMany(tables.map(mergedKey));
  return merged.some(Boolean) ? undefined : tables[0];
}

async function findRefused(
  { deployment: { manifest, outlets }, host }: SweeperScope,
  others: Catalog,
  formerTable: string | undefined,
): Promise<Registration['refused']> {
  const nameOf = (entry: CatalogEntry): string => {
    const heartbeat = heartbeatOf(others, entry.settings);
    return heartbeat ? `the stack ${stackOf(heartbeat)}` : 'another stack';
  };
  const find = indexByName(others.entries);
  const reasonFor = async ({ settings }: DeployedJob): Promise<string | undefined> => {
    if (formerTable)
      return `its windows are in the stack's former table. Copy them: onetick merge ${formerTable} ${outlets.flags}`;
    const rival = namesOf(settings).map(find).find(Boolean);
    if (rival)
      return `${nameOf(rival)} has a job named '${rival.settings.name}' on the same table. Rename one, or to move the job, remove it there.`;
    const removed = entryKeyedAs(others.entries, settings);
    if (!removed || removed.retiredAt || !heartbeatOf(others, removed.settings)) return undefined;
    const [item] = await host.table.getMany([jobKey(storedName(settings))]);
    return (
      attempt(() => jobStateOf(item).run) &&
      `it moves here once its open run in ${nameOf(removed)} has ended.`
    );
  };
  const reasons = await Promise.all(manifest.jobs.map(reasonFor));
  return new Map(manifest.jobs.flatMap((job, index) => (reasons[index] ? [[job, reasons[index]]] : [])));
}

/** The catalog as the manifest would have it, with each new job marked that seems to be one that was removed. */
async function updateCatalog(
  table: Table,
  stored: CatalogEntry[],
  manifest: Manifest,
  now: number,
): Promise<CatalogEntry[]> {
  const entries = reconcile(stored, manifest, now);
  const renames = findRenames(stored, entries);
  const names = [...new Set(renames.map(({ removed }) => storedName(removed.settings)))];
  const items = await table.getMany(names.map(jobKey));
  // A state that cannot be read may well have a window.
  const withWindow = names.filter((_, index) => attempt(() => hasWindow(jobStateOf(items[index]))) ?? true);
  for (const { added, removed } of renames)
    if (withWindow.includes(storedName(removed.settings))) added.renamedFrom ??= storedName(removed.settings);
  return entries;
}

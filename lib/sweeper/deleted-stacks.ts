// A stack that is deleted takes its sweeper with it. So another sweeper on the table sees to what its jobs leave.
import { fieldOf } from '../basics/error-text';
import { MINUTE } from '../basics/time';
import type { CatalogEntry } from '../core/catalog';
import { nudgeMessage } from '../core/messages';
import { isOwnedBy } from '../core/ownership';
import { type Catalog, type Heartbeat, stackOf, writeCatalog } from '../store/catalog';
import type { SweeperScope } from './deployment';

const SILENT_MS = 2.5 * MINUTE;

/** Marks the jobs of deleted stacks as removed, and resolves to those that this sweeper is to serve. */
export async function takeDeletedStacks(scope: SweeperScope, catalog: Catalog): Promise<CatalogEntry[]> {
  const { functionName, manifest } = scope.deployment;
  const now = catalog.clock().at;
  const others = catalog.heartbeats.filter(({ owner }) => owner !== manifest.owner);
  const isSilent = ({ sweptAt }: Heartbeat): boolean => now - sweptAt > SILENT_MS;
  // One sweeper is enough. If two think that it falls to them, they only repeat each other.
  const isFirst = others.every((other) => isSilent(other) || other.functionName >= functionName);
  for (const other of others.filter(({ deleted }) => !deleted)) {
    // This stack made the table, and now imports it.
    const isOwnPast = other.functionName === functionName;
    if (isOwnPast || (isFirst && isSilent(other) && (await isGone(scope, other))))
      await markDeleted(scope, catalog, other);
  }
  const deleted = isFirst ? others.filter((other) => other.deleted) : [];
  return deleted.flatMap(({ owner }) => catalog.entries.filter(isOwnedBy(owner)));
}

/** Silence alone proves nothing: its jobs may be running well. */
function isGone({ host }: SweeperScope, { functionName }: Heartbeat): Promise<boolean> {
  return host.invoke(functionName, nudgeMessage([])).then(
    () => false,
    (error) => fieldOf(error, 'name') === 'ResourceNotFoundException',
  );
}

async function markDeleted(
  { host, journal }: SweeperScope,
  catalog: Catalog,
  heartbeat: Heartbeat,
): Promise<void> {
  const now = catalog.clock().at;
  const entries = catalog.entries.filter(isOwnedBy(heartbeat.owner)).filter(({ removed }) => !removed);
  for (const entry of entries) Object.assign(entry, { removed: true, changedAt: now });
  await writeCatalog(host.table, entries);
  heartbeat.deleted = true;
  await writeCatalog(host.table, [], heartbeat);
  const message = `The stack ${stackOf(heartbeat)} is gone, so its ${entries.length} job(s) count as removed.`;
  journal.write(now, { level: 'info', event: 'sweep', message });
}

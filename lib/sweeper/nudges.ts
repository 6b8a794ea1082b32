// Between sweeps: a job's lock may be free, the jobs in its `after` may be done, or it asks whether it was renamed.

import { inParallel } from '../basics/parallel';
import type { CatalogEntry } from '../core/catalog';
import type { NudgeMessage } from '../core/messages';
import { entryKeyedAs, indexByName, isOwnedBy, withOthers } from '../core/ownership';
import { needsVerdict } from '../core/tick';
import { storedName } from '../job/options';
import { readCatalog } from '../store/catalog';
import { NotOwner } from '../store/job-store';
import type { SweeperScope } from './deployment';
import { planRegistration } from './register';
import { SweptJob } from './swept-job';

export async function handleNudge({ jobs }: NudgeMessage, scope: SweeperScope): Promise<void> {
  const { table } = scope.host;
  const { manifest } = scope.deployment;
  if (jobs.length === 0) return;
  let reading: Promise<CatalogEntry[]> | undefined;
  const readEntries = (): Promise<CatalogEntry[]> => {
    reading ??= readCatalog(table).then(async (catalog) =>
      withOthers((await planRegistration(scope, catalog)).entries, catalog, manifest.owner),
    );
    return reading;
  };
  // A lock's line may have a job under its earlier name.
  const nudged = manifest.jobs.filter(
    ({ settings }) => jobs.includes(settings.name) || jobs.includes(storedName(settings)),
  );
  await inParallel(nudged, async (deployed) => {
    const { settings } = deployed;
    const job = new SweptJob(scope, deployed);
    try {
      const applied = await job.apply({ type: 'nudge' });
      if (applied.state.hold) {
        // A job that is refused has no entry, and stays suspended.
        const own = entryKeyedAs((await readEntries()).filter(isOwnedBy(manifest.owner)), settings);
        if (own && !own.removed) await job.apply({ type: 'rename', renamedFrom: own.renamedFrom });
      }
      if (applied.state.waiting.some((tick) => needsVerdict(tick, settings)))
        await job.checkDependencies(indexByName(await readEntries()), applied);
    } catch (error) {
      if (!(error instanceof NotOwner)) throw error;
    } finally {
      await job.idle();
    }
  });
}

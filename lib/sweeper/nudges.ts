// Between sweeps: a job's lock may be free, the jobs in its `after` may be done, or it asks whether it was renamed.
import { inParallel } from '../basics/parallel';
import type { CatalogEntry } from '../core/catalog';
import type { NudgeMessage } from '../core/messages';
import { isHeldBack } from '../core/tick';
import { storedName } from '../job/options';
import { readCatalog, readHeartbeat } from '../store/catalog';
import { EarlierHolder } from '../store/job-store';
import type { SweeperScope } from './deployment';
import { updateCatalog } from './renames';
import { SweptJob } from './swept-job';

export async function handleNudge({ jobs }: NudgeMessage, scope: SweeperScope): Promise<void> {
  const { table } = scope.host;
  const { manifest } = scope.deployment;
  if ((await readHeartbeat(table)).isEarlier) return;
  let catalog: Promise<CatalogEntry[]> | undefined;
  const readEntries = (): Promise<CatalogEntry[]> => {
    catalog ??= readCatalog(table).then(({ entries, clock }) =>
      updateCatalog(table, entries, manifest, clock().latest),
    );
    return catalog;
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
        const own = (await readEntries()).find(
          (entry) => storedName(entry.settings) === storedName(settings),
        );
        await job.apply({ type: 'rename', renamedFrom: own?.renamedFrom });
      }
      if (applied.state.waiting.some((tick) => isHeldBack(tick, settings)))
        await job.checkDependencies(await readEntries(), applied);
    } catch (error) {
      if (!(error instanceof EarlierHolder)) throw error;
    } finally {
      await job.idle();
    }
  });
}

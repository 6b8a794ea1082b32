// What the sweeper does between sweeps.

import { attempt } from '../basics/errors';
import { inParallel } from '../basics/parallel';
import { isoTime } from '../basics/time';
import type { CatalogEntry, Manifest } from '../core/catalog';
import { type Effect, effectOf } from '../core/effects';
import type { JobEvent } from '../core/events';
import type { NudgeMessage, TimerMessage } from '../core/messages';
import { wakeMessage } from '../core/messages';
import { isHeldBack, settledAt } from '../core/queue';
import { LINGER_MS, TIMER_STEP_MS } from '../core/wake';
import { storedName } from '../job/options';
import type { Journal } from '../report/journal';
import { readCatalog } from '../store/catalog';
import { jobKey, TIMER_PARTITION } from '../store/format';
import { jobStateOf } from '../store/job-format';
import { type Applied, JobItem } from '../store/job-item';
import type { Host } from '../wrapper/host';
import { readVerdicts } from './dependencies';
import type { Deployment } from './deployment';
import { updateCatalog } from './renames';

export async function wakeNudged(
  { jobs, hops }: NudgeMessage,
  { manifest, functionName: sweeper }: Deployment,
  host: Host,
  journal: Journal,
): Promise<void> {
  // A lock's line may have a job under its earlier name.
  const nudged = manifest.jobs.filter(
    ({ settings }) => jobs.includes(settings.name) || jobs.includes(storedName(settings)),
  );
  let catalog: Promise<CatalogEntry[]> | undefined;
  const readEntries = (): Promise<CatalogEntry[]> => {
    catalog ??= readCatalog(host.table).then(({ entries, clock }) =>
      updateCatalog(host.table, entries, manifest, clock().latest),
    );
    return catalog;
  };
  await inParallel(nudged, async ({ settings, functionName }) => {
    const item = new JobItem(host.table, host.clock, settings);
    const effects: Effect[] = [];
    const apply = async (event: JobEvent): Promise<Applied> => {
      const applied = await item.apply(() => event);
      journal.report(settings, applied);
      effects.unshift(...applied.effects);
      return applied;
    };
    const seen = await apply({ type: 'nudge', hops });
    if (seen.state.hold) {
      const own = (await readEntries()).find((entry) => storedName(entry.settings) === storedName(settings));
      await apply({ type: 'rename', renamedFrom: own?.renamedFrom, hops });
    }
    const isWaiting = seen.state.waiting.some((tick) => isHeldBack(tick, settings));
    const verdicts = isWaiting && (await readVerdicts(host.table, await readEntries(), settings, seen));
    if (verdicts) await apply({ type: 'after', verdicts, hops });
    const [wake, nudge] = [effectOf(effects, 'wake'), effectOf(effects, 'nudge')];
    if (wake) await host.invoke(functionName, wake.message);
    if (nudge) await host.invoke(sweeper, nudge.message);
    await item.idle();
  });
}

export async function wakeSettled({ at, hops }: TimerMessage, { jobs }: Manifest, host: Host): Promise<void> {
  const { clock } = await host.table.get({ pk: TIMER_PARTITION, sk: isoTime(at) });
  await host.clock.sleep(Math.min(at - clock().earliest, LINGER_MS + TIMER_STEP_MS));
  const items = await host.table.getMany(jobs.map(({ settings }) => jobKey(storedName(settings))));
  await inParallel([...jobs.entries()], async ([index, { settings, functionName }]) => {
    // The next sweep reports an item that cannot be read, and wakes a job that this could not.
    const state = attempt(() => jobStateOf(items[index]));
    if (!state?.settling.some((tick) => settledAt(tick, settings) <= at)) return;
    await host.invoke(functionName, wakeMessage(storedName(settings), state.fence, hops + 1)).catch(() => {});
  });
}

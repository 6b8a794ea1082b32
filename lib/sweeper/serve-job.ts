// One sweep's chores for one job. Each notes what it has done in the job's catalog entry.

import { messageOf } from '../basics/errors';
import { alarmDataOf, firesUnserved, judgeService } from '../core/alarm';
import { type CatalogEntry, canRetire, needsWaking } from '../core/catalog';
import type { SweepEvent } from '../core/events';
import { healthOf, worstFault } from '../core/health';
import { storedText } from '../core/limits';
import { wakeMessage } from '../core/messages';
import { storedName } from '../job/options';
import { faultEntry, type Journal } from '../report/journal';
import type { StoreClock } from '../store/clock';
import { type Applied, NotOwner } from '../store/job-store';
import type { JobCheck } from './absent-ticks';
import type { AlertSender } from './alert-sender';
import type { Links } from './dependencies';
import type { SweeperScope } from './deployment';
import { checkScheduledItems, countPending } from './scheduled-items';
import { SweptJob } from './swept-job';

/** Absent ticks are recorded this many to a write, to keep the state small. */
const TICKS_PER_WRITE = 25;

export interface Sweep extends SweeperScope {
  links: Links;
  clock: StoreClock;
  sender: AlertSender;
}

/** It never rejects: one job's fault must not keep the sweeper from the rest. */
export async function serveJob(sweep: Sweep, check: JobCheck): Promise<void> {
  const { entry } = check;
  const job = new SweptJob(sweep, entry);
  try {
    const items = await checkScheduledItems(sweep.host, entry, sweep.clock());
    const found = { items, dependents: sweep.links.dependentsOf(entry) };
    const applied = await job.checkDependencies(sweep.links.find, await applySweep(job, check, found));
    const { state, now } = applied;
    sweep.sender.collect(job, state);
    const fault = await job.idle();
    if (fault !== undefined) throw new Error(fault);
    if (canRetire(entry, state, now.at)) entry.retiredAt = now.at;
    if (entry.removed) return;

    if (!state.hold) entry.renamedFrom = undefined;
    await keepActive(sweep, entry, applied);
    entry.pending = items && (await countPending(sweep.host, entry, now));
    entry.checkedThrough = check.checkedThrough;
    reportHealth(sweep.journal, entry, applied);
    entry.health = judgeService(entry, now, { isTold: state.health.told !== undefined });
  } catch (error) {
    await job.idle();
    // Another stack has just taken the job, and has written its entry.
    if (error instanceof NotOwner && entry.removed) return;
    reportUnserved(sweep, entry, storedText(messageOf(error)));
  }
  sweep.sender.collectFromEntry(entry);
}

async function applySweep(
  job: SweptJob,
  { entry, snapshot, due, expectedSince }: JobCheck,
  found: Pick<SweepEvent, 'items' | 'dependents'>,
): Promise<Applied> {
  const { removed, renamedFrom, version } = entry;
  const deployed = job.settings.enabled ? version : undefined;
  const next = (): SweepEvent => ({
    type: 'sweep',
    absent: due.splice(0, TICKS_PER_WRITE),
    expectedSince,
    deployed,
    removed,
    renamedFrom,
    ...found,
  });
  let applied = await job.apply(next(), snapshot);
  while (due.length > 0) applied = await job.apply(next());
  return applied;
}

function reportUnserved({ journal, clock }: Sweep, entry: CatalogEntry, fault: string): void {
  entry.health = judgeService(entry, clock(), { fault });
  const message = `The sweeper could not serve this job: ${fault}`;
  journal.write(
    clock().at,
    { level: 'error', event: 'fault', job: entry.settings.name, message },
    { Unhealthy: firesUnserved(entry) ? 1 : undefined },
  );
}

/** Writes the line that feeds the job's alarm and the dashboard, if either needs one. */
function reportHealth(journal: Journal, entry: CatalogEntry, { state, now }: Applied): void {
  const { times, metrics } = alarmDataOf(entry, state, now);
  Object.assign(entry, times);
  const backlog = state.waiting.length;
  if (metrics.Unhealthy === undefined && backlog === 0) return;
  const health = healthOf(state, entry.settings, now);
  const trouble = health === 'unhealthy' ? worstFault(state)?.kind : undefined;
  const message = trouble ? `unhealthy: ${trouble}` : health;
  journal.write(
    now.at,
    { level: 'debug', event: 'health', job: entry.settings.name, message, health, trouble, backlog },
    metrics,
  );
}

/** Invokes a function that has been idle for so long that Lambda would soon make it inactive. */
async function keepActive(
  { host, journal }: SweeperScope,
  entry: CatalogEntry,
  { state, now }: Applied,
): Promise<void> {
  const { settings, functionName } = entry;
  if (!needsWaking(entry, state, now.at)) return;
  try {
    await host.invoke(functionName, wakeMessage(storedName(settings), state.fence));
    entry.wokenAt = now.at;
  } catch (error) {
    journal.write(now.at, { ...faultEntry('keep the function active', error), job: settings.name });
  }
}

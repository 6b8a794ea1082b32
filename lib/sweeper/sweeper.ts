import { awaitFor } from '../basics/clock';
import { inParallel } from '../basics/parallel';
import { SECOND } from '../basics/time';
import { parseSweepMessage, type SweepMessage } from '../core/messages';
import { Journal } from '../report/journal';
import { readCatalog, writeCatalog } from '../store/catalog';
import type { Host, Invocation } from '../wrapper/host';
import { checkJobs, type JobCheck } from './absent-ticks';
import { AlertSender } from './alert-sender';
import type { Deployment, SweeperScope } from './deployment';
import { handleNudge } from './nudges';
import { updateCatalog } from './renames';
import { type Sweep, serveJob } from './serve-job';

export const SWEEPER_TIMEOUT_MS = 55 * SECOND;
/** Kept back for each of: the jobs that are being served, delivering alerts, and writing the catalog. */
const RESERVE_MS = 5 * SECOND;

export async function handleSweep(
  event: unknown,
  deployment: Deployment,
  host: Host,
  invocation: Invocation,
): Promise<void> {
  const message = parseSweepMessage(event);
  const scope = {
    deployment,
    host,
    invocation,
    journal: new Journal(host.emit, deployment.namespace, 'sweeper'),
  };
  await (message.type === 'nudge' ? handleNudge(message, scope) : sweepAll(message, scope));
}

/** While all is well it makes only batched requests, and writes no job's state. */
async function sweepAll(message: SweepMessage, scope: SweeperScope): Promise<void> {
  const { host, invocation, journal } = scope;
  const { manifest, outlets, service: _, ...identity } = scope.deployment;
  const { entries: stored, heartbeat, isEarlier, clock } = await readCatalog(host.table);
  // A deploy updates the manifest first and the sweeper's schedule last. In between, no schedule can be trusted.
  const isDeployed = message.manifest === manifest.id;
  if (isEarlier && !isDeployed)
    return journal.write(clock().at, {
      level: 'info',
      event: 'sweep',
      message: 'waits for the deploy that upgrades onetick',
    });

  const unchanged = new Set(stored.map((entry) => JSON.stringify(entry)));
  const entries = (
    isDeployed ? await updateCatalog(host.table, stored, manifest, clock().latest) : stored
  ).filter(({ removed, retiredAt }) => !removed || (isDeployed && !retiredAt));
  const checks = await checkJobs(
    host.table,
    entries,
    clock,
    isDeployed && message.compareSchedules !== false,
  );
  const sender = new AlertSender(
    scope,
    clock,
    { ...outlets, namespace: identity.namespace },
    heartbeat?.storm,
  );
  const { served, resumeAt } = await serveAll(
    { ...scope, entries, clock, sender },
    checks,
    heartbeat?.resumeAt,
  );
  const undelivered = await sender.deliver(invocation.remainingMs() - RESERVE_MS);

  const isShort = served < checks.length;
  const sweptAt = (isDeployed && !isShort) || !heartbeat ? clock().at : heartbeat.sweptAt;
  await writeCatalog(
    host.table,
    entries.filter((entry) => !unchanged.has(JSON.stringify(entry))),
    isDeployed || heartbeat
      ? { ...identity, sweptAt, resumeAt, undelivered, storm: sender.storm }
      : undefined,
  );
  const count = isShort
    ? `ran out of time after ${served} of ${checks.length} jobs; the next sweep starts with the rest`
    : `swept ${served} jobs`;
  const summary = isDeployed ? count : `${count}, and compared no schedule: a deploy is under way`;
  // Only a full sweep that delivered everything counts for the sweeper's alarm.
  const Sweeps = isDeployed && !isShort && !undelivered ? 1 : undefined;
  journal.write(
    clock().at,
    { level: isShort ? 'warn' : 'debug', event: 'sweep', message: summary },
    { Sweeps },
  );
}

/** Starts with the job that the last sweep had no time for, and names the next such job. */
async function serveAll(
  sweep: Sweep,
  checks: JobCheck[],
  startAt: string | undefined,
): Promise<{ served: number; resumeAt?: string }> {
  const { host, invocation } = sweep;
  const first = Math.max(
    0,
    checks.findIndex(({ entry }) => entry.settings.name === startAt),
  );
  const queue = [...checks.slice(first), ...checks.slice(0, first)];
  let [started, served] = [0, 0];
  const serving = inParallel(queue, async (check) => {
    if (invocation.remainingMs() < 3 * RESERVE_MS) return;
    started++;
    await serveJob(sweep, check);
    served++;
  });
  await awaitFor(host.clock, invocation.remainingMs() - 2 * RESERVE_MS, serving);
  return { served, resumeAt: queue[started]?.entry.settings.name };
}

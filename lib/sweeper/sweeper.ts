import { awaitFor } from '../basics/clock';
import { inParallel } from '../basics/parallel';
import { SECOND } from '../basics/time';
import { parseSweepMessage } from '../core/messages';
import { Journal } from '../report/journal';
import { readCatalog, writeCatalog } from '../store/catalog';
import type { Host, Invocation } from '../wrapper/host';
import type { Deployment } from './deployment';
import { Post } from './post';
import { updateCatalog } from './renames';
import { Sweep } from './sweep';
import { wakeNudged, wakeSettled } from './wake-jobs';

export const SWEEPER_TIMEOUT_MS = 55 * SECOND;
/** Kept back for each of: the jobs that are being served, delivering alerts, and writing the catalog. */
const RESERVE_MS = 5 * SECOND;

/** One sweep. While all is well it makes only batched requests, and writes no job's item. */
export async function handleSweep(
  event: unknown,
  deployment: Deployment,
  host: Host,
  invocation: Invocation,
): Promise<void> {
  const message = parseSweepMessage(event);
  const journal = new Journal(host.emit, deployment.namespace, 'sweeper');
  if (message.type === 'nudge') return wakeNudged(message, deployment, host, journal);
  if (message.type === 'timer') return wakeSettled(message, deployment.manifest, host);
  const { manifest, outlets, service: _, ...place } = deployment;
  const { entries: stored, heartbeat, clock } = await readCatalog(host.table);
  const post = new Post(host, journal, clock, { ...outlets, namespace: place.namespace }, heartbeat?.storm);

  // A deploy updates the manifest first and the sweeper's schedule last. In between, no schedule can be trusted.
  const isDeployed = message.manifest === manifest.id;
  const entries = (
    isDeployed ? await updateCatalog(host.table, stored, manifest, clock().latest) : stored
  ).filter(({ removed, retiredAt }) => !removed || (isDeployed && !retiredAt));
  const sweep = new Sweep({ host, invocation, journal, clock, post, deployment, entries });
  const visits = await sweep.plan(isDeployed && message.compareSchedules !== false);
  const first = Math.max(
    0,
    visits.findIndex(({ entry }) => entry.settings.name === heartbeat?.resumeAt),
  );
  const queue = [...visits.slice(first), ...visits.slice(0, first)];

  let [started, ended] = [0, 0];
  const serving = inParallel(queue, async (visit) => {
    if (invocation.remainingMs() < 3 * RESERVE_MS) return;
    started++;
    await sweep.serve(visit);
    ended++;
  });
  await awaitFor(host.clock, invocation.remainingMs() - 2 * RESERVE_MS, serving);
  const inTime = await awaitFor(
    host.clock,
    invocation.remainingMs() - RESERVE_MS,
    post.deliver().then(() => true),
  );
  const undelivered =
    [
      ...post.faults.values(),
      ...(inTime ? [] : ['The sweep ran out of time while it sent alerts or outcomes.']),
    ].join(' ') || undefined;

  const isFull = isDeployed && ended === queue.length;
  const known = new Set(stored);
  const changed = entries
    .map((entry) => sweep.updated.get(entry) ?? entry)
    .filter((entry) => !known.has(entry));
  const sweptAt = isFull || !heartbeat ? clock().at : heartbeat.sweptAt;
  const resumeAt = queue[started]?.entry.settings.name;
  await writeCatalog(
    host.table,
    changed,
    isDeployed || heartbeat ? { ...place, sweptAt, resumeAt, undelivered, storm: post.storm } : undefined,
  );
  sweep.sign({ served: ended, due: queue.length, isDeployed, undelivered });
}

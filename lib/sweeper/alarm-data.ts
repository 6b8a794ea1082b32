import { MINUTE } from '../basics/time';
import type { CatalogEntry } from '../core/catalog';
import { healthOf, worstFault } from '../core/health';
import type { Journal } from '../report/journal';
import type { Applied } from '../store/job-item';

const CLEARING_MS = 15 * MINUTE;

/**
 * An alarm keeps its state while it has no data, and a metric is billed by the hour. So a job reports only
 * in trouble, and for a while after it. Returns the entry's new `clearedAt`.
 */
export function reportHealth(
  journal: Journal,
  entry: CatalogEntry,
  { state, now }: Applied,
): number | undefined {
  const { settings, changedAt } = entry;
  const fault = worstFault(state);
  const health = healthOf(state, settings, now);
  const isUnhealthy = health === 'unhealthy';
  // Disabling a job clears its alarm even if the table no longer knows of its trouble.
  const causes = [
    fault?.level === 'unhealthy' ? fault.at : undefined,
    state.health.recoveredAt,
    entry.health?.faults?.[0]?.at,
    settings.enabled ? undefined : changedAt,
  ];
  const mayStand = causes.some((at) => at !== undefined && at > (entry.clearedAt ?? 0));
  const clearedAt = isUnhealthy ? undefined : mayStand ? now.latest : entry.clearedAt;

  const isAsked = (metric: string): boolean => settings.metrics?.includes(metric) === true;
  const feedsAlarm = settings.alarm && (isUnhealthy || now.at - (clearedAt ?? 0) < CLEARING_MS);
  const Unhealthy = feedsAlarm || isAsked('Unhealthy') ? Number(isUnhealthy) : undefined;
  const backlog = state.waiting.length;
  if (Unhealthy === undefined && backlog === 0) return clearedAt;
  const trouble = isUnhealthy ? fault?.kind : undefined;
  const message = trouble ? `unhealthy: ${trouble}` : health;
  const countsBacklog = backlog > 0 && (isUnhealthy || health === 'degraded' || isAsked('Backlog'));
  journal.write(
    now.at,
    { level: 'debug', event: 'health', job: settings.name, message, health, trouble, backlog },
    { Unhealthy, Backlog: countsBacklog ? backlog : undefined },
  );
  return clearedAt;
}

// What a job's CloudWatch alarm is fed. An alarm keeps its state while it has no data, and a metric is billed by
// the hour. So a job reports only in trouble, and for a while after it.
import { MINUTE } from '../basics/time';
import { announce, remind } from './alerts';
import type { CatalogEntry } from './catalog';
import { healthOf, keepRaised, recover, worstFault } from './health';
import type { HealthRecord } from './health-record';
import type { StoreTime } from './lease';
import { emptyState, type JobState } from './state';

const CLEARING_MS = 15 * MINUTE;
/** An alarm acts only when its state changes. So to page again, it is told for two sweeps that all is well. */
const DIP_MS = 1.5 * MINUTE;
/** It has then had time to fire. */
const FIRING_MS = 5 * MINUTE;

export interface AlarmData {
  /** For the entry. */
  times: Pick<CatalogEntry, 'clearedAt' | 'firesFrom'>;
  metrics: { Unhealthy?: number; Backlog?: number };
}

export function alarmDataOf(entry: CatalogEntry, state: JobState, now: StoreTime): AlarmData {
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
  const mayBeFiring = causes.some((at) => at !== undefined && at > (entry.clearedAt ?? 0));
  const clearedAt = isUnhealthy ? undefined : mayBeFiring ? now.latest : entry.clearedAt;

  const { firesFrom: before = now.at } = entry;
  const pagesAgain = (state.health.pagesAgainAt ?? 0) > before && now.at - before >= FIRING_MS;
  const firesFrom = !isUnhealthy ? undefined : pagesAgain ? now.at + DIP_MS : before;

  const isAsked = (metric: string): boolean => settings.metrics?.includes(metric) === true;
  const feedsAlarm = settings.alarm && (isUnhealthy || now.at - (clearedAt ?? 0) < CLEARING_MS);
  const countsBacklog = isUnhealthy || health === 'degraded' || isAsked('Backlog');
  return {
    times: { clearedAt, firesFrom },
    metrics: {
      Unhealthy: feedsAlarm || isAsked('Unhealthy') ? Number(now.at >= (firesFrom ?? Infinity)) : undefined,
      Backlog: (countsBacklog && state.waiting.length) || undefined,
    },
  };
}

/** For a job that the sweeper has just failed to serve. The alarm fires once people are told. */
export function firesUnserved({
  settings,
  removed,
  health,
}: Pick<CatalogEntry, 'settings' | 'removed' | 'health'>): boolean {
  return settings.alarm && settings.enabled && !removed && health?.told !== undefined;
}

// A job whose state the sweeper cannot use has a health record in the catalog, under the same rules.

/** With no `fault`, the job was served. `isTold`: it has trouble of its own, and will tell when that is over. */
export function judgeService(
  { settings, removed, health: before }: Pick<CatalogEntry, 'settings' | 'removed' | 'health'>,
  now: StoreTime,
  {
    fault,
    kind = 'unserved',
    isTold,
  }: { fault?: string; kind?: 'unserved' | 'unregistered'; isTold?: boolean },
): HealthRecord | undefined {
  if (!before && fault === undefined) return undefined;
  const health = structuredClone(before ?? {});
  const subject = {
    state: { ...emptyState(), health },
    settings: { ...settings, enabled: settings.enabled && !removed },
    now,
  };
  recover(subject);
  if (fault !== undefined) keepRaised(subject, { kind, detail: fault });
  if (isTold && !health.faults) health.told = undefined;
  announce(subject);
  remind(subject);
  return health;
}

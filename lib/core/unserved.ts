// A job whose state the sweeper cannot use has a health record in the catalog, under the same rules.
import { announce, remind } from './alerts';
import type { CatalogEntry } from './catalog';
import { keepRaised, recover } from './health';
import type { HealthRecord } from './health-record';
import type { StoreTime } from './lease';
import { emptyState } from './state';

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

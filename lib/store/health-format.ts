// Before format 3, health was seven fields of a job's item and two of its catalog entry.
import { MINUTE } from '../basics/time';
import type { Fault, HealthRecord, Level, Setback } from '../core/health-record';

/** Release 0.1.0 stored only the setback. */
type Spell = Setback & Partial<Fault>;

export interface StoredHealth
  extends Pick<HealthRecord, 'skips' | 'recoveredAt' | 'lost' | 'told' | 'alerts'> {
  health?: HealthRecord;
  trouble?: Spell;
  degraded?: Spell;
}

/** In the middle of a deploy an item may have both forms, and the old one is then the later. */
export function decodeHealth<Stored extends StoredHealth>(
  stored: Stored,
): Omit<Stored, keyof StoredHealth> & { health: HealthRecord } {
  const { health = {}, trouble, degraded, skips, recoveredAt, lost, told, alerts, ...rest } = stored;
  const faults = [...toFaults(trouble, 'unhealthy'), ...toFaults(degraded, 'degraded')];
  const earlier = {
    faults: faults.length > 0 ? [...(health.faults ?? []), ...faults] : undefined,
    alerts: alerts && [...(health.alerts ?? []), ...alerts],
    skips: skips || undefined,
    recoveredAt,
    lost,
    told,
  };
  const given = Object.entries(earlier).filter(([, value]) => value !== undefined);
  return { ...rest, health: { ...health, ...Object.fromEntries(given) } };
}

function toFaults(spell: Spell | undefined, level: Level): Fault[] {
  return spell ? [{ since: spell.at, needs: 1, quietUntil: 0, ...spell, level }] : [];
}

export function decodeUnserved({
  faultAt: at,
  faultToldAt,
}: {
  faultAt?: number;
  faultToldAt?: number;
}): HealthRecord | undefined {
  if (at === undefined || faultToldAt === undefined) return undefined;
  const since = Math.min(faultToldAt, at) - MINUTE;
  return {
    faults: [{ kind: 'unserved', level: 'unhealthy', at, since, needs: 0, quietUntil: at + 3 * MINUTE }],
    told: { type: 'unhealthy', since, at: faultToldAt },
  };
}

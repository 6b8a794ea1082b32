// Reads formats 1 and 2. The next write of an item stores it in today's format.

import { MINUTE } from '../basics/time';
import type { CatalogEntry } from '../core/catalog';
import { type BatchState, newBatch } from '../core/fan-out/batch';
import type { ItemResult } from '../core/fan-out/item-result';
import {
  type Alert,
  type Fault,
  type HealthRecord,
  type Level,
  type OpenFault,
  RULES,
} from '../core/health-record';
import type { Lease } from '../core/lease';
import type { RunId } from '../core/outcome';
import type { Away, ItemsAway, JobState, LaunchAway, Phase, Result, Run, StopRequest } from '../core/state';
import { type Tick, type TickKey, tickTime } from '../core/tick';

type OldTick = Tick & { behind?: TickKey };
/** Format 1 stored only the fault. */
type OldFault = Fault & Partial<OpenFault>;
type OldLease = Lease & { result?: Result };

/** It has no phase: that is told by the job's `lease`, and by `next`, `continued` and `cancel`. */
interface OldRun extends Omit<Run, 'phase' | 'checkpoint' | 'away'> {
  checkpoint?: { json: string; savedAt: number };
  continued?: true;
  next?: Omit<Extract<Phase, { name: 'waiting' }>, 'name'>;
  cancel?: StopRequest;
  away?: ItemsAway | (Omit<LaunchAway, 'kind'> & { kind: 'task' | 'execution' });
}

interface OldJob
  extends Omit<JobState, 'run' | 'settling' | 'covered' | 'health'>,
    Pick<HealthRecord, 'skips' | 'recoveredAt' | 'lost' | 'told'> {
  /** Format 1 also kept one for a while after a failed attempt. */
  lease?: OldLease;
  run?: OldRun;
  settling?: Tick[];
  covered?: RunId;
  trouble?: OldFault;
  degraded?: OldFault;
  alerts?: (Alert & { setback?: Fault })[];
}

/** `earlierLeaseEnd` is never stored. It is 0 if no function of the earlier release holds the lease. */
export type MigratedJob = JobState & { earlierLeaseEnd?: number };

export function migrateJob(old: OldJob): MigratedJob {
  const { lease, run, waiting, settling = [], covered, ...rest } = old;
  const { trouble, degraded, skips, recoveredAt, lost, told, alerts, ...unchanged } = rest;
  const faults = [...migrateFault(trouble, 'unhealthy'), ...migrateFault(degraded, 'degraded')];
  return {
    ...unchanged,
    health: {
      faults: faults.length > 0 ? faults : undefined,
      skips: skips || undefined,
      recoveredAt,
      lost,
      told,
      alerts: alerts?.map(({ setback, ...alert }) => ({ ...alert, fault: setback })),
    },
    // A window always ended at its tick.
    covered: covered && { ...covered, end: tickTime(covered.tick) },
    run: run && migrateRun(run, lease),
    waiting: waiting.map(migrateTick),
    settling,
    needsAdoption: true,
    earlierLeaseEnd: lease?.expiresAt ?? 0,
  };
}

function migrateFault(fault: OldFault | undefined, level: Level): OpenFault[] {
  return fault ? [{ since: fault.at, needs: 1, quietUntil: 0, ...fault, level }] : [];
}

/** A run that should have a lease, and has none, gets one that has lapsed. */
function migrateRun(old: OldRun, { result, owner, expiresAt }: OldLease = { owner: '', expiresAt: 0 }): Run {
  const { tick, checkpoint, continued, next, cancel, away, ...unchanged } = old;
  const lease = { owner, expiresAt };
  let phase: Phase = { name: 'executing', lease, resumed: continued === true };
  if (cancel) phase = { name: 'stopping', lease: next || away ? undefined : lease, request: cancel };
  else if (away) phase = { name: 'awaiting' };
  else if (next) phase = { name: 'waiting', ...next };
  else if (result) phase = { name: 'ending', lease, result };
  return {
    ...unchanged,
    tick: migrateTick(tick),
    phase,
    away: away && migrateAway(away),
    checkpoint: checkpoint && { progress: checkpoint.json, savedAt: checkpoint.savedAt },
  };
}

function migrateAway(away: NonNullable<OldRun['away']>): Away {
  return away.kind === 'items'
    ? { ...away, watchAt: 0 }
    : { ...away, kind: 'launch', service: away.kind, watchAt: 0 };
}

function migrateTick({ behind, ...tick }: OldTick): Tick {
  return { ...tick, waitedFor: behind };
}

export function migrateEntry(old: CatalogEntry & { faultAt?: number; faultToldAt?: number }): CatalogEntry {
  const { faultAt: at, faultToldAt, ...entry } = old;
  // Format 1 had no `settle`.
  entry.settings.settleMs ??= 0;
  if (at === undefined || faultToldAt === undefined) return entry;
  const since = Math.min(faultToldAt, at) - MINUTE;
  const quietUntil = at + (RULES.unserved.lapsesMs ?? 0);
  const health: HealthRecord = {
    faults: [{ kind: 'unserved', level: 'unhealthy', at, since, needs: 0, quietUntil }],
    told: { type: 'unhealthy', since, at: faultToldAt },
  };
  return { ...entry, health };
}

export function migrateBatch({ results }: { results: ItemResult[] }): BatchState {
  return { ...newBatch(results.length), results: Object.fromEntries(results.entries()) };
}

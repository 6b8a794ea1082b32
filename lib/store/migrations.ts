// Reads what earlier releases stored. The next write of a row stores it as today's release does.

import { MINUTE } from '../basics/time';
import type { CatalogEntry } from '../core/catalog';
import {
  type Alert,
  type Fault,
  type HealthRecord,
  type Level,
  type OpenFault,
  RULES,
} from '../core/health-record';
import { type BatchState, newBatch } from '../core/items/batch';
import { type ItemResult, isFinal, isUnfinished } from '../core/items/item-result';
import type { KeyState } from '../core/items/key';
import { keyOfBatch } from '../core/items/listing';
import type { Lease } from '../core/lease';
import type { RunId } from '../core/outcome';
import type { Away, ItemsAway, LaunchAway, Phase, Result, Run, StopRequest } from '../core/run-state';
import type { JobState } from '../core/state';
import { type Asked, type Tick, type TickKey, tickKey, tickTime } from '../core/tick';
import { FORMAT } from './format';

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

export function migrateJob(old: OldJob, format: unknown): JobState {
  for (const tick of [...old.waiting, ...(old.settling ?? [])]) migrateCancel(tick);
  if (format === FORMAT) return old as unknown as JobState;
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

/** 0.3.0 stored `true`, with the name beside it. */
function migrateCancel(tick: { cancelled?: Asked | true; cancelledBy?: string }): void {
  if (tick.cancelled === true) tick.cancelled = { askedBy: tick.cancelledBy };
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

export function migrateBatch(old: { results: ItemResult[] }, format: unknown): BatchState {
  if (format === FORMAT) return old as unknown as BatchState;
  return { ...newBatch(old.results.length), results: Object.fromEntries(old.results.entries()) };
}

/** 0.3.0 pointed to one open item, of either feed, and told them apart by the batch's name. */
export function migrateKey({
  openIn,
  openItem = '',
  ...key
}: KeyState & { openIn?: string; openItem?: string }): KeyState {
  if (openIn === undefined) return key;
  const ref = { batch: openIn, item: openItem, to: key.tried?.to ?? 0, since: 0 };
  const { current, history = [], since = 0 } = key.scheduled ?? {};
  if (keyOfBatch(openIn) === undefined) return { ...key, open: { ...key.open, listed: ref } };
  const isFiling = current?.result && isFinal(current.result);
  const tick = isFiling
    ? tickKey(current.tick)
    : (history.find(isUnfinished)?.tick ?? tickKey({ at: since }));
  return { ...key, open: { ...key.open, scheduled: { ...ref, item: tick } } };
}

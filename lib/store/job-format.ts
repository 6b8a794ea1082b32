// A job's state as its item holds it. Format 1 has no phase: it is told by `lease`, `next`, `continued` and `cancel`.

import type { Lease } from '../core/lease';
import type { RunId } from '../core/outcome';
import type { JobState, Phase, Result, Run, StopRequest } from '../core/state';
import { emptyState, leaseOfRun, openTicks } from '../core/state';
import { type Tick, type TickKey, tickTime } from '../core/tick';
import { FORMAT } from './format';
import { decodeHealth, type StoredHealth } from './health-format';
import type { Codec } from './revised-item';
import { decodeItem } from './revised-item';
import type { Item } from './table';

type StoredTick = Omit<Tick, 'waitedFor'> & { behind?: TickKey };

interface StoredRun extends Omit<Run, 'tick' | 'phase' | 'checkpoint'> {
  tick: StoredTick;
  checkpoint?: { json: string; savedAt: number };
  continued?: true;
  next?: Omit<Extract<Phase, { name: 'waiting' }>, 'name'>;
  cancel?: StopRequest;
}

export interface StoredJob
  extends Omit<JobState, 'run' | 'leftover' | 'waiting' | 'settling' | 'covered' | 'health'>,
    StoredHealth {
  /** Before format 3, a window always ended at its tick. */
  covered?: RunId & { end?: number };
  /** Release 0.1.0 ignores `result`, and takes the run for crashed when the lease lapses. */
  lease?: Lease & { leftover?: true; result?: Result };
  run?: StoredRun;
  waiting: StoredTick[];
  /** Release 0.1.0 keeps these as they are, and takes them for ticks that have yet to arrive. */
  settling?: Tick[];
}

export const JOB_CODEC: Codec<JobState, StoredJob> = { decode, encode, formatOf };

/** The state in an item that was read from the table. */
export function jobStateOf(item: Item | undefined): JobState {
  return item ? decodeItem(item, JOB_CODEC).state : emptyState();
}

/** An older function may still hold the lease, and must be able to record its outcome. */
function formatOf(state: JobState): number {
  if (state.upgraded) return FORMAT;
  const needsFormat2 = openTicks(state).some(
    ({ input, pending, redo }) => (input ?? pending ?? redo) !== undefined,
  );
  return needsFormat2 || state.run?.away ? 2 : 1;
}

function decode({ lease, run, waiting, settling = [], covered, ...rest }: StoredJob): JobState {
  const own = lease && { owner: lease.owner, expiresAt: lease.expiresAt };
  return {
    ...decodeHealth(rest),
    covered: covered && { ...covered, end: covered.end ?? tickTime(covered.tick) },
    leftover: lease?.leftover && own,
    run: run && decodeRun(run, own, lease?.result),
    waiting: waiting.map(decodeTick),
    settling,
  };
}

/** A run that should have a lease, and has none, gets one that has lapsed. */
function decodeRun(stored: StoredRun, lease: Lease = { owner: '', expiresAt: 0 }, result?: Result): Run {
  const { tick, checkpoint, continued, next, cancel, ...rest } = stored;
  let phase: Phase = { name: 'executing', lease, resumed: continued === true };
  if (cancel) phase = { name: 'stopping', lease: next || rest.away ? undefined : lease, request: cancel };
  else if (rest.away) phase = { name: 'awaiting' };
  else if (next) phase = { name: 'waiting', ...next };
  else if (result) phase = { name: 'ending', lease, result };
  return {
    ...rest,
    tick: decodeTick(tick),
    phase,
    checkpoint: checkpoint && { progress: checkpoint.json, savedAt: checkpoint.savedAt },
  };
}

function decodeTick({ behind, ...tick }: StoredTick): Tick {
  return { ...tick, waitedFor: behind };
}

function encode({ run, leftover, waiting, settling, ...rest }: JobState): StoredJob {
  const lease = run && leaseOfRun(run);
  const result = run?.phase.name === 'ending' ? run.phase.result : undefined;
  return {
    ...rest,
    // An older function adds to this without a look.
    skips: rest.upgraded ? undefined : (rest.health.skips ?? 0),
    lease: lease ? { ...lease, result } : leftover && { ...leftover, leftover: true },
    run: run && encodeRun(run),
    waiting: waiting.map(encodeTick),
    settling: settling.length > 0 ? settling : undefined,
  };
}

function encodeRun({ tick, phase, checkpoint, ...rest }: Run): StoredRun {
  return {
    ...rest,
    ...encodePhase(phase),
    tick: encodeTick(tick),
    checkpoint: checkpoint && { json: checkpoint.progress, savedAt: checkpoint.savedAt },
  };
}

function encodePhase(phase: Phase): Pick<StoredRun, 'continued' | 'next' | 'cancel'> {
  switch (phase.name) {
    case 'executing':
      return { continued: phase.resumed || undefined };
    case 'waiting':
      return { next: { step: phase.step, at: phase.at, note: phase.note } };
    case 'stopping':
      return { cancel: phase.request, next: phase.lease ? undefined : { step: 'continue', at: 0 } };
    case 'awaiting':
    case 'ending':
      return {};
  }
}

function encodeTick({ waitedFor, ...tick }: Tick): StoredTick {
  return { ...tick, behind: waitedFor };
}

import { SECOND } from '../basics/time';
import type { LockParty } from '../job/context';
import {
  type Grant,
  grantAfter,
  hasLapsed,
  isHeld,
  type Lease,
  type LeaseRequest,
  leaseFor,
  type StoreTime,
} from './lease';
import { keepPlace, liveLine, positionIn, type Waiter, without } from './lock-line';

const MAX_TURNED_AWAY = 5;
/** A lock takes that many traces in this time and no more, so that a crowd leaves the holder room to write. */
const TRACE_SPAN_MS = 5 * SECOND;
const MAX_CLAIMS = 20;

/** A tick of `onetick exec --schedule`, which only one host may run. */
export interface TickClaim {
  /** Tells apart the crontab lines that share a lock. */
  line: string;
  at: number;
  /** A digest of the command. */
  command: string;
  /** The lock's name in its own letter case, if that is a path. Two paths that differ in case share only the lock. */
  path?: string;
}

export type Holding = Lease & { party: LockParty; since: number };

/** A named lock's item. */
export interface LockState {
  fence: number;
  holding?: Holding;
  /** Those who wait, in order of arrival. */
  line?: Waiter[];
  /** Newest first. */
  turnedAway: { party: LockParty; at: number; why: 'held' | 'claimed' }[];
  claims: (TickClaim & { party: LockParty })[];
}

export interface LockRequest extends LeaseRequest {
  party: LockParty;
  /** Leave a trace if turned away. Waiters do so only once. */
  record: boolean;
  /** If turned away, take a place in line or keep it. A job between invocations names the sweeper that wakes it. */
  waits?: { sweeper?: string };
}

export type Granted = { kind: 'granted'; grant: Grant };
/** `holding` is the holder's, or else the place of whoever has the next turn. `ahead` counts those in line before the caller. */
export type Held = { kind: 'held'; holding: Holding; fence: number; ahead: number };
/** `next` has the next turn. */
export type Released = { kind: 'released'; next?: Waiter };
export type Claimed = { kind: 'claimed'; claim: LockState['claims'][number] };
/** The lock is no longer the caller's. */
export type Lost = { kind: 'lost' };

/** Every change to a lock's item is made by one of the rules below. They are pure, like `decide`. */
export interface LockDecision<Verdict> {
  /** The state to write, if any. */
  state?: LockState;
  /** The write only leaves a trace, and is not worth a fight. */
  optional?: boolean;
  verdict: Verdict;
}

export function emptyLock(): LockState {
  return { fence: 0, turnedAway: [], claims: [] };
}

export function liveHolding({ holding }: LockState, now: StoreTime): Holding | undefined {
  return holding && !hasLapsed(holding, now) ? holding : undefined;
}

export function acquireLock(
  state: LockState,
  now: StoreTime,
  request: LockRequest,
): LockDecision<Granted | Held> {
  const line = liveLine(state.line, now);
  const holding = liveHolding(state, now) ?? line[0];
  if (!holding || holding.owner === request.owner) return grantLock(state, now, request, now.at);
  return refuse(state, now, request, {
    kind: 'held',
    holding,
    fence: state.fence,
    ahead: positionIn(line, request.owner),
  });
}

/** Acquires the lock for one tick of a crontab line, unless another host has had that tick. */
export function claimTick(
  state: LockState,
  now: StoreTime,
  request: LockRequest,
  claim: TickClaim,
): LockDecision<Granted | Held | Claimed> {
  const isSameLine = ({ line, path = claim.path }: TickClaim): boolean =>
    line === claim.line && path === claim.path;
  const earlier = state.claims.find((other) => isSameLine(other) && other.at >= claim.at);
  if (earlier && state.holding?.owner !== request.owner) {
    return refuse(state, now, { ...request, waits: undefined }, { kind: 'claimed', claim: earlier });
  }
  const decision = acquireLock(state, now, request);
  if (decision.verdict.kind === 'granted' && decision.state) {
    const others = state.claims.filter((other) => !isSameLine(other));
    decision.state.claims = [{ ...claim, party: request.party }, ...others].slice(0, MAX_CLAIMS);
  }
  return decision;
}

/** Carries on a holding, under a new fence, if nobody else has had the lock since. */
export function resumeLock(
  state: LockState,
  now: StoreTime,
  request: LockRequest,
): LockDecision<Granted | Lost> {
  if (state.holding?.owner !== request.owner) return { verdict: { kind: 'lost' } };
  return grantLock(state, now, request, state.holding.since);
}

export function renewLock(
  state: LockState,
  now: StoreTime,
  grant: Grant,
  lifetimeMs: number,
): LockDecision<Granted | Lost> {
  if (!state.holding || !isHeld(state.holding, state.fence, grant)) return { verdict: { kind: 'lost' } };
  const holding = { ...state.holding, ...leaseFor({ owner: grant.owner, lifetimeMs }, now) };
  return { state: { ...state, holding }, verdict: { kind: 'granted', grant } };
}

/** Gives up the lock if it is held under this grant, and with `leavesLine` the owner's place too. */
export function releaseLock(
  state: LockState,
  now: StoreTime,
  { owner, fence }: { owner: string; fence?: number },
  leavesLine = false,
): LockDecision<Released> {
  const holds = fence !== undefined && isHeld(state.holding, state.fence, { owner, fence });
  const line = leavesLine ? without(state.line, owner) : state.line;
  if (!holds && line?.length === state.line?.length) return { verdict: { kind: 'released' } };
  const after = { ...state, line, holding: holds ? undefined : state.holding };
  return {
    state: after,
    verdict: { kind: 'released', next: liveHolding(after, now) ? undefined : liveLine(line, now)[0] },
  };
}

function grantLock(
  state: LockState,
  now: StoreTime,
  request: LockRequest,
  since: number,
): LockDecision<Granted> {
  const { lease, fence } = grantAfter(state.fence, request, now);
  const line = without(liveLine(state.line, now), request.owner);
  return {
    state: { ...state, fence, line, holding: { ...lease, party: request.party, since } },
    verdict: { kind: 'granted', grant: { owner: request.owner, fence } },
  };
}

function refuse<Verdict extends Held | Claimed>(
  state: LockState,
  now: StoreTime,
  { owner, party, record, waits }: LockRequest,
  verdict: Verdict,
): LockDecision<Verdict> {
  const before = liveLine(state.line, now);
  const line = waits ? keepPlace(before, now, { owner, party, ...waits }) : without(before, owner);
  const moves = waits ? line !== before : (line?.length ?? 0) !== before.length;
  const isCrowded = now.at - (state.turnedAway[MAX_TURNED_AWAY - 1]?.at ?? 0) < TRACE_SPAN_MS;
  if (!moves && (!record || isCrowded)) return { verdict };
  const trace = record ? [{ party, at: now.at, why: verdict.kind }] : [];
  const turnedAway = [...trace, ...state.turnedAway].slice(0, MAX_TURNED_AWAY);
  return { state: { ...state, line, turnedAway }, optional: !moves, verdict };
}

// A named lock, and the line of those who wait for it.

import { MINUTE, SECOND } from '../basics/time';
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

const MAX_TURNED_AWAY = 5;
/** A lock takes that many traces in this time and no more, so that a crowd leaves the holder room to write. */
const TRACE_SPAN_MS = 5 * SECOND;
const MAX_CLAIMS = 20;
/** Further waiters have no place until there is room. */
const MAX_PLACES = 250;
/** A job that waits between invocations is woken by every sweep. This allows for a sweep that fails. */
const JOB_ABSENCE_MS = 2.5 * MINUTE;
/** A place is renewed once less than this would be left of it when its owner is next due. */
const SPARE_MS = 10 * SECOND;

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

/** A named lock's row. */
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

/** Every change to a lock's row is made by one of the rules below. They are pure, like `decide`. */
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

/** It lapses like any lease, unless its owner keeps asking. */
export interface Waiter extends Lease {
  party: LockParty;
  since: number;
  /** The function to nudge when its turn comes. Any other waiter polls. */
  sweeper?: string;
}

/** The longest that a waiter goes without asking. Those far back have no turn to miss, and ask seldom. */
export function pollLimitMs(ahead: number): number {
  return ahead === 0 ? SECOND / 2 : Math.max(SECOND, (ahead * SECOND) / 3);
}

export function liveLine(line: Waiter[] | undefined, now: StoreTime): Waiter[] {
  return line?.filter((place) => !hasLapsed(place, now)) ?? [];
}

/** The end of the line, for an owner who has no place. */
function positionIn(line: Waiter[], owner: string): number {
  const index = line.findIndex((place) => place.owner === owner);
  return index < 0 ? line.length : index;
}

export function without(line: Waiter[] | undefined, owner: string): Waiter[] | undefined {
  const rest = line?.filter((place) => place.owner !== owner);
  return rest?.length ? rest : undefined;
}

/** Joins the line, or renews a place in it. Returns the same array if neither is needed or possible. */
function keepPlace(
  line: Waiter[],
  now: StoreTime,
  waiter: Pick<Waiter, 'owner' | 'party' | 'sweeper'>,
): Waiter[] {
  const position = positionIn(line, waiter.owner);
  const absenceMs = waiter.sweeper ? JOB_ABSENCE_MS : pollLimitMs(position);
  const { expiresAt = 0, since = now.at } = line[position] ?? {};
  if (position >= MAX_PLACES || expiresAt > now.latest + absenceMs + SPARE_MS) return line;
  const lease = leaseFor({ owner: waiter.owner, lifetimeMs: absenceMs + 2 * SPARE_MS }, now);
  return line.toSpliced(position, 1, { ...waiter, ...lease, since });
}

import type { LockParty } from '../job/context';
import { expiryAfter, hasLapsed, type Lease, nextFence, type StoreTime } from './lease';

const MAX_TURNED_AWAY = 5;
const MAX_CLAIMS = 20;

/** A tick of `onetick exec --schedule`, which only one host may run. */
export interface TickClaim {
  /** Tells apart the crontab lines that share a lock. */
  line: string;
  at: number;
  /** A digest of the command. */
  command: string;
}

export type Holding = Lease & { party: LockParty; since: number };

/** A named lock's item. */
export interface LockState {
  fence: number;
  holding?: Holding;
  /** Newest first. */
  turnedAway: { party: LockParty; at: number; why: 'held' | 'claimed' }[];
  claims: (TickClaim & { party: LockParty })[];
}

export interface Acquire {
  type: 'acquire';
  owner: string;
  party: LockParty;
  /** The holder will have stopped, or renewed, within this long. */
  lifetimeMs: number;
  /** Only carry on a holding that is still this owner's. */
  resume?: boolean;
  claim?: TickClaim;
  /** Leave a trace if turned away. Waiters do so only once. */
  record: boolean;
}

export type LockEvent =
  Acquire | { type: 'extend'; fence: number; lifetimeMs: number } | { type: 'release'; fence: number };

export type LockVerdict =
  | { kind: 'granted'; fence: number }
  | { kind: 'held'; holding: Holding; fence: number }
  | { kind: 'claimed'; claim: LockState['claims'][number] }
  | { kind: 'released' }
  /** The lock is no longer the caller's. */
  | { kind: 'lost' };

export interface LockDecision {
  /** The state to write, if any. */
  state?: LockState;
  verdict: LockVerdict;
}

export function emptyLock(): LockState {
  return { fence: 0, turnedAway: [], claims: [] };
}

export function liveHolding({ holding }: LockState, now: StoreTime): Holding | undefined {
  return holding && !hasLapsed(holding, now) ? holding : undefined;
}

/** Every change to a lock's item is made here. Pure, like `decide`. */
export function decideLock(state: LockState, event: LockEvent, now: StoreTime): LockDecision {
  if (event.type === 'acquire') return acquire(state, event, now);
  if (!state.holding || state.fence !== event.fence) return { verdict: { kind: 'lost' } };
  if (event.type === 'release')
    return { state: { ...state, holding: undefined }, verdict: { kind: 'released' } };
  const holding = { ...state.holding, expiresAt: expiryAfter(now, event.lifetimeMs) };
  return { state: { ...state, holding }, verdict: { kind: 'granted', fence: state.fence } };
}

function acquire(state: LockState, event: Acquire, now: StoreTime): LockDecision {
  const { owner, party, claim } = event;
  const refuse = (verdict: LockVerdict & { kind: 'held' | 'claimed' }): LockDecision => {
    const turnedAway = [{ party, at: now.at, why: verdict.kind }, ...state.turnedAway].slice(
      0,
      MAX_TURNED_AWAY,
    );
    return { state: event.record ? { ...state, turnedAway } : undefined, verdict };
  };
  if (state.holding?.owner !== owner) {
    if (event.resume) return { verdict: { kind: 'lost' } };
    const earlier = claim && state.claims.find(({ line, at }) => line === claim.line && at >= claim.at);
    if (earlier) return refuse({ kind: 'claimed', claim: earlier });
    const holding = liveHolding(state, now);
    if (holding) return refuse({ kind: 'held', holding, fence: state.fence });
  }
  const fence = nextFence(state.fence, now);
  const since = event.resume && state.holding ? state.holding.since : now.at;
  const holding = { owner, party, since, expiresAt: expiryAfter(now, event.lifetimeMs) };
  const claims = claim
    ? [{ ...claim, party }, ...state.claims.filter(({ line }) => line !== claim.line)].slice(0, MAX_CLAIMS)
    : state.claims;
  return { state: { ...state, fence, holding, claims }, verdict: { kind: 'granted', fence } };
}

import { mayPass } from '../aws/connections';
import type { Invoke } from '../aws/invoke';
import { fieldOf } from '../basics/error-text';
import { readInput } from '../basics/input';
import { MINUTE, parseDuration, SECOND } from '../basics/time';
import type { StoreTime } from '../core/lease';
import {
  type Granted,
  type Held,
  type LockDecision,
  type LockRequest,
  type LockState,
  type Lost,
  pollLimitMs,
  type Released,
  releaseLock,
} from '../core/lock';
import { nudgeMessage } from '../core/messages';
import type { LockHolder, LockOptions } from '../job/context';
import type { LockReply, LockRule, LockStore } from '../store/lock-store';
import { Outraced } from '../store/revised-row';

const FIRST_POLL_MS = 25;
/** A guess, until the line has been seen to move. */
const FIRST_TURN_MS = 400;
/** How long a waiter keeps trying a store that it has never reached, and one that it has. */
const FIRST_OUTAGE_MS = 10 * SECOND;
const LATER_OUTAGE_MS = 5 * MINUTE;
const RELEASE_MS = 5 * SECOND;

export interface Wait {
  owner: string;
  waitMs: number;
  signal?: AbortSignal;
  invoke: Invoke;
}

/** Keeps a place in line until the lock is no longer held, the wait is over or the signal aborts. */
export async function waitForLock<Verdict extends { kind: string; ahead?: number }>(
  lock: LockStore,
  ask: (
    state: LockState,
    now: StoreTime,
    queueing: Pick<LockRequest, 'record' | 'waits'>,
  ) => LockDecision<Verdict>,
  { owner, waitMs, signal, invoke }: Wait,
): Promise<LockReply<Verdict>> {
  const { clock } = lock;
  const giveUpMs = clock.monotonicMs() + waitMs;
  let retryUntilMs = clock.monotonicMs() + FIRST_OUTAGE_MS;
  let ahead: number | undefined;
  for (let pauseMs = FIRST_POLL_MS; !signal?.aborted; ) {
    const waits = clock.monotonicMs() < giveUpMs ? {} : undefined;
    try {
      const verdict = await lock.apply((state, now) =>
        ask(state, now, { record: ahead === undefined, waits }),
      );
      if (verdict.kind !== 'held' || !waits) return verdict;
      pauseMs = pauseFor(verdict.ahead ?? 0, ahead, pauseMs);
      ahead = verdict.ahead ?? 0;
      retryUntilMs = clock.monotonicMs() + LATER_OUTAGE_MS;
    } catch (error) {
      if (fieldOf(error, 'cause') instanceof Outraced) retryUntilMs = clock.monotonicMs() + LATER_OUTAGE_MS;
      if (!waits || !mayPass(error) || clock.monotonicMs() > retryUntilMs) throw error;
      pauseMs *= 2;
    }
    pauseMs = Math.min(pauseMs, pollLimitMs(ahead ?? 0));
    await clock.sleep(
      Math.min(pauseMs * (0.75 + clock.random() / 4), giveUpMs - clock.monotonicMs()),
      signal,
    );
  }
  if (ahead !== undefined)
    await letGo(lock, (state, now) => releaseLock(state, now, { owner }, true), invoke).catch(() => {});
  throw signal.reason;
}

/** While the line stands still, the pause doubles. Otherwise it is a quarter of the wait at the line's pace. */
function pauseFor(ahead: number, aheadBefore: number | undefined, lastMs: number): number {
  if (ahead === aheadBefore) return 2 * lastMs;
  if (aheadBefore === undefined) return Math.max(FIRST_POLL_MS, (ahead * FIRST_TURN_MS) / 4);
  const turnMs = lastMs / Math.abs(aheadBefore - ahead);
  return Math.max(FIRST_POLL_MS, Math.min(2 * lastMs, (ahead * turnMs) / 4));
}

/** Gets a release through even in a crowd, and then has whoever is next woken. */
export async function letGo(
  lock: LockStore,
  rule: LockRule<Released | Granted | Lost>,
  invoke: Invoke,
): Promise<void> {
  const patience = new AbortController();
  void lock.clock.sleep(RELEASE_MS, patience.signal).then(() => patience.abort());
  const verdict = await lock
    .apply(rule, { patient: true, signal: patience.signal })
    .finally(() => patience.abort());
  const { sweeper, party } = (verdict.kind === 'released' && verdict.next) || {};
  // If this fails, the job asks again within a minute.
  if (sweeper && party && 'job' in party) await invoke(sweeper, nudgeMessage([party.job])).catch(() => {});
}

export function waitMsOf({ wait = false }: LockOptions): number {
  if (typeof wait === 'boolean') return wait ? Number.POSITIVE_INFINITY : 0;
  return readInput('wait', wait, parseDuration);
}

export function holderFrom({ holding, fence }: Held): LockHolder {
  return { ...holding.party, since: new Date(holding.since), expiresAt: new Date(holding.expiresAt), fence };
}

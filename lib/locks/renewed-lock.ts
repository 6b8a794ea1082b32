import { hostname } from 'node:os';
import type { Invoke } from '../aws/invoke';
import { quote } from '../basics/input';
import { HOUR, parseDuration, SECOND, within } from '../basics/time';
import type { Grant, StoreTime } from '../core/lease';
import {
  type Claimed,
  type Granted,
  type Held,
  type LockDecision,
  type LockRequest,
  type LockState,
  releaseLock,
  renewLock,
} from '../core/lock';
import type { LockStore } from '../store/lock-store';
import { letGo, waitForLock } from './lock-wait';
import { Renewal } from './renewal';

export const DEFAULT_LEASE = '30s';

export function parseLease(value: unknown): number {
  return within(parseDuration(value), 3 * SECOND, HOUR);
}

interface RenewedLockOptions {
  leaseMs: number;
  waitMs: number;
  /** Ends the wait. */
  signal?: AbortSignal;
  /** For waking a job that is next in line. */
  invoke: Invoke;
}

/** A named lock held outside Lambda. */
export class RenewedLock extends Renewal {
  /** `rule` is `acquireLock`, or one that may refuse for a further reason. */
  static async acquire<Refusal extends Held | Claimed>(
    store: LockStore,
    { leaseMs, waitMs, signal, invoke }: RenewedLockOptions,
    rule: (state: LockState, now: StoreTime, request: LockRequest) => LockDecision<Granted | Refusal>,
  ): Promise<RenewedLock | Refusal> {
    const owner = store.clock.token() + store.clock.token();
    const request = { owner, party: { host: hostname(), pid: process.pid }, lifetimeMs: leaseMs };
    const verdict = await waitForLock(
      store,
      (state, now, queueing) => rule(state, now, { ...request, ...queueing }),
      { owner, waitMs, signal, invoke },
    );
    return isGranted(verdict)
      ? new RenewedLock(store, verdict.grant, leaseMs, verdict.decidedMs, invoke)
      : verdict;
  }

  private constructor(
    private readonly store: LockStore,
    private readonly grant: Grant,
    leaseMs: number,
    grantedMs: number,
    private readonly invoke: Invoke,
  ) {
    super({
      clock: store.clock,
      subject: `Lock ${quote(store.name)}`,
      leaseMs,
      grantedMs,
      async renew(signal, onFault) {
        const verdict = await store.apply((state, now) => renewLock(state, now, grant, leaseMs), {
          patient: true,
          signal,
          onFault,
        });
        return verdict.kind === 'granted' ? verdict.decidedMs : 'lost';
      },
    });
  }

  get fence(): number {
    return this.grant.fence;
  }

  /** Never rejects: a lock that cannot be released lapses. */
  async release(): Promise<void> {
    await this.stop();
    await letGo(this.store, (state, now) => releaseLock(state, now, this.grant), this.invoke).catch(() => {});
  }
}

function isGranted(verdict: { kind: string }): verdict is Granted {
  return verdict.kind === 'granted';
}

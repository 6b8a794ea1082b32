import { hostname } from 'node:os';
import type { Invoke } from '../aws/invoke';
import { parseDuration, within } from '../basics/duration';
import { messageOf } from '../basics/errors';
import { quote } from '../basics/input';
import { HOUR, SECOND } from '../basics/time';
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
import { LockLostError } from '../job/errors';
import type { LockStore } from '../store/lock-store';
import { letGo, waitForLock } from './lock-wait';

export const DEFAULT_LEASE = '30s';

export function parseLease(value: unknown): number {
  return within(parseDuration(value), 3 * SECOND, HOUR);
}

export interface RenewedLockOptions {
  leaseMs: number;
  waitMs: number;
  /** Ends the wait. */
  signal?: AbortSignal;
  /** For waking a job that is next in line. */
  invoke: Invoke;
}

/** A named lock held outside Lambda. There is no deadline to lean on, so it renews a short lease. */
export class RenewedLock {
  /** Told whenever `stopByMs` changes. */
  onDeadline?: () => void;
  private readonly lost = new AbortController();
  private readonly stopped = new AbortController();
  private readonly upkeep: Promise<unknown>;
  private fault?: unknown;

  /** `rule` is `acquireLock`, or one that may refuse for a further reason. */
  static async acquire<Refusal extends Held | Claimed>(
    item: LockStore,
    { leaseMs, waitMs, signal, invoke }: RenewedLockOptions,
    rule: (state: LockState, now: StoreTime, request: LockRequest) => LockDecision<Granted | Refusal>,
  ): Promise<RenewedLock | Refusal> {
    const owner = item.clock.token() + item.clock.token();
    const request = { owner, party: { host: hostname(), pid: process.pid }, lifetimeMs: leaseMs };
    const verdict = await waitForLock(
      item,
      (state, now, manner) => rule(state, now, { ...request, ...manner }),
      { owner, waitMs, signal, invoke },
    );
    return isGranted(verdict)
      ? new RenewedLock(item, verdict.grant, leaseMs, verdict.decidedMs, invoke)
      : verdict;
  }

  private constructor(
    private readonly item: LockStore,
    private readonly grant: Grant,
    private readonly leaseMs: number,
    private renewedMs: number,
    private readonly invoke: Invoke,
  ) {
    this.upkeep = Promise.all([this.renew(), this.watch()]);
  }

  get fence(): number {
    return this.grant.fence;
  }

  /** Aborts with a third of the lease left, for the work to stop in. */
  get signal(): AbortSignal {
    return this.lost.signal;
  }

  /** The monotonic time by which the work must have stopped. The lease lapses a margin later. */
  get stopByMs(): number {
    return this.renewedMs + this.leaseMs;
  }

  /** Never rejects: a lock that cannot be released lapses. No timer or request outlives it. */
  async release(): Promise<void> {
    // A blocked event loop keeps the watch from firing, but the loss must still be known.
    if (this.item.clock.monotonicMs() >= this.stopByMs)
      this.lose('the process was stalled for longer than the lease');
    this.stopped.abort();
    await this.upkeep;
    await letGo(this.item, (state, now) => releaseLock(state, now, this.grant), this.invoke).catch(() => {});
  }

  private async renew(): Promise<void> {
    const { item, grant, leaseMs } = this;
    const { signal } = this.stopped;
    const onFault = (error: unknown): void => {
      this.fault = error;
    };
    while (await item.clock.sleep(leaseMs / 6, signal)) {
      const verdict = await item
        .apply((state, now) => renewLock(state, now, grant, leaseMs), { patient: true, signal, onFault })
        .catch(onFault);
      if (!verdict) continue;
      // Work that was told to stop is still covered while it does so, unless another holder is at work already.
      this.renewedMs = verdict.kind === 'granted' ? verdict.decidedMs : item.clock.monotonicMs() - leaseMs;
      this.fault = undefined;
      this.onDeadline?.();
      if (verdict.kind === 'lost') return this.lose('another holder has taken it');
    }
  }

  private async watch(): Promise<void> {
    const leftMs = (): number => this.stopByMs - this.leaseMs / 3 - this.item.clock.monotonicMs();
    while (leftMs() > 0) {
      if (!(await this.item.clock.sleep(leftMs(), this.stopped.signal))) return;
    }
    this.lose(`it could not be renewed in time${this.fault ? ` (${messageOf(this.fault)})` : ''}`);
  }

  private lose(why: string): void {
    this.lost.abort(
      new LockLostError(`Lock ${quote(this.item.name)} was lost: ${why}.`, { cause: this.fault }),
    );
  }
}

function isGranted(verdict: { kind: string }): verdict is Granted {
  return verdict.kind === 'granted';
}

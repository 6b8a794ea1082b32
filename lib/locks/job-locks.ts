import type { Invoke } from '../aws/invoke';
import type { Clock } from '../basics/clock';
import { messageOf } from '../basics/errors';
import { quote } from '../basics/input';
import { DAY, MINUTE } from '../basics/time';
import type { EffectOf } from '../core/events';
import type { Grant } from '../core/lease';
import {
  acquireLock,
  type Granted,
  type Held,
  type LockRequest,
  type Lost,
  type Released,
  releaseLock,
  renewLock,
  resumeLock,
} from '../core/lock';
import { failed } from '../core/retry';
import type { Result, Run, RunLock } from '../core/run-state';
import type { TickKey } from '../core/tick';
import { describeHeld } from '../report/wording';
import { type LockRule, LockStore } from '../store/lock-store';
import type { Table } from '../store/table';
import { letGo, type Wait, waitForLock } from './lock-wait';

/** How long a job's `lock` is kept for its next invocation. */
const BETWEEN_INVOCATIONS_MS = 10 * MINUTE;

interface JobLocksProps {
  table: Table;
  clock: Clock;
  party: { job: string; tick: TickKey };
  /** For an item: the job's `lock`, which its run holds. */
  runLock?: RunLock;
  /** The function that wakes this job when its turn comes. */
  sweeper: string;
  invoke: Invoke;
  /** The time until Lambda ends the invocation. */
  remainingMs(): number;
  /** Told of a lock that could not be let go. It lapses by itself, so the run's result stands. */
  onFault(error: unknown): void;
}

interface HeldByRun {
  lock: LockStore;
  grant: Grant;
}

/** The job's lease already keeps its invocations apart, so they can share one identity at its `lock`. */
const ownerFor = (job: string): string => `job#${job}`;

/** Carries out a `leave` effect. */
export function leaveLock(
  { table, clock, invoke }: Pick<JobLocksProps, 'table' | 'clock' | 'invoke'>,
  job: string,
  { lock, fence, leavesLine }: Omit<EffectOf<'leave'>, 'type'>,
): Promise<void> {
  return letGo(
    new LockStore(table, clock, lock),
    (state, now) => releaseLock(state, now, { owner: ownerFor(job), fence }, leavesLine),
    invoke,
  );
}

/** Renews the job's `lock` between invocations, and says whether it still has it. */
export async function keepLock(
  { table, clock }: Pick<JobLocksProps, 'table' | 'clock'>,
  job: string,
  lock: string,
  fence: number,
  forMs: number,
): Promise<boolean> {
  const grant = { owner: ownerFor(job), fence };
  const { kind } = await new LockStore(table, clock, lock).apply((state, now) =>
    renewLock(state, now, grant, forMs),
  );
  return kind === 'granted';
}

/** The named locks of one invocation. Like the job's lease, each lasts as long as the invocation can. */
export class JobLocks {
  /** By owner. */
  private readonly held = new Map<string, HeldByRun>();
  private readonly requests: Set<Promise<unknown>> = new Set();
  private own?: HeldByRun;
  /** Orders the run's own calls of `withLock` on the job's `lock`. */
  private readonly turns: Turns;

  constructor(private readonly props: JobLocksProps) {
    this.turns = new Turns(props.clock);
  }

  get ownFence(): number | undefined {
    return this.own?.grant.fence;
  }

  /** Takes the job's `lock`. A result means that the job's code must not start. It outlasts a crash by `extraMs`. */
  async takeOwn(name: string, job: string, run: Run, extraMs = 0): Promise<Result | undefined> {
    const { sweeper } = this.props;
    const lock = this.storeOf(name);
    const rule = run.lock?.fence === undefined ? acquireLock : resumeLock;
    const queueing = { record: !run.lock?.inLine, waits: { sweeper } };
    try {
      const verdict = await lock.apply<Granted | Held | Lost>((state, now) =>
        rule(state, now, { ...this.request(ownerFor(job), extraMs), ...queueing }),
      );
      if (verdict.kind === 'held') return { kind: 'blocked', note: describeHeld(name, verdict) };
      if (verdict.kind === 'lost') {
        return failed(
          'failed',
          `The job did not keep lock ${quote(name)} between two invocations of one attempt.`,
        );
      }
      this.own = { lock, grant: verdict.grant };
      return undefined;
    } catch (error) {
      return {
        kind: 'blocked',
        fault: true,
        note: `lock ${quote(name)} cannot be reached. ${messageOf(error)}`,
      };
    }
  }

  /** For `ctx.withLock`. */
  acquire(name: string, waitMs: number, signal: AbortSignal): Promise<Granted | Held> {
    const wait = { owner: this.props.clock.token(), waitMs, signal, invoke: this.props.invoke };
    if (this.own?.lock.name === name) return this.track(this.takeTurn(this.own, wait));
    const { runLock } = this.props;
    const isHeldByRun = runLock?.name === name && runLock.fence !== undefined;
    return this.track(
      isHeldByRun ? this.takeItemTurn(runLock, wait) : this.takeOther(this.storeOf(name), wait),
    );
  }

  async release({ owner }: Grant): Promise<void> {
    const held = this.held.get(owner);
    this.held.delete(owner);
    this.turns.pass(owner);
    if (held) await this.track(this.end(held));
  }

  /** Once the job's code is dead. Its own `lock` is kept for a while if the attempt continues. */
  async releaseAll(continues: boolean): Promise<void> {
    await Promise.allSettled(this.requests);
    const ends = [...this.held.values()].map((held) => this.end(held));
    await Promise.all([
      ...ends,
      this.own && this.end(this.own, continues ? BETWEEN_INVOCATIONS_MS : undefined),
    ]);
  }

  private async takeOther(lock: LockStore, wait: Wait): Promise<Granted | Held> {
    const { owner } = wait;
    const verdict = await waitForLock(
      lock,
      (state, now, queueing) => acquireLock(state, now, { ...this.request(owner), ...queueing }),
      wait,
    );
    if (verdict.kind === 'granted') this.held.set(owner, { lock, grant: verdict.grant });
    return verdict;
  }

  private async takeTurn({ lock, grant: { fence } }: HeldByRun, wait: Wait): Promise<Granted | Held> {
    if (await this.turns.take(wait)) return { kind: 'granted', grant: { owner: wait.owner, fence } };
    // The lock is the job's, so this is refused, and tells who holds it.
    return lock.apply((state, now) =>
      acquireLock(state, now, { ...this.request(wait.owner), record: false }),
    );
  }

  /** Items run in different sandboxes, so they take turns at a second lock. No user's lock has capitals in its name. */
  private async takeItemTurn({ name, fence = 0 }: RunLock, wait: Wait): Promise<Granted | Held> {
    const verdict = await this.takeOther(this.storeOf(`${name} (ITEMS)`), wait);
    return verdict.kind === 'granted' ? { kind: 'granted', grant: { ...verdict.grant, fence } } : verdict;
  }

  private track<Value>(request: Promise<Value>): Promise<Value> {
    this.requests.add(request);
    return request.finally(() => this.requests.delete(request));
  }

  private storeOf(name: string): LockStore {
    return new LockStore(this.props.table, this.props.clock, name);
  }

  private request(owner: string, extraMs = 0): Omit<LockRequest, 'record'> {
    return { owner, party: this.props.party, lifetimeMs: this.props.remainingMs() + extraMs };
  }

  private async end({ lock, grant }: HeldByRun, keepMs?: number): Promise<void> {
    const rule: LockRule<Released | Granted | Lost> = (state, now) =>
      keepMs ? renewLock(state, now, grant, keepMs) : releaseLock(state, now, grant);
    await letGo(lock, rule, this.props.invoke).catch(this.props.onFault);
  }
}

/** A lock within one process, served in order of arrival. */
export class Turns {
  /** The first has the turn. */
  private line: { owner: string; wake(): void }[] = [];

  constructor(private readonly clock: Clock) {}

  /** Says whether the turn came within the wait. */
  async take({ owner, waitMs, signal }: Wait): Promise<boolean> {
    const woken = new AbortController();
    const wake = (): void => woken.abort();
    const hasTurn = (): boolean => this.line[0]?.owner === owner;
    this.line.push({ owner, wake });
    signal?.addEventListener('abort', wake, { signal: woken.signal });
    // No invocation lasts a day, and a timer cannot wait for ever.
    if (!hasTurn() && waitMs > 0) await this.clock.sleep(Math.min(waitMs, DAY), woken.signal);
    wake();
    if (hasTurn()) return true;
    this.pass(owner);
    signal?.throwIfAborted();
    return false;
  }

  pass(owner: string): void {
    this.line = this.line.filter((waiter) => waiter.owner !== owner);
    this.line[0]?.wake();
  }
}

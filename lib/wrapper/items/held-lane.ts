import type { Clock } from '../../basics/clock';
import { clamp, SECOND } from '../../basics/time';
import { type Lane, laneIn, takeLane } from '../../core/items/lane';
import type { Listing } from '../../core/items/summary';
import type { Lease, StoreTime } from '../../core/lease';
import type { StoreClock } from '../../store/clock';
import { LaneStore } from '../../store/listings';
import type { Snapshot } from '../../store/revised-row';
import type { JobScope } from '../job-scope';

const FIRST_BACKOFF_MS = 20;
const MAX_BACKOFF_MS = 5 * SECOND;

/** One invocation's lease on a lane. */
export class HeldLane {
  readonly lease: Lease;
  readonly clock: StoreClock;

  /** `undefined` if it has a worker. */
  static async take(scope: JobScope, index: number, pacer: Pacer): Promise<HeldLane | undefined> {
    const { host, invocation, job } = scope;
    const store = new LaneStore(host.table, host.clock, job.settings);
    const owner = host.clock.token() + host.clock.token();
    const row = await store.update(index, undefined, (lane, now) =>
      takeLane(lane, { owner, lifetimeMs: invocation.remainingMs() }, pacer.spacingMs, now),
    );
    const { lease, readyAt = 0 } = row.state ?? {};
    if (lease?.owner !== owner) return undefined;
    pacer.waitFor(readyAt - row.clock().earliest);
    return new HeldLane(store, index, pacer, row, lease);
  }

  private constructor(
    readonly store: LaneStore,
    readonly index: number,
    private readonly pacer: Pacer,
    private row: Snapshot<Lane>,
    { owner, expiresAt }: Lease,
  ) {
    this.lease = { owner, expiresAt };
    this.clock = row.clock;
  }

  /** As last seen. */
  stateIn(listing: Listing): Lane {
    return laneIn(this.row.state, listing);
  }

  /** It changes nothing once another worker has the lane. */
  async update(listing: Listing | undefined, change: (lane: Lane, now: StoreTime) => Lane): Promise<void> {
    this.row = await this.store.update(
      this.index,
      listing,
      (lane, now) => (lane.lease?.owner === this.lease.owner ? change(lane, now) : undefined),
      { patient: true, from: this.row, onFault: () => this.pacer.backOff() },
    );
  }

  leave(change = (lane: Lane): Lane => lane): Promise<void> {
    return this.update(undefined, (lane, now) => ({
      ...change(lane),
      lease: undefined,
      readyAt: this.pacer.readyAt(now),
    }));
  }
}

/** When one worker may next start an item. Times are monotonic. */
export class Pacer {
  private nextStartMs = 0;
  private backoffMs = 0;

  constructor(
    private readonly clock: Clock,
    /** From the job's `rate`. */
    readonly spacingMs: number,
  ) {}

  get waitMs(): number {
    return Math.max(0, this.nextStartMs - this.clock.monotonicMs());
  }

  waitFor(ms: number): void {
    this.nextStartMs = Math.max(this.nextStartMs, this.clock.monotonicMs() + ms);
  }

  /** For the lane's next worker: no item starts before this store time. */
  readyAt({ latest }: StoreTime): number | undefined {
    const { spacingMs, waitMs } = this;
    return spacingMs > 0 && waitMs > 0 ? Math.ceil(latest + Math.min(waitMs, spacingMs)) : undefined;
  }

  noteStart(atMs: number): void {
    this.nextStartMs = Math.max(this.nextStartMs, atMs + Math.max(this.spacingMs, this.backoffMs));
    // It slows down at once and speeds up little by little, so that most of the time the table has room.
    this.backoffMs = this.backoffMs < 1 ? 0 : 0.95 * this.backoffMs;
  }

  /** The table may be throttling, and every job's lease needs its capacity too. */
  backOff(): void {
    this.backoffMs = clamp(2 * this.backoffMs, FIRST_BACKOFF_MS, MAX_BACKOFF_MS);
  }
}

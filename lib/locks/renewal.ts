import type { Clock } from '../basics/clock';
import { messageOf } from '../basics/errors';
import { LockLostError } from '../job/errors';

interface RenewalOptions {
  clock: Clock;
  /** What is held, such as `Lock 'ledger'`. It starts the message of a loss. */
  subject: string;
  leaseMs: number;
  /** The monotonic time at which the lease was asked for. */
  grantedMs: number;
  /** Resolves to the monotonic time at which the renewal was asked for, or to `lost`. */
  renew(signal: AbortSignal, onFault: (error: unknown) => void): Promise<number | 'lost'>;
}

/** A lease held outside Lambda. There is no deadline to lean on, so it is short, and is renewed. */
export class Renewal {
  /** Told whenever `stopByMs` changes. */
  onDeadline?: () => void;
  private readonly lost = new AbortController();
  private readonly stopped = new AbortController();
  private readonly upkeep: Promise<unknown>;
  private renewedMs: number;
  private fault?: unknown;

  constructor(private readonly options: RenewalOptions) {
    this.renewedMs = options.grantedMs;
    this.upkeep = Promise.all([this.renew(), this.watch()]);
  }

  /** Aborts with a third of the lease left, for the work to stop in. */
  get signal(): AbortSignal {
    return this.lost.signal;
  }

  /** The monotonic time by which the work must have stopped. The lease lapses a margin later. */
  get stopByMs(): number {
    return this.renewedMs + this.options.leaseMs;
  }

  /** No timer or request outlives it. */
  async stop(): Promise<void> {
    // A blocked event loop keeps the watch from firing, but the loss must still be known.
    if (this.options.clock.monotonicMs() >= this.stopByMs)
      this.lose('the process was stalled for longer than the lease');
    this.stopped.abort();
    await this.upkeep;
  }

  private async renew(): Promise<void> {
    const { clock, leaseMs, renew } = this.options;
    const { signal } = this.stopped;
    const onFault = (error: unknown): void => {
      this.fault = error;
    };
    while (await clock.sleep(leaseMs / 6, signal)) {
      const renewedMs = await renew(signal, onFault).catch(onFault);
      if (renewedMs === undefined) continue;
      // Work that was told to stop is still covered while it does so, unless another holder is at work already.
      this.renewedMs = renewedMs === 'lost' ? clock.monotonicMs() - leaseMs : renewedMs;
      this.fault = undefined;
      this.onDeadline?.();
      if (renewedMs === 'lost') return this.lose('another holder has taken it');
    }
  }

  private async watch(): Promise<void> {
    const { clock, leaseMs } = this.options;
    const leftMs = (): number => this.stopByMs - leaseMs / 3 - clock.monotonicMs();
    while (leftMs() > 0) {
      if (!(await clock.sleep(leftMs(), this.stopped.signal))) return;
    }
    this.lose(`it could not be renewed in time${this.fault ? ` (${messageOf(this.fault)})` : ''}`);
  }

  private lose(why: string): void {
    this.lost.abort(new LockLostError(`${this.options.subject} was lost: ${why}.`, { cause: this.fault }));
  }
}

import { SECOND } from '../../basics/time';
import { cancelledBy } from '../../core/elapsed';
import { nameOf } from '../../core/items/group';
import type { ItemResult } from '../../core/items/item-result';
import { feedOf } from '../../core/items/key';
import type { ItemAttempt } from '../../core/items/key-events';
import { idOfAttempt } from '../../core/items/listing';
import type { Result, Run, Usage } from '../../core/run-state';
import { type Tick, tickKey } from '../../core/tick';
import { type CallEnd, type CodeCall, callCode, limitOf } from '../call-code';
import type { JobScope } from '../job-scope';
import type { Limit } from '../supervise';
import type { ClaimedItem, ItemFeed } from './feed';
import type { StateCheck } from './state-check';

/** For `close()`, and for what the items have left running. */
const CLOSING_MS = 15 * SECOND;

type Given = CodeCall['given'];
type Hooks = Pick<CodeCall, 'check' | 'checkEveryMs' | 'storeUsage'>;

/** Runs one worker's items in the job's process, which is kept from each to the next until one fails. */
export class ItemRunner {
  /** The latest item, if its process was kept. */
  private kept?: { given: Given; run?: Run };

  constructor(
    private readonly scope: JobScope,
    /** Each item's timeout. */
    private readonly itemMs: number,
    private readonly check: StateCheck,
  ) {}

  get hasProcess(): boolean {
    return this.kept !== undefined;
  }

  async call(feed: ItemFeed, { settled }: ClaimedItem, call: ItemAttempt): Promise<CallEnd> {
    const { check } = this;
    const { run } = feed;
    const keepsResult = feedOf({ origin: call }) === 'scheduled';
    const isRepeat = call.attempt > 1 || run?.tick.redo !== undefined;
    const group = call.group && nameOf(call.group);
    const given: Given = { ...call, group, uses: check.uses, mode: 'keep', keepsResult, isRepeat };
    const limit = limitOf(this.scope, run, Math.min(this.itemMs, this.scope.workMs()), 'item');
    const isCancelled = (): boolean | undefined =>
      check.state.scheduled?.cancelledAttempts?.includes(idOfAttempt(call.key, call.fence));
    const ending = await this.execute(given, run, limit, {
      check: () =>
        check.refresh().then(() => feed.reasonToStop ?? (isCancelled() ? cancelledBy() : undefined)),
      checkEveryMs: (elapsedMs) => check.everyMs(elapsedMs),
      storeUsage: (usage) => this.storeUsage(usage).finally(settled),
    });
    this.kept = ending.isKept ? { given, run } : undefined;
    return ending;
  }

  /** Calls `close()`, and ends all that the items have left in the process. Resolves to what that killed, and what went badly. */
  async close(): Promise<Pick<Result, 'note' | 'warning'>> {
    const { kept } = this;
    this.kept = undefined;
    if (!kept) return {};
    const given: Given = { ...kept.given, key: undefined, entry: undefined, mode: 'close' };
    // A run that is stopping still gets to close.
    const hooks: Hooks = {
      check: async () => undefined,
      storeUsage: (usage) => this.storeUsage(usage),
    };
    const forMs = Math.min(this.scope.workMs(), 2 * CLOSING_MS);
    const nowMs = this.scope.host.clock.monotonicMs();
    const limit = {
      stopAtMs: nowMs + forMs / 2,
      deadlineMs: nowMs + forMs,
      error: 'Its process did not end in time.',
    };
    const { result, survived } = await this.execute(given, kept.run, limit, hooks);
    if (survived) await this.scope.host.exit();
    const failure =
      result.kind === 'failed' && `After a worker's last item: ${result.note ?? result.failure.error}`;
    return failure ? { warning: failure } : { note: result.note, warning: result.warning };
  }

  log(key: string, { outcome, attempts, error }: ItemResult, tick: Tick): void {
    if (outcome === 'pending') return;
    const message = `${outcome}${error ? `: ${error}` : ''}`;
    const level = outcome === 'skipped' || outcome === 'succeeded' ? 'info' : 'warn';
    this.scope.write({
      level,
      event: 'item',
      message,
      outcome,
      attempts,
      error,
      tick: tickKey(tick),
      key,
    });
  }

  private storeUsage(usage: Usage): Promise<void> {
    return this.check.apply({ type: 'usage', method: 'each', usage });
  }

  private async execute(given: Given, run: Run | undefined, limit: Limit, hooks: Hooks): Promise<CallEnd> {
    const { scope } = this;
    const { key, fence, attempt } = given;
    const tick = tickKey((run ?? given).tick);
    const locks = scope.locksFor(tick, run?.lock);
    const ending = await callCode(scope, {
      ...hooks,
      given,
      limit,
      locks,
      write: (entry) => scope.write({ tick, key, fence, attempt, ...entry }),
    });
    if (!ending.survived) await locks.releaseAll(false);
    return ending;
  }
}

import { MINUTE, SECOND } from '../../basics/time';
import type { ItemResult } from '../../core/fan-out/item-result';
import type { Step } from '../../core/fan-out/key';
import type { Run, Usage } from '../../core/state';
import { type Tick, tickKey } from '../../core/tick';
import { type CallEnd, type CodeCall, callCode, limitOf } from '../call-code';
import type { JobScope } from '../job-scope';
import type { Limit } from '../supervise';
import type { StateCheck } from './state-check';

/** Items are too many for each to ask. */
const SECRETS_AGE_MS = MINUTE;
/** For `close()`, and for what the items have left running. */
const CLOSING_MS = 15 * SECOND;

type Given = CodeCall['given'];
type Hooks = Pick<CodeCall, 'check' | 'checkEveryMs' | 'storeUsage'>;

export interface ItemAttempt {
  key: string;
  step: Extract<Step, { kind: 'run' }>;
  uses?: Usage;
  /** Code that reads its window for the first time waits for this. */
  settled?(): Promise<unknown>;
}

/** Runs one worker's items in the job's process, which is kept from each to the next until one fails. */
export class ItemRunner {
  /** The latest item, if its process was kept. */
  private kept?: Given;

  constructor(
    private readonly scope: JobScope,
    private readonly run: Run | undefined,
    /** Each item's timeout. */
    private readonly itemMs: number,
    private readonly check: StateCheck,
  ) {}

  get hasProcess(): boolean {
    return this.kept !== undefined;
  }

  async call({ key, step: { kind: _, ...step }, uses, settled }: ItemAttempt): Promise<CallEnd> {
    const { check } = this;
    const given: Given = { ...step, key, uses, mode: 'keep' };
    const limit = limitOf(this.scope, this.run, Math.min(this.itemMs, this.scope.workMs()), 'item');
    const ending = await this.execute(given, limit, {
      check: () => check.refresh(),
      checkEveryMs: (elapsedMs) => check.everyMs(elapsedMs),
      storeUsage: (usage) => check.storeUsage(usage).finally(settled),
    });
    this.kept = ending.isKept ? given : undefined;
    return ending;
  }

  /** Calls `close()`, and ends all that the items have left in the process. Resolves to a warning, if that went badly. */
  async close(): Promise<{ warning?: string; survived?: boolean }> {
    const { kept } = this;
    this.kept = undefined;
    if (!kept) return {};
    const given: Given = { ...kept, key: undefined, entry: undefined, mode: 'close' };
    // A run that is stopping still gets to close.
    const hooks: Hooks = {
      check: async () => undefined,
      storeUsage: (usage) => this.check.storeUsage(usage),
    };
    const forMs = Math.min(this.scope.workMs(), 2 * CLOSING_MS);
    const nowMs = this.scope.host.clock.monotonicMs();
    const limit = {
      stopAtMs: nowMs + forMs / 2,
      deadlineMs: nowMs + forMs,
      error: 'Its process did not end in time.',
    };
    const { result, survived } = await this.execute(given, limit, hooks);
    const failure =
      result.kind === 'failed' && `After a worker's last item: ${result.note ?? result.failure.error}`;
    return { warning: failure || result.warning, survived };
  }

  /** A run's outcome tells of its items' success, and a million lines that say so too would only cost money. */
  log(key: string, { outcome, attempts, error }: ItemResult, tick: Tick | undefined = this.run?.tick): void {
    if ((outcome === 'succeeded' && this.run) || outcome === 'pending') return;
    const message = `${outcome}${error ? `: ${error}` : ''}`;
    const level = outcome === 'skipped' || outcome === 'succeeded' ? 'info' : 'warn';
    this.scope.write({
      level,
      event: 'item',
      message,
      outcome,
      attempts,
      error,
      tick: tick && tickKey(tick),
      key,
    });
  }

  private async execute(given: Given, limit: Limit, hooks: Hooks): Promise<CallEnd> {
    const { scope, run } = this;
    const { key, fence, attempt, mode } = given;
    const tick = tickKey((run ?? given).tick);
    const locks = scope.locksFor(tick, run?.lock);
    const ending = await callCode(scope, {
      ...hooks,
      given,
      limit,
      locks,
      secretsAgeMs: mode === 'close' ? Number.POSITIVE_INFINITY : attempt > 1 ? 0 : SECRETS_AGE_MS,
      write: (entry) => scope.write({ ...entry, tick, key, fence, attempt }),
    });
    if (!ending.survived) await locks.releaseAll(false);
    return ending;
  }
}

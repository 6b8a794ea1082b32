import { MINUTE } from '../../basics/time';
import type { Listed } from '../../core/fan-out/item-result';
import { endItem, type Step } from '../../core/fan-out/key';
import type { Run } from '../../core/state';
import { tickKey } from '../../core/tick';
import type { LogEntry } from '../../report/journal';
import { type CallEnd, type CodeCall, callCode, limitOf } from '../call-code';
import type { JobScope } from '../job-scope';
import type { Batch } from './batch';

interface ItemRunnerProps extends Pick<CodeCall, 'check' | 'storeUsage'> {
  scope: JobScope;
  batch: Batch;
  run: Run;
  /** Each item's timeout. */
  itemMs: number;
}

/** Items are too many for each to ask. */
const SECRETS_AGE_MS = MINUTE;

type RunStep = Extract<Step, { kind: 'run' }>;

/** Runs items one after another, each in the job's supervised process and with a write before and after it. */
export class ItemRunner {
  constructor(private readonly props: ItemRunnerProps) {}

  /** Resolves to whether it came to every item of the batch. */
  async runAll(mayStart: () => Promise<boolean>): Promise<boolean> {
    const { batch } = this.props;
    for (const item of batch.unfinished) {
      const { outcome: before } = item.result;
      do {
        if (!(await mayStart())) return false;
        const step = await batch.begin(item);
        if (step.kind === 'run') await this.attempt(item, step);
        if (step.kind === 'run' || before === 'running') await this.report(item);
        // It has repeated an earlier window, and its own is next.
      } while (item.result.outcome === 'pending');
    }
    return true;
  }

  private async attempt(item: Listed, attempt: RunStep): Promise<void> {
    const { batch } = this.props;
    const { host } = this.props.scope;
    const { survived, ...ending } = await this.execute(item, attempt);
    const recording = batch.updateKey(
      item,
      (stored, now, random) => {
        const isOurs = stored.fence === attempt.fence && stored.last?.outcome === 'running';
        return {
          write: isOurs ? endItem(stored, item, batch.run, ending, now, random) : undefined,
          result: undefined,
        };
      },
      true,
    );
    // Only the loss of the sandbox will end what could not be killed, so the lane keeps its lease.
    await (survived ? recording.then(host.exit, host.exit) : recording);
  }

  private async execute(item: Listed, { kind: _, ...step }: RunStep): Promise<CallEnd> {
    const { scope, batch, run, itemMs, check, storeUsage } = this.props;
    const { fence, attempt } = step;
    const locks = scope.locksFor(tickKey(run.tick), run.lock);
    const ending = await callCode(scope, {
      given: { ...step, key: item.key, uses: batch.run.uses },
      limit: limitOf(scope, run, Math.min(itemMs, scope.invocation.remainingMs()), 'item'),
      locks,
      secretsAgeMs: attempt > 1 ? 0 : SECRETS_AGE_MS,
      storeUsage,
      check,
      write: (entry) => this.write(item, { ...entry, fence, attempt }),
    });
    if (!ending.survived) await locks.releaseAll(false);
    return ending;
  }

  /** A success is in history, and a million lines that say so would only cost money. */
  private async report(item: Listed): Promise<void> {
    const { outcome, attempts, error } = item.result;
    if (outcome === 'succeeded' || outcome === 'pending') return;
    const level = outcome === 'skipped' ? 'info' : 'warn';
    this.write(item, {
      level,
      event: 'item',
      message: `${outcome}${error ? `: ${error}` : ''}`,
      outcome,
      attempts,
      error,
    });
    // The end of the batch stores the same.
    if (outcome !== 'skipped' && outcome !== 'cancelled')
      await this.props.batch.showFailure(item).catch(() => {});
  }

  private write({ key }: Listed, entry: LogEntry): void {
    this.props.scope.write({ ...entry, tick: tickKey(this.props.run.tick), key });
  }
}

import { formatDuration } from '../../basics/duration';
import { MINUTE } from '../../basics/time';
import type { Effect } from '../../core/effects';
import type { Listed } from '../../core/fan-out/item-result';
import { endItem, type Step } from '../../core/fan-out/key';
import { pastMaxDuration } from '../../core/run';
import type { Result, Run, Usage } from '../../core/state';
import { tickKey } from '../../core/tick';
import type { JobLine, Services } from '../../executors/executor';
import { JobLocks } from '../../locks/job-locks';
import { nudgeBy } from '../../locks/lock-wait';
import { type Entry, faultEntry, Journal } from '../../report/journal';
import { assignmentOf } from '../assignment';
import type { Host, Invocation } from '../host';
import type { JobFunction } from '../job-function';
import { withSecrets } from '../secrets';
import { reserveMsOf, supervise } from '../supervise';
import type { Batch } from './batch';

interface ItemRunnerProps {
  job: JobFunction;
  host: Host;
  invocation: Invocation;
  batch: Batch;
  run: Run;
  /** Each item's timeout. */
  itemMs: number;
  hops: number;
  /** Asks the store whether the run is to stop. */
  check(): Promise<Effect[]>;
  noteUsage(usage: Usage): Promise<void>;
}

/** Items are too many for each to ask. */
const SECRETS_AGE_MS = MINUTE;

type Attempt = Extract<Step, { kind: 'run' }>;

/** Runs items one after another, each in the job's supervised process and with a write before and after it. */
export class ItemRunner {
  private readonly journal: Journal;

  constructor(private readonly props: ItemRunnerProps) {
    this.journal = new Journal(props.host.emit, props.job.namespace, 'job');
  }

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

  private async attempt(item: Listed, attempt: Attempt): Promise<void> {
    const { batch, host } = this.props;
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

  private async execute(
    item: Listed,
    call: Attempt,
  ): Promise<{ result: Result; usage?: Usage; survived: boolean }> {
    const { job, host, invocation, batch, run, itemMs, hops, check, noteUsage } = this.props;
    const { settings } = job;
    const { clock } = host;
    const write = (entry: Entry | JobLine): void =>
      this.write(item, { ...entry, fence: call.fence, attempt: call.attempt });
    const deadlineMs = clock.monotonicMs() + Math.min(itemMs, invocation.remainingMs());
    const own: Invocation = { ...invocation, remainingMs: () => Math.ceil(deadlineMs - clock.monotonicMs()) };
    const timeoutMs = own.remainingMs() - reserveMsOf(settings);
    const maxDurationMs = run.attemptStartedAt + settings.maxDurationMs - batch.now().at;
    const limit = {
      atMs: clock.monotonicMs() + Math.min(timeoutMs, maxDurationMs),
      error:
        timeoutMs <= maxDurationMs
          ? `The item reached its timeout of ${formatDuration(settings.timeoutMs)}.`
          : pastMaxDuration(settings),
    };
    const aborted = new AbortController();
    const locks = new JobLocks({
      ...host,
      party: { job: settings.name, tick: tickKey(run.tick) },
      runLock: run.lock,
      sweeper: job.sweeperName,
      nudge: nudgeBy(host.invoke, hops + 1),
      remainingMs: () => invocation.remainingMs(),
      onFault: (error) => write(faultEntry('let go of a lock', error)),
    });
    const { uses } = batch.run;
    let usage: Usage | undefined;
    const services: Pick<Services, 'lock' | 'unlock' | 'noteUsage'> = {
      lock: (name, waitMs) => locks.acquire(name, waitMs, aborted.signal),
      unlock: (held) => locks.release(held),
      noteUsage: async (latest, isNew) => {
        usage = latest;
        if (isNew) await noteUsage(latest);
      },
    };
    const { kind: _, ...assigned } = call;
    const assignment = await withSecrets(
      job,
      assignmentOf(job, invocation, { ...assigned, key: item.key, uses, stopAtMs: limit.atMs }),
      call.attempt > 1 ? 0 : SECRETS_AGE_MS,
    );
    if ('kind' in assignment) return { result: assignment, survived: false };
    // The context of an item offers no other service.
    const work = job.executor.start(assignment, services as Services, write);
    const onAbort = (): void => aborted.abort(null);
    const { result, survived, leftovers } = await supervise({
      work,
      clock,
      invocation: own,
      settings,
      limit,
      check,
      onAbort,
    });
    if (leftovers) write({ level: survived ? 'error' : 'warn', event: 'leftover', message: leftovers });
    if (!survived) await locks.releaseAll(false);
    return { result, usage, survived };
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

  private write({ key }: Listed, entry: Entry | JobLine): void {
    const { job, run, batch } = this.props;
    this.journal.write(batch.now().at, { ...entry, job: job.settings.name, tick: tickKey(run.tick), key });
  }
}

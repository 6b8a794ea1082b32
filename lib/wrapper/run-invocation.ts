import { awaitFor } from '../basics/clock';
import { messageOf } from '../basics/errors';
import { reasonToStop, runHeldBy } from '../core/decide';
import type { EffectOf } from '../core/events';
import { failed } from '../core/retry';
import type { Result } from '../core/run-state';
import { tickKey, tickLabel } from '../core/tick';
import { storedName } from '../job/options';
import { reserveMsOf } from '../job/timeouts';
import type { JobLocks } from '../locks/job-locks';
import type { LogEntry } from '../report/journal';
import { type CallEnd, callCode, limitOf } from './call-code';
import { listAgain, Partitioner } from './items/partitioner';
import type { JobScope } from './job-scope';
import type { Limit } from './supervise';

/** One invocation's part of a run: it takes the job's lock, calls `run`, and stores the items that are listed. */
export class RunInvocation {
  readonly locks: JobLocks;
  private readonly partitioner: Partitioner;
  private isOver = false;

  constructor(
    private readonly scope: JobScope,
    private readonly start: EffectOf<'start'>,
  ) {
    this.partitioner = new Partitioner(scope, start);
    this.locks = scope.locksFor(tickKey(start.run.tick));
  }

  async execute(): Promise<CallEnd> {
    const { scope, partitioner } = this;
    const { settings } = scope.job;
    const { run } = this.start;
    // An endpoint works on after its caller has crashed.
    const extraMs = settings.runsOn === 'url' ? Math.max(0, settings.maxDurationMs - scope.workMs()) : 0;
    const refusal =
      settings.lock !== undefined &&
      (await this.locks.takeOwn(settings.lock, storedName(settings), run, extraMs));
    if (refusal) return { result: refusal };

    this.logStart();
    // The function of a job that fans out has longer than the job's timeout.
    const ownMs = settings.fanOut ? settings.timeoutMs : Number.POSITIVE_INFINITY;
    const forMs = Math.min(scope.workMs(), ownMs);
    const limit = limitOf(scope, run, forMs, 'invocation');
    const { redo } = run.tick;
    if (redo) {
      const listing = listAgain(partitioner, scope.host, storedName(settings), redo, limit.stopAtMs);
      return {
        result: await this.storeItems(
          listing.then(() => partitioner.finish(false)),
          limit,
        ),
      };
    }
    const ending = await this.callRun(limit);
    this.isOver = true;
    if (ending.result.kind !== 'listed') return ending;
    return {
      ...ending,
      result: await this.storeItems(partitioner.finish(ending.usage !== undefined), limit),
    };
  }

  private callRun(limit: Limit): Promise<CallEnd> {
    const { scope, locks } = this;
    const { run, grant, uses } = this.start;
    const { tick, repeats = tick, window, attempt, attemptFence, checkpoint, read } = run;
    return callCode(scope, {
      given: {
        tick: repeats,
        window,
        fence: grant.fence,
        attemptFence,
        attempt,
        progress: checkpoint?.progress,
        read,
        isRepeat: attempt > 1 || run.repeats !== undefined,
        // Nothing depends on whether `run` reads only the window, so that is never stored.
        uses: uses ?? 'window',
      },
      limit,
      locks,
      services: { save: (progress) => this.save(progress), list: (entries) => this.partitioner.add(entries) },
      storeUsage: (usage) => scope.interpreter.apply(() => ({ type: 'usage', method: 'run', usage })),
      check: async () => reasonToStop((await scope.store.read()).state, grant),
      write: (entry) => this.write(entry),
    });
  }

  /** However slow the store is, this leaves time to record the outcome. No item runs until that is recorded. */
  private async storeItems(storing: Promise<Result>, { deadlineMs, error }: Limit): Promise<Result> {
    const { clock } = this.scope.host;
    const withinMs = deadlineMs - reserveMsOf(this.scope.job.settings) / 3 - clock.monotonicMs();
    const unstored = 'Its items could not be stored, and none has run';
    const stored = storing.catch((cause) => failed('failed', `${unstored}: ${messageOf(cause)}`));
    return (await awaitFor(clock, withinMs, stored)) ?? failed('timed-out', `${unstored}. ${error}`);
  }

  private async save(progress: string): Promise<void> {
    const { interpreter, job } = this.scope;
    const { grant } = this.start;
    const saved = this.isOver
      ? undefined
      : await interpreter.apply(() => ({ type: 'save', grant, progress }));
    if (!saved || !runHeldBy(saved.state, grant))
      throw new Error(
        `Job '${job.settings.name}' no longer holds its lease, so the checkpoint was not saved.`,
      );
  }

  private logStart(): void {
    const { run, grant, resumed } = this.start;
    const { trigger } = run.tick;
    const detail = [
      trigger !== 'schedule' && trigger,
      run.repeats && `repeating ${tickLabel(tickKey(run.repeats))}`,
      run.attempt > 1 && `attempt ${run.attempt}`,
      `fence ${grant.fence}`,
    ];
    this.write({
      level: 'info',
      event: 'started',
      message: `${resumed ? 'resumed' : 'started'} (${detail.filter(Boolean).join(', ')})`,
      trigger,
      requestId: this.scope.invocation.lambda.awsRequestId,
    });
  }

  private write(entry: LogEntry): void {
    const { run, grant } = this.start;
    this.scope.write({ ...entry, tick: tickKey(run.tick), fence: grant.fence, attempt: run.attempt });
  }
}

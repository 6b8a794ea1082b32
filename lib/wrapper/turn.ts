import { formatDuration } from '../basics/duration';
import { messageOf } from '../basics/errors';
import { checkIn, runHeldBy } from '../core/decide';
import type { Effect } from '../core/effects';
import { failed } from '../core/retry';
import { pastMaxDuration } from '../core/run';
import type { Result, Usage } from '../core/state';
import { tickKey, tickLabel } from '../core/tick';
import type { Assignment, JobLine, Services } from '../executors/executor';
import { inputRefusal } from '../job/input';
import { storedName } from '../job/options';
import { JobLocks } from '../locks/job-locks';
import type { Nudge } from '../locks/lock-wait';
import type { Entry } from '../report/journal';
import { faultEntry } from '../report/journal';
import type { JobItem } from '../store/job-item';
import { assignmentOf } from './assignment';
import { Dealer } from './fan-out/dealer';
import { listAgain } from './fan-out/redo';
import type { Host, Invocation } from './host';
import type { JobFunction } from './job-function';
import { withSecrets } from './secrets';
import type { Supervision } from './supervise';
import { reserveMsOf, supervise } from './supervise';

export interface TurnProps {
  job: JobFunction;
  host: Host;
  invocation: Invocation;
  item: JobItem;
  start: Effect & { type: 'start' };
  nudge: Nudge;
  /** Store time. */
  now(): number;
  write(entry: Entry): void;
}

/** One invocation's turn at a run: the job's lock, its work, and the services that its code asks for. */
export class Turn {
  readonly locks: JobLocks;
  /** What the job's code has read of its context. */
  usage?: Usage;
  private readonly aborted = new AbortController();
  private readonly dealer: Dealer;
  private isOver = false;

  constructor(private readonly props: TurnProps) {
    const { job, host, invocation, start, write } = props;
    this.dealer = new Dealer(host, job.settings, start.grant.fence, props.now(), start.run.tick.redo);
    this.locks = new JobLocks({
      table: host.table,
      clock: host.clock,
      party: { job: job.settings.name, tick: tickKey(start.run.tick) },
      sweeper: job.sweeperName,
      nudge: props.nudge,
      remainingMs: () => invocation.remainingMs(),
      onFault: (error) => write(faultEntry('let go of a lock', error)),
    });
  }

  async take(): Promise<{ result: Result; survived?: boolean }> {
    const { job, host, invocation, item, start } = this.props;
    const { settings, executor } = job;
    const refusal =
      settings.lock !== undefined &&
      (await this.locks.takeOwn(settings.lock, storedName(settings), start.run));
    if (refusal) return { result: refusal };

    this.announce();
    const { redo } = start.run.tick;
    const limit = this.limit();
    if (redo)
      return {
        result: await this.finishListing(
          listAgain(this.dealer, host, storedName(settings), redo, limit.atMs),
        ),
      };
    const assignment = await withSecrets(job, this.assignment(limit.atMs), 0);
    if ('kind' in assignment) return { result: assignment };
    if (settings.idempotent && assignment.sharesWindow)
      return {
        result: {
          ...failed('failed', inputRefusal(settings.name, 'uses its window and its idempotency key'), false),
          refused: true,
        },
      };
    const work = executor.start(assignment, this.services(), (line) => this.write(line));
    const check = async (): Promise<Effect[]> => checkIn((await item.read()).state, start.grant);
    const onAbort = (): void => this.aborted.abort(null);
    const ending = await supervise({ work, clock: host.clock, invocation, settings, limit, check, onAbort });
    this.isOver = true;
    const { leftovers } = ending;
    if (leftovers)
      this.write({ level: ending.survived ? 'error' : 'warn', event: 'leftover', message: leftovers });
    return ending.result.kind === 'listed' ? { ...ending, result: await this.finishListing() } : ending;
  }

  private async finishListing(dealing?: Promise<void>): Promise<Result> {
    try {
      await dealing;
      return await this.dealer.finish(this.usage !== undefined);
    } catch (error) {
      return failed('failed', `Its items could not be stored, and none has run: ${messageOf(error)}`);
    }
  }

  private limit(): Supervision['limit'] {
    const { job, host, invocation, start, now } = this.props;
    const { settings } = job;
    // The function of a job that fans out has longer than the job's timeout.
    const ownMs = settings.fanOut ? settings.timeoutMs : Number.POSITIVE_INFINITY;
    const timeoutMs = Math.min(invocation.remainingMs(), ownMs) - reserveMsOf(settings);
    const maxDurationMs = start.run.attemptStartedAt + settings.maxDurationMs - now();
    const timedOut = `The invocation reached its timeout of ${formatDuration(settings.timeoutMs)}.`;
    return {
      atMs: host.clock.monotonicMs() + Math.min(timeoutMs, maxDurationMs),
      error: timeoutMs <= maxDurationMs ? timedOut : pastMaxDuration(settings),
    };
  }

  private assignment(stopAtMs: number): Assignment {
    const { job, invocation, start } = this.props;
    const { tick, repeats, window, attempt, attemptFence, checkpoint, read } = start.run;
    return assignmentOf(job, invocation, {
      tick: repeats ?? tick,
      window,
      fence: start.grant.fence,
      attemptFence,
      attempt,
      progress: checkpoint?.progress,
      read,
      // Nothing depends on whether `run` reads only the window, so that is never stored.
      uses: start.uses ?? 'window',
      stopAtMs,
    });
  }

  private services(): Services {
    const { job, item, start } = this.props;
    const { grant } = start;
    return {
      save: async (progress) => {
        if (!this.isOver) {
          const { state } = await item.apply(() => ({ type: 'save', grant, progress }));
          if (runHeldBy(state, grant)) return;
        }
        throw new Error(
          `Job '${job.settings.name}' no longer holds its lease, so the checkpoint was not saved.`,
        );
      },
      noteUsage: async (usage, isNew) => {
        this.usage = usage;
        if (isNew) await item.apply(() => ({ type: 'usage', method: 'run', usage }));
      },
      list: (entries) => this.dealer.deal(entries),
      lock: (name, waitMs) => this.locks.acquire(name, waitMs, this.aborted.signal),
      unlock: (held) => this.locks.release(held),
    };
  }

  private announce(): void {
    const { run, grant, resumed } = this.props.start;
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
      requestId: this.props.invocation.lambda.awsRequestId,
    });
  }

  private write(entry: Entry | JobLine): void {
    const { run, grant } = this.props.start;
    this.props.write({ ...entry, tick: tickKey(run.tick), fence: grant.fence, attempt: run.attempt });
  }
}

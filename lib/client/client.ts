import { raceSignal } from '../basics/clock';
import { InputError } from '../basics/errors';
import { readInput, readingAt } from '../basics/input';
import { refuseUnknownKeys } from '../basics/suggest';
import type { OperatorEvent } from '../core/events';
import { idOfAttempt } from '../core/items/listing';
import { inputJson } from '../job/input';
import type { ItemOf, ResultOf } from '../job/types';
import type { OutcomeReport } from '../report/outcome-report';
import { parseIdempotencyKey, pauseEvent } from './arguments';
import { backfill } from './backfill';
import { type ForgetOptions, type Forgotten, forget } from './forget';
import { listKeys, listOpen, listPending } from './list-keys';
import {
  type Cancellation,
  cancelTicks,
  changePause,
  changePauses,
  type PauseChange,
  type RequestedRun,
  requestRun,
} from './operations';
import type {
  BackfillOptions,
  BackfillSummary,
  CallOptions,
  CancelOptions,
  ChangeOptions,
  Dismissal,
  DismissOptions,
  KeysOrGroup,
  PauseOptions,
  RunOptions,
  StackFilter,
  WaitOptions,
} from './options';
import { JobReader } from './reader';
import { isRedo, planDismissal, planRedo } from './redo';
import type { RemoteJob } from './remote-job';
import type { ItemKey, ScheduleFields, ScheduleOptions } from './schedule-input';
import type { ScheduleReport } from './schedule-report';
import {
  endGroupDelays,
  type GroupRemoval,
  type RelayedCall,
  relay,
  type ScheduleResult,
  schedule,
  unschedule,
  unscheduleGroup,
} from './schedules';
import { entriesOfStack } from './status';
import { isInTransaction, scheduleIn, unscheduleIn } from './transaction';
import type {
  Answered,
  AnyJobs,
  AsMany,
  NameIn,
  NameWithEach,
  OneOrMany,
  OutcomeOf,
  RunArguments,
  ScheduleResultOf,
} from './types';

/**
 * Operates the jobs of one table. Every change goes through a job's lease, and nothing here prints.
 * `Jobs` maps each name to its class, as in `OnetickClient<{ remind: Remind }>`.
 */
export class OnetickClient<Jobs extends object = AnyJobs> extends JobReader<Jobs> {
  run<Name extends NameIn<Jobs>, Wait extends boolean = false>(
    job: Name,
    ...options: RunArguments<Jobs[Name], Wait>
  ): Promise<Wait extends true ? OutcomeOf<Jobs[Name]> : RequestedRun>;
  async run(name: NameIn<Jobs>, options: RunOptions = {}): Promise<unknown> {
    const place = `Job '${name}'`;
    readingAt(place, () =>
      refuseUnknownKeys(options, [
        'input',
        'idempotencyKey',
        'wait',
        'whilePaused',
        'signal',
        'onProgress',
        'failed',
        'keys',
        'rerun',
        'tick',
      ]),
    );
    const input = readInput(`${place}: input`, options.input, inputJson);
    const key = readInput(`${place}: idempotencyKey`, options.idempotencyKey, parseIdempotencyKey);
    if (isRedo(options) ? input !== undefined : (options.tick ?? (options.rerun || undefined)) !== undefined)
      throw new InputError(
        `${place}: failed and keys redo items as they were. They take no input, and tick and rerun need one of them.`,
      );
    const job = await this.find(name);
    job.backend.onCall?.({ job: name, call: 'run', ...options });
    const redo = isRedo(options) ? await planRedo(await job.itemSource(), options) : undefined;
    const run = await requestRun(
      job,
      { input, redo, byApp: redo || options.whilePaused ? undefined : true },
      key,
      options.keys,
    );
    return options.wait ? this.wait(name, run.tick, options) : run;
  }

  /** Has `each` called for an item: once, again and again, or now. It replaces whatever earlier calls have left for the key. */
  schedule<
    Name extends NameWithEach<Jobs>,
    Length extends number = never,
    Call extends ChangeOptions = CallOptions,
  >(
    job: Name,
    options: OneOrMany<ScheduleOptions<ItemOf<Jobs[Name]>>, Length>,
    call?: Call,
  ): Promise<Answered<Call, AsMany<ScheduleResultOf<Jobs[Name]>, Length>>>;
  async schedule(
    job: string,
    options: ScheduleFields | readonly ScheduleFields[],
    call?: ChangeOptions,
  ): Promise<unknown> {
    if (isInTransaction(job, call)) return scheduleIn(call.transaction, job, [options].flat());
    const results = await this.change(job, call, (remote) =>
      schedule(remote, [options].flat(), call?.signal),
    );
    return Array.isArray(options) ? results : results[0];
  }

  /** An attempt that has begun goes on. No other starts. */
  unschedule<Name extends NameWithEach<Jobs>, Call extends ChangeOptions = CallOptions>(
    job: Name,
    key: ItemKey,
    call?: Call,
  ): Promise<Answered<Call, ScheduleResultOf<Jobs[Name]>>>;
  unschedule<Name extends NameWithEach<Jobs>, Call extends ChangeOptions = CallOptions>(
    job: Name,
    keys: readonly ItemKey[],
    call?: Call,
  ): Promise<Answered<Call, ScheduleResultOf<Jobs[Name]>[]>>;
  unschedule(job: NameWithEach<Jobs>, all: { group: ItemKey }, call?: CallOptions): Promise<GroupRemoval>;
  async unschedule(
    job: string,
    keys: ItemKey | readonly ItemKey[] | { group: ItemKey },
    call?: ChangeOptions,
  ): Promise<unknown> {
    if (typeof keys === 'object' && keys && 'group' in keys) {
      readingAt(`Job '${job}'`, () => refuseUnknownKeys(keys, ['group']));
      if (isInTransaction(job, call))
        throw new InputError(
          `Job '${job}': a transaction takes keys. Unschedule the group after the commit.`,
        );
      return this.change(job, call, (remote) => unscheduleGroup(remote, keys.group, call?.signal));
    }
    if (isInTransaction(job, call)) return unscheduleIn(call.transaction, job, [keys].flat());
    const results = await this.change(job, call, (remote) => unschedule(remote, [keys].flat(), call?.signal));
    return Array.isArray(keys) ? results : results[0];
  }

  /** @internal For the page. It refuses if the key has something pending from another call than that of `calledAt`. */
  async unscheduleIfUnchanged(
    job: string,
    key: string,
    calledAt: number,
  ): Promise<ScheduleResult | undefined> {
    return (await this.change(job, {}, (remote) => unschedule(remote, [key], undefined, calledAt)))[0];
  }

  /** @internal For the page. Aborts the attempt at a scheduled key that has this fence. */
  async cancelAttempt(name: string, key: string, fence: number): Promise<void> {
    const job = await this.find(name);
    await job.apply({ type: 'cancel', ticks: [], attempt: idOfAttempt(key, fence) });
    await job.record('cancel', key);
  }

  /** @internal For the page. A group's pending keys, and then those that have only an open item. */
  async *keysOfGroup(name: string, group: string): AsyncIterable<ScheduleReport> {
    const job = await this.find(name);
    yield* listPending(job, { group });
    yield* listOpen(job, group);
  }

  /** @internal For the outbox's relay. Resolves to the errors of the calls that are bad, by their id. */
  relay(job: string, calls: RelayedCall[]): Promise<Map<string, unknown>> {
    return this.change(job, {}, (remote) => relay(remote, calls, job));
  }

  /** The pending keys, or a group's, earliest first. Or these keys even if they have ended. They are read as you iterate. */
  schedules<Name extends NameWithEach<Jobs>>(
    job: Name,
    options?: Partial<KeysOrGroup>,
  ): AsyncIterable<ScheduleReport<ItemOf<Jobs[Name]>, ResultOf<Jobs[Name], 'each'>>>;
  async *schedules(job: string, options: Partial<KeysOrGroup> = {}): AsyncIterable<ScheduleReport> {
    readingAt(`Job '${job}'`, () => {
      refuseUnknownKeys(options, ['keys', 'group']);
      if (options.keys !== undefined && options.group !== undefined)
        throw new InputError('give keys or group, not both.');
    });
    const remote = await this.find(job);

    yield* options.keys === undefined
      ? listPending(remote, options)
      : listKeys(remote, [options.keys].flat());
  }

  /** Unschedules keys or a group, and erases all that the table has of them. It scans the table, and is safe to repeat. */
  async forget(job: NameWithEach<Jobs>, options: ForgetOptions): Promise<Forgotten> {
    return forget(await this.find(job), options);
  }

  /** Gives up open items, and resolves to the record of that. It waits for any run that is open. */
  async dismiss(name: NameIn<Jobs>, options: DismissOptions & WaitOptions): Promise<OutcomeReport> {
    readingAt(`Job '${name}'`, () =>
      refuseUnknownKeys(options ?? {}, ['keys', 'all', 'skipped', 'signal', 'onProgress']),
    );
    return this.wait(name, (await this.requestDismissal(name, options ?? {})).tick, options);
  }

  /** @internal For the page, which cannot wait. */
  async requestDismissal(name: string, options: Dismissal, idempotencyKey?: string): Promise<RequestedRun> {
    const job = await this.find(name);
    const redo = await planDismissal(await job.itemSource(), options, job.catalog.clock().latest);
    return requestRun(job, { redo }, idempotencyKey, options.keys);
  }

  async pause(job: NameIn<Jobs>, options: PauseOptions = {}): Promise<PauseChange> {
    return changePause(await this.find(job), pauseEvent(options));
  }

  async resume(job: NameIn<Jobs>): Promise<PauseChange> {
    return changePause(await this.find(job), { type: 'resume' });
  }

  /** A job that is paused for longer already stays as it is. */
  async pauseAll({ stack, ...options }: PauseOptions & StackFilter = {}): Promise<PauseChange[]> {
    return this.changeAll({ ...pauseEvent(options), all: true }, stack);
  }

  /** Undoes `pauseAll`. A job that was paused by itself stays paused. */
  resumeAll({ stack }: StackFilter = {}): Promise<PauseChange[]> {
    return this.changeAll({ type: 'resume', all: true }, stack);
  }

  /** Stops the open run, or with `waiting` the ticks in line. `force` frees a job whose work cannot be seen. */
  async cancel(job: NameIn<Jobs>, options: CancelOptions = {}): Promise<Cancellation> {
    const remote = await this.find(job);
    const cancellation = await cancelTicks(remote, options);
    if (cancellation.hasScheduled) await endGroupDelays(remote);
    return cancellation;
  }

  /** Runs past ticks, and resolves once they have ended. If it is stopped, those that were handed over still run. */
  async backfill(
    name: NameIn<Jobs>,
    options: BackfillOptions,
  ): Promise<BackfillSummary & { outcomes: OutcomeReport[] }> {
    return backfill(await this.find(name), options);
  }

  private async changeAll(
    event: OperatorEvent & { type: 'pause' | 'resume' },
    stack?: string,
  ): Promise<PauseChange[]> {
    const jobs = entriesOfStack(await this.catalog.read(), stack).map(({ settings }) =>
      this.find(settings.name),
    );
    return changePauses(await Promise.all(jobs), event);
  }

  private change<Results>(
    job: string,
    call: CallOptions = {},
    change: (job: RemoteJob) => Promise<Results>,
  ): Promise<Results> {
    return raceSignal(call.signal, async () => {
      const results = await change(await this.find(job));
      // The job may have moved to another table meanwhile.
      await this.find(job);
      return results;
    });
  }
}

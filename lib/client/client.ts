import { InputError } from '../basics/errors';
import { readInput, readingAt } from '../basics/input';
import { oneNamed, oneOf, refuseUnknownKeys } from '../basics/suggest';
import { HOUR, isoTime } from '../basics/time';
import type { OperatorEvent } from '../core/events';
import { OUTCOMES, SKIP_REASONS } from '../core/outcome';
import { tickKey } from '../core/tick';
import { inputJson } from '../job/input';
import { storedName } from '../job/options';
import { type OutcomeReport, reportOutcome } from '../report/outcome-report';
import { readActivity } from '../store/history';
import type { Table } from '../store/table';
import { parseKey, parseTick, pauseEvent, rangeOf } from './arguments';
import type { Backend } from './backend';
import { backfill } from './backfill';
import { CachedCatalog } from './cached-catalog';
import { DueNotifier } from './due-notifier';
import { findBackend } from './find-backend';
import { type ItemReport, readItems, readOpenItems } from './items';
import { type JobReport, readReport } from './job-report';
import { type LockReport, readLockReports } from './lock-report';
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
  HistoryOptions,
  LogOptions,
  OnetickClientOptions,
  PauseOptions,
  Period,
  RunOptions,
  StackFilter,
  WaitOptions,
} from './options';
import { type DismissOptions, isRedo, planDismissal, planRedo } from './redo';
import { RemoteJob } from './remote-job';
import type { ItemKey, ScheduleOptions } from './schedule-input';
import type { ScheduleReport } from './schedule-report';
import { type ScheduleResult, Schedules } from './schedules';
import { entriesOfStack } from './stack-report';
import { readStatus, type StatusReport } from './status';

/** Operates the jobs of one `ScheduledJobs`. Every change goes through a job's lease, and nothing here prints. */
export class OnetickClient {
  private readonly connect: () => Backend<Table> & { name: string };
  private readonly onWarning: (message: string) => void;
  private readonly catalog = new CachedCatalog(() => this.backend);
  private readonly notifiers = new Map<string, DueNotifier>();

  constructor(options?: OnetickClientOptions);
  /** @internal The test kit and the simulator bring a table and a clock of their own. */
  constructor(options: OnetickClientOptions, backend: Backend<Table>);
  constructor(options: OnetickClientOptions = {}, backend?: Backend<Table>) {
    readingAt('OnetickClient', () => refuseUnknownKeys(options, ['table', 'clientConfig', 'onWarning']));
    this.connect = backend ? () => ({ ...backend, name: options.table ?? '' }) : findBackend(options);
    this.onWarning = options.onWarning ?? (() => {});
  }

  get table(): string {
    return this.connect().name;
  }

  private get backend(): Backend<Table> {
    return this.connect();
  }

  /** Of every job, or of one. */
  async status(job?: string): Promise<StatusReport> {
    const report = await readStatus(this.backend.table, job);
    if (job === undefined) return report;
    return { ...report, jobs: [readInput('Job', job, () => oneNamed(job, report.jobs, (each) => each.job))] };
  }

  /** One job's status and the store's time. It also knows a job that is no longer deployed. */
  async job(name: string): Promise<JobReport & { now: string; removed: boolean }> {
    const job = await this.find(name);
    const { state, now } = await job.read();
    return {
      ...(await readReport(this.backend.table, job.entry, state, now, job.catalog)),
      now: isoTime(now.at),
      removed: job.entry.removed === true,
    };
  }

  run(job: string, options: RunOptions & { wait: true }): Promise<OutcomeReport>;
  run(job: string, options?: RunOptions & { wait?: false }): Promise<RequestedRun>;
  async run(name: string, options: RunOptions = {}): Promise<RequestedRun | OutcomeReport> {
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
    const key = readInput(`${place}: idempotencyKey`, options.idempotencyKey, parseKey);
    if (isRedo(options) ? input !== undefined : (options.tick ?? (options.rerun || undefined)) !== undefined)
      throw new InputError(
        `${place}: failed and keys redo items as they were. They take no input, and tick and rerun need one of them.`,
      );
    const job = await this.find(name);
    const redo = isRedo(options) ? await planRedo(await job.itemSource(), options) : undefined;
    const run = await requestRun(
      job,
      { input, redo, byApp: redo || options.whilePaused ? undefined : true },
      key,
    );
    return options.wait ? this.wait(name, run.tick, options) : run;
  }

  /** Has `each` called for an item: once, again and again, or now. It replaces what the key had, and is safe to repeat. */
  schedule(job: string, options: ScheduleOptions): Promise<ScheduleResult>;
  schedule(job: string, options: readonly ScheduleOptions[]): Promise<ScheduleResult[]>;
  async schedule(job: string, options: ScheduleOptions | readonly ScheduleOptions[]): Promise<unknown> {
    const results = await (await this.schedulesOf(job)).schedule([options].flat());
    return Array.isArray(options) ? results : results[0];
  }

  /** An attempt that has begun goes on. No other starts. */
  unschedule(job: string, key: ItemKey): Promise<ScheduleResult>;
  unschedule(job: string, keys: readonly ItemKey[]): Promise<ScheduleResult[]>;
  async unschedule(job: string, keys: ItemKey | readonly ItemKey[]): Promise<unknown> {
    const results = await (await this.schedulesOf(job)).unschedule([keys].flat());
    return Array.isArray(keys) ? results : results[0];
  }

  /** The pending keys, earliest first, or these keys even if they have ended. They are read as you iterate. */
  async *schedules(job: string, options: { keys?: readonly ItemKey[] } = {}): AsyncIterable<ScheduleReport> {
    readingAt(`Job '${job}'`, () => refuseUnknownKeys(options, ['keys']));
    const schedules = await this.schedulesOf(job);
    yield* options.keys === undefined ? schedules.pending() : schedules.find([options.keys].flat());
  }

  /** Gives up open items, and resolves to the record of that. It waits for any run that is open. */
  async dismiss(name: string, options: DismissOptions & WaitOptions = {}): Promise<OutcomeReport> {
    readingAt(`Job '${name}'`, () => refuseUnknownKeys(options, ['keys', 'all', 'signal', 'onProgress']));
    const job = await this.find(name);
    const { tick } = await requestRun(job, { redo: await planDismissal(await job.itemSource(), options) });
    return this.wait(name, tick, options);
  }

  /** Resolves to a tick's outcome, once it has one. A run that failed is an outcome, not a rejection. */
  async wait(name: string, tick: string, { signal, onProgress }: WaitOptions = {}): Promise<OutcomeReport> {
    const job = await this.find(name);
    const key = tickKey(readInput('The tick', tick, parseTick));
    for (;;) {
      const [outcome] = await job.poll([key], signal);
      if (outcome) return reportOutcome(outcome);
      const run = onProgress && (await this.job(name)).run;
      if (run?.tick === key && run.items) onProgress?.(run.items);
    }
  }

  /** Newest tick first. */
  async history(
    job: string,
    { outcomes, limit = 50, ...period }: HistoryOptions = {},
  ): Promise<OutcomeReport[]> {
    const kinds = outcomes?.map((word) =>
      readInput('outcomes', word, () => oneOf(word, [...OUTCOMES, ...SKIP_REASONS])),
    );
    const found: OutcomeReport[] = [];
    for await (const each of limit > 0 ? this.outcomes(job, period) : []) {
      if (kinds && !kinds.some((kind) => kind === each.outcome || kind === each.reason)) continue;
      if (found.push(each) >= limit) break;
    }
    return found;
  }

  /** All of a period's history, newest tick first. It is read as you iterate. */
  async *outcomes(name: string, period: Period = {}): AsyncIterable<OutcomeReport> {
    const range = rangeOf(period);
    const job = await this.find(name);
    for await (const outcome of job.history((await job.read()).state, range)) yield reportOutcome(outcome);
  }

  /** The outcomes that were due, running or ended in a period, a backfill of last week included. It may give a few more. */
  async activity(name: string, period: Required<Period>): Promise<OutcomeReport[]> {
    const { from = 0, to = Date.now() } = rangeOf(period);
    const job = await this.find(name);
    const found = new Map<string, OutcomeReport>();
    for await (const outcome of readActivity(
      this.backend.table,
      storedName(job.settings),
      (await job.read()).state,
      {
        from,
        to,
      },
    ))
      found.set(outcome.tick, reportOutcome(outcome));
    return [...found.values()];
  }

  /** The items of a run that fanned out, or with no tick, the job's open items. They are read as you iterate. */
  async *items(name: string, tick?: string): AsyncIterable<ItemReport> {
    const source = await (await this.find(name)).itemSource();
    yield* tick === undefined
      ? readOpenItems(source)
      : readItems(source, tickKey(readInput('The tick', tick, parseTick)));
  }

  /** A job's log events, oldest first. */
  async *logs(
    name: string,
    { from, tick, key, follow }: LogOptions = {},
  ): AsyncIterable<{ time: string; message: string }> {
    const { readLogs } = await import('./logs.js');
    const query = {
      from: rangeOf({ from }).from ?? Date.now() - HOUR,
      tick: tick === undefined ? tick : readInput('The tick', tick, parseTick),
      key,
      follow,
    };
    for await (const { timestamp = 0, message = '' } of readLogs(await this.find(name), query))
      yield { time: new Date(timestamp).toISOString(), message };
  }

  async pause(job: string, options: PauseOptions = {}): Promise<PauseChange> {
    return changePause(await this.find(job), pauseEvent(options));
  }

  async resume(job: string): Promise<PauseChange> {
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
  async cancel(job: string, { waiting = false, force = false } = {}): Promise<Cancellation> {
    return cancelTicks(await this.find(job), waiting ? 'waiting' : 'run', force);
  }

  /** Runs past ticks, and resolves once they have ended. If it is stopped, those that were handed over still run. */
  async backfill(
    name: string,
    options: BackfillOptions,
  ): Promise<BackfillSummary & { outcomes: OutcomeReport[] }> {
    return backfill(await this.find(name), options);
  }

  locks(): Promise<{ now: string; locks: LockReport[] }> {
    return readLockReports(this.backend.table);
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

  private async schedulesOf(name: string): Promise<Schedules> {
    const job = await this.find(name);
    const notifier = this.notifiers.get(job.settings.name) ?? new DueNotifier(this.onWarning);
    this.notifiers.set(job.settings.name, notifier);
    return new Schedules(job, notifier);
  }

  private async find(name: string): Promise<RemoteJob> {
    return RemoteJob.find(this.backend, await this.catalog.read(name), name, this.onWarning);
  }
}

import { readInput, readingAt } from '../basics/input';
import { oneNamed, oneOf, refuseUnknownKeys } from '../basics/suggest';
import { HOUR, isoTime } from '../basics/time';
import { OUTCOMES, SKIP_REASONS } from '../core/outcome';
import { tickKey } from '../core/tick';
import { type OutcomeReport, reportOutcome } from '../report/outcome-report';
import { type Action, hasAction, readActions } from '../store/actions';
import { readActivity } from '../store/history';
import type { Table } from '../store/table';
import { parseOperator, parseTick, rangeOf } from './arguments';
import type { Backend } from './backend';
import { CachedCatalog } from './cached-catalog';
import { type DevMarker, findBackend, type Named } from './find-backend';
import { type ItemReport, readItems, readOpenItems } from './items';
import { type JobReport, readReport } from './job-report';
import { type LockReport, readLockReports } from './lock-report';
import type { HistoryOptions, LogOptions, OnetickClientOptions, Period, WaitOptions } from './options';
import { type Caller, RemoteJob } from './remote-job';
import { type KeyReport, readKeyReport } from './schedule-report';
import { readStatus, type StatusReport } from './status';
import type { AnyJobs, NameIn, OutcomeOf } from './types';

export type ActionReport = Omit<Action, 'at'> & { at: string };

/** The half of the client that changes nothing. */
export class JobReader<Jobs extends object = AnyJobs> {
  protected caller: Caller;
  /** By table, since `dev` may start again, and each test has a kit of its own. */
  private readonly catalogs = new WeakMap<Table, CachedCatalog>();
  private readonly connect: () => Named<Table>;

  constructor(options?: OnetickClientOptions);
  /** @internal The test kit and the simulator bring a table and a clock of their own. */
  constructor(options: OnetickClientOptions, backend: Backend<Table>);
  constructor(options: OnetickClientOptions = {}, backend?: Backend<Table>) {
    readingAt('OnetickClient', () =>
      refuseUnknownKeys(options, ['table', 'clientConfig', 'operator', 'onWarning']),
    );
    const { operator, onWarning = () => {} } = options;
    const named: Named<Table> | undefined = backend && Object.assign(backend, { name: options.table ?? '' });
    this.connect = named ? () => named : findBackend(options);
    this.caller = {
      onWarning,
      operator: operator === undefined ? operator : readInput('operator', operator, parseOperator),
    };
  }

  /** @internal For one of the page's requests. It shares this client's connections. */
  as(caller: Caller): this {
    return Object.assign(Object.create(this), { caller });
  }

  get table(): string {
    return this.connect().name;
  }

  /** @internal The `onetick dev` that it speaks to, if any. */
  get dev(): DevMarker | undefined {
    return this.connect().dev;
  }

  private get backend(): Backend<Table> {
    return this.connect();
  }

  protected get catalog(): CachedCatalog {
    const { backend, catalogs } = this;
    const catalog = catalogs.get(backend.table) ?? new CachedCatalog(backend);
    catalogs.set(backend.table, catalog);
    return catalog;
  }

  /** Of every job, or of one. */
  async status(job?: NameIn<Jobs>): Promise<StatusReport> {
    const report = await readStatus(this.backend.table, job);
    if (job === undefined) return report;
    return { ...report, jobs: [readInput('Job', job, () => oneNamed(job, report.jobs, (each) => each.job))] };
  }

  /** One job's status and the store's time. It also knows a job that is no longer deployed. */
  async job(name: NameIn<Jobs>): Promise<JobReport & { now: string; removed: boolean }> {
    const job = await this.find(name);
    const { state, now } = await job.read();
    return {
      ...(await readReport(this.backend.table, job.entry, state, now, job.catalog)),
      now: isoTime(now.at),
      removed: job.entry.removed === true,
    };
  }

  /** Resolves to a tick's outcome, once it has one. A run that failed is an outcome, not a rejection. */
  async wait<Name extends NameIn<Jobs>>(
    name: Name,
    tick: string,
    { signal, onProgress }: WaitOptions = {},
  ): Promise<OutcomeOf<Jobs[Name]>> {
    const job = await this.find(name);
    const key = tickKey(readInput('The tick', tick, parseTick));
    for (;;) {
      const [outcome] = await job.poll([key], signal);
      if (outcome) return reportOutcome(outcome) as OutcomeOf<Jobs[Name]>;
      const run = onProgress && (await this.job(name)).run;
      if (run?.tick === key && run.items) onProgress?.(run.items);
    }
  }

  /** Newest tick first. */
  async history<Name extends NameIn<Jobs>>(
    job: Name,
    { outcomes, limit = 50, ...period }: HistoryOptions = {},
  ): Promise<OutcomeOf<Jobs[Name]>[]> {
    const kinds = outcomes?.map((word) =>
      readInput('outcomes', word, () => oneOf(word, [...OUTCOMES, ...SKIP_REASONS])),
    );
    const found: OutcomeOf<Jobs[Name]>[] = [];
    for await (const each of limit > 0 ? this.outcomes(job, period) : []) {
      if (kinds && !kinds.some((kind) => kind === each.outcome || kind === each.reason)) continue;
      if (found.push(each) >= limit) break;
    }
    return found;
  }

  /** All of a period's history, newest tick first. It is read as you iterate. */
  async *outcomes<Name extends NameIn<Jobs>>(
    name: Name,
    period: Period = {},
  ): AsyncIterable<OutcomeOf<Jobs[Name]>> {
    const range = rangeOf(period);
    const job = await this.find(name);
    for await (const outcome of job.history((await job.read()).state, range))
      yield reportOutcome(outcome) as OutcomeOf<Jobs[Name]>;
  }

  /** The outcomes that were due, running or ended in a period, a backfill of last week included. It may give a few more. */
  async activity(name: NameIn<Jobs>, period: Required<Period>): Promise<OutcomeReport[]> {
    const found: OutcomeReport[] = [];
    for await (const outcome of this.eachOfActivity(name, period)) found.push(outcome);
    return found;
  }

  /** @internal The same, for the page, which keeps only some. */
  async *eachOfActivity(name: string, period: Required<Period>): AsyncIterable<OutcomeReport> {
    const { from = 0, to = Date.now() } = rangeOf(period);
    const job = await this.find(name);
    const { state } = await job.read();
    for await (const outcome of readActivity(this.backend.table, job.storedName, state, {
      from,
      to,
    }))
      yield reportOutcome(outcome);
  }

  /** What people have asked of a job, newest first. */
  async actions(name: NameIn<Jobs>, { limit = 50 } = {}): Promise<ActionReport[]> {
    const found: ActionReport[] = [];
    for await (const action of readActions(this.backend.table, (await this.find(name)).storedName))
      if (found.push({ ...action, at: isoTime(action.at) }) >= limit) break;
    // The page's rows are stored in the order of its questions, and a question may stay open for a while.
    return found.sort((a, b) => Date.parse(b.at) - Date.parse(a.at));
  }

  /** The items of a run that fanned out, or with no tick, the job's open items. They are read as you iterate. */
  async *items(name: NameIn<Jobs>, tick?: string): AsyncIterable<ItemReport> {
    const source = await (await this.find(name)).itemSource();
    yield* tick === undefined
      ? readOpenItems(source)
      : readItems(source, tickKey(readInput('The tick', tick, parseTick)));
  }

  /** @internal For the page. It takes a key or its id. */
  async lookUp(name: string, key: string): Promise<KeyReport | undefined> {
    return readKeyReport(await this.find(name), key);
  }

  /** @internal Whether the page's request with this id has been carried out. */
  async hasDone(name: string, requestId: string): Promise<boolean> {
    return hasAction(this.backend.table, (await this.find(name)).settings, requestId);
  }

  /** A job's log events, oldest first. */
  async *logs(
    name: NameIn<Jobs>,
    { from, to, tick, key, follow }: LogOptions = {},
  ): AsyncIterable<{ time: string; message: string }> {
    const { readLogs } = await import('./logs.js');
    const query = {
      from: rangeOf({ from }).from ?? Date.now() - HOUR,
      to: rangeOf({ to }).to,
      tick: tick === undefined ? tick : readInput('The tick', tick, parseTick),
      key,
      follow,
    };
    for await (const { timestamp = 0, message = '' } of readLogs(await this.find(name), query))
      yield { time: new Date(timestamp).toISOString(), message };
  }

  locks(): Promise<{ now: string; locks: LockReport[] }> {
    return readLockReports(this.backend.table);
  }

  protected async find(name: string): Promise<RemoteJob> {
    const { backend } = this;
    if (await backend.adopt?.(name)) this.catalogs.delete(backend.table);
    return RemoteJob.find(backend, await this.catalog.read(name), name, this.caller);
  }
}

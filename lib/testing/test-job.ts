import { readInput } from '../basics/input';
import { oneOf } from '../basics/suggest';
import { type Duration, parseDuration } from '../basics/time';
import type { ClientCall } from '../client/backend';
import { OnetickClient } from '../client/client';
import type { Forgotten } from '../client/forget';
import { type ItemReport, type ItemSource, readItems, readOpenItems } from '../client/items';
import type { DismissOptions, KeysOrGroup, RedoOptions } from '../client/options';
import { isRedo, planDismissal, planRedo } from '../client/redo';
import type { ItemKey, ScheduleOptions } from '../client/schedule-input';
import type { ScheduleReport } from '../client/schedule-report';
import type { GroupRemoval, ScheduleResult } from '../client/schedules';
import type { ScheduleResultOf } from '../client/types';
import { type Health, healthOf } from '../core/health';
import { acquireLock } from '../core/lock';
import type { Job, Window } from '../job/context';
import type { JobClass } from '../job/decorator';
import { inputJson } from '../job/input';
import { parseLockName } from '../job/lock-name';
import { impliedBy, methodsOf } from '../job/methods';
import type { JobSettings } from '../job/options';
import { DEFAULT_HISTORY_RETENTION_MS, resolveOptions } from '../job/settings';
import type { InputOf, ItemOf, ResultOf } from '../job/types';
import type { AlertMessage } from '../report/alert-text';
import type { LogLine } from '../report/journal';
import { LockStore } from '../store/lock-store';
import { Harness } from './harness';
import { pickDeclaration, type TestJobOptions, timeOf } from './test-options';
import type { TestOutcome } from './test-outcome';
import { type OpenRun, Ticker } from './ticker';

const DEFAULT_START = '2027-01-01T00:00:00Z';
const STANDINGS = { succeeded: 'done', running: 'pending', failed: 'stuck', declined: 'declined' } as const;

/** Puts a job class, or an instance made with fakes, under the production wrapper on a manual clock. */
export function testJob<Tested extends InstanceType<JobClass>>(
  job: (new (...args: never[]) => Tested) | Tested,
  options: TestJobOptions = {},
): JobTester<Tested> {
  return new JobTester(job, options);
}

export class JobTester<Tested = unknown> {
  /** For code that is handed a client. Any `new OnetickClient()` uses this kit too. */
  readonly client: OnetickClient;
  private readonly settings: JobSettings;

  private readonly harness: Harness;
  private readonly ticker: Ticker;

  constructor(job: JobClass | InstanceType<JobClass>, options: TestJobOptions) {
    const { now = DEFAULT_START, detectMissed = false, patience = '3s', middleware, ...overrides } = options;
    const type = typeof job === 'function' ? job : job.constructor;
    const declaration = pickDeclaration(type, overrides.name);
    const startAt = timeOf(now);
    const layers = [impliedBy(methodsOf(type)), declaration.options, overrides];
    this.settings = resolveOptions(layers, DEFAULT_HISTORY_RETENTION_MS, startAt).settings;
    this.harness = new Harness({
      settings: this.settings,
      construct: () => (typeof job === 'function' ? new job() : job) as Job,
      now: startAt,
      patienceMs: readInput('patience', patience, parseDuration),
      detectMissed,
      middleware,
    });
    this.ticker = new Ticker(this.harness, this.settings);
    this.client = new OnetickClient({ table: this.harness.backend.name }, this.harness.backend);
  }

  get now(): Date {
    return new Date(this.harness.time.now);
  }

  /** In the order in which they were recorded. */
  get outcomes(): TestOutcome[] {
    return [...this.ticker.outcomesByTick().values()];
  }

  /** Those that are done: of the runs that succeeded or worked through their items, and had no input of their own. */
  get windows(): Window[] {
    return this.outcomes.flatMap(({ outcome, window, partial, items, repeated }) => [
      ...(repeated ? [repeated] : []),
      ...((outcome === 'succeeded' || items) && !partial && window ? [window] : []),
    ]);
  }

  get health(): Health {
    const { now } = this.harness.time;
    return healthOf(this.harness.state, this.settings, { earliest: now, latest: now, at: now });
  }

  /** The messages that `notify` would send. */
  get alerts(): AlertMessage[] {
    return this.harness.lines.flatMap(({ event, message, text }) =>
      event === 'alert' ? { subject: message, text: String(text) } : [],
    );
  }

  /** The calls of `schedule`, `unschedule` and `run` that were made for other jobs. Those jobs do not run. */
  get calls(): ClientCall[] {
    return this.harness.backend.calls;
  }

  /** What the job wrote with `ctx.log`. */
  get logs(): LogLine[] {
    return this.harness.lines.filter(({ event }) => event === 'log');
  }

  /**
   * Delivers the next tick, or the given one: again, or late. Follows it through continuations and
   * retries, and resolves to its outcome, or to `undefined` while it waits behind an open run.
   */
  async tick(at: Date | string = this.ticker.nextDue()): Promise<TestOutcome | undefined> {
    return this.ticker.tick(timeOf(at));
  }

  /** As `tick`, but the run stays open. */
  async start(at: Date | string = this.ticker.nextDue()): Promise<OpenRun> {
    return this.ticker.start(timeOf(at));
  }

  /** As `onetick run` does. */
  async runNow(options: { input?: InputOf<Tested> } & RedoOptions = {}): Promise<TestOutcome | undefined> {
    const { input, ...redo } = options;
    return this.ticker.request(
      isRedo(redo)
        ? { redo: await planRedo(this.source(), redo) }
        : { input: readInput('input', input, inputJson) },
    );
  }

  /** As the client does. An item that is due is followed to its outcome. For a later one, `advance` the clock. */
  async schedule(options: ScheduleOptions<ItemOf<Tested>>): Promise<ScheduleResultOf<Tested>> {
    const result = await this.client.schedule(this.settings.name, options as ScheduleOptions);
    await this.harness.drain();
    return { ...result, ...(await this.schedules(result.key))[0] } as ScheduleResultOf<Tested>;
  }

  unschedule(key: ItemKey): Promise<ScheduleResult>;
  unschedule(all: { group: ItemKey }): Promise<GroupRemoval>;
  unschedule(key: ItemKey | { group: ItemKey }): Promise<unknown> {
    return this.client.unschedule(this.settings.name, key as ItemKey);
  }

  /** The keys that are pending, or a group's, or else these, with their latest outcomes. */
  schedules(
    ...keys: ItemKey[] | [{ group: ItemKey }]
  ): Promise<ScheduleReport<ItemOf<Tested>, ResultOf<Tested, 'each'>>[]>;
  schedules(...keys: ItemKey[] | [{ group: ItemKey }]): Promise<ScheduleReport[]> {
    const [first = {}] = keys;
    const options = typeof first === 'object' ? first : { keys: keys as ItemKey[] };
    return collect(this.client.schedules(this.settings.name, options));
  }

  async forget(options: KeysOrGroup): Promise<Forgotten> {
    const forgotten = await this.client.forget(this.settings.name, options);
    await this.harness.drain();
    return forgotten;
  }

  /** As `onetick dismiss` does. */
  async dismiss(options: DismissOptions): Promise<TestOutcome | undefined> {
    return this.ticker.request({ redo: await planDismissal(this.source(), options, this.harness.time.now) });
  }

  /** The items of the latest run that fanned out. */
  async items(): Promise<ItemReport[]> {
    const latest = [...this.ticker.outcomesByTick()].findLast(([, { items }]) => items);
    return latest ? collect(readItems(this.source(), latest[0])) : [];
  }

  /** The items that are open, of all runs. */
  async openItems(): Promise<ItemReport[]> {
    return collect(readOpenItems(this.source()));
  }

  /**
   * Says how a job in this one's `after` stands from now on, and where its window ends. Until you do, it has succeeded
   * and holds no time back.
   */
  async setDependency(name: string, state: keyof typeof STANDINGS, windowEnd?: Date | string): Promise<void> {
    const job = readInput('The dependency', name, () => oneOf(name, this.settings.after ?? []));
    const why = readInput('The state', state, () => oneOf(state, Object.keys(STANDINGS) as (typeof state)[]));
    const byDefault = why === 'declined' ? 0 : undefined;
    const doneUntil = windowEnd === undefined ? byDefault : timeOf(windowEnd);
    this.harness.dependencies.set(job, { job, is: STANDINGS[why], why, doneUntil });
    await this.harness.judgeDependencies();
    await this.harness.drain();
  }

  /** As `onetick resume` does, such as after `pauseOnFailure`. */
  async resume(): Promise<void> {
    await this.harness.apply({ type: 'resume' });
    await this.harness.drain();
  }

  /** Lets time pass. It delivers no ticks. */
  async advance(duration: Duration): Promise<void> {
    await this.harness.advanceTo(this.later(duration));
  }

  /** For a fake to await inside `run`: the work that it stands for takes this long. */
  async elapse(duration: Duration): Promise<void> {
    await this.harness.time.runUntil(this.later(duration));
  }

  /** Holds a named lock as another host would, for this long. */
  async holdLock(name: string, duration: Duration = '1d'): Promise<void> {
    const lock = new LockStore(this.harness.table, this.harness.time, readInput('Lock', name, parseLockName));
    const lifetimeMs = this.later(duration) - this.harness.time.now;
    const request = { owner: 'test', party: { host: 'another-host', pid: 1 }, lifetimeMs, record: false };
    await lock.apply((state, now) => acquireLock(state, now, request));
  }

  private later(duration: Duration): number {
    return this.harness.time.now + readInput('The duration', duration, parseDuration);
  }

  private source(): ItemSource {
    const { table, time: clock, state } = this.harness;
    return { table, clock, state, settings: this.settings };
  }
}

async function collect<Item>(items: AsyncIterable<Item>): Promise<Item[]> {
  const found: Item[] = [];
  for await (const item of items) found.push(item);
  return found;
}

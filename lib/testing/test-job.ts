import { type Duration, parseDuration } from '../basics/duration';
import { InputError } from '../basics/errors';
import { readInput } from '../basics/input';
import { oneOf } from '../basics/suggest';
import { floorTo, isoTime, MINUTE, SECOND } from '../basics/time';
import type { ClientCall } from '../client/backend';
import { OnetickClient } from '../client/client';
import type { Forgotten } from '../client/forget';
import { type ItemReport, type ItemSource, readItems, readOpenItems } from '../client/items';
import { manualTick } from '../client/operations';
import type { DismissOptions, KeysOrGroup, RedoOptions } from '../client/options';
import { isRedo, planDismissal, planRedo } from '../client/redo';
import type { ItemKey, ScheduleOptions } from '../client/schedule-input';
import type { ScheduleReport } from '../client/schedule-report';
import type { GroupRemoval, ScheduleResult } from '../client/schedules';
import type { ScheduleResultOf } from '../client/types';
import { type Health, healthOf } from '../core/health';
import { acquireLock } from '../core/lock';
import { tickMessage } from '../core/messages';
import type { Outcome } from '../core/outcome';
import { settledAt, type Tick, tickKey } from '../core/tick';
import type { Job, Window } from '../job/context';
import type { JobClass } from '../job/decorator';
import { inputJson } from '../job/input';
import { parseLockName } from '../job/lock-name';
import { impliedBy, methodsOf } from '../job/methods';
import { type JobSettings, storedName } from '../job/options';
import { DEFAULT_HISTORY_RETENTION_MS, resolveOptions } from '../job/settings';
import type { InputOf, ItemOf, ResultOf } from '../job/types';
import type { AlertMessage } from '../report/alert-text';
import type { LogLine } from '../report/journal';
import { type Delivery, Timetable } from '../schedule/timetable';
import { fromRow, historyKey } from '../store/format';
import { LockStore } from '../store/lock-store';
import type { Row } from '../store/table';
import { Harness } from './harness';
import type { HeldCall } from './job-calls';
import { endingsOf, type OpenRun } from './open-run';
import { pickDeclaration, type TestJobOptions, timeOf } from './test-options';
import { type TestOutcome, toOutcome } from './test-outcome';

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
  private readonly timetable: Timetable;
  private readonly harness: Harness;
  private newest: number;

  constructor(job: JobClass | InstanceType<JobClass>, options: TestJobOptions) {
    const {
      now = '2027-01-01T00:00:00Z',
      detectMissed = false,
      patience = '3s',
      middleware,
      ...overrides
    } = options;
    const type = typeof job === 'function' ? job : job.constructor;
    const declaration = pickDeclaration(type, overrides.name);
    this.newest = timeOf(now);
    this.settings = resolveOptions(
      [impliedBy(methodsOf(type)), declaration.options, overrides],
      DEFAULT_HISTORY_RETENTION_MS,
      this.newest,
    ).settings;
    this.timetable = Timetable.of(this.settings);
    this.harness = new Harness({
      settings: this.settings,
      construct: () => (typeof job === 'function' ? new job() : job) as Job,
      now: this.newest,
      patienceMs: readInput('patience', patience, parseDuration),
      detectMissed,
      middleware,
    });
    this.client = new OnetickClient({ table: this.harness.backend.name }, this.harness.backend);
  }

  get now(): Date {
    return new Date(this.harness.time.now);
  }

  /** In the order in which they were recorded. */
  get outcomes(): TestOutcome[] {
    return [...this.outcomesByTick().values()];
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
  async tick(at: Date | string = this.nextDue()): Promise<TestOutcome | undefined> {
    return this.outcomeOf(await this.deliver(timeOf(at)));
  }

  /** As `tick`, but the run stays open. */
  async start(at: Date | string = this.nextDue()): Promise<OpenRun> {
    let call: HeldCall | undefined;
    await this.settle(timeOf(at));
    this.harness.calls.onCall = (held) => {
      call = held;
    };
    const key = await this.deliver(timeOf(at));
    await this.harness.drain();
    this.harness.calls.onCall = undefined;
    if (!call)
      throw new InputError(
        `The tick ${key} started no run: the job is busy, or has had that tick. Use tick() for such a one.`,
      );
    return this.openRun(call, tickKey(this.harness.state.run?.tick as Tick));
  }

  /** As `onetick run` does. */
  async runNow({
    input,
    ...redo
  }: { input?: InputOf<Tested> } & RedoOptions = {}): Promise<TestOutcome | undefined> {
    return this.request(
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
    return this.request({ redo: await planDismissal(this.source(), options, this.harness.time.now) });
  }

  /** The items of the latest run that fanned out. */
  async items(): Promise<ItemReport[]> {
    const latest = [...this.outcomesByTick()].findLast(([, { items }]) => items);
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
    const doneUntil = windowEnd === undefined ? (why === 'declined' ? 0 : undefined) : timeOf(windowEnd);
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

  private async request(work: Pick<Tick, 'input' | 'redo'>): Promise<TestOutcome | undefined> {
    const tick = manualTick(this.harness.time.now, this.harness.time, work);
    await this.harness.apply({ type: 'request', ticks: [tick] });
    if (this.settings.after) await this.harness.judgeDependencies();
    return this.outcomeOf(tickKey(tick));
  }

  private openRun(call: HeldCall, key: string): OpenRun {
    const { settleMs } = this.settings;
    const overlap = async (): Promise<TestOutcome | undefined> => {
      const [due, now] = [timeOf(this.nextDue()), this.harness.time.now];
      const fits = due + settleMs - now < call.context.remainingMs();
      return this.outcomeOf(await (fits ? this.deliver(due) : this.deliver(now + SECOND - settleMs, 'rate')));
    };
    return { overlap, ...endingsOf(this.harness, call, key, () => this.outcomeOf(key)) };
  }

  private async deliver(
    at: number,
    kind: Delivery['kind'] = this.timetable.drifting || this.timetable.hasSeconds ? 'rate' : 'cron',
  ): Promise<string> {
    await this.settle(at);
    this.newest = Math.max(this.newest, at);
    const message = tickMessage(storedName(this.settings), isoTime(at), kind);
    await this.harness.deliver(message);
    return tickKey({ at: message.kind === 'cron' ? floorTo(at, MINUTE) : at });
  }

  /** Scheduler may be this late, so the tick need not be kept waiting. */
  private settle(at: number): Promise<void> {
    return this.harness.advanceTo(Math.max(at, settledAt({ at }, this.settings)));
  }

  private async outcomeOf(key: string): Promise<TestOutcome | undefined> {
    await this.harness.drain();
    return this.outcomesByTick().get(key);
  }

  private outcomesByTick(): Map<string, TestOutcome> {
    const { lines, state, table } = this.harness;
    const stored = (key: string): Outcome =>
      state.outbox.find(({ tick }) => tick === key) ??
      fromRow(table.peek(historyKey(storedName(this.settings), key)) as Row);
    const keys = lines.flatMap(({ event, tick }) => (event === 'outcome' && tick) || []);
    return new Map(keys.map((key) => [key, toOutcome(stored(key))]));
  }

  private nextDue(): Date {
    const { name, schedule, settleMs } = this.settings;
    if (schedule === '') throw new InputError(`Job '${name}' has no schedule. Use runNow().`);
    const after = Math.max(this.newest, this.harness.time.now - settleMs - 1);
    const at = this.timetable.next(after, this.newest);
    if (at === undefined) throw new InputError(`${schedule} has no tick after ${isoTime(after)}.`);
    return new Date(at);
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

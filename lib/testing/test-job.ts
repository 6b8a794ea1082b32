import { type Duration, parseDuration } from '../basics/duration';
import { InputError } from '../basics/errors';
import { readInput } from '../basics/input';
import { oneNamed, oneOf } from '../basics/suggest';
import { floorTo, isoTime, MINUTE, SECOND } from '../basics/time';
import { type ItemReport, type ItemSource, readItems, readOpenItems } from '../client/items';
import { manualTick } from '../client/operations';
import { type DismissOptions, isRedo, planDismissal, planRedo, type RedoOptions } from '../client/redo';
import type { Health } from '../core/health';
import { healthOf } from '../core/health';
import { acquireLock } from '../core/lock';
import { tickMessage, wakeMessage } from '../core/messages';
import type { Outcome } from '../core/outcome';
import { settledAt } from '../core/queue';
import { type Tick, tickKey } from '../core/tick';
import type { Job, JobContext, Middleware, Window } from '../job/context';
import type { Declaration } from '../job/decorator';
import { declarationsOf, type JobClass } from '../job/decorator';
import { inputJson } from '../job/input';
import { parseLockName } from '../job/lock-name';
import { type JobOptions, type JobSettings, storedName } from '../job/options';
import { DEFAULT_HISTORY_RETENTION_MS, resolveOptions } from '../job/settings';
import type { AlertMessage } from '../report/alert-text';
import type { LogLine } from '../report/journal';
import type { Delivery } from '../schedule/timetable';
import { Timetable } from '../schedule/timetable';
import { fromItem, historyKey } from '../store/format';
import { JobItem } from '../store/job-item';
import { LockItem } from '../store/lock-item';
import type { Item } from '../store/table';
import { type HeldCall, Rig } from './rig';
import { type TestOutcome, toOutcome } from './test-outcome';

export interface TestJobOptions extends Partial<JobOptions> {
  /** Which job, if the class has several. */
  name?: string;
  /** The default export of your middleware's module. */
  middleware?: Middleware;
  /**
   * Where the clock starts.
   * @default '2027-01-01T00:00:00Z'
   */
  now?: Date | string;
  /**
   * Have the sweeper notice due ticks that the test does not deliver.
   * @default false
   */
  detectMissed?: boolean;
  /**
   * The real time that a call of `run` may take before it is taken to hang, and is timed out.
   * @default '3s'
   */
  patience?: Duration;
}

const STANDINGS = { succeeded: 'done', running: 'pending', failed: 'stuck', declined: 'declined' } as const;

/** A run that keeps its lease until the test says how it ends. Each ending resolves to the tick's outcome. */
export interface OpenRun {
  readonly context: JobContext;
  /** Delivers another tick meanwhile: the next one, or an extra one if this run would time out before that. */
  overlap(): Promise<TestOutcome | undefined>;
  finish(): Promise<TestOutcome | undefined>;
  timeOut(): Promise<TestOutcome | undefined>;
  cancel(): Promise<TestOutcome | undefined>;
  /** Lets `run` do all its work, then kills the process before the outcome is recorded. */
  crash(): Promise<TestOutcome | undefined>;
}

/** Puts a job class, or an instance made with fakes, under the production wrapper on a manual clock. */
export function testJob(job: JobClass | InstanceType<JobClass>, options: TestJobOptions = {}): JobTester {
  return new JobTester(job, options);
}

export class JobTester {
  private readonly settings: JobSettings;
  private readonly timetable: Timetable;
  private readonly rig: Rig;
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
      [declaration.options, overrides],
      DEFAULT_HISTORY_RETENTION_MS,
      this.newest,
    ).settings;
    this.timetable = Timetable.of(this.settings);
    this.rig = new Rig({
      settings: this.settings,
      construct: () => (typeof job === 'function' ? new job() : job) as Job,
      now: this.newest,
      patienceMs: readInput('patience', patience, parseDuration),
      detectMissed,
      middleware,
    });
  }

  get now(): Date {
    return new Date(this.rig.time.now);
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
    const { now } = this.rig.time;
    return healthOf(this.rig.state, this.settings, { earliest: now, latest: now, at: now });
  }

  /** The messages that `notify` would send. */
  get alerts(): AlertMessage[] {
    return this.rig.lines.flatMap(({ event, message, text }) =>
      event === 'alert' ? { subject: message, text: String(text) } : [],
    );
  }

  /** What the job wrote with `ctx.log`. */
  get logs(): LogLine[] {
    return this.rig.lines.filter(({ event }) => event === 'log');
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
    this.rig.onCall = (held) => {
      call = held;
    };
    const key = await this.deliver(timeOf(at));
    await this.rig.drain();
    this.rig.onCall = undefined;
    if (!call)
      throw new InputError(
        `The tick ${key} started no run: the job is busy, or has had that tick. Use tick() for such a one.`,
      );
    return this.openRun(call, tickKey(this.rig.state.run?.tick as Tick));
  }

  /** As `onetick run` does. */
  async runNow({ input, ...redo }: { input?: unknown } & RedoOptions = {}): Promise<TestOutcome | undefined> {
    return this.request(
      isRedo(redo)
        ? { redo: await planRedo(this.source(), redo) }
        : { input: readInput('input', input, inputJson) },
    );
  }

  /** As `onetick dismiss` does. */
  async dismiss(options: DismissOptions): Promise<TestOutcome | undefined> {
    return this.request({ redo: await planDismissal(this.source(), options) });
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
    this.rig.dependencies.set(job, { job, is: STANDINGS[why], why, doneUntil });
    await this.rig.judgeDependencies();
    await this.rig.drain();
  }

  /** As `onetick resume` does, such as after `pauseOnFailure`. */
  async resume(): Promise<void> {
    await this.item().apply(() => ({ type: 'resume' }));
    await this.rig.drain();
  }

  /** Lets time pass. It delivers no ticks. */
  async advance(duration: Duration): Promise<void> {
    await this.rig.advanceTo(this.later(duration));
  }

  /** For a fake to await inside `run`: the work that it stands for takes this long. */
  async elapse(duration: Duration): Promise<void> {
    await this.rig.time.runUntil(this.later(duration));
  }

  /** Has another host hold a named lock for this long. */
  async holdLock(name: string, duration: Duration = '1d'): Promise<void> {
    const lock = new LockItem(this.rig.table, this.rig.time, readInput('Lock', name, parseLockName));
    const lifetimeMs = this.later(duration) - this.rig.time.now;
    const request = { owner: 'test', party: { host: 'another-host', pid: 1 }, lifetimeMs, record: false };
    await lock.apply((state, now) => acquireLock(state, now, request));
  }

  private async request(work: Pick<Tick, 'input' | 'redo'>): Promise<TestOutcome | undefined> {
    const tick = manualTick(this.rig.time.now, this.rig.time, work);
    const { state } = await this.item().apply(() => ({ type: 'request', ticks: [tick] }));
    if (this.settings.after) await this.rig.judgeDependencies();
    await this.rig.deliver(wakeMessage(storedName(this.settings), state.fence));
    return this.outcomeOf(tickKey(tick));
  }

  private openRun({ process, context, returned, release }: HeldCall, key: string): OpenRun {
    const { rig } = this;
    const { settleMs } = this.settings;
    const ending = (end: () => unknown) => async (): Promise<TestOutcome | undefined> => {
      await end();
      return this.outcomeOf(key);
    };
    const untilAborted = async (): Promise<void> => {
      while (process.isAlive && !context.signal.aborted)
        await rig.advanceTo(rig.time.nextTimerAt ?? process.deadline);
    };
    return {
      context,
      overlap: async () => {
        const due = timeOf(this.nextDue());
        const fits = due + settleMs - rig.time.now < context.remainingMs();
        return this.outcomeOf(
          await (fits ? this.deliver(due) : this.deliver(rig.time.now + SECOND - settleMs, 'rate')),
        );
      },
      finish: ending(release),
      timeOut: ending(untilAborted),
      cancel: ending(() =>
        this.item()
          .apply(() => ({ type: 'cancel', ticks: [key] }))
          .then(untilAborted),
      ),
      crash: ending(() => returned().then(() => process.end(new Error('Crashed')))),
    };
  }

  private async deliver(
    at: number,
    kind: Delivery['kind'] = this.timetable.drifting ? 'rate' : 'cron',
  ): Promise<string> {
    await this.settle(at);
    this.newest = Math.max(this.newest, at);
    const message = tickMessage(storedName(this.settings), isoTime(at), kind);
    await this.rig.deliver(message);
    return tickKey({ at: message.kind === 'cron' ? floorTo(at, MINUTE) : at });
  }

  /** Scheduler may be this late, so the tick need not be kept waiting. */
  private settle(at: number): Promise<void> {
    return this.rig.advanceTo(Math.max(at, settledAt({ at }, this.settings)));
  }

  private async outcomeOf(key: string): Promise<TestOutcome | undefined> {
    await this.rig.drain();
    return this.outcomesByTick().get(key);
  }

  private outcomesByTick(): Map<string, TestOutcome> {
    const { lines, state, table } = this.rig;
    const stored = (key: string): Outcome =>
      state.outbox.find(({ tick }) => tick === key) ??
      fromItem(table.peek(historyKey(storedName(this.settings), key)) as Item);
    const keys = lines.flatMap(({ event, tick }) => (event === 'outcome' && tick) || []);
    return new Map(keys.map((key) => [key, toOutcome(stored(key))]));
  }

  private nextDue(): Date {
    const { name, schedule, settleMs } = this.settings;
    if (schedule === '') throw new InputError(`Job '${name}' has no schedule. Use runNow().`);
    const after = Math.max(this.newest, this.rig.time.now - settleMs - 1);
    const at = this.timetable.next(after, this.newest);
    if (at === undefined) throw new InputError(`${schedule} has no tick after ${isoTime(after)}.`);
    return new Date(at);
  }

  private later(duration: Duration): number {
    return this.rig.time.now + readInput('The duration', duration, parseDuration);
  }

  private source(): ItemSource {
    const { table, time: clock, state } = this.rig;
    return { table, clock, state, settings: this.settings };
  }

  private item(): JobItem {
    return new JobItem(this.rig.table, this.rig.time, this.settings);
  }
}

async function collect(items: AsyncIterable<ItemReport>): Promise<ItemReport[]> {
  const found: ItemReport[] = [];
  for await (const item of items) found.push(item);
  return found;
}

function pickDeclaration(type: { name: string }, name: string | undefined): Declaration {
  const declarations = declarationsOf(type);
  const [only] = declarations;
  if (!only) throw new InputError(`${type.name} is not a job. Decorate it with @job({ name, schedule }).`);
  if (declarations.length === 1) return only;
  const nameOf = ({ options }: Declaration): string => options.name;
  if (name !== undefined) return readInput('name', name, () => oneNamed(name, declarations, nameOf));
  throw new InputError(
    `${type.name} has several jobs. Pass { name }, with one of: ${declarations.map(nameOf).join(', ')}.`,
  );
}

function timeOf(time: Date | string): number {
  return readInput('The time', time, () => {
    // Without an offset, a test would depend on the zone of the machine that runs it.
    const at =
      typeof time !== 'string' || /Z$|[+-]\d\d:\d\d$/i.test(time) ? new Date(time).getTime() : Number.NaN;
    if (Number.isNaN(at))
      throw new InputError(`give a Date, or a time with its offset, such as '2027-01-01T09:00:00Z'.`);
    return at;
  });
}

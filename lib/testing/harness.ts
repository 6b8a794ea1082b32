import type { Invoke } from '../aws/invoke';
import { floorTo, MINUTE } from '../basics/time';
import type { JobEvent } from '../core/events';
import { DISPATCH_EVERY_MS, itemsStartAt } from '../core/items/dispatch';
import type { KeyState } from '../core/items/key';
import { sweepMessage } from '../core/messages';
import { type JobState, openTicks } from '../core/state';
import { type Dependency, tickKey, waitsForJobs } from '../core/tick';
import { inProcessExecutor } from '../executors/in-process';
import { type JobSettings, storedName } from '../job/options';
import { functionTimeoutMs } from '../job/timeouts';
import type { FifoSource } from '../local/fifo-source';
import { Journal, type LogLine } from '../report/journal';
import { logText } from '../report/serialise';
import { timeOfDue } from '../store/due-index';
import { jobKey } from '../store/format';
import { JobStore, jobStateOf } from '../store/job-store';
import { handleSweep, SWEEPER_TIMEOUT_MS } from '../sweeper/sweeper';
import { handleTimerEvent } from '../sweeper/timer';
import type { Host } from '../wrapper/host';
import { Interpreter } from '../wrapper/interpreter';
import { handleJobEvent } from '../wrapper/wrapper';
import { type CallOptions, JobCalls } from './job-calls';
import { KitBackend } from './kit-backend';
import { MemoryTable } from './memory-table';
import {
  invoke,
  invokeAsync,
  queueFor,
  timerHost,
  type VirtualFunction,
  type VirtualProcess,
} from './virtual-lambda';
import { VirtualTime } from './virtual-time';

const NAMESPACE = 'test';
const TIMER = 'onetick_timer';
const SWEEPER = 'onetick_sweeper';

interface HarnessOptions extends CallOptions {
  settings: JobSettings;
  now: number;
  detectMissed: boolean;
}

/** The production wrapper and sweeper around one job, with a table in memory and a virtual clock. */
export class Harness {
  readonly time: VirtualTime;
  readonly table: MemoryTable;
  readonly lines: LogLine[] = [];
  /** How the jobs in its `after` stand. One that is not here is done. */
  readonly dependencies = new Map<string, Dependency>();
  readonly calls: JobCalls;
  readonly backend: KitBackend;
  private readonly queue: FifoSource;
  private readonly firstSweep: Promise<unknown>;
  /** `drain` waits for the scheduled items that were due when it began, and for no later ones. */
  private drainsUntil = 0;

  constructor(private readonly options: HarnessOptions) {
    this.time = new VirtualTime(options.now);
    this.table = new MemoryTable(this.time, () => this.time.now);
    const { settings } = options;
    this.backend = new KitBackend(settings, this.table, this.time, this.invoke, () => this.firstSweep);
    this.calls = new JobCalls(options, (code) => this.backend.run(code));
    this.queue = queueFor(
      this.time,
      () => settings,
      () => this.jobFunction(),
    );
    this.firstSweep = this.sweep().ended;
  }

  get state(): JobState {
    return jobStateOf(this.table.peek(jobKey(storedName(this.options.settings))));
  }

  async deliver(event: object): Promise<void> {
    void invokeAsync(this.time, () => this.jobFunction(), event);
    await this.runUntil(this.time.now);
  }

  /** The sweeper runs each minute, unless it could have nothing to do. */
  async advanceTo(until: number): Promise<void> {
    do {
      const { detectMissed, settings } = this.options;
      const isBusy =
        detectMissed ||
        openTicks(this.state).length > 0 ||
        this.state.health.told ||
        this.hasItemsBy(this.time.now);
      // A scheduled item that is further off than a dispatch looks ahead needs a sweep to find it.
      const stepMs = isBusy ? MINUTE : DISPATCH_EVERY_MS;
      const at = floorTo(this.time.now, MINUTE) + stepMs;
      await this.runUntil(isBusy || settings.fanOut ? Math.min(at, until) : until);
      if (at <= until && (isBusy || this.hasItemsBy(at + stepMs))) this.sweep();
    } while (this.time.now < until);
    await this.runUntil(until);
  }

  /** Lets time pass until every tick has its outcome, or a run is held. */
  async drain(): Promise<void> {
    this.drainsUntil = this.time.now;
    await this.runUntil(this.time.now);
    while (this.hasWork() && !this.calls.isHolding) {
      const { now, nextTimerAt = Number.POSITIVE_INFINITY } = this.time;
      await this.advanceTo(Math.min(nextTimerAt, floorTo(now, MINUTE) + MINUTE));
    }
    // A test should not have to wait for the next sweep to see an alert.
    if (!this.state.health.alerts) return;
    this.sweep();
    await this.runUntil(this.time.now);
  }

  /** Tells the job how its dependencies stand, as the sweeper would if it had them. */
  async judgeDependencies(): Promise<void> {
    const { settings } = this.options;
    const dependencies = (settings.after ?? []).map(
      (job): Dependency => this.dependencies.get(job) ?? { job, is: 'done' },
    );
    const verdicts = this.state.waiting.map((tick) => ({ tick: tickKey(tick), dependencies }));
    await this.apply({ type: 'after', verdicts });
  }

  /** As the sweeper or an operator does. */
  async apply(event: JobEvent): Promise<void> {
    const { table, time: clock } = this;
    const { settings } = this.options;
    await new Interpreter(new JobStore(table, clock, settings), {
      table,
      clock,
      invoke: this.invoke,
      functionName: settings.name,
      sweeperName: SWEEPER,
      journal: new Journal((line) => this.emit(line), NAMESPACE, 'sweeper'),
      onFault: () => {},
    }).apply(() => event);
  }

  /** Only the test can end a wait for another job. */
  private hasWork(): boolean {
    const { state } = this;
    const isWaiting = state.waiting.some(({ pending }) => pending);
    const open = openTicks(state).filter(
      (tick) => !(isWaiting && state.waiting.includes(tick) && waitsForJobs(tick, this.options.settings)),
    );
    const isHeld = itemsStartAt(state, this.options.settings) > this.time.now;
    return (
      open.length > 0 ||
      state.scheduled?.recountAt !== undefined ||
      (!isHeld && this.hasItemsBy(this.drainsUntil, true))
    );
  }

  /** Whether a scheduled key is due by then. */
  private hasItemsBy(at: number, orBegun = false): boolean {
    return this.table.peekDue().some((row) => {
      const { plan, current, toFile } = (this.table.peek(row) as unknown as KeyState).scheduled ?? {};
      if (!plan && !current && !toFile) return !orBegun && row.sk === 'group' && timeOfDue(row) <= at;
      return orBegun ? (current?.tick.at ?? plan?.at ?? 0) <= at : timeOfDue(row) <= at;
    });
  }

  private emit(line: object): void {
    this.lines.push(JSON.parse(logText(line)));
  }

  private runUntil(until: number): Promise<void> {
    return this.time.runUntil(until, () => this.calls.idle());
  }

  private sweep(message?: object): VirtualProcess {
    const { settings, detectMissed } = this.options;
    if (settings.after) void this.judgeDependencies();
    const manifest = { id: 'test', jobs: [{ settings, functionName: settings.name }] };
    const deployment = {
      manifest,
      namespace: NAMESPACE,
      logGroup: 'test',
      functionName: SWEEPER,
      timerName: TIMER,
      outlets: { flags: '--stack test', channels: [] },
      service: () => Promise.reject(new Error('The test kit runs no work elsewhere.')),
    };
    const handle: VirtualFunction['handle'] = (event, process) =>
      handleSweep(event, deployment, this.hostFor(process), process);
    return invoke(
      this.time,
      { timeoutMs: SWEEPER_TIMEOUT_MS, handle },
      message ?? { ...sweepMessage(manifest.id), compareSchedules: detectMissed },
    );
  }

  private jobFunction(): VirtualFunction {
    const { settings } = this.options;
    return {
      timeoutMs: functionTimeoutMs(settings),
      handle: (event, process) => {
        const { name, memoryMb } = settings;
        const job = this.calls.jobFor(process);
        const executor = inProcessExecutor(async () => job, process.clock);
        Object.assign(process.lambda, {
          functionName: name,
          functionVersion: '$LATEST',
          invokedFunctionArn: `arn:aws:lambda:us-east-1:123456789012:function:${name}`,
          memoryLimitInMB: String(memoryMb),
          logGroupName: NAMESPACE,
          logStreamName: NAMESPACE,
        });
        const names = { namespace: NAMESPACE, functionName: name, sweeperName: SWEEPER, timerName: TIMER };
        const deployed = { ...names, settings, executor, isTest: true, queue: this.queue };
        return handleJobEvent(event, deployed, this.hostFor(process), process);
      },
    };
  }

  private hostFor(process: VirtualProcess): Host {
    return process.host({ table: this.table, emit: (line) => this.emit(line), invoke: this.invoke });
  }

  /** Through a timer, so that the sender finishes first. */
  private readonly invoke: Invoke = async (_, message) => {
    const { time } = this;
    if (message.type === 'timer') await handleTimerEvent(message, timerHost(time, this.invoke));
    else if (message.type === 'nudge' || message.job === storedName(this.options.settings))
      time.after(0, () =>
        message.type === 'nudge' ? this.sweep(message) : invokeAsync(time, () => this.jobFunction(), message),
      );
  };
}

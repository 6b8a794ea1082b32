import { InputError } from '../basics/errors';
import { floorTo, isoTime, MINUTE, SECOND } from '../basics/time';
import { manualTick } from '../client/operations';
import { tickMessage } from '../core/messages';
import type { Outcome } from '../core/outcome';
import { settledAt, type Tick, tickKey } from '../core/tick';
import type { JobContext } from '../job/context';
import { type JobSettings, storedName } from '../job/options';
import { type Delivery, Timetable } from '../schedule/timetable';
import { fromRow, historyKey } from '../store/format';
import type { Row } from '../store/table';
import type { Harness } from './harness';
import type { HeldCall } from './job-calls';
import { type TestOutcome, toOutcome } from './test-outcome';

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

/** Delivers a job's ticks, as Scheduler or an operator would, and follows each to its outcome. */
export class Ticker {
  private readonly timetable: Timetable;
  /** The latest tick that has been delivered, or else the start of the test. */
  private newest: number;

  constructor(
    private readonly harness: Harness,
    private readonly settings: JobSettings,
  ) {
    this.timetable = Timetable.of(settings);
    this.newest = harness.time.now;
  }

  async tick(at: number): Promise<TestOutcome | undefined> {
    return this.outcomeOf(await this.deliver(at));
  }

  async start(at: number): Promise<OpenRun> {
    const { harness } = this;
    let call: HeldCall | undefined;
    await this.settle(at);
    harness.calls.onCall = (held) => {
      call = held;
    };
    const key = await this.deliver(at);
    await harness.drain();
    harness.calls.onCall = undefined;
    if (!call)
      throw new InputError(
        `The tick ${key} started no run: the job is busy, or has had that tick. Use tick() for such a one.`,
      );
    return this.openRun(call, tickKey(harness.state.run?.tick as Tick));
  }

  async request(work: Pick<Tick, 'input' | 'redo'>): Promise<TestOutcome | undefined> {
    const tick = manualTick(this.harness.time.now, this.harness.time, work);
    await this.harness.apply({ type: 'request', ticks: [tick] });
    if (this.settings.after) await this.harness.judgeDependencies();
    return this.outcomeOf(tickKey(tick));
  }

  outcomesByTick(): Map<string, TestOutcome> {
    const { lines, state, table } = this.harness;
    const stored = (key: string): Outcome =>
      state.outbox.find(({ tick }) => tick === key) ??
      fromRow(table.peek(historyKey(storedName(this.settings), key)) as Row);
    const keys = lines.flatMap(({ event, tick }) => (event === 'outcome' && tick) || []);
    return new Map(keys.map((key) => [key, toOutcome(stored(key))]));
  }

  nextDue(): Date {
    const { name, schedule, settleMs } = this.settings;
    if (schedule === '') throw new InputError(`Job '${name}' has no schedule. Use runNow().`);
    const after = Math.max(this.newest, this.harness.time.now - settleMs - 1);
    const at = this.timetable.next(after, this.newest);
    if (at === undefined) throw new InputError(`${schedule} has no tick after ${isoTime(after)}.`);
    return new Date(at);
  }

  private openRun({ process, context, returned, release }: HeldCall, key: string): OpenRun {
    const { harness } = this;
    const { settleMs } = this.settings;
    const ending = (end: () => unknown) => async (): Promise<TestOutcome | undefined> => {
      await end();
      return this.outcomeOf(key);
    };
    const untilAborted = async (): Promise<void> => {
      while (process.isAlive && !context.signal.aborted)
        await harness.advanceTo(harness.time.nextTimerAt ?? process.deadline);
    };
    return {
      context,
      overlap: async () => {
        const [due, now] = [this.nextDue().getTime(), harness.time.now];
        const fits = due + settleMs - now < context.remainingMs();
        return fits ? this.tick(due) : this.outcomeOf(await this.deliver(now + SECOND - settleMs, 'rate'));
      },
      finish: ending(release),
      timeOut: ending(untilAborted),
      cancel: ending(() => harness.apply({ type: 'cancel', ticks: [key] }).then(untilAborted)),
      crash: ending(() => returned().then(() => process.end(new Error('Crashed')))),
    };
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

  /** Moves the clock to when the tick has settled. Scheduler may deliver it that late, and then it starts at once. */
  private settle(at: number): Promise<void> {
    return this.harness.advanceTo(Math.max(at, settledAt({ at }, this.settings)));
  }

  private async outcomeOf(key: string): Promise<TestOutcome | undefined> {
    await this.harness.drain();
    return this.outcomesByTick().get(key);
  }
}

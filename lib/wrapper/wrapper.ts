import { SECOND } from '../basics/time';
import type { Effect } from '../core/effects';
import { effectOf } from '../core/effects';
import type { JobEvent } from '../core/events';
import type { LeaseRequest, StoreTime } from '../core/lease';
import { parseJobMessage } from '../core/messages';
import type { LaunchAway } from '../core/state';
import { tickKey } from '../core/tick';
import { storedName } from '../job/options';
import { leaveLock } from '../locks/job-locks';
import type { Nudge } from '../locks/lock-wait';
import { nudgeBy } from '../locks/lock-wait';
import type { Entry } from '../report/journal';
import { faultEntry, Journal } from '../report/journal';
import { JobItem } from '../store/job-item';
import type { QueueReply } from './fan-out/records';
import { handleRecords } from './fan-out/records';
import type { Host, Invocation } from './host';
import type { JobFunction } from './job-function';
import type { Watch } from './remote';
import { setTimer } from './timer';
import { Turn } from './turn';
import { watchWork } from './watch';

/** Enough to send a wake-up before the deadline. */
const WAKE_RESERVE_MS = 1.5 * SECOND;

/** Handles one event sent to a job's function. If the store cannot be reached it throws, and no job code runs. */
export async function handleJobEvent(
  event: unknown,
  job: JobFunction,
  host: Host,
  invocation: Invocation,
): Promise<QueueReply | undefined> {
  const { Records } = Object(event);
  if (Array.isArray(Records) && Records[0]?.eventSource === 'aws:sqs')
    return handleRecords(Records, job, host, invocation);
  await new Wrapper(job, host, invocation).handle(event);
  return undefined;
}

/** It has the store decide, and carries out the effects. It holds no rule of its own. */
class Wrapper {
  private readonly item: JobItem;
  private readonly journal: Journal;
  private readonly owner: string;
  /** Not `settings.timeoutMs`: the function's timeout may have been changed by hand. */
  private readonly fullTimeMs: number;
  private hops = 0;
  /** Store time, less the monotonic time. */
  private clockOffsetMs = 0;
  /** Of the last decision. */
  private storeTime?: StoreTime;

  constructor(
    private readonly job: JobFunction,
    private readonly host: Host,
    private readonly invocation: Invocation,
  ) {
    this.item = new JobItem(host.table, host.clock, job.settings);
    this.journal = new Journal(host.emit, job.namespace, 'job');
    this.fullTimeMs = invocation.remainingMs();
    this.owner = host.clock.token() + host.clock.token();
  }

  async handle(event: unknown): Promise<void> {
    const message = parseJobMessage(event, storedName(this.job.settings));
    if (message.type === 'wake') this.hops = message.hops;
    this.job.executor.prepare();
    try {
      let effects = await this.apply(() => ({ ...message, offer: this.offer() }));
      const start = effectOf(effects, 'start');
      if (start) effects = await this.execute(start);
      const watch = effectOf(effects, 'watch');
      if (watch)
        effects = [
          ...(await this.watch(watch, message.type === 'wake' && message.workEnded === true)),
          ...effects,
        ];
      const wake = effectOf(effects, 'wake');
      if (wake) await this.wake(wake);
      const timer = effectOf(effects, 'timer');
      if (timer) await setTimer(this.host, this.job.sweeperName, timer.message).catch(this.leaveToSweeper);
    } finally {
      await this.item.idle();
    }
  }

  /** An invocation that has used up much of its time leaves the work to a fresh one. */
  private offer(): LeaseRequest | undefined {
    const lifetimeMs = this.invocation.remainingMs();
    return lifetimeMs > this.fullTimeMs / 2 ? { owner: this.owner, lifetimeMs } : undefined;
  }

  private async execute(start: Effect & { type: 'start' }): Promise<Effect[]> {
    const { job, host, invocation, item, hops } = this;
    const turn = new Turn({
      job,
      host,
      invocation,
      item,
      start,
      nudge: this.nudge,
      now: () => this.now(),
      write: (entry) => this.write(entry),
    });
    const { result, survived } = await turn.take();
    const finishing = this.apply(() => ({
      type: 'finish',
      grant: start.grant,
      result,
      survived,
      usage: turn.usage,
      lockFence: turn.locks.ownFence,
      hops,
    }));
    // Only the loss of the sandbox will end what could not be killed.
    if (survived) return finishing.then(host.exit, host.exit);
    const effects = await finishing;
    const release = effectOf(effects, 'release');
    if (release) await turn.locks.releaseAll(release.continues);
    return effects;
  }

  private async watch(watch: Watch, expectsEnd: boolean): Promise<Effect[]> {
    const { job, host, invocation, hops, nudge } = this;
    const { run, fence } = watch;
    const sighting = await watchWork(watch, {
      job,
      host,
      invocation,
      hops,
      nudge,
      expectsEnd,
      now: this.storeTime as StoreTime,
    });
    const { arn, givenUp } = sighting.away ?? {};
    const news = givenUp?.error ?? (arn !== (watch.away as LaunchAway).arn && arn && `running as ${arn}`);
    if (news)
      this.write({
        level: givenUp ? 'warn' : 'info',
        event: 'launch',
        message: news,
        tick: tickKey(run.tick),
      });
    if (sighting.fault)
      this.write({ ...faultEntry('see to the work', sighting.fault), tick: tickKey(run.tick) });
    return this.apply(() => ({ type: 'watched', fence, hops, ...sighting }));
  }

  /** It waits until the work is due, or has the next invocation wait. */
  private async wake({ inMs, message }: Effect & { type: 'wake' }): Promise<void> {
    if (inMs > 0)
      await this.host.clock.sleep(Math.min(inMs, this.invocation.remainingMs() - WAKE_RESERVE_MS));
    await this.host.invoke(this.job.functionName, message).catch(this.leaveToSweeper);
  }

  private readonly leaveToSweeper = (error: unknown): void =>
    this.write(faultEntry('wake the job, which the next sweep will do instead', error));

  private async apply(event: () => JobEvent): Promise<Effect[]> {
    const applied = await this.item.apply(event);
    this.storeTime = applied.now;
    this.clockOffsetMs = applied.now.at - this.host.clock.monotonicMs();
    this.journal.report(this.job.settings, applied);
    const leave = effectOf(applied.effects, 'leave');
    if (leave) {
      await leaveLock(this.host, storedName(this.job.settings), leave, this.nudge).catch((error) =>
        this.write(faultEntry('let go of a lock', error)),
      );
    }
    const nudge = effectOf(applied.effects, 'nudge');
    if (nudge) await this.host.invoke(this.job.sweeperName, nudge.message).catch(this.leaveToSweeper);
    return applied.effects;
  }

  private get nudge(): Nudge {
    return nudgeBy(this.host.invoke, this.hops + 1);
  }

  private now(): number {
    return Math.round(this.host.clock.monotonicMs() + this.clockOffsetMs);
  }

  private write(entry: Entry): void {
    this.journal.write(this.now(), { ...entry, job: this.job.settings.name });
  }
}

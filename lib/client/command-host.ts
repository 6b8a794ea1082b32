// A host's part in a job made by `addCommand`. It delivers the tick in Scheduler's place, and runs the command if no other host does.

import { mayPass } from '../aws/connections';
import type { Clock } from '../basics/clock';
import { InputError, messageOf, StoreError } from '../basics/errors';
import { formatDuration, isoTime, MINUTE, SECOND } from '../basics/time';
import { holdsCommand, openCommand } from '../core/command';
import { isPaused } from '../core/health';
import type { Grant } from '../core/lease';
import { EARLY_MS } from '../core/limits';
import { tickMessage } from '../core/messages';
import type { CommandEnd } from '../core/outcome';
import { failed } from '../core/retry';
import type { Result, Run } from '../core/run-state';
import { findInState } from '../core/state';
import { settledAt, type Tick, tickKey, tickLabel } from '../core/tick';
import type { Briefing } from '../executors/launch/briefing';
import { Renewal } from '../locks/renewal';
import { describeOutcome } from '../report/wording';
import { Timetable } from '../schedule/timetable';
import { lookUpRows } from '../store/history';
import type { Applied } from '../store/job-store';
import { manualTick, refuseIfSuspended } from './operations';
import type { RemoteJob } from './remote-job';

const FIRST_POLL_MS = 25;
const MAX_POLL_MS = 2 * SECOND;
const RESEND_MS = 10 * SECOND;
/** A host bears with a store or a function that does not answer for this long at least, and until the next tick is due. */
const OUTAGE_MS = 5 * MINUTE;

export interface HostOptions {
  host: string;
  /** Of the command. */
  digest?: string;
  leaseMs: number;
  /** When it was started, by the host's clock, which cron goes by too, and by the monotonic one. */
  started: { at: number; ms: number };
  /** Asks for a manual run, in place of the current tick. */
  isManual?: boolean;
  /** Ends any wait. */
  signal?: AbortSignal;
  /** `stop` aborts if the run is cancelled or replaced. The command must be dead by the lease's `stopByMs`. */
  execute(briefing: Briefing, lease: Renewal, stop: AbortSignal): Promise<Result>;
  /** Hears what the host is doing, or why it runs nothing. */
  tell(text: string): void;
  /** Hears that it runs nothing since another command has had the tick. */
  warn(text: string): void;
}

/** What a host knows of its wait for one tick. The times are monotonic. */
interface Wait {
  sentMs: number;
  /** When the tick was last known to be in hand. */
  heardMs: number;
  /** This host has run an attempt at it, and stays for any more. */
  isOwn: boolean;
  said: string;
}

/** No further look can mend it. */
class FinalFault extends StoreError {}

export class CommandHost {
  private readonly owner: string;
  /** The monotonic time until which its tick is the job's latest. */
  private ownUntilMs = 0;

  constructor(
    private readonly job: RemoteJob,
    private readonly options: HostOptions,
  ) {
    const { name, runsOn } = job.settings;
    if (runsOn !== 'command')
      throw new InputError(
        `Job '${name}' is not a command, or under dev it has a localCommand. Declare it with addCommand, or use \`onetick run ${name}\`.`,
      );
    job.requireDeployed();
    this.owner = job.backend.clock.token() + job.backend.clock.token();
  }

  /** Resolves once this host has nothing more to do for its tick. */
  async serve(seen: Pick<Applied, 'state' | 'now'>): Promise<void> {
    const { clock } = this.job.backend;
    const { signal } = this.options;
    const tick = await this.chooseTick(seen);
    if (!tick) return;
    const wait: Wait = { sentMs: -Infinity, heardMs: clock.monotonicMs(), isOwn: false, said: '' };
    for (let pauseMs = FIRST_POLL_MS; ; pauseMs = Math.min(1.2 * pauseMs, MAX_POLL_MS)) {
      signal?.throwIfAborted();
      const step = await this.step(tick, wait).catch((error) => {
        const isLasting = !mayPass(error) || this.isOutOfTime(wait.heardMs);
        if (isLasting || error instanceof FinalFault) throw error;
      });
      if (step === 'done') return;
      if (step === 'moved') pauseMs = FIRST_POLL_MS;
      await clock.sleep(pauseMs, signal);
    }
  }

  private isOutOfTime(heardMs: number): boolean {
    return this.job.backend.clock.monotonicMs() > Math.max(heardMs + OUTAGE_MS, this.ownUntilMs);
  }

  private async chooseTick({ state, now }: Pick<Applied, 'state' | 'now'>): Promise<Tick | undefined> {
    const { job, options } = this;
    const { name, schedule, enabled, maxDelayMs } = job.settings;
    if (options.isManual) {
      refuseIfSuspended(name, state.hold?.formerly);
      const tick = manualTick(now.earliest, job.backend.clock, {});
      await job.apply({ type: 'request', ticks: [tick] });
      return tick;
    }
    if (schedule === '')
      throw new InputError(`Job '${name}' has no schedule, and so no current tick. Add --now.`);
    const nowMs = job.backend.clock.monotonicMs();
    const startedAt = now.latest - (nowMs - options.started.ms);
    // A host whose clock is fast is started before its tick, and waits for it.
    const timetable = Timetable.of(job.settings);
    const at = timetable.previous(Math.max(startedAt + EARLY_MS, options.started.at + SECOND));
    if (options.started.at - startedAt > MINUTE)
      options.warn(
        `this host's clock is ${formatDuration(options.started.at - startedAt)} fast. Set it right.`,
      );
    if (enabled && at !== undefined && now.earliest - at <= maxDelayMs) {
      this.ownUntilMs = nowMs + Math.min(timetable.next(at) ?? Infinity, at + maxDelayMs) - now.at;
      return { at, trigger: 'schedule' };
    }
    options.tell(
      `${name} ${enabled ? 'has no tick within its maxDelay' : 'is disabled'}. To run it anyway, add --now.`,
    );
    return undefined;
  }

  /** One look at the job, and what follows from it. */
  private async step(tick: Tick, wait: Wait): Promise<'done' | 'moved' | undefined> {
    const { job, options } = this;
    const { clock, table, invoke } = job.backend;
    const key = tickKey(tick);
    const tell = (text: string): void => {
      if (text !== wait.said) options.tell(`tick ${tickLabel(key)} of ${job.settings.name} ${text}`);
      wait.said = text;
    };
    const { state, now } = await job.read();
    const { run } = state;
    const command = openCommand(state);
    const isThisTick = run !== undefined && tickKey(run.tick) === key;
    // It may be an earlier tick's, whose own host has died. A lost reply may have left it this host's already.
    if (run?.phase.name === 'awaiting' && command && (command.holder?.owner ?? this.owner) === this.owner) {
      const result = await this.take(state.fence, JSON.parse(command.briefing));
      wait.isOwn ||= isThisTick && result !== undefined;
      wait.heardMs = clock.monotonicMs();
      return result && isThisTick && !this.hasMoreToDo(run, result) ? 'done' : 'moved';
    }
    if (isThisTick && command?.holder && !wait.isOwn) {
      tell(`is running on ${command.holder.host}.`);
      this.compare(command.holder);
      return 'done';
    }
    if (findInState(state, tick) === 'open') {
      wait.heardMs = clock.monotonicMs();
      const settlesInMs =
        state.settling.some(({ at }) => at === tick.at) && settledAt(tick, job.settings) - now.at;
      if (settlesInMs && settlesInMs > 0) return clock.sleep(settlesInMs, options.signal).then(() => 'moved');
      if (!isThisTick && (run || isPaused(state, now) || state.waiting.some(({ pending }) => pending)))
        tell('is waiting for its turn.');
      return undefined;
    }
    const outcomes = [...state.outbox, ...(await lookUpRows(table, job.storedName, [key]))];
    const outcome = outcomes.find((each) => each.tick === key);
    if (outcome && (tick.id || wait.isOwn || outcome.outcome !== 'missed')) {
      if (!wait.isOwn) tell(`has ended, and is not run here: ${describeOutcome(outcome)}`);
      this.compare(outcome.command);
      return 'done';
    }
    // The sweeper has checked that time and recorded no tick, so the job did not exist then, or had another schedule.
    if (!outcome && !tick.id && tick.at <= job.entry.checkedThrough - MINUTE) {
      options.warn(
        `not run: ${job.settings.name} was deployed after its latest due time, ${tickLabel(key)}. To run it now, add --now.`,
      );
      return 'done';
    }
    if (tick.id || this.isOutOfTime(wait.heardMs))
      throw new FinalFault(
        `${job.place} has not taken the tick ${tickLabel(key)}, so nothing ran. See \`onetick status\`.`,
      );
    if (tick.at > now.latest || clock.monotonicMs() - wait.sentMs < RESEND_MS) return undefined;
    await invoke(job.entry.functionName, tickMessage(job.storedName, isoTime(tick.at), 'cron'));
    wait.sentMs = clock.monotonicMs();
    return 'moved';
  }

  private compare({ host, digest }: Partial<CommandEnd> = {}): void {
    if (digest === undefined || digest === this.options.digest) return;
    this.options.warn(
      `not run: ${host} took this tick of ${this.job.settings.name} for another command. If both are to run, give each a job.`,
    );
  }

  /** A retry, or the run's own window after one that it has repeated. */
  private hasMoreToDo({ attempt, repeats }: Run, result: Result): boolean {
    if (result.kind === 'succeeded') return repeats !== undefined;
    return result.kind === 'failed' && result.retryable && attempt <= this.job.settings.retries;
  }

  /** Resolves to the command's result, or to `undefined` if another host was first. */
  private async take(fence: number, briefing: Briefing): Promise<Result | undefined> {
    const { job, options, owner } = this;
    const { clock } = job.backend;
    const { host, digest, leaseMs } = options;
    const grant = { owner, fence };
    const stop = new AbortController();
    const renew = async (): Promise<number | 'lost'> => {
      const askedMs = clock.monotonicMs();
      const { state } = await job.apply({
        type: 'take',
        fence,
        host,
        digest,
        lease: { owner, lifetimeMs: leaseMs },
      });
      if (state.run?.phase.name === 'stopping') stop.abort(state.run.phase.request.note);
      return holdsCommand(state, grant) ? askedMs : 'lost';
    };
    const grantedMs = await renew();
    if (grantedMs === 'lost') return undefined;
    const subject = `The lease of job '${job.settings.name}'`;
    const lease = new Renewal({ clock, subject, leaseMs, grantedMs, renew });
    const result = await options
      .execute(briefing, lease, stop.signal)
      .catch((error) => failed('failed', `The command could not be run: ${messageOf(error)}`));
    await lease.stop();
    await this.report(grant, result);
    return result;
  }

  /** The command has run, so a fault here must not lead to another look. */
  private async report(grant: Grant, result: Result): Promise<void> {
    const { clock } = this.job.backend;
    const endedMs = clock.monotonicMs();
    for (;;) {
      try {
        await this.job.apply({ type: 'report', grant, result });
        return;
      } catch (cause) {
        if (!mayPass(cause) || this.isOutOfTime(endedMs))
          throw new FinalFault(
            `${this.job.place}: the command has ended, but its outcome could not be stored, and will be recorded as crashed. ${messageOf(cause)}`,
          );
        await clock.sleep(SECOND);
      }
    }
  }
}

/** For what a host must read before it knows its tick. It tries for as long as the fault may pass, and `isCurrent`. */
export async function keepTrying<Value>(
  clock: Clock,
  { isCurrent, signal }: { isCurrent(): boolean; signal?: AbortSignal },
  work: () => Promise<Value>,
): Promise<Value> {
  for (let pauseMs = SECOND / 2; ; pauseMs = Math.min(2 * pauseMs, 30 * SECOND)) {
    try {
      return await work();
    } catch (error) {
      if (error instanceof InputError || !mayPass(error) || !isCurrent()) throw error;
      await clock.sleep(pauseMs * (0.5 + clock.random() / 2), signal);
      signal?.throwIfAborted();
    }
  }
}

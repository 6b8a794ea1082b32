import { SECOND } from '../basics/time';
import type { EffectOf } from '../core/events';
import { timerMessage } from '../core/messages';
import type { RunLock } from '../core/run-state';
import type { TickKey } from '../core/tick';
import { marginMsOf } from '../job/timeouts';
import { JobLocks } from '../locks/job-locks';
import { faultEntry, Journal, type LogEntry } from '../report/journal';
import { JobStore } from '../store/job-store';
import type { Host, Invocation, JobFunction } from './host';
import { type Actor, Interpreter } from './interpreter';

/** Lambda bills for sleep, so a longer wait costs more than a timer does. */
const OWN_WAIT_MS = 1.5 * SECOND;

/** What all the work of one invocation of a job's function shares. */
export class JobScope {
  readonly store: JobStore;
  readonly interpreter: Interpreter;
  private readonly journal: Journal;

  constructor(
    readonly job: JobFunction,
    readonly host: Host,
    readonly invocation: Invocation,
    work: Pick<Actor, 'start' | 'release' | 'watch' | 'dispatch' | 'recount'> = {},
  ) {
    const { settings, namespace, functionName, sweeperName } = job;
    this.store = new JobStore(host.table, host.clock, settings);
    this.journal = new Journal(host.emit, namespace, 'job');
    this.interpreter = new Interpreter(this.store, {
      ...host,
      ...work,
      functionName,
      sweeperName,
      journal: this.journal,
      wake: (effect) => this.wake(effect),
      onFault: (action, error) => this.reportFault(action, error),
    });
  }

  /** Store time, once the job's state has been read. */
  now(): number {
    return this.store.storeClock?.().at ?? Date.now();
  }

  /** The time that is left for the job's code. */
  workMs(): number {
    return this.invocation.remainingMs() - marginMsOf(this.job.settings);
  }

  async wake({ inMs, message }: Omit<EffectOf<'wake'>, 'type'>): Promise<void> {
    const { host, job, invocation } = this;
    if (inMs > Math.max(0, Math.min(OWN_WAIT_MS, invocation.remainingMs() / 2)))
      return host.invoke(job.timerName, timerMessage(job.functionName, inMs, message));
    if (inMs > 0) await host.clock.sleep(inMs);
    await host.invoke(job.functionName, message);
  }

  /** `runLock`: for an item, the job's `lock`, which its run holds. */
  locksFor(tick: TickKey, runLock?: RunLock): JobLocks {
    return new JobLocks({
      ...this.host,
      party: { job: this.job.settings.name, tick },
      runLock,
      sweeper: this.job.sweeperName,
      remainingMs: () => this.invocation.remainingMs(),
      onFault: (error) => this.reportFault('let go of a lock', error, { tick }),
    });
  }

  write(entry: LogEntry): void {
    this.journal.write(this.now(), { ...entry, job: this.job.settings.name });
  }

  reportFault(action: string, error: unknown, tags?: object): void {
    this.write({ ...faultEntry(action, error), ...tags });
  }
}

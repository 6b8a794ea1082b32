import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../basics/errors';
import type { CatalogEntry } from '../core/catalog';
import type { EffectOf, JobEvent } from '../core/events';
import type { WakeMessage } from '../core/messages';
import type { JobState } from '../core/state';
import type { Service } from '../executors/launch/service';
import type { JobSettings } from '../job/options';
import { type Applied, JobStore } from '../store/job-store';
import type { Snapshot } from '../store/revised-row';
import { Interpreter } from '../wrapper/interpreter';
import { watchWork } from '../wrapper/watch';
import { type Links, readVerdicts } from './dependencies';
import type { SweeperScope } from './deployment';

/** A job as the sweeper handles it. */
export class SweptJob {
  readonly settings: JobSettings;
  private readonly interpreter: Interpreter;
  /** Effects that failed. */
  private readonly faults: string[] = [];
  private woken?: WakeMessage;
  private watched?: Applied;

  constructor(
    private readonly scope: SweeperScope,
    { settings, functionName, removed }: Pick<CatalogEntry, 'settings' | 'functionName' | 'removed'>,
  ) {
    const { host, journal, deployment } = scope;
    this.settings = removed ? { ...settings, enabled: false } : settings;
    this.interpreter = new Interpreter(new JobStore(host.table, host.clock, this.settings), {
      ...host,
      journal,
      functionName: removed ? undefined : functionName,
      sweeperName: deployment.functionName,
      onFault: (action, error) => this.faults.push(`Could not ${action}: ${messageOf(error)}`),
      wake: async ({ message }) => {
        // Each event of a sweep finds the same work overdue.
        if (!isDeepStrictEqual(message, this.woken)) {
          this.woken = message;
          await host.invoke(functionName, message);
        }
      },
      watch: (effect, applied) => this.watchRemovedWork(effect, applied),
    });
  }

  async apply(event: JobEvent, fresh?: Snapshot<JobState>): Promise<Applied> {
    this.watched = undefined;
    const applied = await this.interpreter.apply(() => event, fresh);
    return this.watched ?? applied;
  }

  /** Tells the ticks that wait for other jobs how those stand. */
  async checkDependencies(find: Links['find'], applied: Applied): Promise<Applied> {
    const verdicts = await readVerdicts(this.scope.host.table, find, this.settings, applied);
    return verdicts ? this.apply({ type: 'after', verdicts }) : applied;
  }

  /** Waits for requests in flight, and resolves to why an effect failed, if one did. */
  async idle(): Promise<string | undefined> {
    await this.interpreter.idle();
    return this.faults.splice(0)[0];
  }

  /** A job that was removed has no function. So the sweeper keeps its lock, until its work is seen to have ended. */
  private async watchRemovedWork(watch: EffectOf<'watch'>, applied: Applied): Promise<void> {
    const { host, invocation, deployment } = this.scope;
    // The sweeper may look at such work, and may not stop it.
    const service = async (name: string): Promise<Service> => ({
      ...(await deployment.service(name)),
      stop: async () => {},
    });
    const job = { settings: this.settings, service };
    const observation = await watchWork(watch, { ...applied, job, host, invocation, expectsEnd: false });
    this.watched = await this.apply({ type: 'watched', fence: watch.fence, ...observation });
  }
}

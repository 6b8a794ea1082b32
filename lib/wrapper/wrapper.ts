import type { EffectOf } from '../core/events';
import type { LeaseRequest } from '../core/lease';
import { parseJobMessage } from '../core/messages';
import { tickKey } from '../core/tick';
import { storedName } from '../job/options';
import { type Applied, NotOwner } from '../store/job-store';
import type { Host, Invocation, JobFunction } from './host';
import { dispatch, recount } from './items/dispatcher';
import { serveMessages } from './items/serve-lane';
import { JobScope } from './job-scope';
import { RunInvocation } from './run-invocation';
import { watchWork } from './watch';

/** Handles one event sent to a job's function. If the store cannot be reached it throws, and no job code runs. */
export async function handleJobEvent(
  event: unknown,
  job: JobFunction,
  host: Host,
  invocation: Invocation,
): Promise<void> {
  await new Wrapper(job, host, invocation).handle(event);
}

/** Offers to take the lease, and does the work that a decision gives it. It holds no rule of its own. */
class Wrapper {
  private readonly scope: JobScope;
  private readonly owner: string;
  /** Not `settings.timeoutMs`: the function's timeout may have been changed by hand. */
  private readonly fullTimeMs: number;
  private current?: RunInvocation;
  private expectsEnd = false;

  constructor(job: JobFunction, host: Host, invocation: Invocation) {
    this.scope = new JobScope(job, host, invocation, {
      start: (effect) => this.start(effect),
      release: async ({ continues }) => this.current?.locks.releaseAll(continues),
      watch: (effect, applied) => this.watch(effect, applied),
      dispatch: (effect, applied) => dispatch(this.scope, effect, applied),
      recount: (effect) => recount(this.scope, effect),
    });
    this.fullTimeMs = invocation.remainingMs();
    this.owner = host.clock.token() + host.clock.token();
  }

  async handle(event: unknown): Promise<void> {
    const { job, interpreter } = this.scope;
    const { Records } = Object(event);
    try {
      if (Array.isArray(Records) && Records[0]?.eventSource === 'aws:sqs')
        return await serveMessages(this.scope, Records);
      const message = parseJobMessage(event, storedName(job.settings));
      this.expectsEnd = 'workEnded' in message;
      job.executor.prepare();
      await interpreter.apply(() => ({ ...message, offer: this.offer() }));
    } catch (error) {
      // A retry would be refused too. The sweeper tells people.
      if (!(error instanceof NotOwner)) throw error;
      this.scope.write({ level: 'error', event: 'fault', message: error.message });
    } finally {
      await interpreter.idle();
    }
  }

  /** An invocation that has used up much of its time leaves the work to a fresh one. */
  private offer(): LeaseRequest | undefined {
    const lifetimeMs = this.scope.invocation.remainingMs();
    return lifetimeMs > this.fullTimeMs / 2 ? { owner: this.owner, lifetimeMs } : undefined;
  }

  private async start(effect: EffectOf<'start'>): Promise<void> {
    const { interpreter, host } = this.scope;
    this.current = new RunInvocation(this.scope, effect);
    const { isKept: _, ...ending } = await this.current.execute();
    const { ownFence: lockFence } = this.current.locks;
    const finishing = interpreter.apply(() => ({
      type: 'finish',
      grant: effect.grant,
      lockFence,
      ...ending,
    }));
    // Only the loss of the sandbox will end what could not be killed.
    await (ending.survived ? finishing.then(host.exit, host.exit) : finishing);
  }

  private async watch(watch: EffectOf<'watch'>, applied: Applied): Promise<void> {
    const { scope, expectsEnd } = this;
    const { job, host, invocation } = scope;
    const { run, away, fence } = watch;
    const tick = tickKey(run.tick);
    const observation = await watchWork(watch, { ...applied, job, host, invocation, expectsEnd });
    const { arn, givenUp } = observation.away ?? {};
    const news = givenUp?.error ?? (arn && away.kind === 'launch' && arn !== away.arn && `running as ${arn}`);
    if (news) scope.write({ level: givenUp ? 'warn' : 'info', event: 'launch', message: news, tick });
    if (observation.fault) scope.reportFault('see to the work', observation.fault, { tick });
    await scope.interpreter.apply(() => ({ type: 'watched', fence, ...observation }));
  }
}

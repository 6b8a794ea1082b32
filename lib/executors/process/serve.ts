// Runs in the job's own process.

import { awaitFor, monotonicMs, systemClock } from '../../basics/clock';
import { rememberEnvironment, rememberSecret } from '../../basics/redact';
import { failed } from '../../core/retry';
import { joinNotes } from '../../core/run';
import type { Result } from '../../core/state';
import type { Job } from '../../job/context';
import { endProcess } from '../../process/group';
import type { Assignment, StopReason } from '../executor';
import { CLOSE_MS, JobCall, worseOf } from '../job-call';
import { bundlingAdvice } from './advice';
import { drain } from './drain';
import { Leftovers } from './leftovers';
import { killedWarning, namesOf, type Pending } from './pending';
import { GRACE_MS } from './protocol';
import { flushTraces, layerSpan } from './tracing';
import { WrapperLink } from './wrapper-link';

// Taken before a job can replace them.
const { setImmediate } = globalThis;
const race = Promise.race.bind(Promise);
const CUT_SHORT =
  'ctx.signal cut short some work that was not awaited. Await it, or catch its abort error if it is meant to end with the run.';
const STILL_GOING = 'work that it did not await was still going on when ctx.signal aborted';
const inSpan = layerSpan();
const nextTurn = (): Promise<void> => new Promise((resolve) => setImmediate(resolve));

/** Takes the wrapper's orders, one run at a time, for as long as each leaves this process clean. */
export function serveJob(load: () => Promise<Job>, { reusable }: { reusable: boolean }): void {
  let current: ServedCall | undefined;
  const link = new WrapperLink((order) => {
    if (order.type === 'stop') return current?.stop(order.reason);
    if (order.traceId) process.env._X_AMZN_TRACE_ID = order.traceId;
    else delete process.env._X_AMZN_TRACE_ID;
    Object.assign(process.env, order.assignment.secrets);
    for (const value of current ? [] : Object.values(order.assignment.secrets ?? {})) rememberSecret(value);
    current = new ServedCall(order.assignment, link, leftovers);
    void current.run(load, reusable);
  });
  link.captureOutput();
  rememberEnvironment(process.env);
  const leftovers = new Leftovers();
  // Loads what every run needs, while there is nothing else to do.
  new AbortController().abort();

  process.on('uncaughtException', (error) => current?.takeStray(error, 'Uncaught exception: '));
  process.on('unhandledRejection', (error) => current?.takeStray(error, 'Unhandled rejection: '));
  process.on('exit', (code) => current?.takeExit(code));
}

class ServedCall {
  private readonly call: JobCall;
  private readonly job: string;
  private result?: Result;
  private isAborting = false;
  private isOver = false;
  private onStray?: () => void;

  constructor(
    assignment: Assignment,
    private readonly link: WrapperLink,
    private readonly leftovers: Leftovers,
  ) {
    this.job = assignment.job;
    this.call = new JobCall(
      assignment,
      link.services,
      (line) => link.send({ type: 'log', ...line }),
      monotonicMs,
      bundlingAdvice,
    );
  }

  /** True while the run may yet succeed. */
  private get isSound(): boolean {
    return this.result?.kind !== 'failed' && !this.call.wasStopped;
  }

  async run(load: () => Promise<Job>, mayReuse: boolean): Promise<void> {
    const { call, link, leftovers } = this;
    const strayed = new Promise<void>((resolve) => {
      this.onStray = resolve;
    });
    const result = await race([inSpan(this.job, () => call.run(load)), strayed]);
    // Before the result, since the wrapper gives a run that has failed little time.
    if (!this.isSound || result?.kind === 'failed') await flushTraces();
    if (result) this.report(result);
    const waits = this.isSound;
    const early = waits ? await drain(link, leftovers, { isEarly: true, isOver: () => !this.isSound }) : [];
    if (waits && call.wasStopped) this.reportUnawaited(early);
    if (this.result && this.isSound && early?.some(({ kind }) => kind === 'maybe'))
      this.report({ ...this.result, note: joinNotes(this.result.note, STILL_GOING) });
    await this.aborting(() => call.abort());
    // After a stray error `run` is still going on, and `close` would pull its connections from under it.
    const closes = result !== undefined && call.hasClose;
    const isClosed = !closes || (await this.close());

    const wasSound = this.isSound;
    const graceEndMs = monotonicMs() + GRACE_MS;
    const pending = await drain(link, leftovers, {
      isOver: () => !this.isSound && monotonicMs() > graceEndMs,
    });
    if (wasSound && call.wasStopped) this.reportUnawaited(pending);
    const helpers = namesOf(pending?.filter(({ kind }) => kind === 'helper') ?? []);
    if (helpers.length > 0) this.warn(killedWarning(helpers));
    if (this.isSound) await flushTraces();
    // A socket is closed only at the end of the event loop's turn.
    if (leftovers.requests.dropIdleConnections()) await nextTurn().then(nextTurn);

    const reusable = mayReuse && this.isSound && !closes && pending === undefined && leftovers.isEmpty;
    this.isOver = true;
    link.send({
      type: 'quiet',
      pending: [...(isClosed ? [] : ['close()']), ...namesOf(pending ?? [])],
      reusable,
    });
    if (!reusable) exit();
  }

  stop(reason: StopReason): void {
    void this.aborting(() => this.call.stop(reason)).then(flushTraces);
  }

  /** An error that no code caught. */
  takeStray(error: unknown, prefix: string): void {
    if (this.isOver) exit();
    if (this.isAborting || this.call.isFromAbort(error)) {
      this.warn(CUT_SHORT);
      return;
    }
    this.report(this.call.failure(error, prefix));
    this.onStray?.();
  }

  /** The job has called `process.exit`, which may hang on a file operation. So the wrapper is told now. */
  takeExit(code: number): void {
    if (this.isOver) return;
    if (!this.result || code !== 0) {
      const message = `The job called process.exit(${code})${this.result ? '' : ' before run() had returned'}.`;
      this.link.send({ type: 'log', event: 'log', level: 'error', message, stack: new Error(message).stack });
      this.report(failed('crashed', message));
    }
    this.link.send({ type: 'quiet', pending: [], reusable: false });
  }

  /** Resolves to whether `close` ended in time. */
  private async close(): Promise<boolean> {
    const closing = this.call.close().then((failure) => {
      if (failure && !this.isOver) this.report(failure);
      return true;
    });
    return (await awaitFor(systemClock, CLOSE_MS, closing)) ?? false;
  }

  private report(result: Result): void {
    this.result = worseOf(this.result, result);
    const windDownMs = this.isSound ? undefined : (this.call.hasClose ? CLOSE_MS : 0) + GRACE_MS;
    this.link.send({ type: 'result', result: this.result, windDownMs });
  }

  private reportUnawaited(pending: Pending[] = []): void {
    const names = namesOf(pending.filter(({ kind }) => kind !== 'idle')).join(', ') || 'some work';
    const note = `it had returned without awaiting ${names}. Await that, or end it in close()`;
    this.report({ ...failed('timed-out', note), note });
  }

  private warn(warning: string): void {
    if (this.result && this.isSound && !this.result.warning) this.report({ ...this.result, warning });
  }

  /** Node tells of stray errors between two immediates. So those that follow this abort at once are its doing. */
  private async aborting(abort: () => void): Promise<void> {
    setImmediate(() => {
      this.isAborting = true;
      abort();
    });
    await nextTurn();
    this.isAborting = false;
  }
}

/** Lets `exit` listeners flush, as a logger's does, and skips the rest of Node's own exit. */
function exit(): never {
  process.on('exit', endProcess);
  process.exit();
}

import { relative } from 'node:path';
import { awaitFor, monotonicMs, systemClock } from '../../basics/clock';
import { causesOf, fieldOf } from '../../basics/error-text';
import { parseEntry } from '../../core/items/listing';
import { failed } from '../../core/retry';
import { joinNotes } from '../../core/run';
import type { Result } from '../../core/run-state';
import { tickKey } from '../../core/tick';
import type { Job } from '../../job/context';
import { endProcess } from '../../process/group';
import type { Assignment, JobLine, StopReason } from '../executor';
import { CLOSE_MS, JobCall, worseOf } from '../job-call';
import { drain } from './drain';
import type { Leftovers } from './leftovers';
import { GRACE_MS, killedWarning, namesOf, type Pending } from './protocol';
import { flushTraces, layerSpan } from './tracing';
import { OPEN_TRANSACTION } from './transactions';
import type { WrapperLink } from './wrapper-link';

// Taken before a job can replace them.
const { setImmediate } = globalThis;
const race = Promise.race.bind(Promise);
const CUT_SHORT =
  'ctx.signal cut short some work that was not awaited. Await it, or catch its abort error if it is meant to end with the run.';
const STILL_GOING = 'work that it did not await was still going on when ctx.signal aborted';
const inSpan = layerSpan();
const nextTurn = (): Promise<void> => new Promise((resolve) => setImmediate(resolve));

const MAX_HTTP_CONNECTIONS = 64;

/** The calls that one process serves in a row, for a worker's items. */
export interface Stretch {
  calls: number;
  /** Tells of an error in work that an earlier call left going. The process ends after the next call. */
  warning?: string;
}

/** One assignment, in the job's own process. */
export class ServedCall {
  isKept = false;
  private readonly call: JobCall;
  private result?: Result;
  private readonly startedMs = monotonicMs();
  private isAborting = false;
  private isOver = false;
  private onUncaught?: () => void;

  constructor(
    private readonly assignment: Assignment,
    private readonly link: WrapperLink,
    private readonly leftovers: Leftovers,
    private readonly stretch: Stretch,
  ) {
    stretch.calls++;
    leftovers.beginCall();
    this.call = new JobCall(
      assignment,
      link.services,
      (line) => link.send({ type: 'log', ...line, ...this.lateTags }),
      monotonicMs,
      bundlingAdvice,
    );
  }

  /** Tags for a line that this item's code writes after the wrapper has gone on to the next item. */
  get lateTags(): Pick<JobLine, 'tags'> | undefined {
    const { entry, tick, fence, attempt } = this.assignment;
    return this.isKept && entry
      ? { tags: { key: parseEntry(entry).key, fence, attempt, tick: tickKey(tick) } }
      : undefined;
  }

  private get maySucceed(): boolean {
    return this.result?.kind !== 'failed' && !this.call.wasStopped;
  }

  async run(load: () => Promise<Job>, mayReuse: boolean): Promise<void> {
    const { call, link, leftovers } = this;
    const { job, mode } = this.assignment;
    const uncaught = new Promise<void>((resolve) => {
      this.onUncaught = resolve;
    });
    const result = await race([
      mode === 'close' ? call.run(load) : inSpan(job, () => call.run(load)),
      uncaught,
    ]);
    if (mode === 'keep' && result && result.kind !== 'failed') {
      // Lets an unhandled rejection show.
      await nextTurn();
      if (!leftovers.mayHaveWork() && link.pending().length === 0 && this.keep(result)) return;
    }
    // Before the result, since the wrapper gives a run that has failed little time.
    if (!this.maySucceed || result?.kind === 'failed') await flushTraces();
    if (result) this.report(result);
    const waits = this.maySucceed;
    const early = waits
      ? await drain(link, leftovers, { isEarly: true, isOver: () => !this.maySucceed })
      : [];
    if (waits && call.wasStopped) this.reportUnawaited(early);
    const hasLoop = early?.some(({ kind }) => kind === 'maybe');
    if (this.result && this.maySucceed && hasLoop)
      this.report({ ...this.result, note: joinNotes(this.result.note, STILL_GOING) });
    await this.aborting(() => call.abort());
    if (mode === 'keep' && this.maySucceed && !hasLoop && (await this.waitToKeep(early))) return;
    if (this.stretch.warning) this.warn(this.stretch.warning);
    await this.end(result !== undefined, mayReuse);
  }

  /** A process or a thread that `close()` can end may serve the next item too, as a browser does. */
  private async waitToKeep(early: Pending[] = []): Promise<boolean> {
    const { hasClose } = this.call;
    const waits = early.some(({ kind }) => kind === 'soon' || (kind === 'helper' && !hasClose));
    const left = waits ? await drain(this.link, this.leftovers, { isOver: () => !this.maySucceed }) : early;
    const hasHelper = !hasClose && left?.some(({ kind }) => kind === 'helper');
    return !hasHelper && this.keep(this.result as Result);
  }

  /** Says whether the process is fit for another item. If so, that ends this call. */
  private keep(result: Result): boolean {
    const { requests } = this.leftovers;
    if (!this.maySucceed || this.stretch.warning || requests.hasLeaked(this.startedMs)) return false;
    // The next item's writes would join it, and be lost with it.
    if (requests.openTransactions().length > 0) return false;
    if (requests.httpCount > MAX_HTTP_CONNECTIONS) requests.dropIdleConnections();
    this.isKept = true;
    this.isOver = true;
    this.call.abort();
    this.link.send({ type: 'kept', result });
    return true;
  }

  private async end(hasReturned: boolean, mayReuse: boolean): Promise<void> {
    const { call, link, leftovers } = this;
    // After an uncaught error `run` is still going on, and `close` would pull its connections from under it.
    const closes = hasReturned && call.hasClose;
    const uncommitted = leftovers.requests.openTransactions();
    const isClosed = !closes || (await this.close());

    const couldSucceed = this.maySucceed;
    const graceEndMs = monotonicMs() + GRACE_MS;
    const pending = await drain(link, leftovers, {
      isOver: () => !this.maySucceed && monotonicMs() > graceEndMs,
    });
    if (couldSucceed && call.wasStopped) this.reportUnawaited(pending);

    const isLeftOpen = [...uncommitted, ...leftovers.requests.openTransactions()].some(
      ({ isOpen }) => isOpen,
    );
    // The transaction's writes are lost. Code that skips has made none that it wants.
    if (isLeftOpen && this.maySucceed && this.result?.kind !== 'declined')
      this.report(call.failure(OPEN_TRANSACTION));
    const helpers = namesOf(pending?.filter(({ kind }) => kind === 'helper') ?? []);
    if (helpers.length > 0) this.warn(killedWarning(helpers));
    if (this.maySucceed) await flushTraces();
    // A socket is closed only at the end of the event loop's turn.
    if (leftovers.requests.dropIdleConnections()) await nextTurn().then(nextTurn);

    const reusable =
      mayReuse &&
      this.maySucceed &&
      !closes &&
      !this.stretch.warning &&
      pending === undefined &&
      leftovers.requests.openTransactions().length === 0 &&
      leftovers.clear();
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

  /** In a process that was kept, it fails this call only if it `isOwn`. */
  takeUncaught(error: unknown, prefix: string, isOwn: boolean): void {
    if (this.isKept || (this.stretch.calls > 1 && !isOwn)) {
      const { failure } = this.call.failure(error, `After an item had returned: ${prefix}`);
      this.stretch.warning ??= `${failure.error} Await all that each() starts.`;
      if (this.assignment.mode === 'close') this.warn(this.stretch.warning);
      return;
    }
    if (this.isOver) exit();
    if (this.isAborting || this.call.isFromAbort(error)) {
      this.warn(CUT_SHORT);
      return;
    }
    this.report(this.call.failure(error, prefix));
    this.onUncaught?.();
  }

  /** The job has called `process.exit`, which may hang on a file operation. So the wrapper is told now. */
  takeExit(code: number): void {
    if (this.isOver) return;
    if (!this.result || code !== 0) {
      const method = this.assignment.mode ? 'each' : 'run';
      const message = `The job called process.exit(${code})${this.result ? '' : ` before ${method}() had returned`}.`;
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
    const windDownMs = this.maySucceed ? undefined : (this.call.hasClose ? CLOSE_MS : 0) + GRACE_MS;
    this.link.send({ type: 'result', result: this.result, windDownMs });
  }

  private reportUnawaited(pending: Pending[] = []): void {
    const names = namesOf(pending.filter(({ kind }) => kind !== 'idle')).join(', ') || 'some work';
    const note = `it had returned without awaiting ${names}. Await that, or end it in close()`;
    this.report({ ...failed('timed-out', note), note });
  }

  private warn(warning: string): void {
    if (this.result && this.maySucceed && !this.result.warning) this.report({ ...this.result, warning });
  }

  /** Node reports uncaught errors between two immediates. So any that come while `isAborting` is set were caused by the abort. */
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

/** How Node, pino and Sequelize say that a package is missing. */
const MISSING_PACKAGE =
  /(?:Cannot find (?:module|package) '|transport target for "|^Please install (?=\S+ package))((?:@[\w.-]+\/)?\w[\w.-]{0,100})/;

/** Synth cannot see what is named only at run time. This gives the line that ships it. */
function bundlingAdvice(error: unknown): string {
  for (const cause of causesOf(error)) {
    const [message, code, path] = ['message', 'code', 'path'].map((key) => fieldOf(cause, key));
    const name = typeof message === 'string' && MISSING_PACKAGE.exec(message)?.[1];
    if (name) return ` To ship it, give the job bundling: { nodeModules: ['${name}'] }`;
    if (code !== 'ENOENT' || fieldOf(cause, 'syscall') !== 'open' || typeof path !== 'string') continue;
    const file = relative(process.env.LAMBDA_TASK_ROOT ?? '', path);
    if (/^\w[\w ./-]{0,200}$/.test(file)) return ` To ship it, give the job bundling: { files: ['${file}'] }`;
  }
  return '';
}

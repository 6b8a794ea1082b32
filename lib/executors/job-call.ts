import { causesOf, detailError, fieldOf, summariseError } from '../basics/error-text';
import { SECOND } from '../basics/time';
import { parseEntry } from '../core/items/listing';
import { MAX_TEXT_LENGTH } from '../core/limits';
import { failed } from '../core/retry';
import type { Result } from '../core/run-state';
import type { ItemContext, Job } from '../job/context';
import { isRetryable, NonRetryableError, retryAfterOf } from '../job/errors';
import { CallContext } from './call-context';
import type { Assignment, JobLine, Services, StopReason } from './executor';
import { unseal } from './seal';

/** How long a job's `close` may take. */
export const CLOSE_MS = 5 * SECOND;

/** As Node, undici, axios, got and generated clients name an abort. A cancelled transaction is not one. */
const ABORT_NAME = /Abort(ed)?Error$|^Cancel(l?ed)?Error$|^ABORT_ERR$|^ERR_(ABORTED|CANCELED)$/;

/** The reason with which a call's signal aborts when it ends. One serves all calls, since it is slow to make. */
let ended: DOMException | undefined;

/** One call of a job's `run` and `close`, in whichever process has the job's code. */
export class JobCall {
  /** Whether `run` was told to stop. */
  wasStopped = false;
  private readonly controller = new AbortController();
  private readonly context: CallContext;
  private job?: Job;

  constructor(
    private readonly assignment: Assignment,
    services: Services,
    private readonly log: (line: JobLine) => void,
    monotonicMs: () => number,
    private readonly advise: (error: unknown) => string = () => '',
  ) {
    this.context = new CallContext(assignment, services, log, monotonicMs, this.controller.signal);
  }

  get hasClose(): boolean {
    return typeof this.job?.close === 'function';
  }

  /** Never rejects. */
  async run(load: () => Promise<Job>): Promise<Result> {
    try {
      this.job = await load();
      if (this.assignment.mode === 'close') return { kind: 'succeeded' };
      this.controller.signal.throwIfAborted();
      return this.context.resultOf(await this.call(this.job));
    } catch (error) {
      return this.failure(error);
    }
  }

  /** Resolves to the failure, if there is one. */
  async close(): Promise<Result | undefined> {
    try {
      if (this.hasClose) await this.job?.close?.();
      return undefined;
    } catch (error) {
      return this.isFromAbort(error) ? undefined : this.failure(error, 'In close(): ');
    }
  }

  stop({ name, message }: StopReason): void {
    this.wasStopped = true;
    this.controller.abort(new DOMException(message, name));
  }

  /** Once `run` is over, what it left waiting on the signal has no more use. */
  abort(): void {
    ended ??= new DOMException('The call has ended.', 'AbortError');
    this.controller.abort(ended);
  }

  /** Libraries pass on the signal's reason, wrap it, or have an error of their own for it. */
  isFromAbort(error: unknown): boolean {
    const { aborted, reason } = this.controller.signal;
    const namesAbort = (cause: unknown): boolean =>
      [fieldOf(cause, 'name'), fieldOf(cause, 'code'), fieldOf(fieldOf(cause, 'constructor'), 'name')].some(
        (word) => typeof word === 'string' && ABORT_NAME.test(word),
      );
    return aborted && causesOf(error).some((cause) => cause === reason || namesAbort(cause));
  }

  /** Logs the error, unless it is only the echo of a stop. */
  failure(error: unknown, prefix = ''): Result & { kind: 'failed' } {
    const advice = this.advise(error);
    const message = prefix + summariseError(error, MAX_TEXT_LENGTH - prefix.length - advice.length) + advice;
    if (!(this.wasStopped && this.isFromAbort(error))) {
      this.log({ event: 'log', level: 'error', message, stack: detailError(error) });
    }
    return {
      ...failed('failed', message, isRetryable(error)),
      ...retryAfterOf(error),
      refused: this.context.isRefused || undefined,
    };
  }

  private call(job: Job): unknown {
    const { entry } = this.assignment;
    if (entry === undefined) return job.run?.(this.context.forRun());
    const { item } = parseEntry(unseal(entry, this.assignment));
    return callEach(job, item, this.context.forItem(parseEntry(entry).key));
  }
}

/** An error after `run` has returned fails the run, but the first failure is the one to report. */
export function worseOf(first: Result | undefined, later: Result): Result {
  return first?.kind === 'failed' ? first : later;
}

/** A deploy may have taken `each` away in the middle of a run. */
export function callEach(job: Job, item: unknown, context: ItemContext): unknown {
  if (!job.each)
    throw new NonRetryableError('The job has no each method. Add `async each(item, ctx: ItemContext)`.');
  return job.each(item as never, context);
}

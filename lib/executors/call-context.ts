// The `ctx` of one call, and what the job's code has done with it.
import type { Context as LambdaContext } from 'aws-lambda';
import { messageOf } from '../basics/errors';
import { quote, readInput } from '../basics/input';
import { fromJson, TooLarge, toJson } from '../basics/json';
import { idOfKey } from '../core/items/listing';
import { MAX_RESULT_BYTES, progressJson } from '../core/limits';
import { failed } from '../core/retry';
import { joinNotes } from '../core/run';
import type { Result, Usage } from '../core/run-state';
import { isRerun } from '../core/tick';
import { toDates } from '../core/window';
import { ATTEMPT, type Attempt } from '../job/attempt';
import type {
  Continuation,
  Declination,
  FanOut,
  HeldLock,
  ItemContext,
  JobContext,
  LockOptions,
  LockResult,
  Logger,
  LogLevel,
} from '../job/context';
import { NonRetryableError } from '../job/errors';
import { inputRefusal } from '../job/input';
import { parseLockName } from '../job/lock-name';
import { holderFrom, waitMsOf } from '../locks/lock-wait';
import type { Assignment, JobLine, Services } from './executor';
import { listItems } from './list-items';
import { seal, sealItem, unseal } from './seal';
import { UsageTracker } from './usage';

const CALLS: Partial<Record<Result['kind'], [name: string, argument: string]>> = {
  continued: ['continue', 'progress'],
  declined: ['skip', 'reason'],
  listed: ['fanOut', 'items, { key }'],
};
const LEVELS: LogLevel[] = ['debug', 'info', 'warn', 'error'];

export class CallContext {
  /** The run has input of its own, and did something that such a run may not. */
  isRefused = false;
  /** By the token that `run` is to return. */
  private readonly endings = new Map<unknown, Result>();
  private readonly whyNothingApplied = new Set<string>();

  constructor(
    private readonly assignment: Assignment,
    private readonly services: Services,
    private readonly log: (line: JobLine) => void,
    private readonly monotonicMs: () => number,
    private readonly signal: AbortSignal,
  ) {}

  forRun(): JobContext & { [ATTEMPT]: Attempt } {
    const { assignment, signal } = this;
    const { job, tick, window, fence, attempt, idempotencyKey, stopAtMs, lambda } = assignment;
    let { progress } = assignment;
    const values = { window: toDates(window), idempotencyKey };
    const tracker = new UsageTracker(values, (usage) => this.noteUsage(usage), assignment.read);
    const logAt = (level: LogLevel) => (message: string, data?: object) =>
      tracker.quietly(() => this.log({ event: 'log', level, message: messageOf(message), data }));
    const remainingMs = (): number =>
      signal.aborted ? 0 : Math.max(0, Math.ceil(stopAtMs - this.monotonicMs()));
    return {
      [ATTEMPT]: {
        storedName: assignment.storedName,
        deployment: assignment.deployment,
        firstFence: assignment.attemptFence,
        isPartial: tick.input !== undefined,
        isRerun: isRerun(tick),
        untracked: tracker.values,
        noteAppliedNothing: (why) => this.whyNothingApplied.add(why),
        refuseInput: (does, remedy) => this.refuseInput(does, remedy),
      },
      job,
      scheduledAt: new Date(tick.at),
      trigger: tick.trigger,
      input: fromJson(assignment.input),
      window: tracker.window,
      fence,
      attempt,
      isLastAttempt: assignment.isLastAttempt,
      get idempotencyKey(): string {
        return tracker.idempotencyKey;
      },
      signal,
      get progress(): unknown {
        return fromJson(progress && unseal(progress, assignment));
      },
      log: Object.fromEntries(LEVELS.map((level) => [level, logAt(level)])) as Logger,
      // A handler that watches this must stop before the signal aborts, not before Lambda's later deadline.
      lambda: { ...(lambda as object), getRemainingTimeInMillis: remainingMs } as LambdaContext,
      remainingMs,
      save: async (value) => {
        const json = seal(progressJson(job, value), assignment);
        await this.services.save(json);
        progress = json;
      },
      continue: (value): Continuation => {
        const saved = seal(progressJson(job, value), assignment);
        return this.ending(
          { continues: true },
          { kind: 'continued', progress: saved, read: tracker.halfRead },
        );
      },
      skip: (reason): Declination => {
        const note = reason === undefined ? reason : messageOf(reason);
        return this.ending({ declines: true }, { kind: 'declined', note });
      },
      fanOut: async (items, options): Promise<FanOut<never>> => {
        if ([...this.endings.values()].some(({ kind }) => kind === 'listed'))
          throw new NonRetryableError('ctx.fanOut() was called twice. Give it all the items at once.');
        const fanOut = this.ending({ fansOut: true }, { kind: 'listed' });
        await listItems(job, items, options?.key, (entries) => {
          signal.throwIfAborted();
          return this.services.list(entries.map((entry) => sealItem(entry, assignment)));
        });
        if (tracker.usage && assignment.sharesWindow) throw this.refuseInput('lists its items by window');
        return fanOut;
      },
      withLock: (name, work, options = {}) => this.withLock(name, work, options),
    };
  }

  forItem(key: string): ItemContext {
    const context = this.forRun();
    context[ATTEMPT].item = idOfKey(key);
    const refuse = (name: string) => (): never => {
      throw new NonRetryableError(`ctx.${name}() is for run(), not for each(). Make the items smaller.`);
    };
    const refused = { save: refuse('save'), continue: refuse('continue'), fanOut: refuse('fanOut') };
    return Object.assign(context, { key, group: this.assignment.group, ...refused });
  }

  /** What it means that the job's code returned this. */
  resultOf(value: unknown): Result {
    const ending = this.endings.get(value);
    if (ending) return ending;
    const [unreturned] = this.endings.values();
    if (unreturned) {
      const [name, argument] = CALLS[unreturned.kind] ?? [];
      return failed(
        'failed',
        `ctx.${name}() was called but not returned. Write \`return ctx.${name}(${argument})\`.`,
        false,
      );
    }
    const note = joinNotes(...[...this.whyNothingApplied].map((why) => `applied nothing: ${why}`));
    const succeeded = { kind: 'succeeded', note, appliedNothing: note ? true : undefined } as const;
    if (this.assignment.keepsResult === false) return succeeded;
    try {
      const json = value === undefined ? value : toJson(value, MAX_RESULT_BYTES, 'dates');
      return { ...succeeded, value: json };
    } catch (error) {
      // Not the value itself, which may be a client or a response with secrets in it.
      const why = error instanceof TooLarge ? `is over ${MAX_RESULT_BYTES} bytes` : 'is not plain JSON';
      return { ...succeeded, note: joinNotes(note, `its result ${why}, and was not kept`) };
    }
  }

  private ending<const Token>(token: Token, result: Result): Token {
    this.endings.set(token, result);
    return token;
  }

  private async withLock<Value>(
    given: string,
    work: (lock: HeldLock) => Value | Promise<Value>,
    options: LockOptions,
  ): Promise<LockResult<Value>> {
    const { signal } = this;
    const name = readInput(`Job '${this.assignment.job}': lock`, given, parseLockName);
    const waitMs = Math.min(waitMsOf(options), Number.MAX_SAFE_INTEGER);
    signal.throwIfAborted();
    const verdict = await this.services.lock(name, waitMs).catch((error) => {
      throw signal.aborted ? signal.reason : error;
    });
    if (verdict.kind === 'held') return { acquired: false, holder: holderFrom(verdict) };
    const released = new AbortController();
    try {
      signal.throwIfAborted();
      const value = await work({
        fence: verdict.grant.fence,
        signal: AbortSignal.any([signal, released.signal]),
      });
      return { acquired: true, value };
    } finally {
      released.abort(new DOMException(`Lock ${quote(name)} was released.`, 'AbortError'));
      await this.services.unlock(verdict.grant);
    }
  }

  private noteUsage(usage: Usage): void {
    const { uses, sharesWindow } = this.assignment;
    if (usage === 'both' && sharesWindow) throw this.refuseInput('uses its window and its idempotency key');
    // If the store cannot take it, it cannot take the outcome either.
    this.services.noteUsage(usage, uses !== 'both' && uses !== usage).catch(() => {});
  }

  private refuseInput(does: string, remedy?: string): Error {
    this.isRefused = true;
    return new NonRetryableError(inputRefusal(this.assignment.job, does, remedy));
  }
}

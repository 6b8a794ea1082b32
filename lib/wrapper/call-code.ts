// One call of a job's code, `run` or `each`, from its secrets to the end of its process.

import { messageOf } from '../basics/errors';
import { formatDuration } from '../basics/time';
import { failed } from '../core/retry';
import { pastMaxDuration } from '../core/run';
import type { Result, Run, Usage } from '../core/run-state';
import { idempotencyKeyOf } from '../core/tick';
import type { Assignment, LambdaFields, Services } from '../executors/executor';
import { inputRefusal } from '../job/input';
import { storedName } from '../job/options';
import { reserveMsOf } from '../job/timeouts';
import type { JobLocks } from '../locks/job-locks';
import type { LogEntry } from '../report/journal';
import type { JobScope } from './job-scope';
import { type Limit, supervise } from './supervise';

type Given = Pick<
  Assignment,
  | 'tick'
  | 'window'
  | 'fence'
  | 'attempt'
  | 'progress'
  | 'read'
  | 'entry'
  | 'group'
  | 'uses'
  | 'mode'
  | 'keepsResult'
  | 'isRepeat'
>;

export interface CodeCall {
  given: Given & { attemptFence?: number; key?: string };
  limit: Limit;
  locks: JobLocks;
  /** Only `run` has these. */
  services?: Pick<Services, 'save' | 'list'>;
  /** Stores what the code has read, if the store does not know yet. */
  storeUsage(usage: Usage): Promise<unknown>;
  /** Asks the store why the work is to stop, if it is. */
  check(): Promise<string | undefined>;
  /** How long to wait before the next check, once the call has run this long. */
  checkEveryMs?(elapsedMs: number): number;
  write(entry: LogEntry): void;
}

export interface CallEnd {
  result: Result;
  /** What the code has read of its context. */
  usage?: Usage;
  /** A process of it could not be killed. */
  survived?: boolean;
  /** Its process goes on, with all that it has left there. */
  isKept?: boolean;
}

/** For a call that has this long, unless its run's `maxDuration` ends sooner. */
export function limitOf(
  scope: JobScope,
  run: Run | undefined,
  forMs: number,
  noun: 'invocation' | 'item',
): Limit {
  const { settings } = scope.job;
  const nowMs = scope.host.clock.monotonicMs();
  const timeoutMs = forMs - reserveMsOf(settings);
  const maxDurationMs =
    (run?.attemptStartedAt ?? Number.POSITIVE_INFINITY) + settings.maxDurationMs - scope.now();
  const deadlineMs = nowMs + forMs;
  if (maxDurationMs < timeoutMs)
    return {
      stopAtMs: nowMs + maxDurationMs,
      deadlineMs,
      error: pastMaxDuration(settings),
      isMaxDuration: true,
    };
  const error = `The ${noun} reached its timeout of ${formatDuration(settings.timeoutMs)}.`;
  return { stopAtMs: nowMs + timeoutMs, deadlineMs, error };
}

export async function callCode(scope: JobScope, call: CodeCall): Promise<CallEnd> {
  const { settings, executor, secrets } = scope.job;
  const { limit, locks, check, checkEveryMs, write } = call;
  const assignment = assignmentOf(scope, call);
  if (settings.idempotent && assignment.sharesWindow) {
    const error = inputRefusal(settings.name, 'uses its window and its idempotency key');
    return { result: { ...failed('failed', error, false), refused: true } };
  }
  try {
    Object.assign(assignment, await secrets?.readFor(assignment));
  } catch (error) {
    return { result: failed('failed', messageOf(error)) };
  }

  const aborted = new AbortController();
  let usage: Usage | undefined;
  let storing: Promise<unknown> | undefined;
  const services: Omit<Services, 'save' | 'list'> = {
    ...call.services,
    lock: (name, waitMs) => locks.acquire(name, waitMs, aborted.signal),
    unlock: (held) => locks.release(held),
    noteUsage: async (latest, isNew) => {
      usage = latest;
      if (isNew) storing = call.storeUsage(latest);
      await storing;
    },
  };
  const work = executor.start(assignment, services as Services, ({ tags, ...line }) =>
    write({ ...line, ...tags }),
  );
  const onAbort = (): void => aborted.abort(null);
  const { result, survived, isKept, killed } = await supervise({
    work,
    clock: scope.host.clock,
    settings,
    limit,
    check,
    checkEveryMs,
    onAbort,
  });
  if (killed) write({ level: survived ? 'error' : 'warn', event: 'leftover', message: killed });
  // Its secrets may have been changed under it.
  if (result.kind === 'failed') secrets?.forget();
  await storing?.catch(() => {});
  return { result, usage, survived, isKept };
}

function assignmentOf(
  { job, store, invocation: { lambda } }: JobScope,
  { given: { key, ...given }, limit }: CodeCall,
): Assignment {
  const { settings, isTest } = job;
  const { namespace = job.namespace, firstName = storedName(settings) } = store.origin;
  const { tick, window, fence, attemptFence = fence } = given;
  const runKey = idempotencyKeyOf(namespace, firstName, tick);
  return {
    ...given,
    job: settings.name,
    storedName: firstName,
    deployment: isTest ? undefined : deploymentOf(namespace, lambda),
    attemptFence,
    isLastAttempt: given.attempt > settings.retries,
    idempotencyKey: key === undefined ? runKey : `${runKey}/${key}`,
    input: tick.input ?? settings.input,
    sharesWindow: tick.input !== undefined && (settings.schedule !== '' || window.from !== undefined),
    stopAtMs: limit.stopAtMs,
    lambda,
  };
}

/** Two accounts or regions may have a stack of one name. */
function deploymentOf(namespace: string, { invokedFunctionArn }: LambdaFields): string {
  const [, , , region, account] = String(invokedFunctionArn).split(':');
  return `${namespace} (${account}, ${region})`;
}

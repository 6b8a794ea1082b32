import { awaitFor, type Clock } from '../basics/clock';
import { SECOND } from '../basics/time';
import { failed } from '../core/retry';
import { joinNotes } from '../core/run';
import type { Result } from '../core/run-state';
import type { StopReason, Work, WorkEnd } from '../executors/executor';
import type { JobSettings } from '../job/options';
import { reserveMsOf } from '../job/timeouts';

/** In monotonic time. */
export interface Limit {
  /** The work is timed out then, with this `error`. */
  stopAtMs: number;
  error: string;
  /** That is before its timeout. */
  isMaxDuration?: true;
  /** By then its outcome should be recorded. */
  deadlineMs: number;
}

export interface Supervision {
  work: Work;
  clock: Clock;
  settings: JobSettings;
  limit: Limit;
  /** Asks the store why the work is to stop, if it is. */
  check(): Promise<string | undefined>;
  checkEveryMs?(elapsedMs: number): number;
  /** Told when the job's signal aborts, for whatever reason. */
  onAbort(): void;
}

interface Interruption {
  result: Result;
  reason: StopReason;
}

/** Watches one invocation's work until it is dead, or is found to be past killing. */
export async function supervise(
  supervision: Supervision,
): Promise<{ result: Result; killed?: string; survived: boolean; isKept?: boolean }> {
  const { work, clock, limit, settings, onAbort } = supervision;
  const remainingMs = (): number => limit.deadlineMs - clock.monotonicMs();
  const thirdMs = reserveMsOf(settings) / 3;
  const over = new AbortController();
  const first = await Promise.race([work.finished, watch(supervision, over.signal)]);
  over.abort(null);
  const interruption = typeof first === 'object' ? first : undefined;
  if (interruption) work.stop(interruption.reason);
  onAbort();

  const windDownMs = typeof first === 'number' ? first : thirdMs;
  if (windDownMs > 0) await awaitFor(clock, Math.min(windDownMs, remainingMs() - 2 * thirdMs), work.quiet);
  const ended = await work.end(remainingMs() - thirdMs);
  const result = judge(ended, interruption);
  const killed = describeKilled(ended);
  return {
    result: { ...result, note: joinNotes(result.note, killed), mayBeRunning: ended.mayBeRunning },
    killed,
    survived: ended.survivors.length > 0,
    isKept: ended.isKept,
  };
}

/** Resolves when the work is to be interrupted. */
function watch(
  { clock, settings, limit, check, checkEveryMs }: Supervision,
  over: AbortSignal,
): Promise<Interruption> {
  const pollMs = settings.overlap === 'replace' ? SECOND : 2 * SECOND;
  const startedMs = clock.monotonicMs();
  return new Promise((resolve) => {
    void clock.sleep(limit.stopAtMs - clock.monotonicMs(), over).then((elapsed) => {
      const { error, isMaxDuration } = limit;
      const result = { ...failed('timed-out', error), isPastMaxDuration: isMaxDuration };
      if (elapsed) resolve({ result, reason: { name: 'TimeoutError', message: error } });
    });
    void (async () => {
      while (await clock.sleep(checkEveryMs?.(clock.monotonicMs() - startedMs) ?? pollMs, over)) {
        // The lease does not depend on this poll, so a failed one is only tried again.
        const why = await check().catch(() => undefined);
        if (why === undefined) continue;
        const message = `The run was stopped: ${why}.`;
        return resolve({ result: { kind: 'cancelled' }, reason: { name: 'AbortError', message } });
      }
    })();
  });
}

/** A job that returns after its signal aborted may have stopped halfway, so it is no success. */
function judge({ result }: WorkEnd, interruption: Interruption | undefined): Result {
  if (result?.kind === 'continued') return result;
  if (interruption)
    return { ...interruption.result, note: result?.kind === 'failed' ? result.note : undefined };
  return result ?? failed('crashed', `The job's process ended with no result.`);
}

function describeKilled({ killed, survivors }: WorkEnd): string | undefined {
  if (survivors.length > 0)
    return `could not kill ${survivors.join(', ')}, so the lease was kept until it lapsed`;
  return killed.length > 0 ? `killed what it left running: ${killed.join(', ')}` : undefined;
}

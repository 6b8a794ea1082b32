import type { Clock } from '../basics/clock';
import { awaitFor } from '../basics/clock';
import { clamp, SECOND } from '../basics/time';
import type { Effect } from '../core/effects';
import { effectOf } from '../core/effects';
import { failed } from '../core/retry';
import { joinNotes } from '../core/run';
import type { Result } from '../core/state';
import type { Remains, StopReason, Work } from '../executors/executor';
import type { JobSettings } from '../job/options';
import type { Invocation } from './host';

/** Before Lambda's deadline: a third for the job to wind down, a third to kill it, and a third to record the outcome. */
export function reserveMsOf({ timeoutMs }: JobSettings): number {
  return clamp(timeoutMs / 10, SECOND, 10 * SECOND);
}

export interface Supervision {
  work: Work;
  clock: Clock;
  invocation: Invocation;
  settings: JobSettings;
  /** The monotonic time at which the work is timed out, and the error that it then gets. */
  limit: { atMs: number; error: string };
  /** Asks the store whether the work is to stop. */
  check(): Promise<Effect[]>;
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
): Promise<{ result: Result; leftovers?: string; survived: boolean }> {
  const { work, clock, invocation, settings, onAbort } = supervision;
  const thirdMs = reserveMsOf(settings) / 3;
  const over = new AbortController();
  const first = await Promise.race([work.finished, watch(supervision, over.signal)]);
  over.abort(null);
  const interruption = typeof first === 'object' ? first : undefined;
  if (interruption) work.stop(interruption.reason);
  onAbort();

  const windDownMs = typeof first === 'number' ? first : thirdMs;
  await awaitFor(clock, Math.min(windDownMs, invocation.remainingMs() - 2 * thirdMs), work.quiet);
  const remains = await work.end(invocation.remainingMs() - thirdMs);
  const result = judge(remains, interruption);
  const leftovers = describeLeftovers(remains);
  return {
    result: { ...result, note: joinNotes(result.note, leftovers) },
    leftovers,
    survived: remains.survivors.length > 0,
  };
}

/** Resolves when the work is to be interrupted. */
function watch({ clock, settings, limit, check }: Supervision, over: AbortSignal): Promise<Interruption> {
  const pollMs = settings.overlap === 'replace' ? SECOND : 2 * SECOND;
  return new Promise((resolve) => {
    void clock.sleep(limit.atMs - clock.monotonicMs(), over).then((elapsed) => {
      const { error } = limit;
      if (elapsed)
        resolve({ result: failed('timed-out', error), reason: { name: 'TimeoutError', message: error } });
    });
    void (async () => {
      while (await clock.sleep(pollMs, over)) {
        // The lease does not depend on this poll, so a failed one is only tried again.
        const stop = effectOf(await check().catch(() => []), 'stop');
        if (!stop) continue;
        const message = `The run was stopped: ${stop.why}.`;
        return resolve({ result: { kind: 'cancelled' }, reason: { name: 'AbortError', message } });
      }
    })();
  });
}

/** A job that returns after its signal aborted may have stopped halfway, so it is no success. */
function judge({ result }: Remains, interruption: Interruption | undefined): Result {
  if (result?.kind === 'continued') return result;
  if (interruption)
    return { ...interruption.result, note: result?.kind === 'failed' ? result.note : undefined };
  return result ?? failed('crashed', `The job's process ended with no result.`);
}

function describeLeftovers({ killed, survivors }: Remains): string | undefined {
  if (survivors.length > 0)
    return `could not kill ${survivors.join(', ')}, so the lease was kept until it lapsed`;
  return killed.length > 0 ? `killed what it left running: ${killed.join(', ')}` : undefined;
}

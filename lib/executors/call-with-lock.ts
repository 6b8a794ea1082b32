import { quote, readInput } from '../basics/input';
import type { HeldLock, LockOptions, LockResult } from '../job/context';
import { parseLockName } from '../job/lock-name';
import { holderFrom, waitMsOf } from '../locks/lock-options';
import type { Services } from './executor';

/** `ctx.withLock`. */
export async function callWithLock<Value>(
  { job, services, signal }: { job: string; services: Services; signal: AbortSignal },
  given: string,
  work: (lock: HeldLock) => Value | Promise<Value>,
  options: LockOptions,
): Promise<LockResult<Value>> {
  const name = readInput(`Job '${job}': lock`, given, parseLockName);
  const waitMs = Math.min(waitMsOf(options), Number.MAX_SAFE_INTEGER);
  signal.throwIfAborted();
  const verdict = await services.lock(name, waitMs).catch((error) => {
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
    await services.unlock(verdict.grant);
  }
}

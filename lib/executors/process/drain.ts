// Waits for what job code has left going after it returned.
import { monotonicMs } from '../../basics/clock';
import { hasBusyThread } from '../../process/proc';
import { BACKGROUND_WORK, type Leftovers } from './leftovers';
import { PATIENCE_MS, type Pending } from './protocol';
import type { WrapperLink } from './wrapper-link';

// Taken before a job can replace them.
const { setInterval, clearInterval } = globalThis;
const POLL_MS = 10;

interface DrainOptions {
  /** The signal has not aborted yet, and `close()` has not been called. Work that may be waiting for either gets little time. */
  isEarly?: boolean;
  isOver(): boolean;
}

/** Resolves to what is still pending, or to `undefined` as soon as Node has nothing left to wait for. */
export async function drain(
  link: WrapperLink,
  leftovers: Leftovers,
  options: DrainOptions,
): Promise<Pending[] | undefined> {
  // The process is not exiting, so libraries must not think that it is.
  const theirs = process.rawListeners('beforeExit') as NodeJS.BeforeExitListener[];
  process.removeAllListeners('beforeExit');
  let timer: NodeJS.Timeout | undefined;
  const pending = await new Promise<Pending[] | undefined>((resolve) => {
    process.once('beforeExit', () => resolve(undefined));
    const look = watcher(link, leftovers, options);
    timer = setInterval(() => {
      const left = look();
      if (left) resolve(left);
    }, POLL_MS).unref();
    link.holdOpen(false);
  });
  clearInterval(timer);
  link.holdOpen(true);
  process.removeAllListeners('beforeExit');
  for (const listener of theirs) process.on('beforeExit', listener);
  return pending;
}

/** Returns a function to poll. It gives `undefined` while there is reason to wait, and then what is still pending. */
function watcher(
  link: WrapperLink,
  leftovers: Leftovers,
  { isEarly, isOver }: DrainOptions,
): () => Pending[] | undefined {
  let [lookedMs, workedMs] = [monotonicMs(), monotonicMs()];
  let cpu = process.cpuUsage();
  let [maybeMs, idleLooks] = [0, 0];
  return () => {
    const [nowMs, elapsedMs] = [monotonicMs(), monotonicMs() - lookedMs];
    // Nothing else shows the thread pool at work beside an open connection. A small function gets too little CPU time to go by that alone.
    const isComputing = hasBusyThread() || process.cpuUsage(cpu).user / 1000 > elapsedMs / 2;
    const found = [...leftovers.pending(), ...link.pending(), ...(isComputing ? [BACKGROUND_WORK] : [])];
    [lookedMs, cpu] = [nowMs, process.cpuUsage()];
    const has = (kind: Pending['kind']): boolean => found.some((each) => each.kind === kind);
    if (has('maybe') && !has('work')) maybeMs += elapsedMs;
    const isWorking = has('work') || (has('maybe') && !(isEarly && maybeMs > PATIENCE_MS));
    if (isWorking) workedMs = nowMs;
    const mayBeWorking = isEarly ? found.includes(BACKGROUND_WORK) : has('helper') || has('soon');
    // One step of a piece of work may have ended just before the next begins.
    idleLooks = isWorking || (mayBeWorking && nowMs - workedMs < PATIENCE_MS) ? 0 : idleLooks + 1;
    return idleLooks >= 2 || isOver() ? found : undefined;
  };
}

import { attempt } from '../basics/errors';

/** Signals a process, or with a negative pid its whole group. */
export function signalProcess(pid: number, signal: NodeJS.Signals): void {
  // It may have ended already.
  attempt(() => process.kill(pid, signal));
}

/** Signals a child that was spawned `detached`, and all that it has started. */
export function signalGroup(pid: number | undefined, signal: NodeJS.Signals): void {
  if (pid !== undefined) signalProcess(-pid, signal);
}

/** Unlike `process.exit`, this waits for no file operation, and cannot deadlock against a background compile. */
export function endProcess(): void {
  process.kill(process.pid, 'SIGKILL');
}

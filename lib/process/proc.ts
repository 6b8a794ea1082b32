// Linux's /proc. Elsewhere, and for a process that has gone, these find nothing.

import { readdirSync, readFileSync } from 'node:fs';
import { attempt } from '../basics/errors';

export function readProc(path: string): string | undefined {
  return attempt(() => readFileSync(`/proc/${path}`, 'utf8'));
}

export function listPids(): number[] {
  return (attempt(() => readdirSync('/proc')) ?? []).map(Number).filter(Number.isInteger);
}

export function groupOf(pid: number): number {
  return Number(/.*\) \S+ \d+ (\d+)/s.exec(readProc(`${pid}/stat`) ?? '')?.[1]);
}

/** True if a thread other than the main one is running, or is waiting for a processor. */
export function hasBusyThread(): boolean {
  return (attempt(() => readdirSync('/proc/self/task')) ?? []).some(
    (id) => Number(id) !== process.pid && /\) R /.test(readProc(`self/task/${id}/stat`) ?? ''),
  );
}

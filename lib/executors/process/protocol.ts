// What the wrapper and the job's process tell each other, as lines of JSON, and how long each waits.
import type { Result, Usage } from '../../core/run-state';
import type { Assignment, JobLine, Services, StopReason } from '../executor';

/** The job's process writes here and waits until it has, so that no report is lost if it dies. */
export const REPORT_FD = 3;
export const ORDER_FD = 4;

/** CloudWatch takes 256 KB an event. */
export const MAX_LINE_LENGTH = 60_000;

/** How long work that is still pending gets once the run has failed or was told to stop. */
export const GRACE_MS = 300;

export type Order =
  | { type: 'start'; assignment: Assignment; traceId?: string }
  | { type: 'stop'; reason: StopReason }
  | { type: 'reply'; id: number; value?: unknown; error?: { name: string; message: string } };

export type Report =
  | ({ type: 'log' } & JobLine)
  /** A call of `console`. */
  | ({ type: 'print'; text: string } & Pick<JobLine, 'level' | 'tags'>)
  | { type: 'request'; id: number; service: keyof Services; args: unknown[] }
  /** If it `isNew`, the process now blocks until it reads one byte from REPORT_FD: 1 if it is stored, or else 0. */
  | { type: 'usage'; usage: Usage; isNew: boolean }
  /** A failure may follow a success. With no `windDownMs`, work that was not awaited may take up the rest of the timeout. */
  | { type: 'result'; result: Result; windDownMs?: number }
  /** For the mode `keep`: the call has ended well, and the process is ready for the next. */
  | { type: 'kept'; result: Result }
  /** Unless it is `reusable`, the process now exits. */
  | { type: 'quiet'; pending: string[]; reusable: boolean };

/** Something that job code has left going after it returned. */
export interface Pending {
  what: string;
  /**
   * - `work`: it gets to finish.
   * - `maybe`: so does this, but it may be a loop that waits for the signal or for `close()`, so it delays those only briefly.
   * - `helper`: a process or a thread, which may be at work or idle for ever. It gets a few seconds.
   * - `soon`: the same, and nobody is warned if it is killed.
   * - `idle`: it is not waited for.
   */
  kind: 'work' | 'maybe' | 'helper' | 'soon' | 'idle';
}

/** The wrapper reports this one itself, with each process's id and name, if it can see them. */
export const CHILD_PROCESS: Pending = { what: 'a child process', kind: 'helper' };

/** How long anything gets that may never end by itself. */
export const PATIENCE_MS = 3000;

export function namesOf(pending: Pending[]): string[] {
  return [...new Set(pending.map(({ what }) => what))];
}

export function killedWarning(names: string[]): string {
  return `${names.join(', ')} was killed, a few seconds after the code had returned. Await its end, or stop it in close().`;
}

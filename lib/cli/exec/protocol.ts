// What `onetick exec` and its guard tell each other.

import { closeSync, openSync } from 'node:fs';
import { isatty } from 'node:tty';
import { attempt } from '../../basics/errors';
import { SECOND } from '../../basics/time';
import { readProc } from '../../process/proc';

/** From SIGTERM to SIGKILL. */
export const STOP_GRACE_MS = 5 * SECOND;
export const ENDING_SIGNALS: NodeJS.Signals[] = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT'];

export interface Launch {
  argv: string[];
  env: NodeJS.ProcessEnv;
  /** Those above 2 that the command inherits. */
  descriptors: number[];
  hangup: HangupRule;
  /** As with flock(1), background processes keep the lock. */
  waitForDescendants: boolean;
}

/** Times are by `hostClock`. */
export type GuardOrder =
  | ({ type: 'start'; stopByMs: number } & Launch)
  | { type: 'deadline'; stopByMs: number }
  | { type: 'signal'; signal: NodeJS.Signals }
  | { type: 'stop' };

export type GuardReport =
  | { type: 'started'; pid: number }
  | { type: 'unstartable'; error: string }
  | { type: 'ended'; code: number | null; signal: NodeJS.Signals | null; lapsed: boolean };

/** What to do with a SIGHUP. `if-caught`: it is probably a request to reload, so only a command that listens gets it. */
export type HangupRule = 'pass' | 'ignore' | 'if-caught';

/** Node undoes nohup(1) as it starts, so whether to heed a SIGHUP must be told from other signs. */
export function hangupRule(): HangupRule {
  // nohup leaves no standard stream on the terminal.
  if ([0, 1, 2].some(isatty)) return 'pass';
  const hasTerminal = attempt(() => closeSync(openSync('/dev/tty', 'r')) ?? true);
  const isUnderNohup =
    hasTerminal || process.env._?.endsWith('/nohup') || treatsHangup(process.ppid, 'SigIgn');
  return isUnderNohup ? 'ignore' : 'if-caught';
}

/** Whether a process ignores SIGHUP, or catches it. */
export function treatsHangup(pid: number, how: 'SigIgn' | 'SigCgt'): boolean {
  return new RegExp(`^${how}:.*[13579bdf]$`, 'm').test(readProc(`${pid}/status`) ?? '');
}

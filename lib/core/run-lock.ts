// How a run stands with its job's `lock`. The lock's own rules are in lock.ts.
import { MINUTE, SECOND } from '../basics/time';
import type { Draft } from './events';
import { keepRaised } from './health';
import type { StoreTime } from './lease';
import { nextInLine } from './queue';
import type { Result, Run } from './run-state';
import { tickKey } from './tick';

/** The release of the lock brings a nudge. Failing that, the run asks again after this long. */
const RECHECK_MS = MINUTE;
const FAULT_RECHECK_MS = 5 * SECOND;
/** One throttled request is no reason to wake anyone. */
const FAULTS_BEFORE_TROUBLE = 3;

/** For an invocation that is about to start. A deploy may have changed the job's `lock`. */
export function prepareLock(draft: Draft, run: Run): void {
  if (!run.lock) return;
  run.lock.nudged = undefined;
  if (run.lock.name === draft.settings.lock) return;
  letGoOfLock(draft, run);
  run.lock = undefined;
}

/** Takes in what became of the lock in the invocation that has just ended. */
export function noteLock(draft: Draft, run: Run, result: Result, fence: number | undefined): void {
  const { lock: name } = draft.settings;
  if (name === undefined) return;
  if (result.kind !== 'blocked') {
    run.lock = {
      name,
      waited: run.lock?.waited,
      fence: result.kind === 'continued' || result.kind === 'away' || result.mayBeRunning ? fence : undefined,
    };
    return;
  }
  const faults = result.fault && (run.lock?.faults ?? 0) + 1;
  run.lock = { ...run.lock, name, waited: true, inLine: true, faults };
  if (faults && faults >= FAULTS_BEFORE_TROUBLE) {
    keepRaised(draft, { kind: 'lock-fault', tick: tickKey(run.tick), detail: result.note });
  }
}

/** The lock may be free. A run that is being refused it just now remembers that, and asks again at once. */
export function noteNudge({ state: { run }, settings: { lock: name }, now }: Draft): void {
  if (run?.phase.name === 'executing' && name !== undefined) run.lock = { name, ...run.lock, nudged: true };
  if (run?.phase.name === 'waiting' && run.lock?.inLine) run.phase.at = Math.min(run.phase.at, now.earliest);
}

export function nextTryAt({ lock }: Run, now: StoreTime): number {
  if (lock?.nudged) return now.earliest;
  return now.at + (lock?.faults && lock.faults < FAULTS_BEFORE_TROUBLE ? FAULT_RECHECK_MS : RECHECK_MS);
}

/** Releases the lock that the run keeps between invocations. The job's next tick inherits its place in line. */
export function letGoOfLock(draft: Draft, run: Run): void {
  const { name, fence, inLine, waited } = run.lock ?? {};
  if (name === undefined) return;
  const leavesLine = inLine === true && !(name === draft.settings.lock && nextInLine(draft));
  if (fence !== undefined || leavesLine) draft.effects.push({ type: 'leave', lock: name, fence, leavesLine });
  run.lock = { name, waited };
}

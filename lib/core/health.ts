// How a fault starts and ends. What counts as one is in faults.ts. A pause hides none from the record.

import { DAY, HOUR, MINUTE, SECOND } from '../basics/time';
import type { JobSettings } from '../job/options';
import { SAME_TROUBLE_MS } from './damper';
import type { Draft } from './events';
import {
  type Fault,
  type FaultKind,
  type Level,
  type NewFault,
  type OpenFault,
  RULES,
} from './health-record';
import type { StoreTime } from './lease';
import { storedText } from './limits';
import type { Outcome } from './outcome';
import type { JobState } from './state';
import { hasId, isFromSchedule, tickTime } from './tick';

/** `new`: it has yet to finish a first run. */
export type Health = 'new' | 'healthy' | Level | 'paused' | 'disabled';
export type Subject = Pick<Draft, 'state' | 'settings' | 'now'>;

/** So that a job that fails on and off pages once. */
const QUIET_MS = 15 * MINUTE;
const QUIET_AFTER_RELAPSE_MS = HOUR;
const SUCCESSES_AFTER_REPEATS = 3;
const RECURS_AFTER_MS = 30 * SECOND;

export function isPaused({ pause }: JobState, now: StoreTime): boolean {
  return pause !== undefined && (pause.until === undefined || now.latest < pause.until);
}

/** True if its ticks are meant not to run. */
export function isStopped({ state, settings, now }: Subject): boolean {
  return !settings.enabled || isPaused(state, now) || state.hold?.formerly !== undefined;
}

export function findFault({ health }: JobState, kind: FaultKind): OpenFault | undefined {
  return health.faults?.find((fault) => fault.kind === kind);
}

export function worstFault(state: JobState): OpenFault | undefined {
  return faultsOf(state)[0];
}

/** In the order in which people should look at them. */
export function faultsOf({ hold, health, open, pause }: JobState): OpenFault[] {
  const standing = (fault: Fault, since = fault.at): OpenFault => ({
    ...fault,
    level: RULES[fault.kind].level,
    since,
    needs: 1,
    quietUntil: 0,
  });
  if (hold?.formerly !== undefined)
    return [standing({ kind: 'renamed', at: hold.since, detail: hold.formerly })];
  const faults = [
    ...(open ? [standing({ kind: 'open-items', at: open.at, detail: open.detail }, open.since)] : []),
    ...(health.faults?.filter(counts) ?? []),
    ...(pause?.by === 'failure'
      ? [standing({ kind: 'paused-by-failure', at: pause.since, detail: pause.reason })]
      : []),
  ];
  const rank = (fault: OpenFault): number =>
    (fault.level === 'unhealthy' ? 2 : 0) + (isRecovering(fault) ? 0 : 1);
  return faults.sort((a, b) => rank(b) - rank(a) || b.at - a.at);
}

/** Whether or not it is paused. */
export function isUnhealthy(state: JobState): boolean {
  return worstFault(state)?.level === 'unhealthy';
}

function counts({ kind, at, since }: OpenFault): boolean {
  return !RULES[kind].mustRecur || at - since >= RECURS_AFTER_MS;
}

/** The job has succeeded since, and must only stay well for a while. */
export function isRecovering({ kind, needs }: OpenFault): boolean {
  return needs === 0 && RULES[kind].lapsesMs === undefined;
}

export function healthOf(state: JobState, settings: JobSettings, now: StoreTime): Health {
  if (!settings.enabled) return 'disabled';
  // Nobody chose a pause that a failure made, so it must not clear the alarm.
  if (isPaused(state, now) && state.pause?.by !== 'failure') return 'paused';
  return worstFault(state)?.level ?? (state.scheduled || (state.fence > 0 && state.last) ? 'healthy' : 'new');
}

/** A new fault replaces the last one in its slot, so the record stays small. */
function slotOf({ kind, level = RULES[kind].level }: NewFault): string {
  return RULES[kind].lapsesMs || RULES[kind].isOwed ? kind : level;
}

function earlierOf({ health }: JobState, newFault: NewFault): OpenFault | undefined {
  return health.faults?.find((fault) => slotOf(fault) === slotOf(newFault));
}

export function raise(subject: Subject, newFault: NewFault): void {
  const { state, settings, now } = subject;
  const { kind, level = RULES[kind].level, tick, detail, holder } = newFault;
  const { lapsesMs, isOwed } = RULES[kind];
  const earlier = earlierOf(state, newFault);
  const since = earlier?.since ?? now.at;
  const isRelapse = since - (state.health.recoveredAt ?? Number.NEGATIVE_INFINITY) < SAME_TROUBLE_MS;
  const isRepeat = earlier !== undefined && (earlier.tick !== tick || earlier.needs > 1);
  const needsSeveral = (isRelapse || isRepeat) && settings.intervalMs < DAY && !isOwed;
  const quietMs = lapsesMs ?? (isOwed ? 0 : isRelapse ? QUIET_AFTER_RELAPSE_MS : QUIET_MS);
  const replaced = [slotOf(newFault), slotOf(newFault) === 'unhealthy' && 'degraded'];
  state.health.faults = [
    ...(state.health.faults ?? []).filter((fault) => !replaced.includes(slotOf(fault))),
    {
      kind,
      level,
      at: now.at,
      since,
      tick,
      detail: storedText(detail),
      holder,
      needs: lapsesMs ? 0 : needsSeveral ? SUCCESSES_AFTER_REPEATS : 1,
      quietUntil: now.at + quietMs,
      inARow: (earlier?.inARow ?? 0) + Number(earlier?.tick !== tick) || undefined,
    },
  ];
}

/** For what is found again at every look. It is written down now and then, rather than by every sweep. */
export function keepRaised(subject: Subject, newFault: NewFault): void {
  const earlier = earlierOf(subject.state, newFault);
  const { level, lapsesMs = QUIET_MS } = RULES[newFault.kind];
  const isOutdated =
    earlier &&
    (isRecovering(earlier) ||
      (earlier.kind === 'dependency' &&
        newFault.kind === 'dependency' &&
        earlier.detail !== newFault.detail));
  const isCurrent = earlier && !isOutdated && counts(earlier) && earlier.level === (newFault.level ?? level);
  if (!isCurrent || subject.now.at - earlier.at >= lapsesMs / 3) raise(subject, newFault);
}

/** For a run that succeeded or declined. An operator's is proof enough. A scheduled one counts unless it is older than the fault. */
export function countSuccess(subject: Subject, { trigger, tick, partial }: Outcome): void {
  const { state, settings, now } = subject;
  for (const fault of state.health.faults ?? []) {
    const { lapsesMs, isOwed } = RULES[fault.kind];
    const laterByMs = fault.tick === undefined ? 1 : tickTime(tick) - tickTime(fault.tick);
    // Part of the work says nothing of how a schedule fares.
    if (lapsesMs || (partial && settings.schedule !== '' && !hasId(fault.tick ?? ''))) continue;
    fault.inARow = undefined;
    if (isFromSchedule({ trigger }) || partial || isOwed) {
      if (laterByMs >= 0) fault.needs = Math.max(0, fault.needs - 1);
    } else if (trigger !== 'backfill' || laterByMs === 0) {
      Object.assign(fault, { needs: 0, quietUntil: now.at });
    }
  }
  recover(subject);
}

export function recover(subject: Subject): void {
  endFaults(subject, ({ needs, quietUntil }) => needs === 0 && subject.now.at >= quietUntil);
}

/** For conditions that are known to be over. */
export function clear(subject: Subject, ...kinds: FaultKind[]): void {
  endFaults(subject, ({ kind }) => kinds.includes(kind));
}

function endFaults({ state: { health }, now }: Subject, isOver: (fault: OpenFault) => boolean): void {
  const { faults = [] } = health;
  if (faults.some((fault) => isOver(fault) && fault.level === 'unhealthy' && counts(fault)))
    health.recoveredAt = now.at;
  const left = faults.filter((fault) => !isOver(fault));
  health.faults = left.length > 0 ? left : undefined;
}

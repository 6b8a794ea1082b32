// How a bad spell starts and ends. What counts as a setback is in symptoms.ts.

import { DAY, HOUR, MINUTE } from '../basics/time';
import type { JobSettings } from '../job/options';
import type { Draft } from './events';
import type { StoreTime } from './lease';
import type { JobState, Outcome, Setback, Trouble } from './state';
import { hasId, isScheduled, tickTime } from './tick';

/** `new`: it has yet to finish a first run. */
export type Health = 'new' | 'healthy' | 'degraded' | 'unhealthy' | 'paused' | 'disabled';
export type Severity = 'trouble' | 'degraded';

const SEVERITIES: Severity[] = ['trouble', 'degraded'];
/** So that a job that fails on and off pages once. */
const QUIET_MS = 15 * MINUTE;
const QUIET_AFTER_RELAPSE_MS = HOUR;
const SUCCESSES_AFTER_REPEATS = 3;
/** A condition that lasts is written down again this often, rather than by every sweep. */
const RENEW_MS = 5 * MINUTE;

export function isPaused({ pause }: JobState, now: StoreTime): boolean {
  return pause !== undefined && (pause.until === undefined || now.latest < pause.until);
}

/** Why the job is unhealthy. Open items and a hold last until someone ends them, whatever succeeds meanwhile. */
export function troubleOf({ hold, trouble, open }: JobState): Trouble | undefined {
  if (hold?.formerly !== undefined) return { kind: 'renamed', at: hold.since, detail: hold.formerly };
  if (!open || (trouble && trouble.at > open.at && trouble.needs !== 0)) return trouble;
  return { kind: 'open-items', at: open.at, since: open.since, detail: open.detail };
}

export function healthOf(state: JobState, settings: JobSettings, now: StoreTime): Health {
  if (!settings.enabled) return 'disabled';
  // Nobody chose such a pause, so it must not clear the alarm.
  if (state.pause?.by === 'failure' && troubleOf(state)) return 'unhealthy';
  if (isPaused(state, now)) return 'paused';
  if (troubleOf(state)) return 'unhealthy';
  if (state.degraded) return 'degraded';
  return state.fence === 0 || !state.last ? 'new' : 'healthy';
}

/** What befalls a job that was stopped on purpose must not page anyone when it is back. */
export function isStopped({ state, settings, now }: Draft): boolean {
  return !settings.enabled || isPaused(state, now) || state.hold?.formerly !== undefined;
}

export function raise(draft: Draft, severity: Severity, setback: Omit<Setback, 'at'>): void {
  const { state, settings, now } = draft;
  if (isStopped(draft)) return;
  const earlier = state[severity];
  const since = earlier ? (earlier.since ?? earlier.at) : now.at;
  const isRelapse = since - (state.recoveredAt ?? Number.NEGATIVE_INFINITY) < DAY;
  const isRepeat = earlier !== undefined && (earlier.tick !== setback.tick || (earlier.needs ?? 1) > 1);
  state[severity] = {
    ...setback,
    at: now.at,
    since,
    needs: (isRelapse || isRepeat) && settings.intervalMs < DAY ? SUCCESSES_AFTER_REPEATS : 1,
    quietUntil: now.at + (isRelapse ? QUIET_AFTER_RELAPSE_MS : QUIET_MS),
  };
  if (severity === 'trouble') state.degraded = undefined;
}

/** For a condition that is found again at every look. */
export function keepRaised(draft: Draft, severity: Severity, setback: Omit<Setback, 'at'>): void {
  const earlier = draft.state[severity];
  if (!earlier || draft.now.at - earlier.at >= RENEW_MS) raise(draft, severity, setback);
}

/** An operator's success is proof enough. A scheduled one counts unless it is older than the setback. */
export function countSuccess(draft: Draft, { trigger, tick, partial }: Outcome): void {
  const { state, now } = draft;
  if (trigger !== 'backfill' && !partial) state.skips = 0;
  for (const trouble of SEVERITIES.flatMap((severity) => state[severity] ?? [])) {
    const laterByMs = trouble.tick === undefined ? 1 : tickTime(tick) - tickTime(trouble.tick);
    if (isScheduled({ trigger }) || partial) {
      // Part of the work says nothing of how the schedule fares.
      if (laterByMs >= 0 && (!partial || hasId(trouble.tick ?? '')))
        trouble.needs = Math.max(0, (trouble.needs ?? 1) - 1);
    } else if (trigger !== 'backfill' || laterByMs === 0) {
      Object.assign(trouble, { needs: 0, quietUntil: now.at });
    }
  }
  recover(draft);
}

export function recover({ state, now }: Draft): void {
  for (const severity of SEVERITIES) {
    const { needs, quietUntil = 0 } = state[severity] ?? {};
    if (needs !== 0 || now.at < quietUntil) continue;
    state[severity] = undefined;
    if (severity === 'trouble') state.recoveredAt = now.at;
  }
}

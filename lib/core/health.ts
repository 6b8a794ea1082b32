import type { JobSettings } from '../job/options';
import type { Draft } from './events';
import type { StoreTime } from './lease';
import type { JobState, Outcome, Trouble } from './state';
import { tickTime } from './tick';

export type Health = 'healthy' | 'unhealthy' | 'paused' | 'disabled';

export function isPaused({ pause }: JobState, now: StoreTime): boolean {
  return pause !== undefined && (pause.until === undefined || now.latest < pause.until);
}

export function healthOf(state: JobState, settings: JobSettings, now: StoreTime): Health {
  if (!settings.enabled) return 'disabled';
  if (isPaused(state, now)) return 'paused';
  return state.trouble ? 'unhealthy' : 'healthy';
}

/** Trouble starts with a bad outcome, and holds until a run succeeds. */
export function updateHealth(draft: Draft, outcome: Outcome): void {
  const { state, settings, now } = draft;
  if (outcome.outcome === 'succeeded') {
    recover(draft, outcome);
    return;
  }
  // What befalls a job that was stopped on purpose must not page anyone when it is back.
  if (!settings.enabled || isPaused(state, now)) return;
  const kind = troubleOf(outcome);
  if (kind === 'skipping') state.skips += 1;
  if (kind === 'skipping' && (state.trouble || state.skips < settings.consecutiveSkips)) return;
  if (kind) state.trouble = { kind, at: now.at, tick: outcome.tick };
}

function recover({ state, now }: Draft, { trigger, tick }: Outcome): void {
  const troubledTick = state.trouble?.tick;
  const mendsIt = troubledTick !== undefined && tickTime(troubledTick) === tickTime(tick);
  if (trigger === 'backfill' && !mendsIt) return;
  if (state.trouble) state.recoveredAt = now.at;
  state.trouble = undefined;
  state.skips = 0;
}

function troubleOf({ outcome, reason, holder }: Outcome): Trouble['kind'] | undefined {
  if (outcome === 'succeeded') return undefined;
  // Under `replace`, a job that is too slow never finishes at all.
  if (outcome === 'cancelled') return holder ? 'skipping' : undefined;
  if (outcome !== 'skipped') return outcome;
  if (reason === 'expired' || reason === 'backlog-full') return reason;
  // Superseded by a waiting tick is the mark of a busy job; superseded by a run is only late.
  const busy = reason === 'overlap' || (reason === 'superseded' && holder?.fence === undefined);
  return busy ? 'skipping' : undefined;
}

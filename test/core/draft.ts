import { SECOND } from '../../lib/basics/time';
import { emptyState } from '../../lib/core/state';
import { NOW, settingsFor } from '../support/settings';

/** Times in these tables are seconds from now. */
export const at = (seconds) => NOW + seconds * SECOND;
export const secondsOf = (time) => time && Math.max((time - NOW) / SECOND, -1e4);
export const now = { earliest: NOW, at: NOW, latest: NOW + SECOND };
export const tick = (seconds, more = {}) => ({ at: at(seconds), trigger: 'schedule', ...more });
export const manual = (seconds, more = {}) => tick(seconds, { trigger: 'manual', id: 'm', ...more });
export const lease = (seconds) => ({ owner: 'holder', expiresAt: at(seconds) });
export const run = (phase, more = {}) => ({
  tick: tick(-60),
  window: { to: at(-60) },
  phase,
  startedAt: at(-50),
  attempt: 1,
  attemptStartedAt: at(-50),
  ...more,
});
export const EXECUTING = { name: 'executing', lease: lease(100), resumed: false };

/** The job has the default `settle` of 10 s. */
export function draftOf(state = {}, options = {}) {
  return {
    state: structuredClone({ ...emptyState(), fence: 7, ...state }),
    settings: settingsFor({ settle: undefined, ...options }),
    now,
    random: 0,
    history: new Map(),
    effects: [],
    admitted: [],
  };
}

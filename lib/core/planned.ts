// Scheduler fires once a minute, at no exact second. So for a schedule of seconds, a delivery plans the ticks ahead.
import { MINUTE } from '../basics/time';
import { Timetable } from '../schedule/timetable';
import type { Draft } from './events';
import { settledAt } from './tick';

/** The next delivery may be two minutes away. The third lets one be lost. */
export const PLAN_AHEAD_MS = 3 * MINUTE;
/** After an outage. The rest are due at once, and so follow in the next decision. */
const MAX_AT_ONCE = 40;

/** Time that has passed unplanned is left to the sweeper, as for any delivery that is lost. */
export function planTicks({ state, settings, now }: Draft): void {
  const timetable = Timetable.of(settings);
  if (!timetable.hasSeconds || !settings.enabled) return;
  const through = now.earliest + PLAN_AHEAD_MS;
  const [next] = timetable.after(Math.max(now.earliest, state.newest ?? 0), through);
  const at = Math.min(next?.at ?? Number.POSITIVE_INFINITY, state.planned?.at ?? Number.POSITIVE_INFINITY);
  if (at <= through) state.planned = { at, through };
}

/** Moves the planned ticks that have settled into `settling`. A deploy may have changed the schedule since they were planned. */
export function deliverPlanned({ state, settings, now }: Draft): void {
  const { planned } = state;
  const hasSettled = (at: number): boolean => Math.max(at, settledAt({ at }, settings)) <= now.earliest;
  if (!planned || !hasSettled(planned.at)) return;
  const timetable = Timetable.of(settings);
  state.planned = undefined;
  if (!timetable.hasSeconds || !settings.enabled) return;
  let count = 0;
  for (const { at } of timetable.after(planned.at - 1, planned.through)) {
    if (!hasSettled(at) || count++ === MAX_AT_ONCE) {
      state.planned = { ...planned, at };
      return;
    }
    if (!state.settling.some((tick) => tick.at === at)) state.settling.push({ at, trigger: 'schedule' });
  }
}

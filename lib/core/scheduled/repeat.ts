// The due times of a key that repeats.
import { DAY } from '../../basics/time';
import { Timetable } from '../../schedule/timetable';
import { offsetMsAt } from '../../schedule/zone';
import type { Plan, ScheduledKey } from './state';

type Repeats = NonNullable<Plan['repeats']>;

/** Two zones' dates are less than this far apart. */
const ZONES_APART_MS = 3 * DAY;

function localDay(at: number, { timezone }: Repeats): number {
  return Math.floor((at + offsetMsAt(timezone, at)) / DAY);
}

/**
 * The first due time under a new schedule or zone. A schedule that is daily or rarer goes by local dates, so that no
 * date runs twice and none is dropped: if the old one had yet to run on a date, the new one does, even if its time is past.
 */
export function firstDueAt(
  { plan, lastDaily }: ScheduledKey,
  repeats: Repeats,
  now: number,
): number | undefined {
  const timetable = Timetable.of(repeats);
  if (!repeats.isDaily) return timetable.next(now);
  const owedDay = plan?.repeats?.isDaily ? localDay(plan.at, plan.repeats) : Number.POSITIVE_INFINITY;
  const from = Math.max(Math.min(now, plan?.at ?? now) - ZONES_APART_MS, lastDaily?.at ?? 0);
  for (const { at } of timetable.after(from)) {
    const day = localDay(at, repeats);
    if (day > (lastDaily?.day ?? -1) && (at > now || day >= owedDay)) return at;
  }
  return undefined;
}

/** Takes the due time off a plan. Of several that have passed it takes the latest, whose window covers the others. */
export function takeDueTime(
  key: ScheduledKey,
  plan: Plan,
  now: number,
): { at: number; rest: Pick<ScheduledKey, 'plan' | 'lastDaily'> } {
  const { repeats } = plan;
  if (!repeats) return { at: plan.at, rest: { plan: undefined } };
  const timetable = Timetable.of(repeats);
  const at = Math.max(plan.at, timetable.previous(now + 1) ?? 0);
  const next = timetable.next(at);
  return {
    at,
    rest: {
      plan: next === undefined ? undefined : { ...plan, at: next },
      lastDaily: repeats.isDaily ? { at, day: localDay(at, repeats) } : key.lastDaily,
    },
  };
}

import { MINUTE } from '../basics/time';
import { Timetable } from '../schedule/timetable';
import type { CatalogEntry } from './catalog';
import { DELIVERY_MS } from './limits';
import type { JobState } from './state';
import type { Tick } from './tick';

/** Scheduler's minute, then Lambda's two redeliveries, with a minute to spare. Jitter is added. */
const GRACE_MS = DELIVERY_MS + 4 * MINUTE;
/** After a long outage, the sweeper works through the past this many ticks of a job at a time. */
const MAX_TICKS_PER_SWEEP = 200;

export interface Expectation {
  /** Ticks that should have arrived by now, each with the trigger that it gets if it has not. */
  due: Tick[];
  /** The entry's `checkedThrough` once those are accounted for. */
  checkedThrough: number;
  /** For a rate schedule, whose due times are unknown: some tick since this time should have arrived. */
  expectedSince?: number;
}

/** What a job's schedule says should have happened since the sweeper last checked. Pure. */
export function expectationOf(entry: CatalogEntry, state: JobState, now: number): Expectation {
  const { settings } = entry;
  const timetable = Timetable.of(settings);
  const horizon = now - GRACE_MS - settings.jitterMs;
  let { checkedThrough } = entry;
  if (timetable.drifting) {
    const since = horizon - timetable.drifting.everyMs - settings.settleMs;
    const expects = since > checkedThrough && horizon <= timetable.endAt;
    return { due: [], checkedThrough, expectedSince: expects ? since : undefined };
  }

  // Only Scheduler loses ticks when the clocks change.
  const isExact = timetable.hasSeconds || settings.runsOn === 'command';
  const due: Tick[] = [];
  // Beyond the retention, a tick with no row may well have run.
  const from = Math.max(checkedThrough, now - settings.historyRetentionMs + MINUTE);
  for (const { at, clockChange, bothPasses } of timetable.after(from, now)) {
    if (due.length === MAX_TICKS_PER_SWEEP) break;
    const overdue = at <= horizon;
    if (overdue) checkedThrough = at;
    // If the tick before the spring gap arrived, the schedule is alive, and only the clock change lost this one.
    const fillsGap = clockChange === 'gap' && (state.newest ?? -1) >= (timetable.previous(at) ?? at);
    // AWS does not say what an hourly schedule does in the repeated hour. A tick that is delivered twice runs once.
    const standsIn = !isExact && (fillsGap || bothPasses || clockChange === 'second-pass');
    if (standsIn || (overdue && (clockChange !== 'repeated' || isExact))) {
      due.push({ at, trigger: standsIn || settings.catchUp ? 'catch-up' : 'schedule' });
    }
  }
  return { due, checkedThrough };
}

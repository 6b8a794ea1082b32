import { InputError } from '../basics/errors';
import { DAY, SECOND } from '../basics/time';
import { FIELDS, parseField } from './field';
import { formatSchedule, partsOf, stepOf } from './format';
import { parseSchedule, splitZone } from './parse';
import type { Cron, Schedule } from './schedule';
import { nextTick } from './ticks';
import { Timetable } from './timetable';

const MAX_EXPRESSION_LENGTH = 256;
const TICKS_SAMPLED = 130;
export const MIN_INTERVAL_MS = 5 * SECOND;

export interface CheckedSchedule {
  schedule: Schedule;
  /** In its one standard spelling. */
  expression: string;
  warnings: string[];
}

/** Parses a schedule, and refuses what AWS would refuse at deploy. */
export function checkSchedule(input: string, timezone: string, now: number): CheckedSchedule {
  const schedule = parseSchedule(input, timezone);
  const expression = formatSchedule(schedule);
  if (schedule.kind === 'rate') return { schedule, expression, warnings: [] };
  const length = Math.max(...partsOf(schedule).map((part) => formatSchedule(part).length));
  if (length > MAX_EXPRESSION_LENGTH) {
    throw new InputError(`AWS allows ${MAX_EXPRESSION_LENGTH} characters and it needs ${length}. List less.`);
  }
  if (nextTick(schedule, -1) === undefined) {
    throw new InputError(
      'that date never comes. Check the day against the month (L is its last day), and the year.',
    );
  }
  const warnings = splitZone(input).expression.includes('/') ? unevenSteps(schedule) : [];
  if (nextTick(schedule, now) === undefined)
    warnings.push('its last tick has passed, so it will not fire again.');
  return { schedule, expression, warnings };
}

function unevenSteps({ seconds, minutes, hours }: Cron): string[] {
  const fields = [
    [seconds, FIELDS.second] as const,
    [minutes, FIELDS.minute] as const,
    [hours, FIELDS.hour] as const,
  ];
  return fields.flatMap(([values, field]) => {
    const [first = 0] = values;
    const step = stepOf(values, field);
    if (!step || first >= step || (field.max + 1) % step === 0) return [];
    const rest = field.max + 1 + first - Math.max(...values);
    const unit = `${field.label}s`;
    return [`the gaps are ${step} and ${rest} ${unit}. For even gaps use "rate(${step} ${unit})".`];
  });
}

/** The shortest time between two ticks; a year for a manual job. It ignores today's date, so that templates do not drift. */
export function shortestIntervalMs({ schedules, drifting }: Timetable): number {
  if (drifting) return drifting.everyMs;
  const years = parseField('1970-2030', FIELDS.year);
  const timeless = schedules.map((each) =>
    each.kind === 'cron' ? { ...each, timezone: 'UTC', years } : each,
  );
  const times: number[] = [];
  for (const { at } of new Timetable(timeless).after(-1)) {
    if (times.push(at) === TICKS_SAMPLED) break;
  }
  const gaps = times.slice(1).map((at, index) => at - (times[index] as number));
  return gaps.length === 0 ? 365 * DAY : Math.min(...gaps);
}

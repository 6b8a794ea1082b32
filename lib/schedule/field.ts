// Reads the fields of a cron expression, once its dialect is known.
import { InputError } from '../basics/errors';
import type { Cron, DayRule } from './schedule';

export interface Field {
  label: string;
  min: number;
  max: number;
  /** Full names, the first standing for `min`. */
  names?: string[];
}

const MONTHS = 'JANUARY FEBRUARY MARCH APRIL MAY JUNE JULY AUGUST SEPTEMBER OCTOBER NOVEMBER DECEMBER';
const WEEKDAYS = 'SUNDAY MONDAY TUESDAY WEDNESDAY THURSDAY FRIDAY SATURDAY'.split(' ');

export const FIELDS = {
  second: { label: 'second', min: 0, max: 59 },
  minute: { label: 'minute', min: 0, max: 59 },
  hour: { label: 'hour', min: 0, max: 23 },
  day: { label: 'day', min: 1, max: 31 },
  month: { label: 'month', min: 1, max: 12, names: MONTHS.split(' ') },
  /** Sunday is both 0 and 7. */
  unixWeekday: { label: 'weekday', min: 0, max: 7, names: WEEKDAYS },
  awsWeekday: { label: 'weekday (1 is Sunday)', min: 1, max: 7, names: WEEKDAYS },
  year: { label: 'year', min: 1970, max: 2199 },
} satisfies Record<string, Field>;

function sortedSet(values: number[]): number[] {
  return [...new Set(values)].sort((a, b) => a - b);
}

/** The values that one upper-case cron field stands for, such as `1-10/3,30`. */
export function parseField(text: string, field: Field): number[] {
  if (text === '*') return parsePart(text, field);
  return sortedSet(text.split(',').flatMap((part) => parsePart(part, field)));
}

function parseValue(text: string, { label, min, max, names = [] }: Field): number {
  const named = names.findIndex((name) => text.length >= 3 && name.startsWith(text));
  if (named >= 0) return min + named;
  if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
  const example = names[1] ? `, or a name such as ${names[1].slice(0, 3)}` : '';
  throw new InputError(`${JSON.stringify(text)} is not a valid ${label}. Use ${min} to ${max}${example}.`);
}

function parsePart(part: string, field: Field): number[] {
  const [, first, last, step] = /^(\*|\w+)(?:-(\w+))?(?:\/(\d+))?$/.exec(part) ?? [];
  if (first === undefined || (first === '*' && last !== undefined)) {
    throw new InputError(
      `${JSON.stringify(part)} is not a valid ${field.label}. Use a value, a range (1-5), a step (*/2) or a list (1,3).`,
    );
  }
  const from = first === '*' ? field.min : parseValue(first, field);
  const openEnd = first === '*' || step !== undefined ? field.max : from;
  const to = last === undefined ? openEnd : parseValue(last, field);
  if (to < from && field === FIELDS.year) throw new InputError(`the years ${part} run backwards. Swap them.`);

  const cycle = field.names?.length ?? field.max - field.min + 1;
  const stride = Number(step ?? 1);
  // A step of one whole cycle is even, as in */60 for hourly. Months differ in length, so that is not so for days.
  const maxStride = field === FIELDS.day ? cycle - 1 : cycle;
  if (stride < 1 || stride > maxStride) {
    throw new InputError(
      `the step in "${part}" must be 1 to ${maxStride}, since the ${field.label} field starts over after ${cycle}. ` +
        'For a longer interval, step the next field or use rate(…).',
    );
  }
  const values: number[] = [];
  for (let value = from; value <= (to < from ? to + cycle : to); value += stride) {
    values.push(value > field.max ? value - cycle : value);
  }
  return values;
}

export type SixFields = [
  minute: string,
  hour: string,
  day: string,
  month: string,
  weekday: string,
  year: string,
];

/** A `?` in the day or the weekday leaves the choice to the other. With no `?`, a date that matches either is due. */
export function parseCron(fields: SixFields, weekdayField: Field, timezone: string): Cron {
  const [minute, hour, day, month, weekday, year] = fields;
  const hours = parseField(hour, FIELDS.hour);
  return {
    kind: 'cron',
    seconds: [0],
    minutes: parseField(minute, FIELDS.minute),
    hours,
    day: parseDays(day, weekday, weekdayField),
    months: parseField(month, FIELDS.month),
    years: parseField(year, FIELDS.year),
    timezone,
    bothPasses: hours.length === 24,
  };
}

function parseDays(day: string, weekday: string, field: Field): DayRule {
  if (weekday === '?') return parseDay(day);
  if (day === '?') return parseWeekday(weekday, field);
  return { kind: 'either', rules: [parseDay(day), parseWeekday(weekday, field)] };
}

function parseDay(text: string): DayRule {
  if (text === 'L') return { kind: 'last-day' };
  if (/^\d+W$/.test(text)) return { kind: 'nearest-weekday', day: parseValue(text.slice(0, -1), FIELDS.day) };
  if (/[LW]/.test(text))
    throw new InputError(`AWS does not document the day "${text}". Use L or 15W, each alone.`);
  return { kind: 'days', days: parseField(text, FIELDS.day) };
}

function parseWeekday(text: string, field: Field): DayRule {
  const fromSunday = (value: number): number => (value - field.min) % 7;
  const one = (value: string): number => fromSunday(parseValue(value, field));
  if (text === 'L' && field === FIELDS.awsWeekday) return { kind: 'weekdays', weekdays: [6] };

  const [, name, nth] = /^(\w+)(?:L|#([1-5]))$/.exec(text) ?? [];
  if (name && nth) return { kind: 'nth-weekday', weekday: one(name), nth: Number(nth) };
  if (name) return { kind: 'last-weekday', weekday: one(name) };
  if (/[L#]/.test(text)) {
    throw new InputError(
      `"${text}" is not a valid weekday. Use FRI#1 to FRI#5, or FRIL for the last, never in a list.`,
    );
  }
  return { kind: 'weekdays', weekdays: sortedSet(parseField(text, field).map(fromSunday)) };
}

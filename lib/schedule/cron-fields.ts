import { InputError } from '../basics/errors';
import { FIELDS, type Field, parseField, parseValue, sortedSet } from './field';
import type { Cron, DayRule } from './schedule';

export type SixFields = [
  minute: string,
  hour: string,
  day: string,
  month: string,
  weekday: string,
  year: string,
];

/** `?` leaves the day or the weekday to the other. With neither so, either one will do. */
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

// Cron has dialects. An expression is taken if every dialect that accepts it means the same by it.
import { InputError } from '../basics/errors';
import { FIELDS, parseCron, parseField, type SixFields } from './field';
import { formatSchedule } from './format';
import type { Cron } from './schedule';

export interface CronReader {
  timezone: string;
  /** An expression for the user to paste. It is made from a schedule, so it parses, and means that. */
  hint(cron: Cron): string;
}

const isAny = (field: string): boolean => ['*', '?', '*/1'].includes(field);

/** Unix's five fields; six or seven that start with seconds, as for NestJS, Spring and Quartz; or AWS's six. */
export function readBareCron(fields: string[], reader: CronReader): Cron {
  if (fields.length === 5) return readUnixCron([...fields, '*'] as SixFields, reader);
  if (fields.length !== 6 && fields.length !== 7) {
    throw new InputError(
      `it has ${fields.length} fields. Give five: minute hour day month weekday, as in 0 9 * * 1-5.`,
    );
  }
  // After seconds, these two fields are the hour and the month, which take no question mark.
  if (fields.length === 6 && (fields[2] === '?' || fields[4] === '?')) return readAwsCron(fields, reader);
  const [first = '', ...rest] = fields;
  const seconds = parseField(first, FIELDS.second);
  const withSeconds = { ...reader, hint: (cron: Cron): string => reader.hint({ ...cron, seconds }) };
  return {
    ...readAfterSeconds([...rest, '*'].slice(0, 6) as SixFields, fields.length === 7, withSeconds),
    seconds,
  };
}

export function readAwsCron(fields: string[], reader: CronReader): Cron {
  if (fields.length !== 6) {
    throw new InputError(
      `cron(…) takes six fields (minute hour day month weekday year), not ${fields.length}. For five-field Unix cron, or for seconds, leave out the cron( ).`,
    );
  }
  const [, , day, , weekday] = fields as SixFields;
  if (weekday.includes('/'))
    throw new InputError('AWS allows no / in the weekday. List the days: MON,WED,FRI.');
  if ((day === '?') !== (weekday === '?'))
    return parseCron(fields as SixFields, FIELDS.awsWeekday, reader.timezone);
  const cron = parseCron(withOneDayField(fields as SixFields), FIELDS.awsWeekday, reader.timezone);
  const remedy =
    cron.day.kind === 'either' ? 'For either day, use five-field cron.' : `Try ${reader.hint(cron)}.`;
  throw new InputError(`exactly one of day and weekday must be a question mark. ${remedy}`);
}

function readUnixCron(fields: SixFields, reader: CronReader): Cron {
  const [, , day, , weekday] = fields;
  const cron = parseCron(withOneDayField(fields), FIELDS.unixWeekday, reader.timezone);
  if (cron.day.kind !== 'either' || !(day.startsWith('*') || weekday.startsWith('*'))) return cron;
  throw new InputError(
    `with a step from * in the day or the weekday, some crons run on days that match both, and some on days that match either. ` +
      `For either, write ${reader.hint(cron)}. For both, check the date in the job.`,
  );
}

/** Quartz needs a question mark, and only it has a year. Its Sunday is 1. For Spring and NestJS, Monday is. */
function readAfterSeconds(fields: SixFields, hasYear: boolean, reader: CronReader): Cron {
  const [, , day, , weekday] = fields;
  const hasMark = day === '?' || weekday === '?';
  const dialects = [
    { name: 'Quartz', field: FIELDS.awsWeekday, applies: hasMark || hasYear },
    { name: 'Spring and NestJS', field: FIELDS.unixWeekday, applies: !(hasMark && hasYear) },
  ];
  const errors: InputError[] = [];
  const [first, second] = dialects.flatMap(({ name, field, applies }) => {
    try {
      return applies ? { name, cron: parseCron(withOneDayField(fields), field, reader.timezone) } : [];
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      errors.push(error);
      return [];
    }
  });
  if (!first) throw errors[0];
  if (first.cron.day.kind === 'either') {
    throw new InputError(
      'it restricts both day and weekday. Spring runs on days that match both, and NestJS on days that match either. ' +
        'For either, use five-field cron. For both, write MON#1 for a first Monday, or check the date in the job.',
    );
  }
  if (!second || formatSchedule(first.cron) === formatSchedule(second.cron)) return first.cron;
  throw new InputError(
    `dialects number the weekdays differently. For ${first.name} it means ${reader.hint(first.cron)}, ` +
      `and for ${second.name} ${reader.hint(second.cron)}. Write the one that you mean.`,
  );
}

/** Puts a question mark in whichever of day and weekday restricts nothing. */
function withOneDayField([minute, hour, day, month, weekday, year]: SixFields): SixFields {
  if (isAny(weekday)) return [minute, hour, isAny(day) ? '*' : day, month, '?', year];
  return [minute, hour, isAny(day) ? '?' : day, month, weekday, year];
}

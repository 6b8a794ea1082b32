// The options that say when a job is due.

import { InputError } from '../basics/errors';
import { quote, readInput } from '../basics/input';
import { formatDuration, isoTime, MINUTE, SECOND } from '../basics/time';
import { checkSchedule, MIN_INTERVAL_MS, shortestIntervalMs } from '../schedule/check';
import { parseInstant } from '../schedule/instant';
import { splitZone } from '../schedule/parse';
import { SEPARATOR, Timetable, type TimetableText } from '../schedule/timetable';
import { parseZone } from '../schedule/zone';
import type { JobOptions } from './options';

const MAX_SCHEDULES = 12;

type Timing = Pick<Partial<JobOptions>, 'schedule' | 'timezone' | 'startAt' | 'endAt'>;

/** The layers are in rising precedence. */
export function resolveTiming(layers: Timing[], now: number): { text: TimetableText; warnings: string[] } {
  const lastWith = (key: keyof Timing): number =>
    layers.findLastIndex((layer) => (layer[key] ?? undefined) !== undefined);
  const given = (key: keyof Timing): unknown => layers[lastWith(key)]?.[key];
  const isNamed = layers.some((layer) => 'schedule' in layer);
  const expressions = isNamed ? readInput('schedule', given('schedule'), listOf) : [];

  const option = readInput('timezone', given('timezone') ?? 'UTC', (value) => parseZone(parseText(value)));
  const prefixes = new Set(expressions.map((each) => readInput('schedule', each, splitZone).zone));
  if (prefixes.size > 1)
    throw new InputError(`a job has one zone, and its schedules differ in CRON_TZ. Set timezone instead.`);
  const [timezone = option] = prefixes;
  // A `CRON_TZ=` wins over a default, and must agree with any other `timezone`.
  if (timezone !== option && lastWith('timezone') >= lastWith('schedule'))
    throw new InputError(`the schedule says CRON_TZ=${timezone}, and timezone says ${option}. Keep one.`);

  const checked = expressions.map((each) =>
    readInput('schedule', each, () => checkSchedule(each, timezone, now)),
  );
  const [startAt, endAt] = (['startAt', 'endAt'] as const).map((key) =>
    readInput(key, given(key), (value) =>
      value === undefined ? value : parseInstant(value, timezone, key === 'endAt'),
    ),
  );
  const schedule = [...new Set(checked.map(({ expression }) => expression))].join(SEPARATOR);
  const text = { schedule, timezone, startAt, endAt };
  checkBounds(text);

  const warnings = checked.flatMap((each, index) =>
    each.warnings.map((warning) => `schedule ${quote(expressions[index])}: ${warning}`),
  );
  if (endAt !== undefined && endAt < now)
    warnings.push(`its endAt of ${isoTime(endAt)} has passed, so it will not fire again.`);
  if (/^\s*[EM]ST\s*$/i.test(String(given('timezone')))) {
    warnings.push(
      `timezone ${quote(given('timezone'))} has no daylight saving. For that, use America/New_York or America/Denver.`,
    );
  }
  return { text, warnings };
}

export function parseText(value: unknown): string {
  if (typeof value !== 'string') throw new InputError('give a string.');
  return value;
}

function listOf(value: unknown): string[] {
  // An unset variable must not turn a scheduled job into a manual one.
  if (value === undefined)
    throw new InputError('give an expression. For a job that runs only when asked, leave the option out.');
  const list = [value].flat().map(parseText);
  if (list.length === 0 || list.length > MAX_SCHEDULES)
    throw new InputError(`give 1 to ${MAX_SCHEDULES} expressions.`);
  return list;
}

function checkBounds(text: TimetableText): void {
  const { schedule, startAt, endAt } = text;
  const timetable = Timetable.of(text);
  if (timetable.drifting && timetable.schedules.length > 1)
    throw new InputError('a rate in a list of schedules needs startAt, which fixes its due times.');
  const intervalMs = shortestIntervalMs(timetable);
  if (intervalMs < MIN_INTERVAL_MS)
    throw new InputError(
      `${schedule} has ticks ${formatDuration(intervalMs)} apart, and the least is ${formatDuration(MIN_INTERVAL_MS)}. ` +
        `A step in cron starts over each minute, so for even gaps write a rate, such as '@every 7s'. For cron with no seconds, give five fields.`,
    );
  if (startAt === undefined && endAt === undefined) return;
  if (schedule === '')
    throw new InputError(
      'startAt and endAt bound a schedule, and this job has none. Add one, or leave them out.',
    );
  const [unit, unitMs] = timetable.hasSeconds ? ['second', SECOND] : ['minute', MINUTE];
  if (schedule.includes('rate(') && (startAt ?? 0) % unitMs !== 0)
    throw new InputError(
      `startAt ${isoTime(startAt ?? 0)} is the first tick of a rate. Give a whole ${unit}.`,
    );
  if (timetable.isKnown && timetable.next(-1) === undefined)
    throw new InputError(`${schedule} has no tick from startAt to endAt. Check their order and their years.`);
}

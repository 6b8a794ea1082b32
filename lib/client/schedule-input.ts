// Checks what `schedule` is given, as synth checks a job's options.
import { types } from 'node:util';
import { InputError, messageOf } from '../basics/errors';
import { quote, readInput, readingAt } from '../basics/input';
import { TooLarge, toJson } from '../basics/json';
import { refuseUnknownKeys } from '../basics/suggest';
import { DAY } from '../basics/time';
import { digestOfKey, type ItemEntry, MAX_ITEM_BYTES } from '../core/fan-out/listing';
import type { PlanRequest } from '../core/scheduled/plan';
import { type Plan, REPEATING_ID } from '../core/scheduled/state';
import { refuseRounded } from '../job/input';
import type { JobSettings } from '../job/options';
import { parseText, resolveTiming } from '../job/timing';
import { shortestIntervalMs } from '../schedule/check';
import { parseInstant } from '../schedule/instant';
import { Timetable } from '../schedule/timetable';
import { parseZone } from '../schedule/zone';

const MAX_KEYS_A_CALL = 100_000;

export type ItemKey = string | number;

/** With neither `at` nor `schedule`, the item runs now. */
export interface ScheduleOptions {
  /** Any text, or a number. It replaces what this key had. */
  key: ItemKey;
  /** Plain JSON of up to 16 KB, with the key. `each` gets it. */
  item?: unknown;
  /** Run once, at this time. Text such as `'2027-01-31T09:00'` is in `timezone`. */
  at?: Date | string;
  /** Run again and again. It is written as a job's is. */
  schedule?: string | readonly string[];
  /** @default the job's */
  timezone?: string;
}

function readKey(value: unknown): string {
  if (typeof value === 'string' || typeof value === 'bigint') return String(value);
  if (typeof value !== 'number' || !Number.isFinite(value))
    throw new InputError(`key ${quote(value)}: give a string or a number.`);
  refuseRounded(String(value));
  return String(value);
}

export function readKeys(given: unknown[]): string[] {
  if (given.length > MAX_KEYS_A_CALL)
    throw new InputError(
      `one call takes ${MAX_KEYS_A_CALL.toLocaleString('en')} keys at most. Make several.`,
    );
  const keys = new Set<string>();
  for (const key of given.map(readKey)) {
    if (keys.has(key)) throw new InputError(`the key ${quote(key)} is given twice. Give it once.`);
    keys.add(key);
  }
  return [...keys];
}

/** By key. All are checked before any is stored. */
export function readRequests(
  given: ScheduleOptions[],
  settings: JobSettings,
  now: number,
): Map<string, PlanRequest> {
  const keys = readKeys(given.map((options) => options?.key));
  // Many keys share few schedules, and checking one is slow.
  const checked = new Map<string, Plan['repeats']>();
  const read = (key: string, options: ScheduleOptions): PlanRequest => {
    refuseUnknownKeys(options, ['key', 'item', 'at', 'schedule', 'timezone']);
    const { item = null, at, schedule, timezone } = options;
    const entry = entryOf(key, item);
    if (at !== undefined && schedule !== undefined) throw new InputError('give at or schedule, not both.');
    const zone =
      timezone === undefined
        ? settings.timezone
        : readInput('timezone', timezone, (value) => parseZone(parseText(value)));
    if (schedule === null) throw new InputError('schedule null: give an expression, or leave it out.');
    if (schedule !== undefined) {
      const text = JSON.stringify([schedule, timezone]);
      if (!checked.has(text)) checked.set(text, readRepeats({ schedule, timezone }, settings, now));
      return { entry, id: REPEATING_ID, repeats: checked.get(text) };
    }
    if (at === undefined && timezone !== undefined)
      throw new InputError(
        'timezone is for at or schedule. Give one of them, or leave it out to run the item now.',
      );
    const time = at === undefined ? at : readInput('at', at, (value) => readTime(value, zone));
    return {
      entry,
      at: time,
      id: `item-${digestOfKey(`${time} ${sortedJson(item)}`).toString('hex', 0, 6)}`,
    };
  };
  return new Map(
    keys.map((key, index) => [
      key,
      readingAt(`key ${quote(key)}`, () => read(key, given[index] as ScheduleOptions)),
    ]),
  );
}

function entryOf(key: string, item: unknown): ItemEntry {
  let entry: ItemEntry;
  try {
    entry = toJson([key, item], MAX_ITEM_BYTES);
  } catch (cause) {
    throw new InputError(
      `its item cannot be stored, as ${messageOf(cause)}. ${cause instanceof TooLarge ? 'Give only an id, and load the rest in each()' : 'Give plain JSON, with any date as text'}.`,
      { cause },
    );
  }
  refuseRounded(entry);
  return entry;
}

function readTime(value: unknown, timezone: string): number {
  if (typeof value === 'number') throw new InputError('give a Date, as in new Date(milliseconds).');
  // A test runner's sandbox has a `Date` of its own.
  const at = parseInstant(types.isDate(value) ? new Date(value) : value, timezone);
  if (at < 365 * DAY) throw new InputError('it is before 1971. Was it made from seconds, or from null?');
  return at;
}

function readRepeats(
  given: Pick<ScheduleOptions, 'schedule' | 'timezone'>,
  settings: JobSettings,
  now: number,
): Plan['repeats'] {
  const { schedule, timezone } = resolveTiming([{ timezone: settings.timezone }, given], now).text;
  const timetable = Timetable.of({ schedule, timezone });
  if (timetable.next(now, now) === undefined)
    throw new InputError(
      `schedule ${quote(given.schedule)}: its last tick has passed. To run the item once, give at.`,
    );
  const isDaily = !timetable.drifting && shortestIntervalMs(timetable) >= DAY;
  return { schedule, timezone, isDaily: isDaily || undefined };
}

/** The same for equal items, whatever the order of their fields. */
function sortedJson(item: unknown): string {
  return JSON.stringify(item, (_, value) =>
    value && typeof value === 'object' && !Array.isArray(value)
      ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
      : value,
  );
}

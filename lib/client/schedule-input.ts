// Checks what `schedule` is given, as synth checks a job's options.

import { types } from 'node:util';
import { clip } from '../basics/error-text';
import { InputError, messageOf } from '../basics/errors';
import { quote, readInput, readingAt } from '../basics/input';
import { TooLarge, toJson } from '../basics/json';
import { refuseUnknownKeys } from '../basics/suggest';
import { DAY } from '../basics/time';
import type { Group } from '../core/items/group';
import type { Plan } from '../core/items/key';
import { REPEATING_ID } from '../core/items/key';
import type { PlanRequest } from '../core/items/key-events';
import type { ItemEntry } from '../core/items/listing';
import { digestOfKey, idOfKey, MAX_ITEM_BYTES } from '../core/items/listing';
import { refuseRounded } from '../job/input';
import type { JobSettings } from '../job/options';
import { parseText, resolveTiming } from '../job/timing';
import { shortestIntervalMs } from '../schedule/check';
import { parseInstant } from '../schedule/instant';
import { Timetable } from '../schedule/timetable';
import { parseZone } from '../schedule/zone';
import { parseIdempotencyKey } from './arguments';

const MAX_KEYS_A_CALL = 100_000;
export const MAX_GROUP_BYTES = 1024;
/** A later time, with a retry added, would not sort as text. */
const LAST_TIME = Date.UTC(9999, 11, 1);

export type ItemKey = string | number;

/** With neither `at` nor `schedule`, the item runs now. */
export type ScheduleOptions<Item = unknown> = ScheduleFields<Item> &
  ({ at?: undefined } | { schedule?: undefined }) &
  (null extends Item ? unknown : undefined extends Item ? unknown : { item: Item });

export interface ScheduleFields<Item = unknown> {
  /** Any text, or a number. It replaces what this key had. */
  key: ItemKey;
  /** Any text, or a number, such as a tenant's id. Groups take turns, and can be listed and removed whole. */
  group?: ItemKey;
  /** Plain JSON of up to 16 KB, with the key. `each` gets it. */
  item?: Item;
  /** Run once, at this time. Text such as `'2027-01-31T09:00'` is in `timezone`. */
  at?: Date | string;
  /** Run again and again. It is written as a job's is. */
  schedule?: string | readonly string[];
  /** @default the job's */
  timezone?: string;
  /** With `schedule`: it has no tick before this, and a rate counts from it. */
  startAt?: Date | string;
  /** Calls for one key that have the same one are one call, so a late repeat undoes no later call. */
  idempotencyKey?: string;
}

function readKey(value: unknown, label = 'key'): string {
  if (typeof value === 'string' || typeof value === 'bigint') return String(value);
  if (typeof value !== 'number' || !Number.isFinite(value))
    throw new InputError(`${label} ${quote(value)}: give a string or a number.`);
  refuseRounded(String(value));
  return String(value);
}

export function readGroup(value: unknown): Group {
  const name = readKey(value, 'group');
  if (Buffer.byteLength(name) > MAX_GROUP_BYTES)
    throw new InputError(`group ${quote(name)}: it is over ${MAX_GROUP_BYTES} bytes. Give an id.`);
  return { id: idOfKey(name), name: JSON.stringify(name) };
}

export function readKeys(given: unknown[]): string[] {
  if (given.length > MAX_KEYS_A_CALL)
    throw new InputError(
      `one call takes ${MAX_KEYS_A_CALL.toLocaleString('en')} keys at most. Make several.`,
    );
  const keys = new Set<string>();
  for (const key of given.map((each) => readKey(each))) {
    if (keys.has(key)) throw new InputError(`the key ${quote(key)} is given twice. Give it once.`);
    keys.add(key);
  }
  return [...keys];
}

/** By key. All are checked before any is stored. */
export function readRequests(given: ScheduleFields[], read: RequestReader): Map<string, PlanRequest> {
  const keys = readKeys(given.map((options) => options?.key));
  return new Map(keys.map((key, index) => [key, read(key, given[index] as ScheduleFields)]));
}

type RequestReader = (key: string, options: Omit<ScheduleFields, 'key'>) => PlanRequest;

/** `token` tells calls for now from any others. */
export function requestReader(
  settings: Pick<JobSettings, 'timezone'>,
  now: number,
  token: string,
): RequestReader {
  // Many keys share few schedules, and checking one is slow.
  const checked = new Map<string, Plan['repeats']>();
  const readWhen = ({
    item = null,
    at,
    schedule,
    timezone,
    startAt,
  }: Omit<ScheduleFields, 'key'>): Omit<PlanRequest, 'entry'> => {
    if (at !== undefined && schedule !== undefined) throw new InputError('give at or schedule, not both.');
    if (schedule === null) throw new InputError('schedule null: give an expression, or leave it out.');
    const zone =
      timezone === undefined
        ? timezone
        : readInput('timezone', timezone, (value) => parseZone(parseText(value)));
    const timeOf = (name: string, value: unknown): number =>
      readInput(name, value, () => readTime(value, zone ?? settings.timezone));
    if (schedule !== undefined) {
      const given = {
        schedule,
        timezone,
        startAt: startAt === undefined ? startAt : new Date(timeOf('startAt', startAt)),
      };
      const text = JSON.stringify(given);
      if (!checked.has(text)) checked.set(text, readRepeats(given, settings, now));
      return { id: REPEATING_ID, repeats: checked.get(text) };
    }
    if (startAt !== undefined) throw new InputError('startAt is for a schedule. For one time, give at.');
    if (at === undefined && zone !== undefined)
      throw new InputError(
        'timezone is for at or schedule. Give one of them, or leave it out to run the item now.',
      );
    if (at === undefined) return { id: `item-${token}` };
    const time = timeOf('at', at);
    return { at: time, timezone: zone, id: `item-${digestOf(`${time} ${sortedJson(item)}`)}` };
  };
  const read: RequestReader = (key, options) => {
    refuseUnknownKeys(options, [
      'key',
      'group',
      'item',
      'at',
      'schedule',
      'timezone',
      'startAt',
      'idempotencyKey',
    ]);
    const entry = entryOf(key, options.item ?? null);
    const start = idOfKey(key) === key ? undefined : JSON.stringify(clip(key, 100));
    const group = options.group === undefined ? undefined : { ...readGroup(options.group), key: start };
    const when = { ...readWhen(options), group };
    const idempotencyKey = readInput('idempotencyKey', options.idempotencyKey, parseIdempotencyKey);
    if (idempotencyKey === undefined) return { ...when, entry };
    return {
      ...when,
      entry,
      call: [digestOf(idempotencyKey), digestOf(sortedJson([options.item ?? null, when.repeats]))],
    };
  };
  return (key, options) => readingAt(`key ${quote(key)}`, () => read(key, options));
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
  if (at >= LAST_TIME)
    throw new InputError('it is after November 9999. For an item that is never to run, call unschedule.');
  return at;
}

function readRepeats(
  given: Pick<ScheduleFields, 'schedule' | 'timezone'> & { startAt?: Date },
  settings: Pick<JobSettings, 'timezone'>,
  now: number,
): Plan['repeats'] {
  const { schedule, timezone } = resolveTiming(
    [{ timezone: settings.timezone }, { ...given, startAt: undefined }],
    now,
  ).text;
  const startAt = given.startAt?.getTime();
  const timetable = Timetable.of({ schedule, timezone, startAt });
  if (timetable.next(now, now) === undefined)
    throw new InputError(
      `schedule ${quote(given.schedule)}: its last tick has passed. To run the item once, give at.`,
    );
  const isDaily =
    timetable.schedules.every(({ kind }) => kind === 'cron') && shortestIntervalMs(timetable) >= DAY;
  return { schedule, timezone, startAt, isDaily: isDaily || undefined };
}

/** The same for equal items, whatever the order of their fields. */
function sortedJson(item: unknown): string {
  return JSON.stringify(item, (_, value) =>
    value && typeof value === 'object' && !Array.isArray(value)
      ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
      : value,
  );
}

function digestOf(text: string): string {
  return digestOfKey(text).toString('hex', 0, 6);
}

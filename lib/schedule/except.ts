// The days on which a job's ticks are declined.
import { InputError } from '../basics/errors';
import { readInput } from '../basics/input';
import { refuseUnknownKeys } from '../basics/suggest';
import { DAY, isoTime } from '../basics/time';
import { parseInstant } from './instant';
import { offsetMsAt } from './zone';

/** They must fit in Lambda's variables. */
const MAX_RANGES = 100;

/** Local days, counted from 1970. Both ends are included. */
export type DayRange = [first: number, last?: number];

export function parseExcept(value: unknown): DayRange[] | undefined {
  const entries = [value].flat();
  if (entries.length > MAX_RANGES)
    throw new InputError(`give ${MAX_RANGES} dates or ranges at most. Leave out those that have passed.`);
  return entries.length === 0 ? undefined : entries.map((entry) => readInput('the entry', entry, parseRange));
}

/** The local date of this time, if it is one of those days. */
export function exceptedDate(job: { except?: DayRange[]; timezone: string }, at: number): string | undefined {
  if (!job.except) return undefined;
  const day = Math.floor((at + offsetMsAt(job.timezone, at)) / DAY);
  const isExcepted = job.except.some(([first, last = first]) => first <= day && day <= last);
  return isExcepted ? dateOfDay(day) : undefined;
}

export function dateOfDay(day: number): string {
  return isoTime(day * DAY).slice(0, 10);
}

function parseRange(entry: unknown): DayRange {
  const [first, last = first, ...more] = endsOf(entry).map(parseDay) as [number, ...number[]];
  if (last < first || more.length > 0) throw new InputError('a range is two dates, the earlier one first.');
  return last === first ? [first] : [first, last];
}

function endsOf(entry: unknown): unknown[] {
  if (typeof entry !== 'object' || entry === null || entry instanceof Date)
    return String(entry).split(/\.{2,3}|(?<=-\d\d\s*)\/|\s(?:to|-|–)\s/i);
  refuseUnknownKeys(entry, ['from', 'to']);
  const { from, to }: { from?: unknown; to?: unknown } = entry;
  return [from, to];
}

/** A `Date` is refused, since its day depends on a zone. */
function parseDay(value: unknown): number {
  if (!/^\s*\d{4}-\d\d-\d\d\s*$/.test(String(value)))
    throw new InputError(
      `write a date as text, such as '2027-12-24', or a range, such as '2027-12-27..2027-12-31'.`,
    );
  return parseInstant(value, 'UTC') / DAY;
}

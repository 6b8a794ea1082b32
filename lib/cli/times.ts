import { type Component, casual } from 'chrono-node/en';
import { InputError } from '../basics/errors';
import { readInput } from '../basics/input';
import { DAY, HOUR, MINUTE, parseTypedDuration, SECOND } from '../basics/time';
import { type TickKey, tickKey } from '../core/tick';
import { fromLocal } from '../schedule/instant';
import { offsetMsAt } from '../schedule/zone';

const EXAMPLES = `Write 2027-01-31, '2027-01-31 09:00', '31 Jan 2027', yesterday, or a time ago such as 6h.`;

interface TimeContext {
  now: number;
  /** For a time that gives no offset. */
  timezone: string;
  /** A bare date means the whole of that day, so as an upper bound it stands for the day's end. */
  isEnd?: boolean;
}

/** Reads a date or a time in any form that leaves no doubt, or a time ago such as `6h`. */
export function readTime(flag: string, value: string, context: TimeContext): number {
  return readInput(flag, value, () => {
    const text = value.trim().replace(/\s+/g, ' ');
    const span = text.replace(/ ?ago$/i, '');
    if (/^now$/i.test(text)) return context.now;
    if (/^(\d[\d.]* ?[a-z]+ ?)+$/i.test(span)) return context.now - parseTypedDuration(span);
    // chrono takes a fraction of any length for milliseconds, and an offset such as -05 for a range.
    const plain = text
      .replace(/(?<=:\d\d\.)\d+/, (fraction) => fraction.padEnd(3, '0').slice(0, 3))
      .replace(/(:[\d.]+) ?(-\d\d(:\d\d)?)$/, '$1 GMT$2');
    return parseDate(plain, context);
  });
}

function parseDate(text: string, { now, timezone, isEnd }: TimeContext): number {
  if (/(^|\s)\d\d?[/.-]\d\d?[/.-]\d/.test(text))
    throw new InputError(`it is not a time: the day and the month could be either way round. ${EXAMPLES}`);
  const [found] = casual.parse(text, {
    instant: new Date(now),
    timezone: offsetMsAt(timezone, now) / MINUTE,
  });
  const start = found?.text === text && !found.end ? found.start : undefined;
  const namesZone = start?.isCertain('timezoneOffset');
  // Abbreviations such as IST name several zones.
  if (!start?.isCertain('year') || !start.isCertain('day') || (namesZone && !/(Z|UTC|GMT|\d)$/i.test(text))) {
    throw new InputError(`it is not a time. ${EXAMPLES}`);
  }
  const get = (part: Component): number => start.get(part) ?? 0;
  const day = Date.UTC(get('year'), get('month') - 1, get('day'));
  const time = get('hour') * HOUR + get('minute') * MINUTE + get('second') * SECOND + get('millisecond');
  const timeOfBareDate = isEnd ? DAY - 1 : 0;
  const local = day + (start.isCertain('hour') ? time : timeOfBareDate);
  return namesZone ? local - get('timezoneOffset') * MINUTE : fromLocal(local, timezone);
}

/** A tick as `history` prints it, or its time in any form. */
export function readTick(value: string, context: TimeContext): TickKey {
  const [time = '', id] = value.trim().split('#');
  return tickKey({ at: readTime('--tick', time, context), id });
}

/** Times on the command line are in the job's zone, and by the store's clock. */
export function timeContextOf({ now, timezone }: { now: string; timezone: string }): TimeContext {
  return { now: Date.parse(now), timezone };
}

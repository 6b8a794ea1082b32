import { DAY, floorTo, HOUR, MINUTE, SECOND } from '../basics/time';
import type { Cron, DayRule } from './schedule';
import { type Offsets, offsetMsAt, offsetsAround } from './zone';

export interface DueTime {
  at: number;
  /**
   * `gap`: the local time does not exist, Scheduler drops it, and `at` is the end of the spring gap.
   * `repeated`: the local time comes twice in autumn, and `at` is the first pass.
   * `second-pass`: `at` is its second, which Scheduler may not deliver.
   */
  clockChange?: 'gap' | 'repeated' | 'second-pass';
  /** With `repeated`: the schedule is due on the second pass too. */
  bothPasses?: true;
}

/** The due times later than `after`, up to and including `through`, in order. */
export function* ticksAfter(
  cron: Cron,
  after: number,
  through = Number.POSITIVE_INFINITY,
): Generator<DueTime> {
  const end = Math.min(Date.UTC((cron.years.at(-1) ?? 0) + 1, 0), through + DAY);
  let previous = after;
  for (let day = floorTo(after + offsetMsAt(cron.timezone, after), DAY); day < end; day += DAY) {
    if (!matchesDay(cron, day)) continue;
    for (const due of ticksOn(cron, day, after)) {
      if (due.at > through) return;
      if (due.at <= previous) continue;
      previous = due.at;
      yield due;
    }
  }
}

export function nextTick(cron: Cron, after: number): number | undefined {
  return ticksAfter(cron, after).next().value?.at;
}

export function previousTick(cron: Cron, before: number): number | undefined {
  for (let reachMs = HOUR; reachMs < 500 * 365 * DAY; reachMs *= 4) {
    const found = [...ticksAfter(cron, Math.max(before - reachMs, -1), before - 1)].at(-1);
    if (found) return found.at;
  }
  return undefined;
}

function ticksOn(cron: Cron, day: number, after: number): Iterable<DueTime> {
  const offsets = offsetsAround(cron.timezone, day);
  const ticks = inLocalOrder(cron, day, after, offsets);
  return offsets.afterMs < offsets.beforeMs ? [...ticks].sort((a, b) => a.at - b.at) : ticks;
}

function* inLocalOrder(
  cron: Cron,
  day: number,
  after: number,
  { beforeMs, afterMs, changeAt }: Offsets,
): Generator<DueTime> {
  // An hourly schedule keeps its rhythm across the gap, and a real tick at the gap's end stands in.
  const makesUpGap = cron.hours.length < 24 && !matchesTime(cron, changeAt + afterMs);
  const withinHour = cron.minutes.flatMap((minute) =>
    cron.seconds.map((second) => minute * MINUTE + second * SECOND),
  );
  for (const hour of cron.hours) {
    if (day + (hour + 1) * HOUR - Math.min(beforeMs, afterMs) <= after) continue;
    for (const withinHourMs of withinHour) {
      const local = day + hour * HOUR + withinHourMs;
      const existsBefore = local - beforeMs < changeAt;
      const existsAfter = local - afterMs >= changeAt;
      if (existsBefore && existsAfter && cron.bothPasses)
        yield { at: local - afterMs, clockChange: 'second-pass' };
      if (existsBefore && existsAfter)
        yield { at: local - beforeMs, clockChange: 'repeated', ...(cron.bothPasses && { bothPasses: true }) };
      else if (existsBefore) yield { at: local - beforeMs };
      else if (existsAfter) yield { at: local - afterMs };
      else if (makesUpGap) yield { at: changeAt, clockChange: 'gap' };
    }
  }
}

function matchesTime(cron: Cron, local: number): boolean {
  const date = new Date(local);
  return (
    cron.hours.includes(date.getUTCHours()) &&
    cron.minutes.includes(date.getUTCMinutes()) &&
    matchesDay(cron, local)
  );
}

function matchesDay(cron: Cron, local: number): boolean {
  const date = new Date(local);
  return (
    cron.months.includes(date.getUTCMonth() + 1) &&
    matchesRule(cron.day, date) &&
    cron.years.includes(date.getUTCFullYear())
  );
}

function matchesRule(rule: DayRule, date: Date): boolean {
  const day = date.getUTCDate();
  const weekday = date.getUTCDay();
  const lastDay = new Date(Date.UTC(date.getUTCFullYear(), date.getUTCMonth() + 1, 0)).getUTCDate();
  switch (rule.kind) {
    case 'either':
      return rule.rules.some((each) => matchesRule(each, date));
    case 'days':
      return rule.days.includes(day);
    case 'last-day':
      return day === lastDay;
    case 'nearest-weekday':
      return (
        rule.day <= lastDay && day === nearestWeekday(rule.day, (weekday + rule.day - day + 35) % 7, lastDay)
      );
    case 'weekdays':
      return rule.weekdays.includes(weekday);
    case 'last-weekday':
      return weekday === rule.weekday && day + 7 > lastDay;
    case 'nth-weekday':
      return weekday === rule.weekday && Math.ceil(day / 7) === rule.nth;
  }
}

/** Never leaves the month. */
function nearestWeekday(day: number, weekday: number, lastDay: number): number {
  if (weekday === 6) return day === 1 ? 3 : day - 1;
  if (weekday === 0) return day === lastDay ? day - 2 : day + 1;
  return day;
}

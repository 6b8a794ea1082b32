// All of a job's due times: its schedules together, within their bounds.
import { DAY, floorTo, MINUTE } from '../basics/time';
import { partsOf } from './format';
import { parseSchedule } from './parse';
import { hasSeconds, type Rate, type Schedule } from './schedule';
import { type DueTime, previousTick, ticksAfter } from './ticks';

export const SEPARATOR = '; ';

/** As a job's settings have it. A manual job's `schedule` is empty. */
export interface TimetableText {
  schedule: string;
  timezone: string;
  startAt?: number;
  endAt?: number;
}

export interface Delivery {
  schedule: Schedule;
  /** `cover`: it fires more often than the job is due. `seconds`: it fires each minute, and stands for the ticks ahead. */
  kind: Schedule['kind'] | 'cover' | 'seconds';
}

export class Timetable {
  static of({ schedule, timezone, startAt, endAt }: TimetableText): Timetable {
    const schedules = schedule
      .split(SEPARATOR)
      .filter(Boolean)
      .map((each) => parseSchedule(each, timezone));
    return new Timetable(
      schedules.map((each) =>
        each.kind === 'rate' ? { ...each, anchor: startAt ?? (hasSeconds(each) ? 0 : undefined) } : each,
      ),
      startAt,
      endAt,
    );
  }

  constructor(
    readonly schedules: Schedule[],
    readonly startAt = 0,
    readonly endAt = Number.POSITIVE_INFINITY,
  ) {}

  /** A rate with no anchor. Only the ticks that arrive tell its phase. */
  get drifting(): Rate | undefined {
    return this.schedules.find((each): each is Rate => each.kind === 'rate' && each.anchor === undefined);
  }

  get hasSeconds(): boolean {
    return this.schedules.some(hasSeconds);
  }

  get isKnown(): boolean {
    return this.schedules.length > 0 && !this.drifting;
  }

  /** The known due times later than `after`, up to and including `through`, in order. */
  *after(after: number, through = Number.POSITIVE_INFINITY): Generator<DueTime> {
    const range = [Math.max(after, this.startAt - 1), Math.min(through, this.endAt)] as const;
    const sources = this.schedules.map((each) =>
      each.kind === 'cron' ? ticksAfter(each, ...range) : rateTicks(each, ...range),
    );
    let heads: (DueTime | undefined)[] = sources.map((source) => source.next().value);
    for (;;) {
      // Of two ticks at one time, the one that Scheduler delivers wins.
      const [first] = heads
        .filter((head) => head !== undefined)
        .sort((a, b) => a.at - b.at || Number(!b.clockChange) - Number(!a.clockChange));
      if (!first) return;
      yield first;
      heads = heads.map((head, index) => (head?.at === first.at ? sources[index]?.next().value : head));
    }
  }

  /** For a drifting rate it is an estimate, from a tick that has arrived. */
  next(after: number, seen?: number): number | undefined {
    const { drifting, startAt, endAt } = this;
    const known = drifting ? new Timetable([{ ...drifting, anchor: seen }], startAt, endAt) : this;
    return known.after(after).next().value?.at;
  }

  previous(before: number): number | undefined {
    const limit = Math.min(before, this.endAt + 1);
    const times = this.schedules.map((each) =>
      each.kind === 'cron' ? previousTick(each, limit) : lastRateTick(each, limit - 1),
    );
    const latest = Math.max(...times.map((at) => at ?? -1));
    return latest >= this.startAt ? latest : undefined;
  }

  /** What Scheduler is given. It keeps no rate's phase through an update, so an anchored one gets a cron that covers it. */
  get deliveries(): Delivery[] {
    if (this.hasSeconds) return [{ schedule: parseSchedule('* * * * *', 'UTC'), kind: 'seconds' }];
    return this.schedules.flatMap((each): Delivery[] =>
      each.kind === 'rate' && each.anchor !== undefined
        ? [{ schedule: coverOf(each.everyMs, each.anchor), kind: 'cover' }]
        : partsOf(each).map((schedule) => ({ schedule, kind: schedule.kind })),
    );
  }
}

/** Whether a tick that Scheduler has delivered is one of the job's. Most jobs need no parsing to tell. */
export function isInTimetable(text: TimetableText, at: number, kind: Delivery['kind']): boolean {
  const { startAt, endAt = at } = text;
  if (at < (startAt ?? at) || at > endAt) return false;
  return kind !== 'cover' || Timetable.of(text).next(at - 1) === at;
}

function lastRateTick({ anchor, everyMs }: Rate, through: number): number | undefined {
  return anchor === undefined ? undefined : anchor + floorTo(through - anchor, everyMs);
}

function* rateTicks(rate: Rate, after: number, through: number): Generator<DueTime> {
  const last = lastRateTick(rate, after);
  if (last !== undefined) for (let at = last + rate.everyMs; at <= through; at += rate.everyMs) yield { at };
}

/** Every time of day, in UTC, at which the rate can ever fall. */
function coverOf(everyMs: number, anchor: number): Schedule {
  const times = new Set<number>();
  for (let time = anchor % DAY; !times.has(time); time = (time + everyMs) % DAY) times.add(time);
  const field = (unitMs: number): string =>
    [...new Set([...times].map((time) => Math.floor(time / unitMs) % 60))].join();
  return parseSchedule(`${field(MINUTE)} ${field(60 * MINUTE)} * * *`, 'UTC');
}

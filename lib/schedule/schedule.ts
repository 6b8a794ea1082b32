/** Weekdays count from Sunday = 0, as in `Date`. */
export type DayRule =
  | { kind: 'days'; days: number[] }
  | { kind: 'last-day' }
  | { kind: 'nearest-weekday'; day: number }
  | { kind: 'weekdays'; weekdays: number[] }
  | { kind: 'last-weekday'; weekday: number }
  | { kind: 'nth-weekday'; weekday: number; nth: number }
  /** Unix cron with both fields restricted. Scheduler needs a schedule for each. */
  | { kind: 'either'; rules: [day: DayRule, weekday: DayRule] };

/** Every list is sorted and has no repeats. */
export interface Cron {
  kind: 'cron';
  seconds: number[];
  minutes: number[];
  hours: number[];
  day: DayRule;
  months: number[];
  years: number[];
  timezone: string;
  /** Whether it is due on both passes of the hour that is repeated in autumn. */
  bothPasses: boolean;
}

export interface Rate {
  kind: 'rate';
  count: number;
  unit: 'second' | 'minute' | 'hour' | 'day';
  everyMs: number;
  /** One of its due times. Without it they are unknown. */
  anchor?: number;
}

export type Schedule = Cron | Rate;

/** True if it is due within a minute, which Scheduler cannot do by itself. */
export function hasSeconds(schedule: Schedule): boolean {
  return schedule.kind === 'rate'
    ? schedule.unit === 'second'
    : schedule.seconds.some((second) => second > 0);
}

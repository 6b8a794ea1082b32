import cronstrue from 'cronstrue';
import { formatSchedule } from './format';
import type { Schedule } from './schedule';

/** A schedule in words. */
export function describeSchedule(schedule: Schedule): string {
  const body = formatSchedule(schedule).slice('cron('.length, -1);
  if (schedule.kind === 'rate') return `Every ${body}`;
  // The leading seconds field keeps cronstrue from taking the year for a weekday.
  const words = cronstrue.toString(`0 ${body}`, {
    dayOfWeekStartIndexZero: false,
    use24HourTimeFormat: true,
  });
  return `${words} (${schedule.timezone})`;
}

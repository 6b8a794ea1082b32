import cronstrue from 'cronstrue';
import { formatSchedule, partsOf } from './format';
import { hasSeconds, type Schedule } from './schedule';
import { Timetable, type TimetableText } from './timetable';

/** A schedule in words. */
export function describeSchedule(schedule: Schedule): string {
  if (schedule.kind === 'rate') return `Every ${bodyOf(schedule)}`;
  // The leading seconds field keeps cronstrue from taking the year for a weekday.
  const parts = partsOf(schedule).map((part) =>
    cronstrue.toString(hasSeconds(part) ? formatSchedule(part) : `0 ${bodyOf(part)}`, {
      dayOfWeekStartIndexZero: false,
      use24HourTimeFormat: true,
    }),
  );
  return `${parts.join('; and also: ')} (${schedule.timezone})`;
}

function bodyOf(schedule: Schedule): string {
  return formatSchedule(schedule).slice('cron('.length, -1);
}

export function describeTimetable(text: TimetableText): string {
  return Timetable.of(text).schedules.map(describeSchedule).join('; and also: ') || 'Only when asked';
}

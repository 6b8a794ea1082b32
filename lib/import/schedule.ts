import { messageOf } from '../basics/errors';
import { quote } from '../basics/input';
import { checkSchedule } from '../schedule/check';

/** Why synth would refuse this schedule, as the reason for leaving its line. */
export function whyRefused(schedule: string, zone: string): string | undefined {
  try {
    checkSchedule(schedule, zone, 0);
    return undefined;
  } catch (error) {
    return `schedule ${quote(schedule)}: ${messageOf(error).replace(/\.$/, '')}`;
  }
}

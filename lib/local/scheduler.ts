import { systemClock } from '../basics/clock';
import { clamp, floorTo, isoTime, MINUTE, SECOND } from '../basics/time';
import { tickMessage } from '../core/messages';
import { parseSchedule } from '../schedule/parse';
import { ticksAfter } from '../schedule/ticks';
import type { LocalSchedule } from './app';

/** The due times of a schedule, as Scheduler would fire them, or at a fixed pace if `everyMs` is given. */
export function* dueTimes(
  { expression, timezone, message }: LocalSchedule,
  from: number,
  everyMs?: number,
): Generator<number> {
  const schedule = parseSchedule(expression, timezone);
  const paceMs = everyMs && message.type === 'sweep' ? clamp(everyMs, SECOND, MINUTE) : everyMs;
  if (paceMs) {
    if (message.type === 'sweep') yield from;
    for (let at = floorTo(from, paceMs) + paceMs; ; at += paceMs) yield at;
  } else if (schedule.kind === 'rate') {
    for (let at = floorTo(from, SECOND); ; at += schedule.everyMs) yield at;
  } else {
    // So that its first ticks need not wait for the next minute.
    if (message.type === 'tick' && message.kind === 'seconds') yield from;
    for (const { at, clockChange } of ticksAfter(schedule, from))
      if (clockChange !== 'gap' && clockChange !== 'second-pass') yield at;
  }
}

/** Fires one schedule until the signal aborts. */
export async function runSchedule(
  schedule: LocalSchedule,
  everyMs: number | undefined,
  deliver: (event: object) => void,
  signal: AbortSignal,
): Promise<void> {
  const { message, settleMs } = schedule;
  // At a pace of seconds, ticks are dated so that they have settled already.
  const earlierMs = everyMs && settleMs ? settleMs + SECOND : 0;
  for (const at of dueTimes(schedule, Date.now(), everyMs)) {
    // In short steps, since a timer cannot wait for a month.
    while (Date.now() < at && !signal.aborted)
      await systemClock.sleep(Math.min(at - Date.now(), MINUTE), signal);
    if (signal.aborted) return;
    // After this machine has slept, what fell due meanwhile is lost rather than sent in a burst.
    if (Date.now() - at > MINUTE) continue;
    if (message.type === 'sweep') deliver({ ...message, compareSchedules: everyMs === undefined });
    else deliver(tickMessage(message.job, isoTime(at - earlierMs), everyMs ? 'rate' : message.kind));
  }
}

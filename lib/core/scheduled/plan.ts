// What `schedule` and `unschedule` do to a key. These rules are pure, like `decide`.
import { floorTo, SECOND } from '../../basics/time';
import { Timetable } from '../../schedule/timetable';
import type { ItemEntry } from '../fan-out/listing';
import { tickKey } from '../tick';
import { firstDueAt } from './repeat';
import { type Plan, type ScheduledKey, withEnded } from './state';

/** One call for one key, once it has been checked. With neither `at` nor `repeats`, it is for now. */
export interface PlanRequest extends Pick<Plan, 'id' | 'repeats'> {
  entry: ItemEntry;
  at?: number;
}

export interface PlanChange {
  /** Left out if nothing changes. */
  key?: ScheduledKey;
  /** The same call was made before. */
  isRepeat: boolean;
  /** `replaced`: what the key had will not start. `started`: it had begun, or ended, before this call. */
  earlier?: 'replaced' | 'started';
}

export function schedule(stored: ScheduledKey | undefined, request: PlanRequest, now: number): PlanChange {
  const key = stored ?? { since: now, history: [] };
  const { entry, id, repeats } = request;
  if (repeats) return scheduleRepeating(key, { entry, id, repeats }, now);
  const { plan, current, done = [] } = key;
  if ([plan?.id, current?.tick.id, ...done].includes(id)) return { isRepeat: true };
  const { at = now } = request;
  // Or calls for now that come faster than a window settles would put each other off for ever.
  const isSettling = key.notBefore !== undefined && current !== undefined && at <= now + SECOND;
  const rest = isSettling ? key : withoutUnstarted(key);
  const earlier = isSettling && !plan ? 'started' : earlierOf(key);
  return { isRepeat: false, earlier, key: { ...rest, plan: { entry, at, id, madeAt: now } } };
}

export function unschedule(key: ScheduledKey | undefined, now: number): PlanChange {
  if (!key) return { isRepeat: false };
  const { plan, current } = key;
  const earlier = earlierOf(key);
  if (!plan && (!current || (current.lease && current.isLast))) return { isRepeat: false, earlier };
  return { isRepeat: false, earlier, key: { ...stopCurrent(withoutUnstarted(key), now), plan: undefined } };
}

function scheduleRepeating(
  key: ScheduledKey,
  request: Required<Omit<PlanRequest, 'at'>>,
  now: number,
): PlanChange {
  const { plan } = key;
  const { entry, repeats } = request;
  const isSameRate = plan?.repeats?.schedule === repeats.schedule && plan.repeats.startAt !== undefined;
  if (
    plan?.repeats?.schedule === repeats.schedule &&
    (isSameRate || plan.repeats.timezone === repeats.timezone)
  ) {
    if (plan.entry === entry) return { isRepeat: true };
    return { isRepeat: false, earlier: earlierOf(key), key: { ...key, plan: { ...plan, entry } } };
  }
  // A rate counts from the call.
  const anchored = Timetable.of(repeats).drifting ? { ...repeats, startAt: floorTo(now, SECOND) } : repeats;
  const at = firstDueAt(key, anchored, now);
  // A tick that was taken from the old schedule must run, or its day would be dropped.
  const rest = plan?.repeats && key.current ? key : withoutUnstarted(key);
  const next = at === undefined ? undefined : { ...request, repeats: anchored, at, madeAt: now };
  const earlier = plan?.repeats && key.current ? 'started' : earlierOf(key);
  return { isRepeat: false, earlier, key: { ...rest, plan: next } };
}

function earlierOf({ plan, current, history }: ScheduledKey): PlanChange['earlier'] {
  if (plan && !plan.repeats) return 'replaced';
  if (current) return current.lease || current.result ? 'started' : 'replaced';
  return plan ? 'replaced' : history.length > 0 ? 'started' : undefined;
}

function withoutUnstarted(key: ScheduledKey): ScheduledKey {
  const { current } = key;
  return { ...key, current: current?.lease || current?.result ? current : undefined, notBefore: undefined };
}

/** An attempt that a worker has claimed goes on. No further one starts. */
function stopCurrent(key: ScheduledKey, now: number): ScheduledKey {
  const { current } = key;
  if (current?.lease) return { ...key, current: { ...current, isLast: true } };
  if (!current?.result) return key;
  const { attempts, error } = current.result;
  const tick = tickKey(current.tick);
  return withEnded(key, { tick, outcome: 'cancelled', attempts, error, endedAt: now });
}

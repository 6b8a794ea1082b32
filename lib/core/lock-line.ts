// The line of those who wait for a named lock.
import { MINUTE, SECOND } from '../basics/time';
import type { LockParty } from '../job/context';
import { hasLapsed, type Lease, leaseFor, type StoreTime } from './lease';

/** Further waiters have no place until there is room. */
const MAX_PLACES = 250;
/** A job that waits between invocations is woken by every sweep. This allows for a sweep that fails. */
const JOB_ABSENCE_MS = 2.5 * MINUTE;
/** A place is renewed once less than this would be left of it when its owner is next due. */
const SPARE_MS = 10 * SECOND;

/** It lapses like any lease, unless its owner keeps asking. */
export interface Waiter extends Lease {
  party: LockParty;
  since: number;
  /** The function to nudge when its turn comes. Any other waiter polls. */
  sweeper?: string;
}

/** The longest that a waiter goes without asking. Those far back have no turn to miss, and ask seldom. */
export function pollLimitMs(ahead: number): number {
  return ahead === 0 ? SECOND / 2 : Math.max(SECOND, (ahead * SECOND) / 3);
}

export function liveLine(line: Waiter[] | undefined, now: StoreTime): Waiter[] {
  return line?.filter((place) => !hasLapsed(place, now)) ?? [];
}

/** The end of the line, for an owner who has no place. */
export function positionIn(line: Waiter[], owner: string): number {
  const index = line.findIndex((place) => place.owner === owner);
  return index < 0 ? line.length : index;
}

export function without(line: Waiter[] | undefined, owner: string): Waiter[] | undefined {
  const rest = line?.filter((place) => place.owner !== owner);
  return rest?.length ? rest : undefined;
}

/** Joins the line, or renews a place in it. Returns the same array if neither is needed or possible. */
export function keepPlace(
  line: Waiter[],
  now: StoreTime,
  waiter: Pick<Waiter, 'owner' | 'party' | 'sweeper'>,
): Waiter[] {
  const position = positionIn(line, waiter.owner);
  const absenceMs = waiter.sweeper ? JOB_ABSENCE_MS : pollLimitMs(position);
  const { expiresAt = 0, since = now.at } = line[position] ?? {};
  if (position >= MAX_PLACES || expiresAt > now.latest + absenceMs + SPARE_MS) return line;
  const lease = leaseFor({ owner: waiter.owner, lifetimeMs: absenceMs + 2 * SPARE_MS }, now);
  return line.toSpliced(position, 1, { ...waiter, ...lease, since });
}

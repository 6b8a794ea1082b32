// A group's record. Its pending keys have a part of the due index to themselves, and the group is one entry there.
// A key and its group are not written together, and the index lags. So the group hears of a key first, and is looked
// at again a few times before its entry goes. These rules are pure, like `decide`.
// To unschedule a group is one write, which voids its keys. Any that the index did not show is dropped when due or redone.

import { DAY, floorTo, MINUTE, SECOND } from '../../basics/time';
import { hasLapsed, type Lease, type StoreTime } from '../lease';

/** One write stands for the calls and turns of this long, so that a busy group's row is not hot. */
export const SHARED_WRITE_MS = SECOND;
/** The index has usually shown a key by then. */
const LAG_MS = 2 * SECOND;
/** A key that a group was told of is looked for this long, less and less often. */
const EXPECTED_MS = 30 * SECOND;
export const POLL_MS = SECOND / 4;
/** For a write that was long on its way, and for an index that is far behind. */
const LATE_LOOKS_MS = [10 * MINUTE, DAY];

export interface Group {
  id: string;
  /** As JSON, so that any text survives any store. */
  name: string;
  /** When the group was last unscheduled. A key that has an earlier time here is void. */
  clearedAt?: number;
}

export interface GroupState extends Omit<Group, 'id'> {
  /** None of the keys that it knows of is due before this. */
  dueAt?: number;
  /** Keys may have been written until then. */
  announcedAt?: number;
  /** When it is looked at again, in case the index has not shown one of those. */
  recheckAt?: number;
  /** When it last had work done. */
  servedAt?: number;
  /** By a `RetryAfterError`. */
  heldUntil?: number;
  /** Under `groupConcurrency`: the leases of the lanes that are working on it. */
  slots?: Lease[];
  /** All its slots are taken. The first lapses then. */
  fullUntil?: number;
}

/** What a turn has found of the group's keys. */
export interface GroupLook {
  /** When the index was read. */
  at: number;
  /** The earliest due time that is left. */
  nextAt?: number;
  hasWorked: boolean;
}

export type GroupEvent =
  /** A key that is due then is about to be written. */
  | { type: 'announce'; at: number }
  | { type: 'enter'; lease: Lease }
  | { type: 'leave'; owner: string; look?: GroupLook }
  | { type: 'delay'; until: number }
  | { type: 'end-delay' }
  | { type: 'clear' };

export const nameOf = ({ name }: Pick<Group, 'name'>): string => JSON.parse(name);

export function decideGroup(
  stored: GroupState,
  event: GroupEvent,
  now: StoreTime,
  limit: number | undefined,
): GroupState {
  const slots = (stored.slots ?? []).filter((slot) => !hasLapsed(slot, now));
  const withSlots = (taken: Lease[]): GroupState => ({
    ...stored,
    slots: taken.length > 0 ? taken : undefined,
    fullUntil:
      limit && taken.length >= limit
        ? Math.min(...taken.map(({ expiresAt }) => expiresAt)) + SECOND
        : undefined,
  });
  switch (event.type) {
    case 'announce':
      return announce(stored, event.at, now);
    case 'enter':
      return !limit || hasSlot(stored, event.lease.owner)
        ? stored
        : withSlots(slots.length < limit ? [...slots, event.lease] : slots);
    case 'leave': {
      const left = withSlots(slots.filter(({ owner }) => owner !== event.owner));
      return event.look ? takeLook(left, event.look, now) : left;
    }
    case 'delay':
      return { ...stored, heldUntil: Math.max(stored.heldUntil ?? 0, event.until) };
    case 'end-delay':
      return { ...stored, heldUntil: undefined };
    case 'clear': {
      const clearedAt = Math.max(now.at, (stored.clearedAt ?? 0) + 1);
      return { ...announce(stored, now.at, now), heldUntil: undefined, clearedAt };
    }
  }
}

export function hasSlot({ slots = [] }: GroupState, owner: string): boolean {
  return slots.some((slot) => slot.owner === owner);
}

/** Its place in line. A group that has just had a turn goes behind those that were waiting. */
export function turnAtOf(state: GroupState): number | undefined {
  const { dueAt = Infinity, recheckAt = Infinity, servedAt = 0, heldUntil = 0, fullUntil = 0 } = state;
  const at = Math.max(Math.min(dueAt, recheckAt), servedAt, heldUntil, fullUntil);
  return at < Infinity ? at : undefined;
}

function announce(state: GroupState, at: number, now: StoreTime): GroupState {
  const { dueAt = Infinity, announcedAt = 0 } = state;
  // Keys that come in no order would each move the entry a little.
  if (floorTo(dueAt, SECOND) <= at && now.at <= announcedAt) return state;
  return {
    ...state,
    dueAt: Math.min(dueAt, at),
    announcedAt: Math.max(announcedAt, now.at + SHARED_WRITE_MS),
  };
}

/** A due time that was noted after the index was read stands. */
function takeLook(
  stored: GroupState,
  { at, nextAt = Infinity, hasWorked }: GroupLook,
  now: StoreTime,
): GroupState {
  const { dueAt: noted = Infinity, announcedAt = 0, servedAt: lastServedAt = 0 } = stored;
  if (Math.max(noted, nextAt) <= now.at && (!hasWorked || now.at - lastServedAt < SHARED_WRITE_MS))
    return stored;
  const ageMs = at - (announcedAt - SHARED_WRITE_MS);
  const isMissing = noted <= at && !hasWorked && ageMs < EXPECTED_MS;
  const againAt = isMissing ? now.at + Math.max(POLL_MS, ageMs) : noted > at ? noted : Infinity;
  const dueAt = Math.min(nextAt, againAt);
  const servedAt = hasWorked ? now.at : stored.servedAt;
  const lateLooks = LATE_LOOKS_MS.map((ms) => floorTo(Math.max(announcedAt, servedAt ?? 0) + ms, MINUTE));
  const recheckAt = [announcedAt, announcedAt + LAG_MS, ...lateLooks].find((time) => time > at);
  return { ...stored, dueAt: dueAt < Infinity ? dueAt : undefined, recheckAt, servedAt };
}

/** When the index should show all that has been written of the group's keys. */
export function indexedBy({ announcedAt = 0, servedAt = 0 }: GroupState): number {
  return Math.max(announcedAt, servedAt) + LAG_MS;
}

/** It has no key that is known of, and the index has had time to show one. */
export function isIdle({ dueAt, recheckAt = 0, announcedAt = 0 }: GroupState): boolean {
  return dueAt === undefined && recheckAt > announcedAt + LAG_MS;
}

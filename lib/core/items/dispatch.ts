// When a job's function looks for scheduled items that are due. Its state holds one time for them all.
// At that time it reads the head of each shard, becomes a worker, and sends a message for each further lane that is needed.
import { clamp, floorTo, HOUR, MINUTE, SECOND } from '../../basics/time';
import type { JobSettings } from '../../job/options';
import type { Draft, JobEvent, Look } from '../events';
import type { StoreTime } from '../lease';
import type { JobState, ScheduledItems } from '../state';
import { TO_FILE } from './key';
import { noteOpenItems } from './open';

const NEVER = Number.POSITIVE_INFINITY;
/** While any item is pending, the job looks this often. */
export const DISPATCH_EVERY_MS = 15 * MINUTE;
/** For this long after a client has told the job of an item, it need not tell of those that are further off than that. */
export const EXPECTS_MS = HOUR;
/** DynamoDB usually updates an index within a fraction of a second. If it takes longer than this, the sweep finds the item. */
const INDEX_LAG_MS = 2 * SECOND;
/** Each open item is a row to read, so the more there are, the less often they are summed up. */
const RECOUNT_MS_AN_ITEM = 2;

/** Items that are due before this are taken up now. A worker sleeps until the exact time. */
export function dueThrough({ latest }: StoreTime): number {
  return floorTo(latest, SECOND) + SECOND;
}

/** An operator or a deploy keeps scheduled items from starting before this. Only a run can hold the job's `lock`. */
export function stoppedUntil({ pause, hold }: JobState, { enabled, fanOut, lock }: JobSettings): number {
  if (!enabled || !fanOut || hold || lock !== undefined) return NEVER;
  return pause ? (pause.until ?? NEVER) : 0;
}

/** A dispatch may come up to a second before a pause ends. */
export function areItemsStopped(state: JobState, settings: JobSettings, now: StoreTime): boolean {
  return stoppedUntil(state, settings) > now.at + SECOND;
}

/** Workers take up the keys that the due index has before this time. Filing goes on even in a pause. */
export function takenThrough(state: JobState, settings: JobSettings, now: StoreTime): number {
  return areItemsStopped(state, settings, now) ? TO_FILE + 1 : dueThrough(now);
}

/** No scheduled item starts before this: they are stopped, or there is a `RetryAfterError` that delays all items. */
export function itemsStartAt(state: JobState, settings: JobSettings): number {
  return Math.max(stoppedUntil(state, settings), state.itemsWaitUntil ?? 0);
}

export function nextDispatchAt(state: JobState, settings: JobSettings): number {
  const { dispatchAt = NEVER } = state.scheduled ?? {};
  return dispatchAt === TO_FILE && settings.fanOut ? 0 : Math.max(dispatchAt, itemsStartAt(state, settings));
}

export function scheduledOf({ state }: Draft): ScheduledItems {
  state.scheduled ??= {};
  return state.scheduled;
}

/** Only a look at the due index makes the time later, so no writer can undo another's. */
export function dispatchBy(draft: Draft, at: number): void {
  const scheduled = scheduledOf(draft);
  const latest = floorTo(draft.now.latest, DISPATCH_EVERY_MS) + DISPATCH_EVERY_MS;
  scheduled.dispatchAt = Math.min(scheduled.dispatchAt ?? NEVER, floorTo(at, SECOND), latest);
}

/** For a due time that was written a moment ago. */
export function noteDue(draft: Draft, at: number): void {
  const scheduled = scheduledOf(draft);
  const recheckAt = recheckAtOf(draft);
  dispatchBy(draft, at);
  if ((scheduled.dispatchAt ?? 0) < recheckAt)
    scheduled.recheckAt = Math.max(scheduled.recheckAt ?? 0, recheckAt);
}

/** From a client. What is due already is looked for at once, so calls that come thick and fast need no write each. */
export function takeNotice(draft: Draft, { at, groups }: JobEvent & { type: 'due' }): void {
  const { latest } = draft.now;
  if (groups) scheduledOf(draft).hasGroups = true;
  noteDue(draft, at === TO_FILE || at > latest ? at : recheckAtOf(draft));
  scheduledOf(draft).expectsUntil = floorTo(latest, DISPATCH_EVERY_MS) + DISPATCH_EVERY_MS + EXPECTS_MS;
}

function recheckAtOf({ now }: Draft): number {
  return floorTo(now.earliest + INDEX_LAG_MS, SECOND) + SECOND;
}

/** A look replaces the due time that it was for. One that was noted since, or that the index may not have shown yet, stands. */
export function takeLook(draft: Draft, { at, nextAt = NEVER, ...found }: Look): void {
  const scheduled = scheduledOf(draft);
  const { dispatchAt = 0, recheckAt = 0, expectsUntil = 0 } = scheduled;
  const next = Math.min(nextAt, ...[dispatchAt, recheckAt, expectsUntil].filter((time) => time > at));
  Object.assign(scheduled, { dispatchAt: undefined, hasDue: undefined }, found);
  if (next < NEVER) dispatchBy(draft, next);
}

export function noteOpenItemsChanged(draft: Draft): void {
  const { state, now } = draft;
  const scheduled = scheduledOf(draft);
  const count = (state.open?.count ?? 0) + (state.skipped?.count ?? 0);
  const waitMs = clamp(count * RECOUNT_MS_AN_ITEM, 0, MINUTE);
  scheduled.recountAt = Math.min(scheduled.recountAt ?? NEVER, floorTo(now.earliest + waitMs, SECOND));
  scheduled.recounting = undefined;
}

export function takeRecount(draft: Draft, { id, open }: JobEvent & { type: 'recounted' }): void {
  const scheduled = scheduledOf(draft);
  // Another count has ended first, and either may be the older.
  if (scheduled.recountAt === undefined) noteOpenItemsChanged(draft);
  else noteOpenItems(draft, open);
  if (id === scheduled.recounting) Object.assign(scheduled, { recountAt: undefined, recounting: undefined });
}

/** A dispatch is not stored. What it finds is, which for a lone item is after that has run. */
export function planDispatch({ state, settings, now, effects }: Draft, event: JobEvent): void {
  const { scheduled } = state;
  if (!scheduled || (event.type !== 'wake' && event.type !== 'due')) return;
  if ((scheduled.recountAt ?? NEVER) <= now.latest) {
    scheduled.recounting = now.at;
    scheduled.recountAt = floorTo(now.latest + MINUTE, SECOND);
    effects.push({ type: 'recount', id: now.at });
  }
  const noticedAt = event.type === 'due' ? Math.max(event.at, itemsStartAt(state, settings)) : NEVER;
  if (Math.min(nextDispatchAt(state, settings), noticedAt) > now.latest) return;
  const mayWork = !effects.some(({ type }) => type === 'start' || type === 'watch' || type === 'recount');
  const { ids = [], groups = [] } = event.type === 'due' ? event : {};
  effects.push({ type: 'dispatch', ids, groups, mayWork });
}

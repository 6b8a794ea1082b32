// When a job's function looks for scheduled items that are due. Its state holds one time for them all.
import { clamp, floorTo, MINUTE, SECOND } from '../../basics/time';
import type { JobSettings } from '../../job/options';
import type { DispatchedEvent, Draft, JobEvent } from '../events';
import { noteOpenItems } from '../fan-out/open';
import type { StoreTime } from '../lease';
import type { JobState } from '../state';
import type { ScheduledItems } from './summary';

const NEVER = Number.POSITIVE_INFINITY;
/** While any item is pending, the job looks this often. So whoever schedules one for later need not wake it. */
export const DISPATCH_EVERY_MS = 15 * MINUTE;
/** DynamoDB usually updates an index within a fraction of a second. If it takes longer than this, the sweep finds the item. */
const INDEX_LAG_MS = 2 * SECOND;
/** Each open item is a row to read, so the more there are, the less often they are summed up. */
const RECOUNT_MS_AN_ITEM = 2;

/** Items that are due before this are taken up now. A worker sleeps until the exact time. */
export function dueThrough({ latest }: StoreTime): number {
  return floorTo(latest, SECOND) + SECOND;
}

/** No scheduled item starts before this. */
export function heldUntil(
  { pause, hold, itemsWaitUntil = 0 }: JobState,
  { enabled, fanOut }: JobSettings,
): number {
  if (!enabled || !fanOut || hold) return NEVER;
  return Math.max(pause ? (pause.until ?? NEVER) : 0, itemsWaitUntil);
}

export function nextDispatchAt(state: JobState, settings: JobSettings): number {
  const { dispatchAt = NEVER, recountAt = NEVER } = state.scheduled ?? {};
  return Math.min(Math.max(dispatchAt, heldUntil(state, settings)), recountAt);
}

export function scheduledOf({ state }: Draft): ScheduledItems {
  // Workers that start from now on will see this.
  state.scheduled ??= { isReady: state.run?.away?.kind === 'items' ? undefined : true };
  return state.scheduled;
}

/** Only a planned dispatch makes the time later, so no writer can undo another's. */
export function dispatchBy(draft: Draft, at: number): void {
  const scheduled = scheduledOf(draft);
  const latest = floorTo(draft.now.latest, DISPATCH_EVERY_MS) + DISPATCH_EVERY_MS;
  scheduled.dispatchAt = Math.min(scheduled.dispatchAt ?? NEVER, floorTo(at, SECOND), latest);
}

/** For a due time that was written a moment ago. */
export function noteDue(draft: Draft, at: number): void {
  const scheduled = scheduledOf(draft);
  const recheckAt = floorTo(draft.now.earliest + INDEX_LAG_MS, SECOND) + SECOND;
  dispatchBy(draft, at);
  if ((scheduled.dispatchAt ?? 0) < recheckAt)
    scheduled.recheckAt = Math.max(scheduled.recheckAt ?? 0, recheckAt);
}

export function noteOpenItemsChanged(draft: Draft): void {
  const { state, now } = draft;
  const scheduled = scheduledOf(draft);
  const waitMs = clamp((state.open?.count ?? 0) * RECOUNT_MS_AN_ITEM, 0, MINUTE);
  scheduled.recountAt = Math.min(scheduled.recountAt ?? NEVER, floorTo(now.earliest + waitMs, SECOND));
  scheduled.recounting = undefined;
}

export function planDispatch(draft: Draft, event: JobEvent, before: JobState): void {
  const { state, settings, now, effects } = draft;
  const { scheduled } = state;
  if (!scheduled || (event.type !== 'wake' && event.type !== 'due')) return;
  if ((scheduled.recountAt ?? NEVER) <= now.latest) {
    scheduled.recounting = now.at;
    scheduled.recountAt = floorTo(now.latest + MINUTE, SECOND);
    effects.push({ type: 'recount', id: now.at });
  }
  if (Math.max(scheduled.dispatchAt ?? NEVER, heldUntil(state, settings)) > now.latest) return;
  // To keep a time that is still ahead spares a write when calls come thick and fast.
  const ahead = [before.scheduled?.dispatchAt ?? 0, scheduled.recheckAt ?? 0].filter((at) => at > now.latest);
  scheduled.dispatchAt = ahead.length > 0 ? Math.min(...ahead) : undefined;
  const mayWork = !effects.some(({ type }) => type === 'start' || type === 'watch' || type === 'recount');
  effects.push({ type: 'dispatch', ids: (event.type === 'due' && event.ids) || [], mayWork });
}

export function takeDispatch(draft: Draft, { nextAt, open, recounted, ...found }: DispatchedEvent): void {
  const scheduled = scheduledOf(draft);
  const { account = scheduled.account, isReady = scheduled.isReady, yielding = scheduled.yielding } = found;
  Object.assign(scheduled, { account, isReady, yielding });
  if (nextAt !== undefined) dispatchBy(draft, nextAt);
  if (open) noteOpenItems(draft, open);
  if (open && recounted === scheduled.recounting)
    Object.assign(scheduled, { recountAt: undefined, recounting: undefined });
}

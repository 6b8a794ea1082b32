// What an attempt is given, and what its end does to the key. The rules are the same for both feeds.

import { SECOND } from '../../basics/time';
import { storedText } from '../limits';
import { retryAtOf } from '../retry';
import { hasSameIdempotencyKey, isWholeWork, type Tick, tickKey } from '../tick';
import { declinedRepeat } from '../window';
import { addToHistory, closeOpen, isReplaced, markDone, setOpen, startOf } from './conclude';
import type { ItemResult } from './item-result';
import { feedOf, type Item, type ScheduledKey } from './key';
import type { Ending, ItemCall, KeyDraft } from './key-events';
import { type ItemEntry, withOrigin } from './listing';

const MAX_ERROR_LENGTH = 300;

/** A window that was tried under a key is not widened: it is repeated first. Time that is owed is done with the application's latest item. */
export function callOf({ key, uses }: KeyDraft, { entry, origin, result }: Item): ItemCall {
  const { next, tried, scheduled: { plan, current } = {} } = key;
  const { tick, window, openIn } = origin;
  if (!isWholeWork(tick)) return { tick, entry, window };
  const { from } = next ?? window;
  const latest = (owed: Pick<ItemCall, 'tick' | 'entry'>): ItemEntry =>
    (feedOf({ origin: owed }) === 'scheduled' && uses ? (plan ?? current)?.entry : undefined) ?? owed.entry;
  if (tried && !result.declinedRepeat && (!tried.isUnsure || uses === 'both'))
    return { tick: tried.tick, entry: latest(tried), window: { from, to: tried.to } };
  return {
    tick,
    entry: openIn ? latest({ tick, entry }) : entry,
    window: { from, to: Math.max(window.to, from ?? 0) },
  };
}

/** Moves the window, or notes what was tried. After it has repeated an earlier window, the item is `pending`, for its own. */
export function endAttempt(draft: KeyDraft, item: Item, ending: Ending): ItemResult {
  const { key, settings, now, random } = draft;
  const { result, usage = settings.idempotent && 'both', startedAt = now.at } = ending;
  const { tick, window } = item.origin;
  const call = callOf(draft, item);
  const [isWhole, isRepeat] = [isWholeWork(tick), !hasSameIdempotencyKey(call.tick, tick)];
  const { declinedRepeat: hasDeclined, warning = result.warning } = item.result;
  const attempts = item.result.attempts + 1;
  const end = (change: Pick<ItemResult, 'outcome'> & Partial<ItemResult>): ItemResult => {
    const error = storedText(change.error, MAX_ERROR_LENGTH);
    const from = startOf(draft, item);
    return { attempts, warning, declinedRepeat: hasDeclined, from, ...change, error };
  };
  draft.uses ??= usage;
  if (isWhole) key.next ??= { from: window.from };
  if (key.scheduled && draft.uses) key.scheduled.isKept = true;
  if (key.scheduled)
    key.scheduled.busyUntil = result.mayBeRunning && startedAt + settings.maxDurationMs + SECOND;

  if (result.kind === 'declined') {
    if (!isRepeat) return end({ outcome: 'skipped', error: result.note });
    if (!usage) return end(declinedRepeat(call.tick));
    return end({ outcome: 'pending', attempts: attempts - 1, declinedRepeat: true });
  }
  if (result.kind === 'succeeded') {
    const { appliedNothing } = result;
    const succeeded = end({
      outcome: 'succeeded',
      appliedNothing,
      note: appliedNothing && storedText(result.note),
    });
    if (isWhole) moveWindow(draft, call.window.to);
    if (isRepeat && key.scheduled && feedOf({ origin: call }) === 'scheduled')
      noteRepeated(draft, key.scheduled, call.tick, ending);
    return isRepeat ? end({ outcome: 'pending', attempts: attempts - 1 }) : succeeded;
  }
  if (isWhole && usage === 'both')
    key.tried = { tick: call.tick, to: call.window.to, entry: withOrigin(call.entry, undefined) };
  if (result.kind !== 'failed') return end({ outcome: 'cancelled' });
  if (!result.retryable || attempts > settings.retries)
    return end({ ...result.failure, refused: result.refused, isPastMaxDuration: result.isPastMaxDuration });
  const retryAt = Math.max(retryAtOf(result, attempts, now, random), key.scheduled?.busyUntil ?? 0);
  return end({ outcome: 'retrying', error: result.failure.error, retryAt });
}

/** An item's outcome, if something has overtaken it since it was listed or last tried. */
export function reasonNotToRun(draft: KeyDraft, item: Item): ItemResult | undefined {
  const { key, uses } = draft;
  const { attempts, from: triedFrom = item.origin.window.from ?? 0 } = item.result;
  const { tick, window, openIn } = item.origin;
  const from = key.next?.from ?? 0;
  if (isReplaced(key, item))
    return { outcome: 'skipped', attempts, error: 'a later call or item has replaced it' };
  const isCovered =
    uses && isWholeWork(tick) && (attempts > 0 || openIn) && from > triedFrom && from >= window.to;
  return isCovered ? { outcome: 'skipped', attempts, error: 'a later item has covered its time' } : undefined;
}

/** Gives up an open item, and with it the key's time to the end of that item's window. */
export function dismiss(draft: KeyDraft, item: Item): ItemResult {
  const { key } = draft;
  const { tick, window, openIn, since = 0 } = item.origin;
  const result = { outcome: 'dismissed', attempts: 0, closes: openIn } as const;
  const feed = feedOf(item);
  const ref = key.open?.[feed];
  // A repeating key may have failed again since the item was listed, and that is the same trouble.
  const isItsOwn =
    ref && (ref.batch === openIn || (feed === 'scheduled' && (ref.since ?? Infinity) <= since));
  if (!isWholeWork(tick) || (ref ? !isItsOwn : isReplaced(key, item))) return result;
  if (ref && feed === 'scheduled') closeOpen(draft, ref.batch);
  else setOpen(key, feed, undefined);
  if (feed === 'scheduled') addToHistory(draft, { tick: tickKey(tick) }, result);
  const to = Math.max(window.to, ref?.to ?? 0);
  const current = key.scheduled?.current;
  if (current?.lease) current.dismissedTo = to;
  else giveUpTime(draft, to);
  return result;
}

/** A longer window that was tried under a key must stay as it is. */
export function giveUpTime(draft: KeyDraft, to: number): void {
  if ((draft.key.tried?.to ?? 0) <= to) moveWindow(draft, to);
}

/** Another item's attempt has done this scheduled tick's window, under its idempotency key. */
function noteRepeated(draft: KeyDraft, scheduled: ScheduledKey, tick: Tick, ending: Ending): void {
  addToHistory(draft, { tick: tickKey(tick), isRedo: true }, { outcome: 'succeeded', attempts: 1 }, ending);
  const { current } = scheduled;
  if (!current || current.lease || !hasSameIdempotencyKey(current.tick, tick)) return;
  markDone(scheduled, tick);
  scheduled.current = undefined;
}

/** The time before `to` is done, and so is an open item of the other feed that stood for no more than that. */
function moveWindow(draft: KeyDraft, to: number): void {
  const { key, uses } = draft;
  key.next = { from: Math.max(to, key.next?.from ?? 0) || undefined };
  key.tried = undefined;
  if (!uses || !key.scheduled) return;
  for (const ref of Object.values(key.open ?? {})) if (ref && ref.to <= to) closeOpen(draft, ref.batch);
}

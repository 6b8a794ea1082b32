// What an item's outcome leaves in its key: the open item, and for a scheduled one an entry in its history.

import { redactResult } from '../../basics/redact';
import { storedText } from '../limits';
import { isWholeWork, type Tick, tickKey } from '../tick';
import { type ItemResult, isUnfinished } from './item-result';
import {
  type Ended,
  type Feed,
  feedOf,
  type Item,
  type KeyState,
  type OpenRef,
  REPEATING_ID,
  type ScheduledKey,
} from './key';
import type { Ending, KeyDraft } from './key-events';
import { batchOfKey, digestOfKey, idOfKey, parseEntry, withOrigin } from './listing';
import { mayReadWindow } from './open';

const HISTORY_LENGTH = 10;
export const REMEMBERED_CALLS = 100;

/** The item takes the place of the key's open item, and may be left open itself. */
export function conclude(draft: KeyDraft, item: Item, outcome: ItemResult, ending?: Ending): ItemResult {
  const { key, now } = draft;
  const { tick, window, openIn } = item.origin;
  const wasReplaced = isReplaced(key, item);
  if (!isWholeWork(tick) || (openIn && wasReplaced && !ending)) return { ...outcome, closes: openIn };
  key.next ??= { from: window.from };
  const feed = feedOf(item);
  const ref = key.open?.[feed];
  const earlier = ref && standsFor(draft, item, ref) ? ref : undefined;
  const result = ending ? outcome : { ...outcome, from: startOf(draft, item) };
  if (isUnfinished(result)) result.since = earlier?.since ?? item.origin.since ?? now.earliest;
  if (result.outcome === 'skipped' && owesTime(draft, item)) result.isOwed = true;
  const isOpen = result.isOwed || (isUnfinished(result) && !wasReplaced);
  const closes = openIn ?? earlier?.batch;
  const open = (batch: string, item: string): void =>
    setOpen(key, feed, { batch, item, to: window.to, since: result.since });

  if (feed === 'listed') {
    if (earlier) setOpen(key, feed, undefined);
    if (isOpen) open(item.batch ?? '', digestOf(item));
    return { ...result, closes };
  }
  const scheduled = key.scheduled as ScheduledKey;
  addToHistory(draft, { ...item, tick: tickKey(tick), isRedo: openIn ? true : undefined }, result, ending);
  if (isUnfinished(result) && !isOpen) return result;
  markDone(scheduled, tick);
  if (closes) closeOpen(draft, closes);
  if (isOpen) {
    key.fence++;
    const id = batchOfKey(key.fence, idOfKey(parseEntry(item.entry).key));
    const items = [{ entry: withOrigin(item.entry, undefined), result }];
    scheduled.toFile = { close: scheduled.toFile?.close ?? [], add: { id, origin: { tick, window }, items } };
    open(id, tickKey(tick));
  }
  return { ...result, isOwed: undefined };
}

/** Takes the key out of an open batch. The key's next worker files that. */
export function closeOpen({ key }: KeyDraft, batch: string): void {
  const scheduled = key.scheduled as ScheduledKey;
  const { add, close = [] } = scheduled.toFile ?? {};
  scheduled.toFile = { add: add?.id === batch ? undefined : add, close: [...new Set([...close, batch])] };
  for (const feed of ['listed', 'scheduled'] as const)
    if (key.open?.[feed]?.batch === batch) setOpen(key, feed, undefined);
}

export function addToHistory(
  { key, now }: KeyDraft,
  {
    tick,
    isRedo,
    retried,
    startedAt: lastStartedAt,
  }: Pick<Ended, 'tick' | 'isRedo' | 'retried' | 'startedAt'>,
  { outcome, attempts, error, note }: ItemResult,
  { result, startedAt = lastStartedAt }: Partial<Ending> = {},
): void {
  const scheduled = key.scheduled as ScheduledKey;
  const ended: Ended = {
    tick,
    outcome,
    attempts,
    error,
    note: storedText(result?.kind === 'succeeded' ? result.note : note),
    result: result?.kind === 'succeeded' && result.value ? redactResult(result.value) : undefined,
    isRedo,
    retried,
    startedAt,
    endedAt: now.at,
  };
  scheduled.history = [ended, ...scheduled.history].slice(0, HISTORY_LENGTH);
}

/** Where the item's window starts, if not where its origin's does. */
export function startOf({ key }: KeyDraft, { origin: { tick, window } }: Item): number | undefined {
  const { from } = isWholeWork(tick) ? (key.next ?? window) : window;
  return from === window.from ? undefined : (from ?? 0);
}

/** An item that carries its window's rows itself is no substitute for another of the same key. */
function standsFor({ uses }: KeyDraft, item: Item, earlier: OpenRef): boolean {
  if (item.origin.openIn) return item.origin.openIn === earlier.batch;
  return !item.isByWindow || uses !== undefined || earlier.item === digestOf(item);
}

/** Whether time is left to do after a skip. Until some item has succeeded, it is not known that `each` reads no window. */
function owesTime({ key, uses, job }: KeyDraft, item: Item): boolean {
  const mayRead = uses || (feedOf(item) === 'listed' && !item.isByWindow && job && mayReadWindow(job));
  return Boolean(mayRead) && (key.next?.from ?? 0) < item.origin.window.to;
}

/** For a scheduled item: the application has called again since it began. */
export function isReplaced({ open, scheduled }: KeyState, item: Item): boolean {
  const { openIn } = item.origin;
  if (feedOf(item) === 'listed' || !scheduled) return false;
  // Format 3 let a key have several open items, and kept no `calledAt`.
  if (openIn) return open?.scheduled?.batch !== openIn && scheduled.calledAt !== undefined;
  // Time that is owed stays open, unless a later item will cover it.
  return scheduled.current?.isLast === true && (!scheduled.isKept || !!scheduled.plan);
}

export function markDone(scheduled: ScheduledKey, tick: Tick): void {
  const { id = REPEATING_ID } = tick;
  if (id === REPEATING_ID) return;
  scheduled.done = [...new Set([id, ...(scheduled.done ?? [])])].slice(0, REMEMBERED_CALLS);
  // The application may have asked for it again while a redo ran.
  if (scheduled.plan && tickKey(scheduled.plan) === tickKey(tick)) scheduled.plan = undefined;
}

export function setOpen(key: KeyState, feed: Feed, ref: OpenRef | undefined): void {
  const open = { ...key.open, [feed]: ref };
  key.open = open.listed || open.scheduled ? open : undefined;
}

function digestOf({ entry }: Item): string {
  return digestOfKey(withOrigin(entry, undefined)).toString('base64url');
}

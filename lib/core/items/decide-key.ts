// Every change to a key's record is made here. Pure, like `decide`.

import { isDeepStrictEqual } from 'node:util';
import { clamp, SECOND } from '../../basics/time';
import type { JobSettings } from '../../job/options';
import { hasLapsed, nextFence } from '../lease';
import { failed } from '../retry';
import type { Usage } from '../run-state';
import { adopt } from '../upgrade';
import { callOf, dismiss, endAttempt, reasonNotToRun } from './attempt';
import { conclude } from './conclude';
import { type ItemResult, isFinal, isUnfinished } from './item-result';
import { feedOf, type Item, type KeyState, type ScheduledKey } from './key';
import type { Ending, ItemAttempt, KeyDecision, KeyDraft, KeyEvent, KeyFacts } from './key-events';
import { parseEntry } from './listing';
import { endOccurrence, finishOccurrence, itemOf, letGo, takeDue } from './occurrence';
import { clear, forget, schedule, takeRow, unschedule } from './plan';

/** A worker that sees a key leased for this long moves it in the due index, in case its holder has died. */
const STALE_CLAIM_MS = 2 * SECOND;
const MAX_BUSY_WAIT_MS = 10 * SECOND;

export function decideKey(
  stored: KeyState | undefined,
  event: KeyEvent,
  facts: KeyFacts,
): KeyDecision & { changed: boolean } {
  const json = JSON.stringify(stored ?? { fence: 0 });
  const key: KeyState = JSON.parse(json);
  const uses = facts.job?.uses?.each ?? usesOfUrl(key, facts.settings) ?? (key.scheduled?.isKept && 'window');
  const draft: KeyDraft = { ...facts, key, uses };
  if (facts.forgottenTo) key.next ??= { from: facts.forgottenTo };
  if ('group' in event && event.group) clear(draft, event.group);
  apply(draft, event);
  const { call, result, ended, answer } = draft;
  return { key: draft.key, call, result, ended, answer, changed: JSON.stringify(draft.key) !== json };
}

/** A route cannot be seen to read its window, and that of a repeating key is likely to. */
function usesOfUrl({ scheduled }: KeyState, { runsOn, idempotent }: JobSettings): Usage | undefined {
  return idempotent ? 'both' : runsOn === 'url' && scheduled?.plan?.repeats ? 'window' : undefined;
}

function apply(draft: KeyDraft, event: KeyEvent): void {
  const { scheduled } = draft.key;
  const holder = scheduled?.current?.lease?.owner;
  switch (event.type) {
    case 'schedule':
      if (event.relayed) takeRow(draft, event.relayed, event.request);
      else schedule(draft, event.request);
      break;
    case 'unschedule':
      if (event.relayed) takeRow(draft, event.relayed);
      else unschedule(draft, event.ifCalledAt);
      break;
    case 'clear':
      break;
    case 'forget':
      forget(draft);
      break;
    case 'claim':
      if (scheduled) claim(draft, scheduled, event);
      break;
    case 'slow':
      if (scheduled?.current && holder === event.owner) scheduled.current.indexedAt = undefined;
      break;
    case 'release':
      if (scheduled?.current && holder === event.owner) {
        if (event.isListed) scheduled.notBefore = nextTryAt(draft, scheduled.current.tick.at);
        letGo(draft, scheduled);
      }
      break;
    case 'begin':
      begin(draft, withLatest(draft, event.item), event);
      break;
    case 'end':
      if ('item' in event) endListed(draft, withLatest(draft, event.item), event.fence, event.ending);
      else if (scheduled && holder === event.owner) endOccurrence(draft, scheduled, event.ending);
      break;
    case 'filed':
      if (scheduled && isDeepStrictEqual(scheduled.toFile, JSON.parse(JSON.stringify(event.filing))))
        scheduled.toFile = undefined;
      break;
    case 'dismiss':
      draft.result = dismiss(draft, event.item);
      break;
    default:
      endUnrun(draft, withLatest(draft, event.item), event.type);
  }
}

function claim(
  draft: KeyDraft,
  scheduled: ScheduledKey,
  { lease, fence = 0, group }: KeyEvent & { type: 'claim' },
): void {
  const { key, job, now } = draft;
  const { current: held } = scheduled;
  if (held?.lease && held.lease.owner !== lease.owner) {
    if (hasLapsed(held.lease, now)) endOccurrence(draft, scheduled, lost(draft));
    else if (now.at - (held.startedAt ?? 0) > STALE_CLAIM_MS) held.indexedAt = undefined;
    return;
  }
  // The index lags, and a later call may have moved the key to another group.
  const isItsTurn = scheduled.group?.id === group?.id;
  if (held?.lease && (!isItsTurn || (held.isLast && !held.isPromised))) letGo(draft, scheduled);
  if (!isItsTurn) return;
  const current = held?.lease ? held : takeDue(draft, scheduled);
  if (!current) return;
  const item = itemOf(current);
  const reason = current.isPromised && current.isLast ? undefined : reasonNotToRun(draft, item);
  if (reason) {
    finishOccurrence(draft, scheduled, reason);
    return;
  }
  if (!current.lease || key.fence <= fence)
    key.fence = nextFence(Math.max(key.fence, fence, job?.fence ?? 0, job?.itemFence ?? 0), now);
  if (!current.lease) Object.assign(current, { lease, startedAt: now.at });
  draft.call = attemptAt(draft, item, key.fence);
}

function begin(draft: KeyDraft, item: Item, { fence, isGroupFull }: KeyEvent & { type: 'begin' }): void {
  const { key, now } = draft;
  const { scheduled } = key;
  const lease = scheduled?.current?.lease;
  if (scheduled && lease && hasLapsed(lease, now)) endOccurrence(draft, scheduled, lost(draft));
  const reason = reasonNotToRun(draft, item);
  if (isFinal(item.result)) {
    draft.result = item.result;
  } else if (key.last?.outcome === 'running' && key.last.listing === item.listing) {
    // Earlier releases stored this before an attempt, so its worker has died.
    endListed(draft, item, fence);
  } else if (scheduled?.current?.lease) {
    const retryAt = nextTryAt(draft, scheduled.current.startedAt ?? 0);
    scheduled.wantedUntil = retryAt + 3 * SECOND;
    draft.result = { ...item.result, retryAt };
  } else if (reason) {
    keepListed(draft, item, conclude(draft, item, reason));
  } else if (isGroupFull || now.earliest < (scheduled?.busyUntil ?? 0)) {
    draft.result = { ...item.result, retryAt: Math.max(now.at, scheduled?.busyUntil ?? 0) + SECOND };
  } else if (key.fence >= fence) {
    // The worker's next claim has a higher fence.
    draft.result = { ...item.result, retryAt: 0 };
  } else {
    // So that the application is told that it has started.
    if (feedOf(item) === 'scheduled' && key.open?.scheduled) key.open.scheduled.redoneAt = now.at;
    draft.call = attemptAt(draft, item, fence);
  }
}

function attemptAt(draft: KeyDraft, item: Item, fence: number): ItemAttempt {
  const call = callOf(draft, item);
  const group = feedOf(item) === 'scheduled' ? draft.key.scheduled?.group : undefined;
  return { ...call, key: parseEntry(call.entry).key, fence, attempt: item.result.attempts + 1, group };
}

function endListed(draft: KeyDraft, item: Item, fence: number, ending = lost(draft)): void {
  const { key } = draft;
  const { last } = key;
  const hasEnded = last && last.outcome !== 'running' && (last.fence ?? key.fence) >= fence;
  if (hasEnded || isFinal(item.result)) {
    draft.result = item.result;
    return;
  }
  const hadWindow = key.next !== undefined;
  const attempted = endAttempt(draft, item, ending);
  const result = isFinal(attempted) ? conclude(draft, item, attempted, ending) : attempted;
  if (key.open?.scheduled) key.open.scheduled.redoneAt = undefined;
  // A key that is done, and whose window nothing reads, needs no record.
  const isNeeded = draft.uses || key.scheduled || isUnfinished(result) || result.isOwed || ending.survived;
  if (!isNeeded) key.next = undefined;
  if (isNeeded || hadWindow) keepListed(draft, item, result, fence);
  else draft.result = result;
}

function endUnrun(draft: KeyDraft, item: Item, action: 'cancel' | 'adopt'): void {
  const { attempts, error } = item.result;
  const cancelled = { outcome: 'cancelled', attempts, error } as const;
  if (isFinal(item.result)) draft.result = item.result;
  // An open item whose redo is cancelled stays where it was.
  else if (item.origin.openIn) draft.result = cancelled;
  else keepListed(draft, item, conclude(draft, item, action === 'adopt' ? adopt(draft, item) : cancelled));
}

function keepListed(draft: KeyDraft, { listing = 0 }: Item, result: ItemResult, fence = 0): void {
  const { key } = draft;
  key.last = { ...result, listing, fence };
  key.fence = Math.max(key.fence, fence);
  draft.result = result;
}

/** The key is written before the batch, so it may know more. A worker that wakes after its run has ended changes nothing. */
function withLatest({ key: { last } }: KeyDraft, item: Item): Item {
  if (!last || last.listing < (item.listing ?? 0) || last.outcome === 'running') return item;
  const { listing, fence: _, ...result } = last;
  return { ...item, result: listing === item.listing ? result : { outcome: 'cancelled', attempts: 0 } };
}

/** Its code may have read all that it is known to. */
function lost({ uses: usage, settings }: KeyDraft): Ending {
  const result = failed('crashed', 'The sandbox was lost, or was cut off from DynamoDB.');
  return { result: { ...result, mayBeRunning: settings.runsOn === 'url' || undefined }, usage };
}

/** For an item that finds the other feed at work on its key. The longer that takes, the less often it looks. */
function nextTryAt({ now }: KeyDraft, since: number): number {
  return now.at + clamp(Math.round((now.at - since) / 4), SECOND, MAX_BUSY_WAIT_MS);
}

// What scheduled items mean for their job's health and history. Those that fail count as open items.

import { floorTo, formatDuration, HOUR, isoTime, MINUTE, SECOND } from '../../basics/time';
import type { JobSettings } from '../../job/options';
import { queueAlert } from '../alerts';
import type { Draft, SweepEvent, WorkedEvent } from '../events';
import { clear, findFault, keepRaised } from '../health';
import { storedText } from '../limits';
import { markUnpublished, pauseAfterFailure } from '../record';
import { tickKey, tickTime } from '../tick';
import { dispatchBy, noteDue, noteOpenItemsChanged, scheduledOf, stoppedUntil, takeLook } from './dispatch';
import { TO_FILE } from './key';
import { NO_WORKER_AFTER_MS } from './lane';
import { describeFailures, shortName, sumOf } from './listing';
import type { ScheduledTally } from './summary';

export const BEHIND_AFTER_MS = HOUR;
const LONG_DELAY_MS = 15 * MINUTE;
/** Items that go well share an entry in history for this long. */
const ENTRY_MS = HOUR;

export function takeWork(draft: Draft, event: WorkedEvent): void {
  const { look, nextAt, tally, hasFiled, error, note, warning, badRecord, behind } = event;
  if (look) takeLook(draft, look);
  if (nextAt !== undefined) noteDue(draft, nextAt);
  if (tally) addToRecent(draft, tally);
  if (note && draft.state.scheduled?.recent) draft.state.scheduled.recent.note = storedText(note);
  if (hasFiled) noteOpenItemsChanged(draft);
  if (error !== undefined) pauseAfterFailure(draft, error);
  if (warning) keepRaised(draft, { kind: 'item-leftover', detail: warning });
  if (badRecord) keepRaised(draft, { kind: 'items-left', detail: badRecord });
  if (behind) judgeGroup(draft, behind);
}

export function delayItems(draft: Draft, until: number): void {
  draft.state.itemsWaitUntil = Math.max(draft.state.itemsWaitUntil ?? 0, until);
  judgeItemDelay(draft);
}

export function sweepScheduled(draft: Draft, { items, removed }: SweepEvent): void {
  const { settings, now } = draft;
  judgeItemDelay(draft);
  recordRecent(draft);
  const detail = removed
    ? 'They are kept. To run them, deploy the job again, or give another job its name as formerly.'
    : whyNoItemRuns(settings);
  if (!items && !draft.state.scheduled) return;
  const scheduled = scheduledOf(draft);
  if (!items || (scheduled.isStranded && !detail)) clear(draft, 'items-left');
  scheduled.isStranded = (items && detail !== undefined) || undefined;
  if (!items) return;
  if (items.hasGroups) scheduled.hasGroups = true;
  if (detail) keepRaised(draft, { kind: 'items-left', detail });
  if (removed && !scheduled.isOrphaned)
    queueAlert(draft, { type: 'removed', since: now.at, fault: { kind: 'items-left', at: now.at, detail } });
  scheduled.isOrphaned = removed;
  if (removed) return;
  dispatchBy(draft, items.nextAt);
  if (items.nextAt !== TO_FILE) judgeLateness(draft, items);
}

function whyNoItemRuns({ fanOut, lock }: JobSettings): string | undefined {
  if (!fanOut) return 'A deploy took fanOut away. Put it back, or unschedule them.';
  return (
    lock &&
    'A deploy gave it a lock, which only its runs hold. Take that out, and call ctx.withLock() in each().'
  );
}

function addToRecent(draft: Draft, news: ScheduledTally): void {
  const scheduled = scheduledOf(draft);
  const { at } = draft.now;
  const { tick = tickKey({ at, id: 'items' }), note, scheduled: before } = scheduled.recent ?? {};
  const { succeeded, failed, skipped, failures } = sumOf(before ? [before, news] : [news]);
  const tally = { total: (before?.total ?? 0) + news.total, succeeded, failed, skipped, failures };
  const outcome = failed > 0 ? 'failed' : succeeded + skipped < tally.total ? 'cancelled' : 'succeeded';
  const error = failed > 0 ? describeFailures(tally) : undefined;
  scheduled.recent = { tick, trigger: 'items', outcome, endedAt: at, error, note, scheduled: tally };
  scheduled.last = undefined;
}

/** Readers of history see the entry before this too. A failure, or an outcome that a rule asks for, ends it at once. */
function recordRecent(draft: Draft): void {
  const { state, settings, now } = draft;
  const { scheduled } = state;
  const recent = scheduled?.recent;
  if (!recent) return;
  const { tick, outcome, endedAt } = recent;
  const isNews = outcome !== 'succeeded' || settings.publishes?.includes(outcome);
  if (!isNews && settings.enabled && now.at - tickTime(tick) < ENTRY_MS) return;
  state.outbox.push(recent);
  markUnpublished(draft, recent);
  Object.assign(scheduled, { recent: undefined, last: { tick, outcome, endedAt } });
}

function judgeItemDelay(draft: Draft): void {
  const { state, now } = draft;
  const { itemsWaitUntil: until = 0 } = state;
  if (until - now.at <= (findFault(state, 'items-behind') ? 0 : LONG_DELAY_MS)) return;
  const detail = `a RetryAfterError delays them until ${isoTime(floorTo(until, SECOND))}. \`onetick cancel\` ends that.`;
  keepRaised(draft, { kind: 'items-behind', detail });
}

/** A group that gets its turns is never first in the due index for long, so the sweeper cannot see this. */
function judgeGroup(draft: Draft, { group, since }: NonNullable<WorkedEvent['behind']>): void {
  const lateMs = draft.now.at - Math.max(since, draft.state.resumedAt ?? 0);
  if (lateMs < BEHIND_AFTER_MS) return;
  const waited = `the oldest of the group ${shortName(group)} has waited ${formatDuration(floorTo(lateMs, MINUTE))}`;
  keepRaised(draft, {
    kind: 'items-behind',
    detail: `${waited}. Raise its concurrency, or its groupConcurrency.`,
  });
}

function judgeLateness(draft: Draft, { nextAt, isUnattended }: NonNullable<SweepEvent['items']>): void {
  const { state, settings, now } = draft;
  const { itemsWaitUntil = 0, resumedAt = 0 } = state;
  const lateMs = now.at - Math.max(nextAt, stoppedUntil(state, settings), resumedAt);
  const raise = (kind: 'no-worker' | 'items-behind', remedy: string): void =>
    keepRaised(draft, {
      kind,
      detail: `the oldest has waited ${formatDuration(floorTo(lateMs, MINUTE))}. ${remedy}`,
    });
  if (isUnattended && Math.min(lateMs, now.at - itemsWaitUntil) >= NO_WORKER_AFTER_MS)
    raise('no-worker', 'Check that its function starts, and that Lambda does not throttle it.');
  else if (lateMs >= BEHIND_AFTER_MS)
    raise(
      'items-behind',
      itemsWaitUntil > now.at ? 'A RetryAfterError delays them.' : 'Raise its concurrency or its rate.',
    );
}

// What scheduled items mean for their job's health. Those that fail count as open items.
import { formatDuration } from '../../basics/duration';
import { floorTo, HOUR, isoTime, MINUTE } from '../../basics/time';
import { queueAlert } from '../alerts';
import type { Draft, SweepEvent, WorkedEvent } from '../events';
import { NO_WORKER_AFTER_MS } from '../fan-out/lane';
import { clear, keepRaised } from '../health';
import { pauseAfterFailure } from '../record';
import { dispatchBy, heldUntil, noteDue, noteOpenItemsChanged, scheduledOf } from './dispatch';

const BEHIND_AFTER_MS = HOUR;

export function takeWork(draft: Draft, { nextAt, hasFiled, error, warning }: WorkedEvent): void {
  if (nextAt !== undefined) noteDue(draft, nextAt);
  if (hasFiled) noteOpenItemsChanged(draft);
  if (error !== undefined) pauseAfterFailure(draft, error);
  if (warning) keepRaised(draft, { kind: 'item-leftover', detail: warning });
}

export function sweepScheduled(draft: Draft, { items, removed }: SweepEvent): void {
  const { settings, now } = draft;
  if (!items || (settings.fanOut && !removed)) clear(draft, 'items-left');
  if (!items) return;
  const scheduled = scheduledOf(draft);
  if (removed || !settings.fanOut) {
    const detail = removed
      ? 'They are kept. To run them, deploy the job again, or give another job its name as formerly.'
      : 'A deploy took fanOut away. Put it back, or unschedule them.';
    keepRaised(draft, { kind: 'items-left', detail });
    if (removed && !scheduled.isOrphaned)
      queueAlert(draft, {
        type: 'removed',
        since: now.at,
        fault: { kind: 'items-left', at: now.at, detail },
      });
    scheduled.isOrphaned = removed;
    return;
  }
  scheduled.isOrphaned = undefined;
  dispatchBy(draft, items.nextAt);
  judgeLateness(draft, items);
}

function judgeLateness(draft: Draft, { nextAt, isUnattended }: NonNullable<SweepEvent['items']>): void {
  const { state, settings, now } = draft;
  const { itemsWaitUntil = 0, resumedAt = 0 } = state;
  const lateMs = now.at - Math.max(nextAt, heldUntil({ ...state, itemsWaitUntil: 0 }, settings), resumedAt);
  const raise = (kind: 'no-worker' | 'items-behind', remedy: string): void =>
    keepRaised(draft, {
      kind,
      detail: `the oldest has waited ${formatDuration(floorTo(lateMs, MINUTE))}. ${remedy}`,
    });
  if (isUnattended && Math.min(lateMs, now.at - itemsWaitUntil) >= NO_WORKER_AFTER_MS)
    raise('no-worker', 'Check that its function starts, and that Lambda does not throttle it.');
  else if (lateMs >= BEHIND_AFTER_MS && itemsWaitUntil > now.at)
    raise(
      'items-behind',
      `A RetryAfterError holds them until ${isoTime(itemsWaitUntil)}. \`onetick cancel\` ends that.`,
    );
  else if (lateMs >= BEHIND_AFTER_MS) raise('items-behind', 'Raise its concurrency or its rate.');
}

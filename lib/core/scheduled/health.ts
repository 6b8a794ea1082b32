// What scheduled items mean for their job's health. Those that fail count as open items.
import { formatDuration } from '../../basics/duration';
import { floorTo, HOUR, MINUTE } from '../../basics/time';
import { queueAlert } from '../alerts';
import type { Draft, SweepEvent, WorkedEvent } from '../events';
import { keepRaised } from '../health';
import { pauseAfterFailure } from '../record';
import { dispatchBy, heldUntil, noteDue, noteOpenItemsChanged, scheduledOf } from './dispatch';

export const NO_WORKER_AFTER_MS = 5 * MINUTE;
const BEHIND_AFTER_MS = HOUR;

export function takeWork(draft: Draft, { nextAt, hasFiled, error, warning }: WorkedEvent): void {
  if (nextAt !== undefined) noteDue(draft, nextAt);
  if (hasFiled) noteOpenItemsChanged(draft);
  if (error !== undefined) pauseAfterFailure(draft, error);
  if (warning) keepRaised(draft, { kind: 'item-leftover', detail: warning });
}

export function sweepScheduled(draft: Draft, { items, removed }: SweepEvent): void {
  if (!items) return;
  const { state, settings, now } = draft;
  const scheduled = scheduledOf(draft);
  if (removed && !scheduled.isOrphaned) {
    const detail =
      'They are kept. To run them, deploy the job again, or give another job its name as formerly.';
    queueAlert(draft, { type: 'removed', since: now.at, fault: { kind: 'items-left', at: now.at, detail } });
  }
  scheduled.isOrphaned = removed;
  if (removed) return;
  dispatchBy(draft, items.nextAt);
  if (!settings.fanOut) {
    keepRaised(draft, {
      kind: 'items-left',
      detail: 'A deploy took fanOut away. Put it back, or unschedule them.',
    });
    return;
  }
  const lateMs = now.at - Math.max(items.nextAt, heldUntil(state, settings), state.resumedAt ?? 0);
  if (lateMs < NO_WORKER_AFTER_MS) return;
  const waited = `the oldest has waited ${formatDuration(floorTo(lateMs, MINUTE))}.`;
  if (items.isUnattended)
    keepRaised(draft, {
      kind: 'no-worker',
      detail: `${waited} Check that its function starts, and that Lambda does not throttle it.`,
    });
  else if (lateMs >= BEHIND_AFTER_MS)
    keepRaised(draft, { kind: 'items-behind', detail: `${waited} Raise its concurrency or its rate.` });
}

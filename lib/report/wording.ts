import { quote } from '../basics/input';
import { formatDuration, isoTime } from '../basics/time';
import type { ScheduledTally } from '../core/items/summary';
import type { Held } from '../core/lock';
import type { Outcome, RunId } from '../core/outcome';
import { hasId, tickLabel, tickTime } from '../core/tick';
import type { LockParty } from '../job/context';

export function describeHolder({ tick, fence }: RunId): string {
  return fence === undefined ? `tick ${tickLabel(tick)}` : `run ${tickLabel(tick)} (fence ${fence})`;
}

export function describeParty(party: LockParty): string {
  return 'job' in party
    ? `job ${party.job}, tick ${tickLabel(party.tick)}`
    : `${party.host}, pid ${party.pid}`;
}

export function describeHeld(lock: string, { holding, ahead }: Held): string {
  return `lock ${quote(lock)} is held by ${describeParty(holding.party)}${ahead > 0 ? `, with ${ahead} ahead in line` : ''}`;
}

export function durationMsOf({
  startedAt,
  endedAt,
  command,
}: Pick<Outcome, 'startedAt' | 'endedAt' | 'command'>): number | undefined {
  return command?.durationMs ?? (startedAt === undefined ? undefined : Math.max(0, endedAt - startedAt));
}

function describeItems(
  { total, succeeded, failed, skipped }: ScheduledTally,
  noun: string,
  isDismissal = false,
): string {
  const counts = {
    succeeded,
    failed,
    [isDismissal ? 'dismissed' : 'skipped']: skipped,
    unfinished: total - succeeded - failed - skipped,
  };
  const parts = Object.entries(counts).flatMap(([word, count]) => (count > 0 ? `${count} ${word}` : []));
  return `${total} ${noun}${total === 1 ? '' : 's'}${succeeded < total ? ` (${parts.join(', ')})` : ''}`;
}

/** An outcome in one sentence, the same in logs, the CLI and the status page. */
export function describeOutcome(outcome: Omit<Outcome, 'trigger'>): string {
  const { reason, holder, note, error, attempts = 1 } = outcome;
  const { tick, window } = outcome;
  // An operator expects a run to reach the present.
  const endsEarly = outcome.outcome === 'succeeded' && hasId(tick) && window && window.to < tickTime(tick);
  const durationMs = durationMsOf(outcome);
  const link = reason === 'superseded' || outcome.outcome === 'cancelled' ? 'by' : 'held by';
  return [
    outcome.outcome,
    reason && ` (${reason})`,
    durationMs !== undefined && ` after ${formatDuration(durationMs)}`,
    outcome.command && ` on ${outcome.command.host}`,
    attempts > 1 && ` and ${attempts} attempts`,
    holder && !(outcome.pending && link !== 'by') && `, ${link} ${describeHolder(holder)}`,
    outcome.items && `, ${describeItems(outcome.items, 'item', outcome.redo === 'dismiss')}`,
    outcome.scheduled && `, ${describeItems(outcome.scheduled, 'scheduled item')}`,
    outcome.repeated && `, having repeated the window of ${tickLabel(outcome.repeated.tick)}`,
    endsEarly && `, up to ${isoTime(window.to)}, where the jobs in its after have got to`,
    outcome.pending
      ? `, while waiting for ${outcome.pending.join(', ')}`
      : outcome.after && `, having waited for ${outcome.after.join(', ')}`,
    outcome.outcome === 'missed' && !note && ': Scheduler never delivered it',
    error && `: ${error}`,
    note && (error ? ` (${note})` : `: ${note}`),
    outcome.work && ` [${outcome.work.arn}]`,
  ]
    .filter(Boolean)
    .join('');
}

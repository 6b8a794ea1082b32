import type { RunReport } from '../../client/job-report';
import { tickLabel } from '../../core/tick';
import type { OutcomeReport, TickReport } from '../../report/outcome-report';

/** A tick at any stage: waiting, open or ended. */
export type AnyRun = TickReport & Partial<Omit<OutcomeReport & RunReport, 'items'>> & { pending?: string[] };

/** What happened to a tick and to the one in its way, in order. */
export function storyOf(run: AnyRun, blocker: AnyRun | undefined): { time: string; text: string }[] {
  const eventsOf = (
    { scheduledAt, startedAt, endedAt, state, outcome, waitedForLock, after }: AnyRun,
    who: string,
  ): { time?: string; text: string }[] => {
    const waits = [after?.join(', '), waitedForLock && `the lock ${waitedForLock}`]
      .filter(Boolean)
      .join(' and ');
    return [
      { time: scheduledAt, text: `${who} was due${waits && `, and had to wait for ${waits}`}` },
      { time: state === 'waiting for lock' ? undefined : startedAt, text: `${who} started` },
      { time: endedAt, text: `${who} ended: ${outcome}` },
    ];
  };
  return [...(blocker ? eventsOf(blocker, 'The one in its way') : []), ...eventsOf(run, 'This tick')]
    .filter((event): event is { time: string; text: string } => event.time !== undefined)
    .sort((a, b) => Date.parse(a.time) - Date.parse(b.time));
}

export function commandsFor(
  job: string,
  { tick, outcome, reason, state, trigger, scheduledAt }: AnyRun,
  hasItems: boolean,
): [why: string, command: string][] {
  const label = tickLabel(tick);
  const logs: [string, string] = ['Read its log', `onetick logs ${job} --tick ${label}`];
  if (state === 'waiting for lock') return [['See who has the lock', 'onetick locks']];
  if (!outcome)
    return state
      ? [logs, ['Stop it', `onetick cancel ${job}`]]
      : [['Empty the line', `onetick cancel ${job} --waiting`]];
  if (reason === 'paused') return [['End the pause', `onetick resume ${job}`]];
  if (outcome === 'succeeded' || reason === 'declined') return [logs];
  if (hasItems) return [logs, ['After a fix, redo the open items', `onetick run ${job} --failed --wait`]];
  const again: [string, string] = [
    'Run this very tick',
    `onetick backfill ${job} --from ${scheduledAt} --to ${scheduledAt}`,
  ];
  return [
    ...(outcome === 'skipped' || outcome === 'missed' ? [] : [logs]),
    ['Cover all time since the last success', `onetick run ${job} --wait`],
    ...(trigger === 'manual' || trigger === 'deploy' ? [] : [again]),
  ];
}

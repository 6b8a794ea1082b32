import type { RunReport } from '../../client/run-report';
import { tickLabel } from '../../core/tick';
import type { OutcomeReport, TickReport } from '../../report/outcome-report';
import type { Job } from '../api';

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

/** A later run's window has taken in this tick's time. */
export function isCovered({ coveredThrough }: Job, { scheduledAt }: AnyRun): boolean {
  return coveredThrough !== undefined && Date.parse(coveredThrough) >= Date.parse(scheduledAt);
}

/** It ended without doing its work, and neither its items nor a job that it waited for are the cause. */
function isLost({ outcome, reason, pending }: AnyRun, hasItems: boolean): boolean {
  return outcome !== undefined && outcome !== 'succeeded' && reason !== 'declined' && !hasItems && !pending;
}

/** Only a new run can do its work. */
export function needsRun(job: Job, run: AnyRun, hasItems: boolean): boolean {
  return isLost(run, hasItems) && !isCovered(job, run);
}

/** Only commands that would work. */
export function commandsFor(job: Job, run: AnyRun, hasItems: boolean): [why: string, command: string][] {
  const { job: name, runsOn, hasKnownTicks, openItems, pause } = job;
  const { tick, outcome, reason, state, trigger, scheduledAt, startedAt, pending } = run;
  const backfill = `onetick backfill ${name} --from ${scheduledAt} --to ${scheduledAt}`;
  const canBackfill =
    isLost(run, hasItems) &&
    hasKnownTicks &&
    runsOn !== 'command' &&
    trigger !== 'manual' &&
    trigger !== 'deploy';
  const again = runsOn === 'command' ? `onetick exec --job ${name} --now` : `onetick run ${name} --wait`;
  const advice: [applies: unknown, why: string, command: string][] = [
    [
      startedAt && state !== 'waiting for lock',
      'Read its log',
      `onetick logs ${name} --tick ${tickLabel(tick)}`,
    ],
    ...(pending ?? []).map((other): (typeof advice)[number] => [
      true,
      `See why ${other} is not done`,
      `onetick status ${other}`,
    ]),
    [state === 'waiting for lock', 'See who has the lock', 'onetick locks'],
    [state === 'unanswered', 'If you know that the endpoint has finished', `onetick cancel ${name} --force`],
    [state && state !== 'unanswered', 'Stop it', `onetick cancel ${name}`],
    [!outcome && !state && !pending, 'Empty the line', `onetick cancel ${name} --waiting`],
    [reason === 'paused' && pause, 'End the pause', `onetick resume ${name}`],
    [
      hasItems && outcome !== 'succeeded' && openItems,
      'After a fix, redo the open items',
      `onetick run ${name} --failed --wait`,
    ],
    [
      needsRun(job, run, hasItems),
      runsOn === 'command'
        ? 'On a host, add -- and the command to this'
        : 'Cover all time since the last success',
      again,
    ],
    [canBackfill && !isCovered(job, run), 'Run this very tick', backfill],
    [
      canBackfill && isCovered(job, run),
      'A later run has covered its time. Only if the job goes by scheduledAt, run this very tick',
      `${backfill} --covered`,
    ],
  ];
  return advice.flatMap(([applies, why, command]) => (applies ? [[why, command]] : []));
}

// Alerts in words, for e-mail and chat.

import { clip } from '../basics/error-text';
import { plain } from '../basics/plain';
import { redact } from '../basics/redact';
import { floorTo, formatDuration, isoTime, SECOND } from '../basics/time';
import type { Alert, Fault } from '../core/health-record';
import { tickLabel } from '../core/tick';

/** SNS wants fewer than 100. */
const MAX_SUBJECT_LENGTH = 99;
/** In a storm, the rest are only named. */
const MAX_IN_FULL = 6;

export interface JobAlert extends Alert {
  job: string;
  /** The reason for the job's pause. */
  pausedFor?: string;
  hasOpenItems?: boolean;
}

export interface AlertMessage {
  subject: string;
  text: string;
}

export interface Audience {
  namespace: string;
  /** The flags that point a command at this deployment. */
  flags: string;
}

const WHAT: Record<
  Fault['kind'],
  [words: string, command: 'logs' | 'history' | 'locks' | 'items' | 'resume' | 'status' | 'run' | 'schedules']
> = {
  failed: ['failed', 'logs'],
  'timed-out': ['timed out', 'logs'],
  crashed: ['crashed', 'logs'],
  retrying: ['failed, and is being retried', 'logs'],
  slow: ['took most of its interval, or more', 'logs'],
  missed: ['was missed', 'history'],
  expired: ['could not start within maxDelay, and was dropped', 'history'],
  'backlog-full': ['was dropped, as too many ticks are waiting', 'history'],
  skipping: ['was skipped, as the job was still busy', 'history'],
  behind: ['has yet to start', 'history'],
  dependency: ['waits for another job', 'history'],
  'out-of-sight': ['keeps the job busy, as the state of its work is unknown', 'logs'],
  'lock-fault': ['cannot reach its lock', 'locks'],
  silent: ['No tick has arrived for longer than its rate', 'history'],
  unserved: ['The sweeper cannot serve it', 'logs'],
  unregistered: ['It does not run', 'status'],
  leftover: ['left work running', 'logs'],
  'open-items': ['It has open items', 'items'],
  renamed: ['Nothing runs, since it seems to have been renamed', 'resume'],
  refused: ['was refused', 'history'],
  'paused-tick': ['fell in a pause and has not run, and no other tick is due soon', 'run'],
  'paused-command': [
    'fell in a pause and has not run. To run it, add --now to its `onetick exec` on a host',
    'history',
  ],
  unanswered: ['got no final answer, so the job stays busy for its maxDuration', 'status'],
  'paused-by-failure': ['A failure has paused it', 'history'],
  'items-failing': ['has items that are failing', 'logs'],
  'no-worker': ['has items that no worker takes', 'logs'],
  'items-behind': ['Its items are behind', 'status'],
  'items-left': ['It has scheduled items that nothing will run', 'schedules'],
  'item-leftover': ['A scheduled item left work running', 'logs'],
  'not-stopping': ['was asked to stop, and its work still runs', 'status'],
  history: ['Its outcomes cannot be written to history', 'logs'],
  removed: ['is still running, and nothing will stop it', 'status'],
};
const HEADLINES: Record<Alert['type'], string> = {
  unhealthy: 'unhealthy',
  degraded: 'degraded',
  lost: 'short of a tick',
  paused: 'paused',
  removed: 'removed',
  recovered: 'well again',
};

/** The same in alerts and in `onetick status`. */
export function describeFault({ kind, tick, detail, holder }: Fault): string {
  if (kind === 'renamed')
    return (
      `${WHAT[kind][0]}, and would process all history again. If it is the job '${detail}', add formerly: '${detail}' ` +
      'to its options, and deploy. If it is a new job, resume it.'
    );
  // Only a command's miss has a cause of its own.
  const words = kind === 'missed' && !detail ? 'was never delivered by Scheduler' : WHAT[kind][0];
  const what = tick ? `Tick ${tickLabel(tick)} ${words}` : kind === 'no-worker' ? `It ${words}` : words;
  return `${what}${holder ? ` (in its way: ${tickLabel(holder)})` : ''}${detail ? `: ${detail}` : '.'}`;
}

export function commandFor(job: string, { kind, tick }: Fault): string {
  const [, command] = WHAT[kind];
  if (command === 'locks') return 'onetick locks';
  if (kind === 'unregistered') return 'onetick status';
  if (command === 'items') return `onetick history ${job} --items`;
  return `onetick ${command} ${job}${command === 'logs' && tick ? ` --tick ${tickLabel(tick)}` : ''}`;
}

export function labelOfCommand(kind: string): string {
  return kind === 'renamed' ? 'Only if it is new' : 'Next';
}

/** The two ways to end a job's open items. */
export function adviceOnOpenItems(job: string, flags = ''): string[] {
  return [
    `After the fix, redo its open items: onetick run ${job} --failed ${flags}`,
    `Or give them up: onetick dismiss ${job} --all ${flags}`,
  ].map((line) => line.trimEnd());
}

/** One message for all the alerts of a sweep. */
export function composeMessage(alerts: JobAlert[], { namespace, flags }: Audience): AlertMessage {
  const inFull = pickInFull(alerts);
  const rest = groupsOf(alerts.filter((alert) => !inFull.includes(alert))).map(
    ([type, jobs]) => `Also ${HEADLINES[type]}: ${jobs.join(', ')}`,
  );
  const paragraphs = inFull.map((alert) => linesOf(alert, flags));
  if (rest.length > 0) paragraphs.push([...rest, `Next: onetick status ${flags}`]);
  const summary = groupsOf(alerts).map(
    ([type, jobs]) => `${jobs.length === 1 ? `${jobs[0]} is` : `${jobs.length} jobs are`} ${HEADLINES[type]}`,
  );
  return {
    subject: clip(`${summary.join(', ')} (${namespace})`, MAX_SUBJECT_LENGTH),
    text: paragraphs.map((lines) => lines.map((line) => plain(redact(line))).join('\n')).join('\n\n'),
  };
}

/** Each different error before any repeat, so that a storm hides none. They stay in their order. */
function pickInFull(alerts: JobAlert[]): JobAlert[] {
  const causeOf = ({ type, fault }: JobAlert): string => `${type} ${fault?.kind} ${fault?.detail}`;
  const causes = alerts.map(causeOf);
  const firsts = alerts.filter((alert, index) => causes.indexOf(causeOf(alert)) === index);
  const picked = [...new Set([...firsts, ...alerts])].slice(0, MAX_IN_FULL);
  return alerts.filter((alert) => picked.includes(alert));
}

/** By each job's latest alert. */
function groupsOf(alerts: JobAlert[]): [Alert['type'], string[]][] {
  const latest = [...new Map(alerts.map(({ job, type }) => [job, type]))];
  return (Object.keys(HEADLINES) as Alert['type'][])
    .map((type): [Alert['type'], string[]] => [
      type,
      latest.flatMap(([job, its]) => (its === type ? job : [])),
    ])
    .filter(([, jobs]) => jobs.length > 0);
}

function linesOf(
  { job, type, at, since, until = at, isReminder, fault, pausedFor, hasOpenItems }: JobAlert,
  flags: string,
): string[] {
  if (type === 'recovered') return [`${job} is well again, after ${formatDuration(until - since)}.`];
  const start = isoTime(floorTo(since, SECOND));
  const headline = `${job} is ${isReminder ? 'still ' : ''}${HEADLINES[type]}`;
  if (!fault || type === 'paused') {
    return [
      `${headline}, since ${start}${pausedFor ? `: ${pausedFor}` : '.'}`,
      ...(fault ? [describeFault(fault)] : []),
      `Next: onetick resume ${job} ${flags}`,
    ];
  }
  return [
    type === 'lost'
      ? `${job} lost a tick. A later run has succeeded, and its window covered that time.`
      : `${headline}. The trouble began at ${start}.`,
    describeFault(fault),
    `${labelOfCommand(fault.kind)}: ${commandFor(job, fault)} ${flags}`,
    ...(hasOpenItems && type === 'unhealthy' ? adviceOnOpenItems(job, flags) : []),
    ...(pausedFor === undefined ? [] : [`It is paused. After the fix: onetick resume ${job} ${flags}`]),
  ];
}

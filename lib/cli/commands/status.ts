// `status` and `locks`: how things stand now.
import { quote } from '../../basics/input';
import type { JobReport } from '../../client/job-report';
import { readLockReports } from '../../client/lock-report';
import { NO_JOBS_YET } from '../../client/remote-job';
import { shortName } from '../../core/items/listing';
import { tickLabel } from '../../core/tick';
import { adviceOnOpenItems, labelOfCommand } from '../../report/alert-text';
import { notesOnStack } from '../../report/stack-notes';
import { connect } from '../connect';
import { EXIT } from '../exit';
import { describeProgress, printJson, printTable, relative, say } from '../output';
import { type ReportOptions, resolveTarget } from '../target';

const HEADER = [
  'JOB',
  'HEALTH',
  'HOLDER',
  'STARTED',
  'LEASE ENDS',
  'CHECKPOINT',
  'BACKLOG',
  'LAST OUTCOME',
  'NEXT TICK',
];

export async function status(name: string | undefined, options: ReportOptions): Promise<number> {
  const client = await connect(options);
  const report = await client.status(name);
  const { now, stacks, jobs } = report;
  const isShared = stacks.length > 1;
  const stackNotes = stacks.flatMap((stack) => notesOnStack(stack, isShared));
  if (options.json) {
    printJson({ ...report, table: client.table });
  } else {
    if (jobs.length > 0)
      printTable(
        [...HEADER, ...(isShared ? ['STACK'] : [])],
        jobs.map((job) => [...rowOf(job, now), ...(isShared ? [job.stack] : [])]),
      );
    else if (stackNotes.length === 0) say(NO_JOBS_YET);
    const notes = [...jobs.flatMap((job) => notesOn(job, now)), ...stackNotes];
    if (notes.length > 0) for (const note of ['', ...notes]) say(note);
  }
  const isBad =
    stackNotes.length > 0 || jobs.some(({ health }) => health === 'unhealthy' || health === 'unreadable');
  return isBad ? EXIT.unhealthy : EXIT.ok;
}

function rowOf(
  { job, health, run, leaseExpiresAt, waiting, last, nextTick, scheduled }: JobReport,
  now: string,
): (string | number | undefined)[] {
  const when = (time: string | undefined): string | undefined => time && relative(time, now);
  return [
    job,
    health,
    run && `${tickLabel(run.tick)} (${run.state})`,
    when(run?.startedAt),
    when(leaseExpiresAt),
    when(run?.checkpoint?.savedAt),
    waiting.length,
    last && `${last.outcome}${last.reason ? ` (${last.reason})` : ''} ${when(last.endedAt)}`,
    health === 'paused' ? undefined : when(nextTick ?? scheduled?.nextAt),
  ];
}

function notesOn(report: JobReport, now: string): string[] {
  const { job, health, trouble, openItems, skippedKeys, scheduled, pause, run, ticksWaitUntil } = report;
  const notes = report.removed ? [`${job} was removed, and its work has yet to end.`] : [];
  if (trouble) {
    notes.push(`${job}, ${relative(trouble.at, now)}: ${trouble.message}`);
    if (trouble.isRecovering)
      notes.push('  It has succeeded since, and will be healthy if it stays well for a while.');
    else if (trouble.command) notes.push(`  ${labelOfCommand(trouble.kind)}: ${trouble.command}`);
  }
  if (openItems && (trouble?.kind !== 'open-items' || health !== 'unhealthy'))
    notes.push(`${job} has ${openItems.count} open item(s).`);
  if (openItems) notes.push(...adviceOnOpenItems(job).map((line) => `  ${line}`));
  if (skippedKeys)
    notes.push(
      `${job} has skipped ${skippedKeys.count} key(s), such as ${quote(skippedKeys.key)}. Jobs that run after it stop before their time.`,
    );
  if (pause)
    notes.push(
      `${job}: paused${pause.askedBy ? ` by ${pause.askedBy}` : ''} since ${pause.since}${pause.until ? ` until ${pause.until}` : ''}${pause.reason ? `: ${pause.reason}` : ''}`,
    );
  if (scheduled) {
    const { pending, isRough, isLeast, nextAt, lateSince, waitsUntil, groups = [] } = scheduled;
    const about = isRough ? 'about ' : '';
    const parts = [
      `${isLeast ? 'at least ' : about}${pending.toLocaleString('en')} scheduled item(s) pending`,
      nextAt && `the next at ${nextAt}`,
      lateSince && `the oldest was due ${relative(lateSince, now)}`,
      waitsUntil && `they wait until ${waitsUntil}, as a RetryAfterError asked`,
    ];
    notes.push(`${job}: ${parts.filter(Boolean).join('; ')}.`);
    for (const { group, heldUntil, lateSince = now } of groups)
      notes.push(
        `  The group ${shortName(group)} ${heldUntil ? `waits until ${heldUntil}, as a RetryAfterError asked` : `is behind: its oldest was due ${relative(lateSince, now)}`}.`,
      );
  }
  if (ticksWaitUntil) notes.push(`${job}: its ticks wait until ${ticksWaitUntil}, as Retry-After asked.`);
  if (run?.items) notes.push(`${job}: ${describeProgress(run.items, now)}.`);
  if (run?.note) notes.push(`${job}: attempt ${run.attempt}, ${run.state}: ${run.note}`);
  for (const { tick, pending } of report.waiting)
    if (pending) notes.push(`${job}: tick ${tickLabel(tick)} waits for ${pending.join(', ')}.`);
  return notes;
}

export async function locks(options: ReportOptions): Promise<void> {
  const report = await readLockReports((await resolveTarget(options)).table);
  const when = (time: string | undefined): string | undefined => time && relative(time, report.now);
  const rows = report.locks.flatMap(({ lock, holder, fence, waiting, turnedAway }) => {
    const [newest, ...older] = turnedAway.map(
      ({ who, at, why }) => `${who}, ${when(at)}${why === 'claimed' ? ' (tick taken)' : ''}`,
    );
    const inLine = waiting[0] && `${waiting.length}, next ${waiting[0].who}`;
    return [
      [lock, holder?.who ?? 'free', when(holder?.since), when(holder?.expiresAt), fence, inLine, newest],
      ...older.map((text) => ['', '', '', '', '', '', text]),
    ];
  });
  if (options.json) printJson(report);
  else if (rows.length === 0) say('No named lock has been used lately.');
  else printTable(['LOCK', 'HOLDER', 'SINCE', 'LEASE ENDS', 'FENCE', 'WAITING', 'TURNED AWAY'], rows);
}

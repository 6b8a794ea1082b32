import { InputError } from '../../basics/errors';
import { quote, readInput } from '../../basics/input';
import { isoTime } from '../../basics/time';
import type { ScheduleResult } from '../../client/schedules';
import { parseZone } from '../../schedule/zone';
import { parseTypedDuration } from '../arguments';
import { connect } from '../connect';
import { EXIT } from '../exit';
import { printJson, say, warn } from '../output';
import { readJsonInput } from '../read-input';
import type { TargetOptions } from '../target';
import { readTime } from '../times';

interface ScheduleOptions extends TargetOptions {
  key: string[];
  item?: string;
  at?: string;
  in?: string;
  schedule?: string[];
  timezone?: string;
  json?: boolean;
}

export async function schedule(job: string, options: ScheduleOptions): Promise<number> {
  const {
    key: [key = '', ...others],
    schedule,
    timezone,
  } = options;
  if (others.length > 0) throw new InputError('Give one --key. For many keys, the client takes an array.');
  const item = readJsonInput(job, options.item, '--item');
  const at = timeOf(options);
  const client = await connect(options);
  const result = await client.schedule(job, { key, item, at, schedule, timezone });
  if (options.json) printJson(result);
  else say(describeScheduled(result));
  // A role that may only schedule cannot see this.
  const { health } = await client.job(job).catch(() => ({ health: undefined }));
  if (health === 'paused' || health === 'disabled') warn(`${job} is ${health}, so no item starts for now.`);
  return EXIT.ok;
}

export async function unschedule(
  job: string,
  options: TargetOptions & { key: string[]; json?: boolean },
): Promise<number> {
  const results = await (await connect(options)).unschedule(job, [...new Set(options.key)]);
  if (options.json) printJson(results);
  else for (const result of results) say(describeUnscheduled(result));
  return EXIT.ok;
}

/** A time with no zone is passed on as text, for the client to read in the job's. */
function timeOf({ at, in: delay, timezone }: ScheduleOptions): Date | string | undefined {
  if (at !== undefined && delay !== undefined) throw new InputError('Give --at or --in, not both.');
  const now = Date.now();
  if (delay !== undefined) return new Date(now + readInput('--in', delay, parseTypedDuration));
  if (at === undefined) return undefined;
  // Elsewhere, `6h` is a time ago.
  if (/^\s*((in\s+|\+)?(\d[\d.]*\s*[a-z]+\s*)+|\d\d?:[\d:]+\s*)$/i.test(at))
    throw new InputError(
      `--at ${quote(at)}: give a date and a time, such as '2027-01-31 17:00'. For a time from now, use --in.`,
    );
  const inZone = (zone: string): number => readTime('--at', at, { now, timezone: zone });
  if (timezone !== undefined) return new Date(inZone(readInput('--timezone', timezone, parseZone)));
  return inZone('UTC') === inZone('Etc/GMT-1')
    ? new Date(inZone('UTC'))
    : isoTime(inZone('UTC')).replace('Z', '');
}

function describeScheduled({
  key,
  nextAt,
  schedule,
  timezone,
  isRepeat,
  earlier,
  runs: [latest],
}: ScheduleResult): string {
  if (isRepeat && nextAt !== undefined)
    return `${quote(key)} has had this very call, so nothing changes. It is next due at ${nextAt}.`;
  if (nextAt === undefined)
    return `${quote(key)} has had this item already${latest ? ` (${latest.outcome})` : ''}. To run it again, add --at now.`;
  const when = `${nextAt}${schedule ? `, and then at ${schedule} in ${timezone}` : ''}`;
  const before =
    earlier === 'replaced'
      ? ' This replaces what it had.'
      : earlier
        ? ' What it had before has already started.'
        : '';
  return `${quote(key)} is due at ${when}.${before}`;
}

function describeUnscheduled({ key, earlier, runs: [latest] }: ScheduleResult): string {
  if (earlier === undefined) return `${quote(key)} had nothing scheduled.`;
  if (earlier === 'replaced') return `${quote(key)} is unscheduled.`;
  return `${quote(key)} had already started (${latest?.outcome}). Nothing more of it will.`;
}

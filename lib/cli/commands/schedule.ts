// `schedule`, `unschedule` and `forget`: changing what a key has pending.

import { InputError } from '../../basics/errors';
import { quote, readInput } from '../../basics/input';
import { isoTime, parseTypedDuration } from '../../basics/time';
import type { OnetickClient } from '../../client/client';
import type { ForgetProgress } from '../../client/forget';
import type { ScheduleOptions as CallFields, ItemKey } from '../../client/schedule-input';
import type { ScheduleReport } from '../../client/schedule-report';
import type { ScheduleResult } from '../../client/schedules';
import { isUnfinished } from '../../core/items/item-result';
import { splitZone } from '../../schedule/parse';
import { parseZone } from '../../schedule/zone';
import { readJsonInput, requireKeysOrGroup } from '../arguments';
import { connect } from '../connect';
import { ProgressBar, printJson, say, warn } from '../output';
import type { ReportOptions } from '../target';
import { readTime } from '../times';

interface ScheduleOptions extends ReportOptions {
  key: string[];
  group?: string;
  item?: string;
  at?: string;
  in?: string;
  schedule?: string[];
  timezone?: string;
  startAt?: string;
  idempotencyKey?: string;
}

export async function schedule(job: string, options: ScheduleOptions): Promise<void> {
  const { schedule, idempotencyKey } = options;
  const [key = '', ...others] = options.key;
  if (others.length > 0) throw new InputError('Give one --key. For many keys, the client takes an array.');
  if (options.at !== undefined && options.in !== undefined)
    throw new InputError('Give --at or --in, not both.');
  const given = readJsonInput(job, options.item, '--item');
  const client = await connect(options);
  // To move a key keeps what the command does not name.
  const pending = await reportOnKey(client, job, key);
  const item = options.item === undefined ? await itemOf(client, job, pending) : given;
  const hasTime = (options.at ?? options.in ?? schedule) !== undefined;
  const hasOwnZone = schedule?.some((each) => splitZone(each).zone);
  const timezone = options.timezone ?? (hasTime && !hasOwnZone ? pending?.timezone : undefined);
  const at =
    options.in === undefined
      ? timeOf('--at', options.at, timezone)
      : new Date(Date.now() + readInput('--in', options.in, parseTypedDuration));
  const startAt = timeOf('--start-at', options.startAt, timezone);
  const group = options.group ?? pending?.group;
  // The client refuses `at` with `schedule`.
  const fields = { key, group, item, at, schedule, timezone, startAt, idempotencyKey };
  const result = await client.schedule(job, fields as CallFields);
  const ofItem = result.item === null ? ' Its item is null.' : '';
  if (options.json) printJson(result);
  else say(describeScheduled(result) + describeOpenItem(job, result) + ofItem);
  // A role that may only schedule cannot see this.
  const { health } = await client.job(job).catch(() => ({ health: undefined }));
  if (health === 'paused' || health === 'disabled') warn(`${job} is ${health}, so no item starts for now.`);
}

export async function unschedule(
  job: string,
  options: ReportOptions & { key?: string[]; group?: string },
): Promise<void> {
  const { keys, group = '' } = requireKeysOrGroup(options);
  const client = await connect(options);
  if (!keys) {
    const removal = await client.unschedule(job, { group });
    if (options.json) printJson(removal);
    else say(`The group ${quote(group)} is unscheduled. It had ${removal.keys} key(s) pending or open.`);
    return;
  }
  for (const key of keys.filter((each) => String(each).includes('*'))) {
    if (!(await reportOnKey(client, job, key)))
      throw new InputError(
        `Job '${job}' knows no key ${quote(key)}, and a key is not a pattern. To remove many keys at once, schedule them with a group, and give --group.`,
      );
  }
  const results = await client.unschedule(job, keys);
  if (options.json) printJson(results);
  else for (const result of results) say(describeUnscheduled(result) + describeOpenItem(job, result));
}

async function reportOnKey(
  client: OnetickClient,
  job: string,
  key: ItemKey,
): Promise<ScheduleReport | undefined> {
  for await (const report of client.schedules(job, { keys: [key] })) return report;
  return undefined;
}

/** What the key has pending, or else has left open. */
async function itemOf(
  client: OnetickClient,
  job: string,
  report: ScheduleReport | undefined,
): Promise<unknown> {
  const [latest] = report?.runs ?? [];
  if (report?.item !== undefined || !latest || !isUnfinished(latest)) return report?.item;
  for await (const { key, item, tick } of client.items(job))
    if (key === report?.key && tick === latest.tick) return item;
  return undefined;
}

/** A time with no zone is passed on as text, for the client to read in the job's. */
function timeOf(
  flag: string,
  at: string | undefined,
  timezone: string | undefined,
): Date | string | undefined {
  if (at === undefined) return undefined;
  const now = Date.now();
  // Elsewhere, `6h` is a time ago.
  if (/^\s*((in\s+|\+)?(\d[\d.]*\s*[a-z]+\s*)+|\d\d?:[\d:]+\s*)$/i.test(at))
    throw new InputError(
      `${flag} ${quote(at)}: give a date and a time, such as '2027-01-31 17:00'. For a time from now, use --in.`,
    );
  const inZone = (zone: string): number => readTime(flag, at, { now, timezone: zone });
  if (timezone !== undefined) return new Date(inZone(readInput('--timezone', timezone, parseZone)));
  return inZone('UTC') === inZone('Etc/GMT-1')
    ? new Date(inZone('UTC'))
    : isoTime(inZone('UTC')).replace('Z', '');
}

function describeScheduled(result: ScheduleResult): string {
  const { key, nextAt, schedule, timezone, isRepeat, earlier, runs } = result;
  if (isRepeat && nextAt !== undefined)
    return `${quote(key)} has had this very call, so nothing changes. It is next due at ${nextAt}.`;
  if (nextAt === undefined)
    return `${quote(key)} has had this item already${runs[0] ? ` (${runs[0].outcome})` : ''}. To run it again now, give no time.`;
  const due = `${quote(key)} is due at ${nextAt}${schedule ? `, and then at ${schedule} in ${timezone}` : ''}.`;
  if (earlier === 'replaced') return `${due} This replaces what it had.`;
  return earlier ? `${due} What it had before has already started.` : due;
}

function describeUnscheduled({ key, earlier, runs: [latest] }: ScheduleResult): string {
  if (earlier === undefined) return `${quote(key)} had nothing scheduled.`;
  if (earlier === 'replaced') return `${quote(key)} is unscheduled.`;
  return `${quote(key)} had already started (${latest?.outcome}). Nothing more of it will.`;
}

function describeOpenItem(job: string, { openItem }: ScheduleResult): string {
  if (openItem === 'closed') return ' Its open item is closed.';
  return openItem ? ` Its open item stays open: see \`onetick status ${job}\`.` : '';
}

export async function forget(
  job: string,
  options: ReportOptions & { key?: string[]; group?: string },
): Promise<void> {
  const bar = new ProgressBar();
  const onProgress = ({ pass, rows, total = Infinity, waitsFor }: ForgetProgress): void =>
    bar.draw(
      waitsFor ? 0 : rows / total,
      waitsFor ? `waiting for the ${waitsFor} that is under way` : `pass ${pass}: ${rows} rows read`,
      waitsFor ?? pass,
    );
  const chosen = requireKeysOrGroup(options);
  const client = await connect(options);
  const forgotten = await client.forget(job, { ...chosen, onProgress }).finally(() => bar.clear());
  const { keys, rows } = forgotten;
  if (options.json) printJson(forgotten);
  else if (keys + rows === 0) say(`The table had nothing of ${chosen.keys ? 'these keys' : 'this group'}.`);
  else
    say(
      `Erased ${keys} key(s), and what ${rows} other row(s) held of them. Logs, backups and messages that were sent keep what they have until they expire.`,
    );
}

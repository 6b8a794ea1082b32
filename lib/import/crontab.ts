// Turns a crontab into jobs, and into the crontab that is to take its place.
import { InputError } from '../basics/errors';
import { readInput } from '../basics/input';
import { parseZone } from '../schedule/zone';
import { readLine } from './convert';
import { type CronLine, readCrontab } from './crontab-lines';
import { requestOf } from './http-command';
import { nameJobs } from './names';
import { type ImportPlan, REQUEST_NOTES } from './plan';
import { whyLeft } from './refusals';

export interface CrontabOptions {
  timezone?: string;
  system?: boolean;
  /** For the new crontab's commands. */
  table?: string;
  region?: string;
}

const MAX_LINE_LENGTH = 4000;

export function importCrontab(text: string, options: CrontabOptions): ImportPlan {
  const lines = text.trimEnd().split(/\r\n?|\n/);
  const long = lines.findIndex((line) => line.length > MAX_LINE_LENGTH || /[^\P{Cc}\t]/u.test(line));
  if (long >= 0)
    throw new InputError(
      `line ${long + 1} has a control character, or over ${MAX_LINE_LENGTH} characters. Is this a crontab?`,
    );
  const { entries, unread } = readCrontab(lines, options.system);
  if (entries.length === 0)
    throw new InputError('it has no line with a schedule and a command. Is this a crontab?');
  const reasons = new Map(
    unread.map((index) => [index, 'it is neither a variable, nor a schedule with a command']),
  );
  const zones = new Map(
    entries.map((entry) => [entry, /^@reboot$/i.test(entry.schedule) ? 'UTC' : zoneOf(entry, options)]),
  );
  for (const [entry, zone] of zones) {
    const reason = whyLeft(entry, zone);
    if (reason) reasons.set(entry.index, reason);
  }
  const plan: ImportPlan = {
    jobs: [],
    left: [...reasons]
      .sort(([a], [b]) => a - b)
      .map(([index, reason]) => ({ source: `line ${index + 1}`, reason })),
    emails: [],
    notes: [],
  };
  const converted = entries.filter(({ index }) => !reasons.has(index));
  // Flags, not variables, so that what the commands see stays as it was.
  const exec = `onetick exec --table ${options.table ?? 'TABLE_NAME'} --region ${options.region ?? 'REGION'} --job`;
  const rewritten = [...lines];
  const readings = converted.map((entry) => readLine(entry, entries));
  const names = nameJobs(
    readings.map(({ entry, ...naming }) => ({ ...naming, text: `${entry.schedule} ${entry.command}` })),
    entries.flatMap(({ command }) => /--job[ =]+([\w.-]+)/.exec(command)?.[1] ?? []),
  );
  for (const [at, { entry, options: own, http, rest, okExitCodes, notes }] of readings.entries()) {
    const { index, prefix, schedule, user, flags } = entry;
    const [name, zone, source] = [names[at] as string, zones.get(entry), `line ${index + 1}`];
    const job = { source, options: { name, schedule, timezone: zone === 'UTC' ? undefined : zone, ...own } };
    plan.jobs.push(
      http ? { ...job, request: requestOf(http, name, entry, entries) } : { ...job, okExitCodes },
    );
    plan.notes.push(...notes.map((note) => `${source}: ${note}`));
    rewritten[index] = http
      ? `# The request that was here is now the job ${name}.`
      : [prefix + schedule, user, flags, exec, name, rest].filter(Boolean).join(' ');
  }
  readMail(converted, plan);
  const hasCommands = plan.jobs.some(({ request }) => !request);
  if (plan.jobs.some(({ request }) => request)) plan.notes.push(...REQUEST_NOTES);
  plan.notes.push(...notesOn(converted, hasCommands, options));
  return { ...plan, crontab: `${rewritten.join('\n')}\n` };
}

/** TZ does not count: cron gives it to the command, and keeps to the host's zone. */
function zoneOf({ index, variables }: CronLine, { timezone }: CrontabOptions): string {
  const given = variables.get('CRON_TZ');
  if (given) return readInput(`line ${index + 1}: CRON_TZ`, given, parseZone);
  if (timezone !== undefined) return readInput('--timezone', timezone, parseZone);
  const hint = variables.has('TZ') ? ' TZ is only passed to the commands.' : '';
  throw new InputError(
    `Which time zone is the host in? Cron goes by it, and line ${index + 1} has no CRON_TZ.${hint} \`timedatectl\` on the host tells. Pass it, as in --timezone Europe/Berlin.`,
  );
}

function readMail(entries: CronLine[], plan: ImportPlan): void {
  const given = entries.flatMap(({ variables }) => variables.get('MAILTO')?.split(/[\s,;]+/) ?? []);
  plan.emails = [...new Set(given.filter((address) => /^[^@<>]+@[^@<>]+\.[^@<>]+$/.test(address)))];
  if (plan.emails.length > 0)
    plan.notes.push('MAILTO is now notify, which tells every address of trouble in any of the jobs.');
}

function notesOn(entries: CronLine[], hasCommands: boolean, { table, region }: CrontabOptions): string[] {
  const hasZone = entries.some(({ variables }) => variables.get('CRON_TZ'));
  const ofCommands = [
    'A command now runs on one host for each tick. Leave out any that every host must run.',
    'A command is stopped after its maxDuration, which is 6h unless it is set.',
    `Each host needs node and onetick on cron's PATH, and a role that has jobs.grantCommand(role, ...names).`,
    !(table && region) && 'After the deploy, import again with --table and --region, to fill them in.',
  ];
  return [
    hasZone &&
      `Debian's and Ubuntu's cron ignore CRON_TZ. If yours does, take it out and pass the host's zone.`,
    ...(hasCommands ? ofCommands : []),
  ].filter((note) => note !== false);
}

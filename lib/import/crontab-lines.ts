// Reads a crontab as cron does.
import { InputError } from '../basics/errors';
import { readShell, type Shell, type SimpleCommand } from './shell';
import { tasksOf } from './tasks';

export interface CronLine {
  /** From 0. */
  index: number;
  /** A `-` before the schedule, with which cronie does not log the line. */
  prefix: string;
  schedule: string;
  /** How many words after the fifth look like fields too. */
  moreFields: number;
  user?: string;
  /** Such as cronie's `-n`, with which it mails only a failure. */
  flags?: string;
  /** Up to the first `%` that has no backslash. */
  command: string;
  /** The rest, with that `%`: the command's standard input. */
  input: string;
  /** Those that the lines above it set. */
  variables: ReadonlyMap<string, string>;
  /** The command, parsed. */
  shell: Shell;
  tasks: SimpleCommand[];
}

const VARIABLE = /^\s*([A-Za-z_]\w*)\s*=\s*(?:"(.*)"|'(.*)'|(.*?))\s*$/;
const FIVE_FIELDS = /[\d*~]\S*(?:\s+\S+){4}/.source;
/** A word that looks like a sixth or a seventh field. */
const EXTRA_FIELD = /\s+(?:[\d*?][\d*?,/#L-]*|(?:(?:sun|mon|tue|wed|thu|fri|sat)[,-]?)+)(?=\s)/.source;
/** The prefix, the schedule, any extra fields, and the rest. This is cron's syntax, and the shell's starts after it. */
const ENTRY = new RegExp(`^\\s*(-?)(@\\w+|${FIVE_FIELDS})((?:${EXTRA_FIELD}){0,2})\\s+(\\S.*?)\\s*$`, 'i');
const USERS = /^(root|www-data|nobody|ubuntu|ec2-user|postgres|apache|nginx)$/;
const PROGRAMS =
  /^(curl|wget|cd|test|flock|timeout|nice|ionice|env|sudo|sleep|echo|find|rm|cp|mv|tar|rsync|cat|(ba|z)?sh|(php|python|ruby|perl)[\d.]*|node|np[mx]|bundle|java|docker|aws|git|make|psql|pg_dump\w*|mysql\w*|certbot|systemctl|run-parts|chronic|source|onetick|wp|drush|yarn|rake|rails|nohup|exec|set|export|command|if|su|pgrep|grep|date|touch|printf)$/;

/** `isSystem`: each line names a user. `unread` are the indexes of lines that cron would refuse. */
export function readCrontab(
  lines: string[],
  isSystem: boolean | undefined,
): { entries: CronLine[]; unread: number[] } {
  const hasUsers = isSystem ?? guessSystem(lines.flatMap((line) => ENTRY.exec(line)?.[4] ?? []));
  const entries: CronLine[] = [];
  const unread: number[] = [];
  let variables = new Map<string, string>();
  for (const [index, line] of lines.entries()) {
    if (/^\s*(#|$)/.test(line)) continue;
    const [, name, ...values] = VARIABLE.exec(line) ?? [];
    const [, prefix = '', schedule, more = '', rest = ''] = ENTRY.exec(line) ?? [];
    const [, user, flags, text = ''] =
      (hasUsers ? /^([\w.-]+)\s+((?:-[nqs]+\s+)*)(.*)/ : /^()((?:-[nqs]+\s+)*)(.*)/).exec(rest) ?? [];
    if (name) {
      variables = new Map(variables).set(name, values.find((value) => value !== undefined) ?? '');
    } else if (schedule && text) {
      const [, command = '', input = ''] = /^((?:\\.|[^%])*)(.*)$/.exec(text) ?? [];
      entries.push({
        index,
        prefix,
        schedule: schedule.replace(/\s+/g, ' '),
        moreFields: more.match(/\S+/g)?.length ?? 0,
        user: user || undefined,
        flags: flags?.trim(),
        command,
        input,
        variables,
        shell: readShell(command, variables),
        tasks: tasksOf(command, variables),
      });
    } else {
      unread.push(index);
    }
  }
  return { entries, unread };
}

/** `deploy backup` may be a user and a command, or a command and its argument. */
function guessSystem(commands: string[]): boolean {
  const firsts = commands.map((command) => /^([a-z_][\w-]*)\s+(-n\s+)?[^\s-]/i.exec(command)?.[1]);
  const hasUser = firsts.some((word) => word && USERS.test(word));
  const hasProgram = firsts.some((word) => !word || PROGRAMS.test(word));
  if (hasUser !== hasProgram || commands.length === 0) return hasUser;
  throw new InputError(
    `It is not clear whether its lines name a user after the schedule, as in /etc/crontab. Pass --system if they do, or --no-system.`,
  );
}

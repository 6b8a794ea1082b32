// Reads a crontab as cron does.
import { InputError } from '../basics/errors';

export interface CronLine {
  /** From 0. */
  index: number;
  schedule: string;
  user?: string;
  /** Up to the first `%` that has no backslash. */
  command: string;
  /** The rest, with that `%`: the command's standard input. */
  input: string;
  /** Those that the lines above it set. */
  variables: ReadonlyMap<string, string>;
}

const VARIABLE = /^\s*([A-Za-z_]\w*)\s*=\s*(?:"(.*)"|'(.*)'|(.*?))\s*$/;
const ENTRY = /^\s*(@\w+|[\d*~][^\s]*(?:\s+\S+){4})\s+(\S.*?)\s*$/;
const USERS = /^(root|www-data|nobody|ubuntu|ec2-user|postgres|apache|nginx)$/;
const PROGRAMS =
  /^(curl|wget|cd|test|flock|timeout|nice|ionice|env|sudo|sleep|echo|find|rm|cp|mv|tar|rsync|cat|(ba|z)?sh|(php|python|ruby|perl)[\d.]*|node|np[mx]|bundle|java|docker|aws|git|make|psql|pg_dump\w*|mysql\w*|certbot|systemctl|run-parts|chronic|source|onetick|wp|drush)$/;

/** `isSystem`: each line names a user. `unread` are the indexes of lines that cron would refuse. */
export function readCrontab(
  lines: string[],
  isSystem: boolean | undefined,
): { entries: CronLine[]; unread: number[] } {
  const hasUsers = isSystem ?? guessSystem(lines.flatMap((line) => ENTRY.exec(line)?.[2] ?? []));
  const entries: CronLine[] = [];
  const unread: number[] = [];
  let variables = new Map<string, string>();
  for (const [index, line] of lines.entries()) {
    if (/^\s*(#|$)/.test(line)) continue;
    const [, name, ...values] = VARIABLE.exec(line) ?? [];
    const [, schedule, rest = ''] = ENTRY.exec(line) ?? [];
    const [, user, text = ''] = (hasUsers ? /^([\w.-]+)\s+(.*)/ : /^()(.*)/).exec(rest) ?? [];
    if (name) {
      variables = new Map(variables).set(name, values.find((value) => value !== undefined) ?? '');
    } else if (schedule && text) {
      const [, command = '', input = ''] = /^((?:\\.|[^%])*)(.*)$/.exec(text) ?? [];
      entries.push({
        index,
        schedule: schedule.replace(/\s+/g, ' '),
        user: user || undefined,
        command,
        input,
        variables,
      });
    } else {
      unread.push(index);
    }
  }
  return { entries, unread };
}

/** `deploy backup` may be a user and a command, or a command and its argument. */
function guessSystem(commands: string[]): boolean {
  const firsts = commands.map((command) => /^([a-z_][\w-]*)\s+[^\s-]/i.exec(command)?.[1]);
  const hasUser = firsts.some((word) => word && USERS.test(word));
  const hasProgram = firsts.some((word) => !word || PROGRAMS.test(word));
  if (hasUser !== hasProgram || commands.length === 0) return hasUser;
  throw new InputError(
    `It is not clear whether its lines name a user after the schedule, as in /etc/crontab. Pass --system if they do, or --no-system.`,
  );
}

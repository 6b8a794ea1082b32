// Reads one line of a crontab as a job: a request if it is a plain curl or wget, and otherwise a command.
import { DAY, HOUR, MINUTE, SECOND } from '../basics/time';
import type { JobOptions } from '../job/options';
import { LAMBDA_TIMEOUT_LIMIT_MS } from '../job/timeouts';
import type { CronLine } from './crontab-lines';
import { type HttpCommand, readHttpCommand } from './http-command';
import { type Naming, namingOfTasks, wordsOfUrl } from './names';
import { isHarmless, programOf, quoteForShell, readShell, type Shell, type SimpleCommand } from './shell';
import { exactDuration, readFlock, readTimeout } from './tasks';

export interface Reading extends Naming {
  entry: CronLine;
  options: Partial<JobOptions>;
  http?: HttpCommand;
  /** For a command: what follows the job's name in its new line. */
  rest?: string;
  okExitCodes?: number[];
  notes: string[];
}

/** Only a shell can run these. */
const SHELL_WORDS = /^(cd|\.|source|exec|eval|command|export|set|umask|ulimit|time|:)$/;
/** These exit 1 to say "no". */
const QUESTIONS = /^(\[|test|[efz]?grep|pgrep|pidof|mountpoint|which|command|cmp|diff)$/;
const SCHEDULER = /\b(schedule[r]?:run|schedule-run|cron:run|runcrons|cron event run)\b/;
/** A longer `timeout` within a command comes too near the default `maxDuration`. */
const LONG_TIMEOUT_MS = 5 * HOUR;
const DEFAULT_TIMEOUT_MS = 5 * MINUTE;

/** A line as far as it can be read before the jobs have their names. */
export function readLine(entry: CronLine, entries: CronLine[]): Reading {
  const options = entry.tasks.map(readFlock).find(Boolean) ?? {};
  const { lock } = options;
  const isShared =
    lock && entries.some((other) => other !== entry && other.command.toLowerCase().includes(lock));
  const request = isShared ? undefined : readRequest(entry);
  if (typeof request === 'object') {
    if (lock)
      request.notes.push(
        `it no longer takes the file ${lock}. If a script takes that too, keep the line as a command.`,
      );
    return { ...request, options: { ...options, ...request.options } };
  }
  const reading = readCommand(entry);
  const notes = [
    request && `it stays a command, since ${request}.`,
    isShared && !options.overlap && 'while another job has its lock, it now waits, where flock gave up.',
    lock && 'flock stays, for any script that takes that file too. If flock gives up, the run has failed.',
    SCHEDULER.test(entry.command) &&
      'it starts tasks by a schedule of its own. While one run lasts, ticks are skipped with their tasks, and what it leaves in the background is stopped. Give each long task a job.',
    reading.okExitCodes &&
      'exit code 1 counts as a success, since that is how its test or filter says "no". So it does if the task itself exits 1.',
  ].filter((note) => typeof note === 'string');
  return { ...reading, options: { ...options, ...reading.options }, notes };
}

/** A string says why it must stay a command. */
function readRequest(entry: CronLine): Reading | string | undefined {
  const { shell, tasks } = entry;
  const last = tasks.at(-1);
  const isBare = tasks.slice(0, -1).every((task) => readFlock(task) ?? readTimeout(task));
  const hasScript = tasks.some(
    (task) => programOf(task) === 'flock' && task.words.some(({ raw }) => raw === '-c'),
  );
  const http =
    shell.simple && last && isBare && !hasScript && entry.input === '' ? readHttpCommand(last) : undefined;
  if (typeof http !== 'object') return http;
  const { idleMs = 0, retries } = http;
  const limitMs = Math.min(...tasks.map((task) => readTimeout(task) ?? Infinity), http.timeoutMs ?? Infinity);
  const longIdleMs = idleMs > DEFAULT_TIMEOUT_MS ? idleMs : undefined;
  const timeoutMs = limitMs < Infinity ? limitMs : longIdleMs;
  if ((timeoutMs ?? 0) > LAMBDA_TIMEOUT_LIMIT_MS) return 'it may wait for over 15 minutes';
  const notes = [
    http.followsRedirects &&
      'it followed redirects, and a redirect now fails. Check that the URL is the final one.',
    last?.redirects.some((each) => /^\d?>>(?!\s*\/dev\/null)/.test(each)) &&
      'its reply now goes to history, and not to its log file.',
    idleMs > 0 &&
      `wget's timeout is for a silence, and addHttp has none for that. Its timeout is for the whole request.`,
    retries !== undefined && 'it is now retried after any failure, with waits that start at 10 to 20 s.',
  ].filter((note) => typeof note === 'string');
  const timeout = timeoutMs === undefined ? undefined : exactDuration(Math.max(timeoutMs, 3 * SECOND));
  return { entry, words: wordsOfUrl(http.url.value ?? ''), options: { timeout, retries }, http, notes };
}

/** A `timeout` in front becomes `maxDuration`. Any other stays where it is. */
function readCommand(entry: CronLine): Omit<Reading, 'notes'> {
  const { shell, tasks } = entry;
  const { simple, ending } = shell;
  const frontMs = simple && entry.input === '' ? readTimeout(simple) : undefined;
  const totalMs = tasks.reduce((sum, task) => sum + (readTimeout(task) ?? 0), 0);
  const limitMs = frontMs ?? (totalMs > LONG_TIMEOUT_MS ? Math.min(totalMs + HOUR, 365 * DAY) : undefined);
  const isQuestion = (command: SimpleCommand): boolean => QUESTIONS.test(programOf(command));
  // Only a test that comes first counts. In `task && grep`, exit code 1 is as likely to be the task's.
  const first = ending.find((command) => !SHELL_WORDS.test(programOf(command)) || isQuestion(command));
  return {
    entry,
    ...namingOfTasks(tasks),
    options: { maxDuration: limitMs === undefined ? undefined : exactDuration(limitMs) },
    rest:
      isPlainEitherWay(entry) && entry.input !== ''
        ? `-- ${entry.command}${entry.input}`
        : argumentsOf(shell, frontMs ? 2 : 0),
    okExitCodes: first && isQuestion(first) && tasks.length > 1 ? [1] : undefined,
  };
}

/** Whether it can follow `--` as it stands, whether or not cron ends it at a `%`. */
export function isPlainEitherWay({ command, input, variables, shell }: CronLine): boolean {
  const whole = readShell(command + input, variables);
  return isPlain(shell.simple) && (!whole.isValid || isPlain(whole.simple));
}

/** True if the shell can expand its words on every host with no effect, even on one that does not take the tick. */
function isPlain(command: SimpleCommand | undefined): boolean {
  if (!command || SHELL_WORDS.test(command.words[0]?.raw ?? '')) return false;
  return command.redirects.every(isHarmless) && !command.words.some(({ raw }) => /[$<>]\(|`|\*|\?/.test(raw));
}

/** Whatever has an effect goes inside `-c`, so that only the host that takes the tick carries it out. */
function argumentsOf({ simple, code }: Shell, dropped: number): string {
  if (!simple) return `-c ${quoteForShell(code)}`;
  const { redirects } = simple;
  const words = simple.words.slice(dropped);
  const text = words.map(({ raw }) => raw).join(' ');
  if (!redirects.every(isHarmless)) return `-c ${quoteForShell([text, ...redirects].join(' '))}`;
  return [isPlain({ words, redirects }) ? `-- ${text}` : `-c ${quoteForShell(text)}`, ...redirects].join(' ');
}

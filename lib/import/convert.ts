// Turns one line of a crontab into a job.
import { DAY, HOUR, SECOND } from '../basics/time';
import type { JobOptions } from '../job/options';
import { LAMBDA_TIMEOUT_LIMIT_MS } from '../job/timeouts';
import { holdsCredential, isHarmlessHeader, isSecretName } from './credentials';
import type { CronLine } from './crontab-lines';
import { type HttpCommand, readHttpCommand } from './http-command';
import { wordsOfCommand, wordsOfUrl } from './names';
import type { ImportedJob, Part, Request, SecretRef } from './plan';
import { isHarmless, parseSimple, partsOf, quoteForShell, type SimpleCommand, type Word } from './shell';
import { exactDuration, type Unwrapped, unwrap } from './wrappers';

export interface Context {
  entries: CronLine[];
  converted: CronLine[];
  /** Those that point `onetick exec` at the deployment. */
  flags: string;
}

export interface Reading {
  entry: CronLine;
  /** For its name. */
  words: string[];
  options: Partial<JobOptions>;
  http?: HttpCommand;
  /** For a command: what follows the job's name in its new line. */
  rest?: string;
  notes: string[];
}

/** Only a shell can run these. */
const SHELL_WORDS =
  /^(\w+=.*|cd|\.|source|exec|eval|command|export|set|umask|ulimit|time|!|\{|\[\[|if|for|while|case)$/;
/** A longer `timeout` within a list of commands comes too near the default `maxDuration`. */
const LONG_TIMEOUT_MS = 5 * HOUR;

/** A line as far as it can be read before the jobs have their names. */
export function readLine(entry: CronLine, { entries, converted }: Context): Reading {
  const simple = parseSimple(entry.command, entry.variables);
  const command = simple && unwrap(simple, entry.variables);
  const { options, limitMs } = command ?? wrappersWithin(entry);
  const { lock } = options;
  const sharers = lock
    ? entries.filter((other) => other !== entry && other.command.toLowerCase().includes(lock))
    : [];
  // A line that takes the lock file with no `lock` of its own would not see onetick's.
  const keepsFlock = sharers.some(
    (other) => !converted.includes(other) || wrappersWithin(other).options.lock !== lock,
  );
  const notes =
    sharers.length > 0 && !options.overlap
      ? ['while another job has its lock, it now waits, where flock gave up.']
      : [];

  const found = command && !keepsFlock && entry.input === '' ? readHttpCommand(command) : undefined;
  const timeoutMs = Math.min(limitMs ?? Infinity, (typeof found === 'object' && found.timeoutMs) || Infinity);
  const http =
    found && timeoutMs > LAMBDA_TIMEOUT_LIMIT_MS && timeoutMs < Infinity
      ? 'it may wait for over 15 minutes'
      : found;
  if (typeof http === 'object') {
    if (http.followsRedirects)
      notes.push('it followed redirects, and a redirect now fails. Check that the URL is the final one.');
    if (command?.redirects.some((each) => /^\d?>>(?!\s*\/dev\/null)/.test(each)))
      notes.push('its reply now goes to history, and not to its log file.');
    const timeout = timeoutMs < Infinity ? exactDuration(Math.max(timeoutMs, 3 * SECOND)) : undefined;
    return { entry, words: wordsOfUrl(http.url.value ?? ''), options: { ...options, timeout }, http, notes };
  }
  if (http) notes.push(`it stays a command, since ${http}.`);
  const maxDuration = limitMs === undefined ? undefined : exactDuration(limitMs);
  const rest = argumentsOf(entry, keepsFlock ? simple : command);
  return { entry, words: wordsOfCommand(entry.command), options: { ...options, maxDuration }, rest, notes };
}

export function convertLine(
  { entry, options, http, rest }: Reading,
  name: string,
  timezone: string,
  context: Context,
): { job: ImportedJob; line: string } {
  const { index, schedule, user, input } = entry;
  const job = {
    source: `line ${index + 1}`,
    options: { name, schedule, timezone: timezone === 'UTC' ? undefined : timezone, ...options },
  };
  if (http)
    return {
      job: { ...job, request: requestOf(http, name, entry, context) },
      line: `# The request that was here is now the job ${name}.`,
    };
  return {
    job,
    line:
      [schedule, user, 'onetick exec', context.flags, '--job', name, rest].filter(Boolean).join(' ') + input,
  };
}

/** In a list or a pipeline, `flock` and `timeout` stay where they are, and the job gets options to match. */
function wrappersWithin({ command, variables }: CronLine): Pick<Unwrapped, 'options' | 'limitMs'> {
  const parts = partsOf(command)
    .flatMap((part) => parseSimple(part, variables) ?? [])
    .map((part) => unwrap(part, variables));
  const totalMs = parts.reduce((sum, { limitMs = 0 }) => sum + limitMs, 0);
  return {
    options: parts.find(({ options }) => options.lock)?.options ?? {},
    limitMs: totalMs > LONG_TIMEOUT_MS ? Math.min(totalMs + HOUR, 365 * DAY) : undefined,
  };
}

/** Whatever has an effect goes inside `-c`, so that only the host that takes the tick carries it out. */
function argumentsOf(
  entry: CronLine,
  command: (SimpleCommand & Pick<Unwrapped, 'script'>) | undefined,
): string {
  if (!command) return `-c ${quoteForShell(entry.command.trim())}`;
  const { words, redirects, script } = command;
  const text = words.map(({ raw }) => raw).join(' ');
  const isPlain =
    script === undefined && !SHELL_WORDS.test(words[0]?.raw ?? '') && !/\$\(|`|\*|\?/.test(text);
  if (redirects.every(isHarmless))
    return [isPlain ? `-- ${text}` : `-c ${quoteForShell(script ?? text)}`, ...redirects].join(' ');
  return `-c ${quoteForShell([script === undefined ? text : `( ${script} )`, ...redirects].join(' '))}`;
}

function requestOf(
  { url, method, headers, body, hasUser }: HttpCommand,
  job: string,
  { index, variables }: CronLine,
  { entries }: Context,
): Request {
  const isSetOnce = (name: string): boolean =>
    entries.every((other) => [undefined, variables.get(name)].includes(other.variables.get(name)));
  const source = `line ${index + 1}`;
  // Jobs that shared a variable share a secret.
  const secretFor = (what: string, text: string, { variables: [name = ''] }: Word): SecretRef =>
    [variables.get(name), `$${name}`, `\${${name}}`].includes(text) && isSetOnce(name)
      ? { secret: `cron/${name}`, holds: `the value of ${name}` }
      : { secret: `cron/${job}/${what.split(' ')[0]}`, holds: `the ${what} on ${source}` };
  const partOf = (what: string, word: Word, isHarmless: boolean): Part =>
    isHarmless && word.value !== undefined && !word.variables.some(isSecretName)
      ? word.value
      : secretFor(what, word.raw, word);
  const request: Request = {
    url: partOf('url', url, !holdsCredential(url.raw)),
    method,
    body: body && partOf('body', body, !holdsCredential(body.raw)),
  };
  const parts: Record<string, Part> = {};
  for (const [name, word] of headers) {
    const [, token] = (name === 'authorization' && /^Bearer +(.*)/i.exec(word.raw)) || [];
    if (token) request.bearer = secretFor('bearer token', token, word);
    else parts[name] = partOf(`${name} header's value`, word, isHarmlessHeader(name, word.raw));
  }
  if (hasUser && !request.bearer)
    parts.authorization ??= {
      secret: `cron/${job}/authorization`,
      holds: `"Basic ", then the user:password on ${source} in base64`,
    };
  return { ...request, headers: Object.keys(parts).length > 0 ? parts : undefined };
}

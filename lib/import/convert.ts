// Turns one line of a crontab into a job.
import { SECOND } from '../basics/time';
import { LAMBDA_TIMEOUT_LIMIT_MS } from '../job/timeouts';
import { holdsCredential, isHarmlessHeader, isSecretName, looksRandom } from './credentials';
import type { CronLine } from './crontab-lines';
import { type HttpCommand, readHttpCommand } from './http-command';
import { type ImportedJob, type Namer, type Part, type Request, type SecretRef, wordsOfUrl } from './plan';
import { isHarmless, parseSimple, quoteForShell, type SimpleCommand, type Word } from './shell';
import { exactDuration, type Unwrapped, unwrap } from './wrappers';

export interface Context {
  namer: Namer;
  entries: CronLine[];
  converted: CronLine[];
  /** Those that point `onetick exec` at the deployment. */
  flags: string;
}

export interface Conversion {
  job: ImportedJob;
  /** For the new crontab. */
  line: string;
  notes: string[];
}

/** Only a shell can run these. */
const SHELL_WORDS =
  /^(\w+=.*|cd|\.|source|exec|eval|command|export|set|umask|ulimit|time|!|\{|\[\[|if|for|while|case)$/;
/** They say nothing of what a job is for. */
const FILLERS =
  /^(cd|env|nice|ionice|sudo|chronic|flock|timeout|test|sleep|exec|run|(ba|z)?sh|(php|python|ruby|perl)[\d.]*|node|np[mx]|bundle|artisan|manage|rake|dev|null)$/;

export function convertLine(entry: CronLine, timezone: string, context: Context): Conversion {
  const simple = parseSimple(entry.command, entry.variables);
  const command = simple && unwrap(simple, entry.variables);
  const source = `line ${entry.index + 1}`;
  const { lock } = command?.options ?? {};
  const base = {
    schedule: entry.schedule,
    timezone: timezone === 'UTC' ? undefined : timezone,
    ...command?.options,
  };
  const notes: string[] = [];
  const sharers = lock
    ? context.entries.filter((other) => other !== entry && other.command.toLowerCase().includes(lock))
    : [];
  // A line that still takes the lock file would not see onetick's lock.
  const keepsFlock = sharers.some((other) => !context.converted.includes(other) || lockOf(other) !== lock);
  if (sharers.length > 0 && !base.overlap)
    notes.push('while another job has its lock, it now waits, where flock -n gave up.');

  const http = command && !keepsFlock && entry.input === '' ? readHttpCommand(command) : undefined;
  const timeoutMs = Math.min(
    command?.limitMs ?? Infinity,
    (typeof http === 'object' && http.timeoutMs) || Infinity,
  );
  const isTooLong = timeoutMs > LAMBDA_TIMEOUT_LIMIT_MS && timeoutMs < Infinity;
  if (typeof http === 'object' && !isTooLong) {
    const name = context.namer.name(wordsOfUrl(http.url.value ?? ''));
    const timeout = timeoutMs < Infinity ? exactDuration(Math.max(timeoutMs, 3 * SECOND)) : undefined;
    if (http.followsRedirects)
      notes.push('it followed redirects, and a redirect now fails. Check that the URL is the final one.');
    const job = {
      source,
      options: { name, ...base, timeout },
      request: requestOf(http, name, entry, context),
    };
    return { job, line: `# The request that was here is now the job ${name}.`, notes };
  }
  if (http)
    notes.push(
      `it stays a command, since ${typeof http === 'string' ? http : 'it may wait for over 15 minutes'}.`,
    );
  const name = context.namer.name(
    wordsOfCommand(command?.script ?? command?.words.map(({ raw }) => raw).join(' ') ?? entry.command),
  );
  const maxDuration = command?.limitMs && exactDuration(command.limitMs);
  const rest = argumentsOf(entry, keepsFlock ? simple : command);
  const line = [entry.schedule, entry.user, 'onetick exec', context.flags, '--job', name, rest]
    .filter(Boolean)
    .join(' ');
  return {
    job: { source, options: { name, ...base, maxDuration: maxDuration || undefined } },
    line: line + entry.input,
    notes,
  };
}

function lockOf({ command, variables }: CronLine): string | undefined {
  const simple = parseSimple(command, variables);
  return simple && unwrap(simple, variables).options.lock;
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

/** The program's name, and a subcommand if the program is only an interpreter. An argument may be a credential. */
function wordsOfCommand(text: string): string[] {
  for (const part of text.split(/&&|\|\||[;|]/)) {
    const words = part
      .replace(/\d?[<>].*/, '')
      .trim()
      .split(/\s+/);
    if (/^(cd|test|sleep|\[|\.|source|export)$/.test(words[0] ?? '')) continue;
    const names = words.filter(
      (word) => /^[\w./~$:{}][\w./~$:{}-]*$/.test(word) && !/^\d+[smhd]?$|\.lock$/.test(word),
    );
    const name = names
      .map((word) => word.replace(/.*\/|\.\w+$/g, ''))
      .find((each) => each && !FILLERS.test(each));
    if (name && !looksRandom(name)) return [name];
  }
  return ['command'];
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

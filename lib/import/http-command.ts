// Reads a plain `curl` or `wget` as a request. With any flag that is not known here, it stays a command.
import { isIP } from 'node:net';
import { parseArgs } from 'node:util';
import { attempt } from '../basics/errors';
import { SECOND } from '../basics/time';
import { isLoopback, isOwnHeader, parseUrl } from '../executors/http/request';
import { holdsCredential, isHarmlessHeader, isSecretName } from './credentials';
import type { CronLine } from './crontab-lines';
import type { Part, Request, SecretRef } from './plan';
import { programOf, type SimpleCommand, type Word } from './shell';

export interface HttpCommand {
  url: Word;
  method?: string;
  headers: [name: string, value: Word][];
  body?: Word;
  /** It has `user:password`, for Basic authentication. */
  hasUser?: boolean;
  timeoutMs?: number;
  /** The longest silence that it waits through. */
  idleMs?: number;
  retries?: number;
  followsRedirects?: boolean;
}

/** What each flag means: `long`, or `long|short`. */
type Flags = Record<string, Role>;
type Role =
  | 'ignored'
  | 'number'
  | 'follow'
  | 'head'
  | 'method'
  | 'header'
  | 'agent'
  | 'form'
  | 'json'
  | 'user'
  | 'output'
  | 'timeout'
  | 'idle'
  | 'retries'
  | 'tries';

const CURL: Flags = {
  'silent|s': 'ignored',
  'show-error|S': 'ignored',
  'fail|f': 'ignored',
  'fail-with-body': 'ignored',
  'no-progress-meter': 'ignored',
  'include|i': 'ignored',
  'verbose|v': 'ignored',
  compressed: 'ignored',
  'connect-timeout': 'number',
  retry: 'retries',
  'retry-delay': 'number',
  'location|L': 'follow',
  'head|I': 'head',
  'request|X': 'method',
  'header|H': 'header',
  'user-agent|A': 'agent',
  'data|d': 'form',
  'data-raw': 'form',
  'data-binary': 'form',
  json: 'json',
  'user|u': 'user',
  'output|o': 'output',
  'max-time|m': 'timeout',
};
const WGET: Flags = {
  'quiet|q': 'ignored',
  'no-verbose': 'ignored',
  'no-cache': 'ignored',
  'tries|t': 'tries',
  spider: 'head',
  method: 'method',
  header: 'header',
  'user-agent|U': 'agent',
  'post-data': 'form',
  'body-data': 'form',
  'output-document|O': 'output',
  'output-file|o': 'output',
  'timeout|T': 'idle',
};
const SWITCHES: Role[] = ['ignored', 'follow', 'head'];
const TYPES = { form: 'application/x-www-form-urlencoded', json: 'application/json' };

const literal = (value: string): Word => ({ raw: value, value, variables: [] });

/** A string says why it must stay a command. `undefined`: it is neither program. */
export function readHttpCommand(command: SimpleCommand): HttpCommand | string | undefined {
  const program = programOf(command);
  if (program !== 'curl' && program !== 'wget') return undefined;
  const isWget = program === 'wget';
  const found = readFlags(command.words.slice(1), isWget ? WGET : CURL);
  if (typeof found === 'string') return found;
  const only = (role: Role | 'url'): Word | undefined => found.find(([each]) => each === role)?.[1];
  const count = (...roles: (Role | 'url')[]): number => found.filter(([role]) => roles.includes(role)).length;
  const [url, body] = [only('url'), only('form') ?? only('json')];
  if (!url || count('url') > 1 || count('form', 'json') > 1) return 'it has several URLs or bodies, or none';
  const address = url.value === undefined ? undefined : parseUrl(url.value);
  if (!address || /[{}[\]]/.test(url.value ?? '')) return 'only the host can tell its whole URL';
  if (
    isLoopback(address) ||
    isIP(address.hostname) ||
    !/\.(?!local$|internal$|lan$)[^.]+$/.test(address.hostname)
  )
    return 'its URL may be reachable only from the host';
  if (body && (body.value === undefined || body.value.startsWith('@') || body.value.length > 1500))
    return 'its body comes from the host, or is long';
  const saves = found.some(
    ([role, { value }]) => role === 'output' && value !== '-' && value !== '/dev/null',
  );
  const isKept = command.redirects.some((each) => !/(&[12]|\/dev\/null)$|^\d?>>/.test(each));
  if (saves || isKept || (isWget && count('output', 'head') === 0)) return 'it saves the reply on the host';
  const headers = headersOf(found);
  if (!headers) return 'only the host can tell one of its headers';
  if (body && !headers.some(([name]) => name === 'content-type'))
    headers.push(['content-type', literal(only('json') ? TYPES.json : TYPES.form)]);
  const retries = only('tries') ? Number(only('tries')?.value) - 1 : Number(only('retries')?.value ?? 0);
  if (!(retries >= 0 && retries <= 100)) return 'it tries more often than a job can';
  const msOf = (role: Role): number | undefined => Math.ceil(Number(only(role)?.value)) * SECOND || undefined;
  return {
    url,
    method: only('method')?.value?.toUpperCase() ?? (only('head') && 'HEAD'),
    headers,
    body,
    hasUser: count('user') > 0,
    timeoutMs: msOf('timeout'),
    idleMs: msOf('idle'),
    retries: retries || undefined,
    followsRedirects: isWget || count('follow') > 0,
  };
}

function readFlags(words: Word[], flags: Flags): [Role | 'url', Word][] | string {
  const entries = Object.entries(flags).map(([names, role]) => ({ names: names.split('|'), role }));
  const options = Object.fromEntries(
    entries.map(({ names: [long = '', short], role }) => [
      long,
      { type: SWITCHES.includes(role) ? ('boolean' as const) : ('string' as const), ...(short && { short }) },
    ]),
  );
  const textOf = ({ value, raw }: Word): string =>
    raw === '-nv' ? '--no-verbose' : (value ?? raw.replace(/["']/g, ''));
  const { tokens = [] } =
    attempt(() => parseArgs({ args: words.map(textOf), options, strict: false, tokens: true })) ?? {};
  const found: [Role | 'url', Word][] = [];
  for (const token of tokens) {
    if (token.kind === 'option-terminator') continue;
    const role =
      token.kind === 'positional' ? 'url' : entries.find(({ names }) => names[0] === token.name)?.role;
    if (!role) return `its flag ${token.kind === 'option' ? token.rawName : ''} has no equal in addHttp`;
    const isApart = token.kind === 'option' && token.inlineValue === false;
    const word = words[token.index + Number(isApart)] as Word;
    const text = token.value ?? '';
    found.push([
      role,
      { raw: text, value: word.value === undefined ? undefined : text, variables: word.variables },
    ]);
  }
  return found;
}

function headersOf(found: [Role | 'url', Word][]): HttpCommand['headers'] | undefined {
  const headers: HttpCommand['headers'] = [];
  for (const [role, word] of found) {
    if (role !== 'header' && role !== 'agent') continue;
    const [, name, text = ''] =
      /^([\w-]+):\s*(\S.*)$/s.exec(role === 'agent' ? `user-agent: ${word.raw}` : word.raw) ?? [];
    // A value that the host reads from a file or a variable can be stored as a secret. One that it works out cannot.
    const isStatic = word.value !== undefined || /^(\w+ )?(\$\{?\w+\}?|\$\((cat |< ?)[^()]+\))$/.test(text);
    if (!name || !isStatic || isOwnHeader(name)) return undefined;
    headers.push([name.toLowerCase(), { ...word, raw: text, value: word.value && text }]);
  }
  return headers;
}

/** The props of `addHttp`, with a secret in the place of each credential. */
export function requestOf(
  { url, method, headers, body, hasUser }: HttpCommand,
  job: string,
  { index, variables }: CronLine,
  entries: CronLine[],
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

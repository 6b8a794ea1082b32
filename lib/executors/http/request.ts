// The request of a job that calls a URL.
import { validateHeaderValue } from 'node:http';
import { attempt, InputError } from '../../basics/errors';
import { onlyValueOf, rememberSecret } from '../../basics/redact';
import { type ItemEntry, parseEntry } from '../../core/items/listing';
import type { Assignment } from '../executor';
import type { Briefing } from '../launch/briefing';

/** Text that synth knew, the name of one of the job's secrets, or the variable that holds what CloudFormation resolved. */
export type Value = string | { secret: string } | { variable: string };

/** As synth describes it. */
export interface HttpTarget {
  url: Value;
  method: string;
  headers: Record<string, Value>;
  bearer?: Value;
  body?: Value;
  localUrl?: string;
}

export interface HttpRequest {
  url: URL;
  method: string;
  headers: Record<string, string>;
  body?: string;
}

export interface Sources {
  secrets?: Record<string, string>;
  env: Record<string, string | undefined>;
}

export const isLoopback = ({ hostname }: URL): boolean =>
  /^(localhost|.+\.localhost|127(\.\d+){3}|\[::1\])$/.test(hostname);

export function parseUrl(text: string): URL | undefined {
  const url = attempt(() => new URL(text.trim()));
  return url && /^https?:$/.test(url.protocol) ? url : undefined;
}

/** No message has a value in it, since any may be a secret. */
export function requestOf(target: HttpTarget, briefing: Briefing, sources: Sources): HttpRequest {
  const line = (value: Value): string => lineOf(value, sources);
  const url = parseUrl(line(target.url));
  if (!url)
    throw new InputError(
      'Its url does not start with https:// or http://. Check the value that it comes from.',
    );
  if (isSecret(target.url)) rememberParts(url);
  const given = Object.entries(target.headers).map(([name, value]) => [name, line(value)]);
  const headers: Record<string, string> = {
    'user-agent': 'onetick',
    ...Object.fromEntries(given),
    ...(target.bearer && { authorization: `Bearer ${line(target.bearer).replace(/^Bearer +/i, '')}` }),
    ...headersOf(briefing),
  };
  for (const [name, value] of Object.entries(headers))
    if (!attempt(() => validateHeaderValue(name, value) ?? true))
      throw new InputError(
        `Its header ${name} has a line break, or another character that HTTP cannot carry.`,
      );
  return { url, method: target.method, headers, body: target.body && textOf(target.body, sources) };
}

export function withItem(
  request: HttpRequest,
  { group, isLastAttempt }: Assignment,
  entry: ItemEntry,
): HttpRequest {
  const { key, item } = parseEntry(entry);
  const headers = {
    'content-type': 'application/json',
    ...request.headers,
    'onetick-key': asHeader(key),
    ...(group !== undefined && { 'onetick-group': asHeader(group) }),
    'onetick-last-attempt': String(isLastAttempt),
  };
  return { ...request, headers, body: JSON.stringify(item) };
}

/** Percent-encodes what a header cannot carry, and leaves a plain key as it is. */
function asHeader(text: string): string {
  return text.replace(/[^!-$&-~]+/g, (part) =>
    Buffer.from(part).toString('hex').toUpperCase().replace(/../g, '%$&'),
  );
}

/** Under `dev`. A `localUrl` with no path takes the place of the origin only. */
export function localTarget(target: HttpTarget, sources: Sources): HttpTarget | undefined {
  const local = target.localUrl === undefined ? undefined : parseUrl(target.localUrl);
  if (local && local.pathname !== '/') return { ...target, url: local.href };
  const url = parseUrl(lineOf(target.url, sources));
  if (url && local) return { ...target, url: local.origin + url.pathname + url.search };
  return url && !isLoopback(url) ? undefined : target;
}

/** A job may not set these, since onetick does. */
export const isOwnHeader = (name: string): boolean =>
  /^(onetick-.*|idempotency-key|content-length)$/i.test(name);

function headersOf(briefing: Briefing): Record<string, string> {
  const { job, tick, trigger, window, fence, attempt, idempotencyKey, input } = briefing;
  return {
    'idempotency-key': asHeader(idempotencyKey),
    'onetick-job': job,
    'onetick-tick': tick,
    'onetick-trigger': trigger,
    ...(window.from && { 'onetick-window-from': window.from }),
    'onetick-window-to': window.to,
    'onetick-fence': String(fence),
    'onetick-attempt': String(attempt),
    ...(input !== undefined && { 'onetick-input': asAscii(JSON.stringify(input)) }),
  };
}

function asAscii(json: string): string {
  return json.replace(/[^ -~]/g, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

const isSecret = (value: Value): value is { secret: string } =>
  typeof value === 'object' && 'secret' in value;

function textOf(value: Value, { secrets, env }: Sources): string {
  if (typeof value === 'string') return value;
  const text = isSecret(value) ? secrets?.[value.secret] : env[value.variable];
  if (text === undefined)
    throw new InputError(`${Object.values(value)[0]} has no value. Under dev, give it with --env-file.`);
  return text;
}

function lineOf(value: Value, sources: Sources): string {
  const text = textOf(value, sources);
  if (!isSecret(value)) return text.trim();
  const only = onlyValueOf(text);
  if (/^\{.*\}$/s.test(only))
    throw new InputError(
      `Its secret ${value.secret} is JSON with several values. Store the one value by itself.`,
    );
  // An endpoint may echo the token without its scheme, or the password within it.
  const token = only.replace(/^\w+ +/, '');
  rememberSecret(token);
  if (/^Basic /i.test(only)) {
    const userAndPassword = Buffer.from(token, 'base64').toString();
    rememberSecret(userAndPassword.replace(/^[^:]*:/, ''));
  }
  return only;
}

/** A redirect or an error page may repeat them. */
function rememberParts({ pathname, searchParams }: URL): void {
  for (const part of [...pathname.split('/'), ...searchParams.values()])
    if (part.length >= 12) rememberSecret(part);
}

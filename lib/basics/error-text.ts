// Anything can be thrown: a huge message, a cycle of causes, an object whose getters throw.

import { inspect } from 'node:util';
import { attempt } from './errors';
import { redact } from './redact';

const MAX_PARTS = 4;
const MAX_DETAIL_LENGTH = 32_000;
/** Where HTTP clients say what was asked, and how it was answered. */
const NESTED_FIELDS = [
  'config.method config.baseURL config.url options.method options.url',
  'response.status response.statusCode response.data response.body',
].flatMap((line) => line.split(' ').map((path) => path.split('.')));

/** The error with its causes, each cut short so that all fit in `maxLength`. */
export function summariseError(error: unknown, maxLength: number): string {
  const parts = [
    ...new Set(causesOf(error).map((cause) => redact(headline(cause).slice(0, MAX_DETAIL_LENGTH)))),
  ].slice(0, MAX_PARTS);
  const separator = '; caused by ';
  let spare = maxLength - separator.length * (parts.length - 1);
  const lengths = new Map<string, number>();
  // The short parts leave their room to the long ones.
  for (const [index, part] of parts.toSorted((a, b) => a.length - b.length).entries()) {
    const length = Math.min(part.length, Math.floor(spare / (parts.length - index)));
    lengths.set(part, length);
    spare -= length;
  }
  return parts.map((part) => clip(part, lengths.get(part) ?? 0)).join(separator);
}

/** For a log line: the stack and the plain fields of the error and its causes. A client that it holds is left out. */
export function detailError(error: unknown): string {
  const text = redact(
    causesOf(error)
      .map(describe)
      .filter((part, index) => index === 0 || part !== '{}')
      .join('\nCaused by: '),
  )
    .split('\n')
    .map((line) => clip(line, 2000))
    .join('\n');
  // The frames follow the message, so it is the middle that can go.
  const half = MAX_DETAIL_LENGTH / 2;
  return text.length <= MAX_DETAIL_LENGTH ? text : `${clip(text, half)}\n${text.slice(-half)}`;
}

/** The error, then its causes and the members of any AggregateError, nearest first. */
export function causesOf(error: unknown): unknown[] {
  const found = new Set([error]);
  for (const each of found) {
    const members = fieldOf(each, 'errors');
    for (const cause of [fieldOf(each, 'cause'), ...(Array.isArray(members) ? members.slice(0, 20) : [])]) {
      if (cause !== undefined && found.size < 20) found.add(cause);
    }
  }
  return [...found];
}

export function fieldOf(error: unknown, key: PropertyKey): unknown {
  return attempt(() => Object(error)[key]);
}

export function clip(text: string, maxLength: number): string {
  // Half a surrogate pair is no valid text for DynamoDB.
  return text.length <= maxLength ? text : `${text.slice(0, maxLength - 1).replace(/[\ud800-\udbff]$/, '')}…`;
}

function headline(error: unknown): string {
  const [name, message, code] = ['name', 'message', 'code'].map((key) => fieldOf(error, key));
  const words = [name, message || code].filter((word) => typeof word === 'string' && word !== '');
  if (words.length > 0) return words.join(': ');
  return typeof error === 'string' ? error : show(error, 1);
}

function describe(error: unknown): string {
  const stack = fieldOf(error, 'stack');
  if (typeof stack !== 'string') return show(error, 1);
  const own = (attempt(() => Object.keys(Object(error))) ?? []).filter(
    (key) => !/^(name|message|stack|cause|errors|headers|_.*)$/.test(key),
  );
  const fields = [...own.map((key) => [key]), ...NESTED_FIELDS].flatMap((path): [string, unknown][] => {
    const value = path.reduce(fieldOf, error);
    const shown = value instanceof URL ? value.href : value;
    return shown !== undefined && (isPlain(shown) || path.at(-1) === 'data') ? [[path.join('.'), shown]] : [];
  });
  // A stack was made before the error was given its name or a new message.
  const frames = stack.slice(stack.search(/\n +at |$/));
  const title = headline(error).slice(0, 2 * MAX_DETAIL_LENGTH);
  return title + frames + (fields.length > 0 ? `\n${show(Object.fromEntries(fields), 2)}` : '');
}

/** A value, or a flat list or record of them, such as Prisma's `meta`. */
function isPlain(value: unknown): boolean {
  const isScalar = (each: unknown): boolean => Object(each) !== each;
  if (isScalar(value)) return true;
  const isRecord = Array.isArray(value) || fieldOf(value, 'constructor') === Object;
  return isRecord && (attempt(() => Object.values(Object(value)).flat().every(isScalar)) ?? false);
}

function show(value: unknown, depth: number): string {
  try {
    return inspect(value, { depth, maxStringLength: 2000 });
  } catch {
    return 'a value that cannot be shown, because reading it throws';
  }
}

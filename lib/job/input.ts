import { inspect } from 'node:util';

export function messageOf(error: unknown): string {
  const { message, code } = Object(error) as { message?: unknown; code?: unknown };
  // A refused connection is an AggregateError with a code and an empty message.
  if (typeof message === 'string') return message || String(code ?? '');
  return typeof error === 'string' ? error : inspect(error);
}

/** A user's value, escaped and cut short for an error message. */
export function quote(value: unknown): string {
  return inspect(value, { breakLength: Number.POSITIVE_INFINITY, maxStringLength: 200, depth: 2 });
}

/** Parses a user's value, so that any error names the setting and quotes the value. */
export function readInput<Value, Parsed>(
  label: string,
  value: Value,
  parse: (value: Value) => Parsed,
): Parsed {
  try {
    return parse(value);
  } catch (cause) {
    throw new Error(`${label} ${quote(value)}: ${messageOf(cause)}`, { cause });
  }
}

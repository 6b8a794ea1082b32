// Takes `flock` and `timeout` off the front of a command, as a job's options.

import { formatDuration, parseDuration } from '../basics/duration';
import { attempt } from '../basics/errors';
import { DAY, MINUTE, SECOND } from '../basics/time';
import { parseLockName } from '../job/lock-name';
import type { JobOptions } from '../job/options';
import { parseSimple, type SimpleCommand, type Word } from './shell';

export interface Unwrapped extends SimpleCommand {
  options: Pick<JobOptions, 'lock' | 'overlap' | 'maxDelay'>;
  limitMs?: number;
  /** The text of `flock -c`, if that is more than a simple command. */
  script?: string;
}

export const programOf = ({ words: [first] }: Pick<SimpleCommand, 'words'>): string =>
  first?.value?.split('/').at(-1) ?? '';

/** A form that is not understood stays part of the command. */
export function unwrap(command: SimpleCommand, variables: ReadonlyMap<string, string>): Unwrapped {
  let current: Unwrapped = { ...command, options: {} };
  for (;;) {
    const program = programOf(current);
    const next =
      program === 'flock' && !current.options.lock
        ? withoutFlock(current, variables)
        : program === 'timeout' && !current.limitMs && withoutTimeout(current);
    if (!next) return current;
    current = next;
  }
}

function withoutFlock(command: Unwrapped, variables: ReadonlyMap<string, string>): Unwrapped | undefined {
  const words = command.words.slice(1);
  let waitSeconds = Number.POSITIVE_INFINITY;
  while (words[0]?.value?.startsWith('-')) {
    const flag = words.shift()?.value ?? '';
    const [, wait] = /^(?:-[xe]?w|--wait=?|--timeout=?)([\d.]*)$/.exec(flag) ?? [];
    if (wait !== undefined) waitSeconds = Number(wait || words.shift()?.value);
    else if (/^(-[xe]*n[xe]*|--nb|--nonblock(ing)?)$/.test(flag)) waitSeconds = 0;
    else if (/^(-E|--conflict-exit-code)$/.test(flag)) words.shift();
    else if (!/^(-[xe]|--exclusive)$/.test(flag)) return undefined;
  }
  const lock = attempt(() => parseLockName(words.shift()?.value));
  if (!lock || Number.isNaN(waitSeconds) || words.length === 0) return undefined;
  // A job waits for a minute at least.
  const waits = waitSeconds * SECOND >= MINUTE;
  const maxDelay = waits && waitSeconds * SECOND < DAY ? exactDuration(waitSeconds * SECOND) : undefined;
  const options = { lock, overlap: waits ? 'reschedule' : undefined, maxDelay } as const;
  if (!/^(-c|--command)$/.test(words[0]?.raw ?? '')) return { ...command, words, options };
  // Only in single quotes is the script's text what the shell will get.
  const [, script] = /^'([^']*)'$|^"([^"$`\\]*)"$/.exec(words[1]?.raw ?? '')?.filter(Boolean) ?? [];
  if (script === undefined || words.length > 2) return undefined;
  const inner = parseSimple(script, variables);
  if (inner && (inner.redirects.length === 0 || command.redirects.length === 0))
    return { ...command, words: inner.words, redirects: [...inner.redirects, ...command.redirects], options };
  return { ...command, words: [], script, options };
}

function withoutTimeout(command: Unwrapped): Unwrapped | undefined {
  const [, limit, ...words]: (Word | undefined)[] = command.words;
  const limitMs =
    /^\d+(\.\d+)?[smhd]?$/.test(limit?.value ?? '') && parseDuration(limit?.value?.replace(/\d$/, '$&s'));
  if (!limitMs || limitMs < SECOND || limitMs > 365 * DAY || words.length === 0) return undefined;
  return { ...command, words: words as Word[], limitMs };
}

export function exactDuration(ms: number): string {
  return parseDuration(formatDuration(ms)) === ms ? formatDuration(ms) : `${ms / SECOND}s`;
}

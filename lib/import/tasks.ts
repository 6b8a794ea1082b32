// The programs that a line really runs, behind `nice`, `sudo`, `sh -c` and the like, and what `flock` and `timeout` ask for.

import { attempt } from '../basics/errors';
import { DAY, formatDuration, MINUTE, parseDuration, SECOND } from '../basics/time';
import { parseLockName } from '../job/lock-name';
import type { JobOptions } from '../job/options';
import { programOf, readShell, type SimpleCommand, type Word } from './shell';

/** For each: its flags that take a value, and how many other words come before the command. */
const WRAPPERS: Record<string, [valued: string, operands: number]> = {
  ...Object.fromEntries(
    'env exec time nohup chronic cronic stdbuf dotenv command eval'.split(' ').map((name) => [name, ['', 0]]),
  ),
  nice: ['-n', 0],
  ionice: ['-c -n', 0],
  sudo: ['-u -g', 0],
  runuser: ['-u -g', 0],
  flock: ['-w -E --wait --timeout --conflict-exit-code', 1],
  timeout: ['-s -k', 1],
  ...Object.fromEntries('chroot gosu su-exec setuser s6-setuidgid'.split(' ').map((name) => [name, ['', 1]])),
};
const TAKES_SCRIPT = /^((ba|z|da|a)?sh|su|runuser|flock)$/;
const CONTAINER_FLAGS =
  '-u -e -w -v -f -p --user --env --workdir --name --env-file --network --volume --file';

export const textOf = ({ value, raw }: Word): string => value ?? raw.replace(/["']/g, '');

/** Every program that the text runs. A wrapper such as `sudo` comes before the program that it wraps. */
export function tasksOf(text: string, variables: ReadonlyMap<string, string>): SimpleCommand[] {
  const open = (command: SimpleCommand): SimpleCommand[] => {
    const program = programOf(command);
    const args = command.words.slice(1);
    const start = args.findIndex(({ raw }) => /^(-[a-z]*c|--command)$/.test(raw)) + 1;
    // In `flock FILE task -c x`, the flag is the task's.
    const isOwnFlag =
      program !== 'flock' || skip(args, ...(WRAPPERS.flock ?? ['', 0]))[0] === args[start - 1];
    const script = TAKES_SCRIPT.test(program) && start > 0 && isOwnFlag && args[start];
    if (script) return [command, ...tasksOf(script.value ?? script.raw.slice(1, -1), variables)];
    const words = Object.hasOwn(WRAPPERS, program)
      ? skip(args, ...(WRAPPERS[program] ?? ['', 0]))
      : inContainer(program, args);
    return [command, ...(words.length > 0 ? open({ ...command, words }) : [])];
  };
  return readShell(text, variables).commands.flatMap(open);
}

export function isWrapper(command: SimpleCommand): boolean {
  const [program, args] = [programOf(command), command.words.slice(1)];
  const hasScript = TAKES_SCRIPT.test(program) && args.some(({ raw }) => /^-[a-z]*c$/.test(raw));
  return hasScript || Object.hasOwn(WRAPPERS, program) || inContainer(program, args).length > 0;
}

function inContainer(program: string, args: Word[]): Word[] {
  const verb = args.findIndex(({ raw }) => raw === 'exec' || raw === 'run');
  return /^(docker(-compose)?|podman)$/.test(program) && verb >= 0
    ? skip(args.slice(verb + 1), CONTAINER_FLAGS, 1)
    : [];
}

function skip(args: Word[], valued: string, operands: number): Word[] {
  let index = 0;
  for (let raw = args[0]?.raw; raw && /^-|^\w+=/.test(raw); raw = args[index]?.raw)
    index += valued.split(' ').includes(raw) ? 2 : 1;
  return args.slice(index + operands);
}

export type LockOptions = Pick<JobOptions, 'lock' | 'overlap' | 'maxDelay'>;

/** `undefined` for any other program, and for a form that is not understood. */
export function readFlock(command: SimpleCommand): LockOptions | undefined {
  if (programOf(command) !== 'flock') return undefined;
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
  return { lock, overlap: waits ? 'reschedule' : undefined, maxDelay };
}

/** The limit of a `timeout` with no flags. */
export function readTimeout(command: SimpleCommand): number | undefined {
  const limit = command.words[1]?.value ?? '';
  if (programOf(command) !== 'timeout' || command.words.length < 3 || !/^\d+(\.\d+)?[smhd]?$/.test(limit))
    return undefined;
  const limitMs = parseDuration(limit.replace(/\d$/, '$&s'));
  return limitMs >= SECOND && limitMs <= 365 * DAY ? limitMs : undefined;
}

export function exactDuration(ms: number): string {
  return parseDuration(formatDuration(ms)) === ms ? formatDuration(ms) : `${ms / SECOND}s`;
}

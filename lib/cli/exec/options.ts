import { hash } from 'node:crypto';
import { realpathSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { attempt, InputError } from '../../basics/errors';
import { quote, readInput } from '../../basics/input';
import { DAY, parseTypedDuration, SECOND, within } from '../../basics/time';
import { MAX_LOCK_NAME_BYTES, parseLockName, tidyPath } from '../../job/lock-name';
import { parseLease } from '../../locks/renewed-lock';
import { checkSchedule } from '../../schedule/check';
import { splitZone } from '../../schedule/parse';
import { type Cron, hasSeconds } from '../../schedule/schedule';
import { parseZone } from '../../schedule/zone';
import { readCount } from '../arguments';
import { EXIT } from '../exit';
import type { TargetOptions } from '../target';

export interface ExecFlags extends TargetOptions {
  nonblock?: boolean;
  wait?: string;
  timeout?: string;
  conflictExitCode?: string;
  command?: string;
  close?: boolean;
  verbose?: boolean;
  maxRuntime?: string;
  lease: string;
  schedule?: string;
  timezone?: string;
  id?: string;
  job?: string;
  now?: boolean;
}

export interface ExecOptions {
  /** The first is the name as given. */
  names: string[];
  /** For a tick's claim. */
  spelling?: string;
  argv: string[];
  waitMs: number;
  leaseMs: number;
  busyCode: number;
  maxRuntimeMs?: number;
  cron?: Cron;
}

export interface JobExecOptions extends Pick<ExecOptions, 'argv' | 'leaseMs'> {
  job: string;
}

/** For a lock's flag: the job's option that takes its place. */
const JOB_OPTIONS: [key: keyof ExecFlags, flag: string, option: string][] = [
  ['nonblock', '-n', 'overlap'],
  ['wait', '-w', 'maxDelay'],
  ['timeout', '--timeout', 'maxDelay'],
  ['conflictExitCode', '-E', 'overlap'],
  ['maxRuntime', '--max-runtime', 'maxDuration'],
  ['schedule', '--schedule', 'schedule'],
  ['timezone', '--timezone', 'timezone'],
  ['id', '--id', 'name'],
];

export function readJobExecOptions(job: string, words: string[], flags: ExecFlags): JobExecOptions {
  const [, flag, option] = JOB_OPTIONS.find(([key]) => flags[key] !== undefined) ?? [];
  if (flag) throw new InputError(`${flag} is not for --job. Set ${option} in the options of addCommand.`);
  if (words.length === 0 && flags.command === undefined)
    throw new InputError(`No command follows. Usage: onetick exec --job ${job} -- <command…>`);
  return { job: job.trim(), argv: commandOf(job, words, flags.command), leaseMs: readLease(flags) };
}

function readLease({ lease }: ExecFlags): number {
  return readInput('--lease', lease, (value) => parseLease(`${parseSeconds(value)}ms`));
}

export function readExecOptions(lock: string | undefined, words: string[], flags: ExecFlags): ExecOptions {
  if (lock === undefined)
    throw new InputError(
      'Name a lock, or a job with --job. Usage: onetick exec [options] <lock> [--] <command…>',
    );
  if (flags.now) throw new InputError('--now needs --job.');
  const wait = flags.nonblock ? '0' : (flags.wait ?? flags.timeout);
  const busyCode = readCount('-E', flags.conflictExitCode ?? '1', 0, 255);
  if (busyCode === EXIT.unreachable || busyCode === EXIT.denied) {
    throw new InputError(
      `-E ${busyCode} is the code for a store that cannot be used, which must not pass for a busy lock. Choose another.`,
    );
  }
  if (flags.schedule === undefined && (flags.timezone ?? flags.id) !== undefined)
    throw new InputError('--timezone and --id need --schedule.');
  return {
    names: lockNamesOf(lock),
    spelling: spellingOf(lock),
    argv: commandOf(lock, words, flags.command),
    waitMs: wait === undefined ? Number.POSITIVE_INFINITY : readInput('-w', wait, parseSeconds),
    leaseMs: readLease(flags),
    busyCode,
    maxRuntimeMs:
      flags.maxRuntime === undefined
        ? undefined
        : readInput('--max-runtime', flags.maxRuntime, (value) => within(parseSeconds(value), 1, 24 * DAY)),
    cron: flags.schedule === undefined ? undefined : readCron(flags.schedule, flags.timezone),
  };
}

/** flock(1) takes `-c` after the lock's name. */
function commandOf(lock: string, words: string[], script: string | undefined): string[] {
  const [first, ...rest] = words;
  const ofFlag = script === undefined ? undefined : [script, ...words];
  const scripts = first === '-c' || first === '--command' ? rest : ofFlag;
  if (scripts && scripts.length !== 1)
    throw new InputError('-c takes exactly one argument. Put the command in quotes.');
  if (scripts) return [process.env.SHELL || '/bin/sh', '-c', ...scripts];
  const argv = first === '--' ? rest : words;
  if (argv.length > 0) return argv;
  const hint = /^\d+$/.test(lock) ? ` flock's file-descriptor form is not supported.` : '';
  throw new InputError(
    `No command follows the lock ${quote(lock)}.${hint} Usage: onetick exec [options] <lock> [--] <command…>`,
  );
}

/** A bare number is seconds, as for flock(1). */
function parseSeconds(value: string): number {
  return /^\s*(\d+\.?\d*|\.\d+)\s*$/.test(value)
    ? Math.round(Number(value) * SECOND)
    : parseTypedDuration(value);
}

/** cron goes by the host's zone, so that is the default here. */
function readCron(expression: string, zone: string | undefined): Cron {
  const timezone = readInput(
    '--timezone',
    zone ?? Intl.DateTimeFormat().resolvedOptions().timeZone,
    parseZone,
  );
  return readInput('--schedule', expression, () => {
    const { schedule } = checkSchedule(expression, timezone, 0);
    if (schedule.kind === 'rate')
      throw new InputError(
        'hosts cannot agree on the ticks of a rate. Give the cron expression of the crontab line.',
      );
    if (hasSeconds(schedule))
      throw new InputError('cron has no seconds. Give the five fields of the crontab line.');
    // cron runs a line through both passes of a repeated hour if its minute or hour starts with a star.
    const isWild = /^\s*(\S+\s+)?\*/.test(splitZone(expression).expression.replace(/^\s*cron\s*\(/i, ''));
    return { ...schedule, bothPasses: schedule.bothPasses || isWild };
  });
}

/**
 * The locks that a name stands for, in the order in which they are taken. The name as given holds across hosts
 * and folders. The file that it names here holds across the ways to spell it, as it does for flock(1).
 */
function lockNamesOf(given: string): string[] {
  const name = readInput('Lock', given, parseLockName);
  const path = realPathOf(given.trim());
  if (path === undefined) return [name];
  const fits = Buffer.byteLength(path) <= MAX_LOCK_NAME_BYTES && !/\p{Cc}/u.test(path);
  const ofFile = parseLockName(fits ? path : `/${hash('sha256', path)}`);
  return ofFile === name ? [name] : [name, ofFile];
}

/** For a tick's claim. A bare name ignores letter case, and a path does not. */
function spellingOf(given: string): string | undefined {
  const name = tidyPath(given.trim().normalize('NFC'));
  return name.includes('/') ? name : undefined;
}

/** The file need not exist. `undefined` if the working directory has been deleted. */
function realPathOf(path: string): string | undefined {
  return (
    attempt(() => realpathSync(path)) ??
    attempt(() => join(realpathSync(dirname(path)), basename(path))) ??
    attempt(() => resolve(path))
  );
}

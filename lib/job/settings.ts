import { attempt, InputError } from '../basics/errors';
import { readInput } from '../basics/input';
import { oneOf, refuseUnknownKeys } from '../basics/suggest';
import { DAY, formatDuration, HOUR, MINUTE, parseDuration, SECOND, within } from '../basics/time';
import { shortestIntervalMs } from '../schedule/check';
import { parseExcept } from '../schedule/except';
import { Timetable } from '../schedule/timetable';
import { inputJson } from './input';
import { parseLockName } from './lock-name';
import { type FanOutSettings, type JobOptions, type JobSettings, OVERLAP_POLICIES } from './options';
import { LAMBDA_TIMEOUT_LIMIT_MS } from './timeouts';
import { parseText, resolveTiming } from './timing';

export const DEFAULT_HISTORY_RETENTION_MS = 30 * DAY;
const MAX_DEPENDENCIES = 20;

const DEFAULTS: Record<keyof JobOptions, unknown> = {
  name: undefined,
  formerly: undefined,
  except: [],
  schedule: undefined,
  timezone: undefined,
  startAt: undefined,
  endAt: undefined,
  input: undefined,
  after: [],
  pauseOnFailure: false,
  fanOut: undefined,
  overlap: 'skip',
  timeout: '5m',
  settle: undefined,
  retries: 0,
  maxDelay: '24h',
  maxWaiting: 100,
  catchUp: false,
  maxDuration: '6h',
  lock: undefined,
  alarm: true,
  jitter: '0m',
  memory: 512,
  enabled: true,
  runOnDeploy: false,
  description: undefined,
};
export const JOB_OPTION_NAMES: readonly string[] = Object.keys(DEFAULTS);

export interface ResolvedOptions {
  settings: JobSettings;
  warnings: string[];
}

/** Checks a job's options, given in layers of rising precedence, and fills in the defaults. */
export function resolveOptions(written: object[], historyRetentionMs: number, now: number): ResolvedOptions {
  for (const layer of written) refuseUnknownKeys(layer, JOB_OPTION_NAMES);
  const layers = withoutUnsetSchedule(written);
  const given = layers.flatMap((layer) => Object.entries(layer)).filter(([, value]) => value !== undefined);
  const options = { ...DEFAULTS, ...Object.fromEntries(given) };
  const read = <Parsed>(key: keyof JobOptions, parse: (value: unknown) => Parsed): Parsed =>
    readInput(key, options[key], parse);

  const name = read('name', parseJobName);
  const { text: timing, warnings } = resolveTiming(layers, now);
  const timetable = Timetable.of(timing);
  const overlap = read('overlap', (value) => oneOf(value, OVERLAP_POLICIES));
  const jitterMs = read('jitter', parseJitter);
  const intervalMs = shortestIntervalMs(timetable);
  const settings: JobSettings = {
    name,
    formerly: read('formerly', (value) => parseFormerly(value, name)),
    ...timing,
    except: read('except', parseExcept),
    intervalMs,
    overlap,
    timeoutMs: read('timeout', parseTimeout),
    settleMs: read('settle', (value) => parseSettle(value, intervalMs)),
    retries: read('retries', wholeNumber(0, 100)),
    maxDelayMs: read('maxDelay', (value) => parseMaxDelay(value, jitterMs, historyRetentionMs)),
    maxWaiting: read('maxWaiting', wholeNumber(1, 500)),
    catchUp: read('catchUp', parseFlag),
    maxDurationMs: read('maxDuration', (value) => within(parseDuration(value), SECOND, 365 * DAY)),
    lock: read('lock', (value) => (value === undefined ? value : parseLockName(value))),
    ...read('alarm', (value) => parseAlarm(value, intervalMs)),
    jitterMs,
    memoryMb: read('memory', wholeNumber(128, 10_240)),
    enabled: read('enabled', parseFlag),
    runOnDeploy: read('runOnDeploy', parseFlag),
    description: read('description', parseDescription),
    historyRetentionMs,
    fanOut: read('fanOut', parseFanOut),
    input: read('input', inputJson),
    ...read('after', parseAfter),
    pauseOnFailure: read('pauseOnFailure', parseFlag) || undefined,
  };
  if (jitterMs > 0 && timetable.hasSeconds)
    throw new InputError(
      `jitter is in minutes, and ${timing.schedule} is in seconds. Set jitter: '0m' for this job.`,
    );
  if (settings.catchUp && !timetable.isKnown) {
    throw new InputError(
      'catchUp needs a cron schedule, or a rate with startAt, so that its due times are known.',
    );
  }
  if (settings.catchUp && overlap !== 'reschedule' && overlap !== 'latest') {
    throw new InputError(`catchUp does not work with overlap '${overlap}'. Use 'reschedule' or 'latest'.`);
  }
  for (const key of ['after', 'except'] as const) {
    if (settings[key] && timing.schedule === '')
      throw new InputError(`${key} holds back scheduled ticks, and this job has no schedule. Give it one.`);
  }
  return { settings, warnings };
}

/** A stage that disables a job need not set the variable that its schedule comes from. */
function withoutUnsetSchedule(layers: Partial<JobOptions>[]): Partial<JobOptions>[] {
  const last = (key: keyof JobOptions): unknown =>
    layers.findLast((layer) => (layer[key] ?? undefined) !== undefined)?.[key];
  const isUnset = layers.some((layer) => 'schedule' in layer) && String(last('schedule') ?? '').trim() === '';
  if (last('enabled') !== false || !isUnset) return layers;
  return layers.map(({ schedule, startAt, endAt, catchUp, after, except, ...rest }) => rest);
}

export function parseJobName(value: unknown): string {
  const name = parseText(value).trim();
  if (/^[a-z0-9][\w.-]{0,99}$/i.test(name)) return name;
  throw new InputError(`use 1 to 100 letters, digits, '-', '_' or '.', starting with a letter or digit.`);
}

export function parseFlag(value: unknown): boolean {
  if (typeof value !== 'boolean') throw new InputError('give true or false.');
  return value;
}

function wholeNumber(min: number, max: number): (value: unknown) => number {
  return (value) => {
    if (typeof value === 'number' && Number.isInteger(value) && value >= min && value <= max) return value;
    throw new InputError(`give a whole number from ${min} to ${max}.`);
  };
}

function parseFormerly(value: unknown, name: string): string | undefined {
  if (Array.isArray(value)) throw new InputError(`give one name: the first that the job had.`);
  const formerly = value === undefined ? name : parseJobName(value);
  return formerly === name ? undefined : formerly;
}

function parseAfter(value: unknown): Pick<JobSettings, 'after' | 'orderOnly' | 'external'> {
  const entries = [value].flat().map((entry) => {
    const given: Record<string, unknown> = typeof entry === 'object' && entry ? { ...entry } : { job: entry };
    refuseUnknownKeys(given, ['job', 'window', 'external']);
    return {
      job: parseJobName(given.job),
      window: readInput('window', given.window ?? true, parseFlag),
      external: readInput('external', given.external ?? false, parseFlag),
    };
  });
  const namesOf = (some: typeof entries): string[] | undefined =>
    some.length > 0 ? [...new Set(some.map(({ job }) => job))] : undefined;
  const after = namesOf(entries);
  if (after && after.length > MAX_DEPENDENCIES)
    throw new InputError(`name ${MAX_DEPENDENCIES} jobs at most.`);
  return {
    after,
    orderOnly: namesOf(entries.filter(({ window }) => !window)),
    external: namesOf(entries.filter(({ external }) => external)),
  };
}

function parseFanOut(value: unknown): JobSettings['fanOut'] {
  if (value === undefined) return undefined;
  if (typeof value !== 'object' || value === null)
    throw new InputError('give an object, such as { concurrency: 10 }.');
  refuseUnknownKeys(value, ['concurrency', 'rate', 'groupConcurrency']);
  const { concurrency = 10, rate, groupConcurrency: perGroup }: Record<string, unknown> = { ...value };
  return {
    concurrency: readInput('concurrency', concurrency, wholeNumber(1, 500)),
    rate: rate === undefined ? rate : readInput('rate', rate, parseRate),
    groupConcurrency:
      perGroup === undefined ? perGroup : readInput('groupConcurrency', perGroup, wholeNumber(1, 500)),
  };
}

function parseRate(value: unknown): FanOutSettings['rate'] {
  const [, count, period = ''] = /^\s*([1-9]\d{0,6})\s*(?:\/|per\s)\s*(\w.*)$/is.exec(String(value)) ?? [];
  const perMs = attempt(() => parseDuration(period.replace(/^(?=\D)/, '1')));
  if (perMs === undefined)
    throw new InputError(`give a whole number and a period, such as '10/s', '500/m' or '3/10s'.`);
  return { count: Number(count), perMs: within(perMs, SECOND, DAY) };
}

function parseTimeout(value: unknown): number {
  const ms = Math.ceil(parseDuration(value) / SECOND) * SECOND;
  if (ms > LAMBDA_TIMEOUT_LIMIT_MS) {
    throw new InputError(
      `Lambda stops at ${formatDuration(LAMBDA_TIMEOUT_LIMIT_MS)}. For longer work, ` +
        '`return ctx.continue(progress)` before the timeout, and bound the whole with maxDuration.',
    );
  }
  return within(ms, 3 * SECOND, LAMBDA_TIMEOUT_LIMIT_MS);
}

/** By default 10 s, or half the interval if that is less. */
function parseSettle(value: unknown, intervalMs: number): number {
  if (value !== undefined) return within(parseDuration(value), 0, HOUR);
  return Math.min(10, Math.ceil(intervalMs / 2 / SECOND)) * SECOND;
}

function parseJitter(value: unknown): number {
  const ms = parseDuration(value);
  if (ms % MINUTE !== 0 || ms > DAY)
    throw new InputError(`Scheduler takes whole minutes, from '1m' to '24h'.`);
  return ms;
}

function parseMaxDelay(value: unknown, jitterMs: number, historyRetentionMs: number): number {
  const ms = parseDuration(value);
  if (ms < MINUTE + jitterMs) {
    throw new InputError(
      `use at least ${formatDuration(MINUTE + jitterMs)}: Scheduler may take a minute, plus jitter.`,
    );
  }
  if (ms >= historyRetentionMs) {
    throw new InputError(
      `keep it under historyRetention (${formatDuration(historyRetentionMs)}), since history is what tells a late tick from a duplicate.`,
    );
  }
  return ms;
}

function parseAlarm(value: unknown, intervalMs: number): Pick<JobSettings, 'alarm' | 'consecutiveSkips'> {
  const tuned = typeof value === 'object' && value !== null;
  if (tuned) refuseUnknownKeys(value, ['consecutiveSkips']);
  const byDefault = intervalMs < DAY ? Math.max(3, Math.ceil((3 * MINUTE) / intervalMs)) : 1;
  const { consecutiveSkips = byDefault }: { consecutiveSkips?: unknown } = tuned ? value : {};
  return {
    alarm: tuned || parseFlag(value),
    consecutiveSkips: readInput('consecutiveSkips', consecutiveSkips, wholeNumber(1, 1_000_000)),
  };
}

function parseDescription(value: unknown): string | undefined {
  if (value === undefined) return undefined;
  const description = parseText(value).trim().replace(/\s+/g, ' ');
  if (description.length > 256) throw new InputError('Lambda allows 256 characters. Shorten it.');
  return description;
}

import { InputError } from './errors';

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;
const UNITS: [RegExp, number][] = [
  [/^(ms|milliseconds?)$/, 1],
  [/^(s|secs?|seconds?)$/, SECOND],
  [/^(m|mins?|minutes?)$/, MINUTE],
  [/^(h|hrs?|hours?)$/, HOUR],
  [/^(d|days?)$/, DAY],
  [/^(w|weeks?)$/, 7 * DAY],
];
const PART = /(\d{1,12}(?:\.\d+)?)\s*([a-z]+)\s*/gy;

/** ISO 8601 in UTC, without the milliseconds when there are none. */
export function isoTime(ms: number): string {
  return new Date(ms).toISOString().replace('.000Z', 'Z');
}

export function isoTimeOf(ms: number | undefined): string | undefined {
  return ms === undefined ? undefined : isoTime(ms);
}

export function floorTo(ms: number, unitMs: number): number {
  return Math.floor(ms / unitMs) * unitMs;
}

export function clamp(value: number, min: number, max: number): number {
  return Math.min(Math.max(value, min), max);
}

/** A length of time with its unit, such as `'90s'`, `'10m'`, `'1h30m'` or `'7d'`. */
export type Duration = string;

export function parseDuration(value: unknown): number {
  const text = typeof value === 'string' ? value.trim().toLowerCase() : '';
  let totalMs = text !== '' && text.replace(PART, '') === '' ? 0 : Number.NaN;
  for (const [, count, unit = ''] of text.matchAll(PART)) {
    totalMs += Number(count) * (UNITS.find(([names]) => names.test(unit))?.[1] ?? Number.NaN);
  }
  if (Number.isNaN(totalMs))
    throw new InputError(`it is not a duration. Give a number and a unit, such as '90s', '10m' or '2d'.`);
  return Math.round(totalMs);
}

/** For what a person types, where a month is as likely as a minute. */
export function parseTypedDuration(text: unknown): number {
  if (!/^\s*[\d.]+\s*M(?![a-zA-Z])/.test(String(text))) return parseDuration(text);
  throw new InputError('M could be minutes or months. Write m for minutes, or a number of days such as 30d.');
}

/** The two largest units, such as `1h30m`. */
export function formatDuration(ms: number): string {
  if (ms < SECOND) return `${Math.max(0, Math.round(ms))}ms`;
  if (ms < MINUTE) return `${Math.floor(ms / 100) / 10}s`;
  const parts = [
    [Math.floor(ms / DAY), 'd'],
    [Math.floor((ms % DAY) / HOUR), 'h'],
    [Math.floor((ms % HOUR) / MINUTE), 'm'],
    [Math.floor((ms % MINUTE) / SECOND), 's'],
  ];
  const first = parts.findIndex(([count]) => count !== 0);
  return parts
    .slice(first, first + 2)
    .filter(([count]) => count !== 0)
    .flat()
    .join('');
}

export function within(ms: number, minMs: number, maxMs: number): number {
  if (ms < minMs || ms > maxMs)
    throw new InputError(`use ${formatDuration(minMs)} to ${formatDuration(maxMs)}.`);
  return ms;
}

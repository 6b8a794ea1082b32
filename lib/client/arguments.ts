// Checks what callers give the client, since JavaScript and request bodies have no types.

import { InputError } from '../basics/errors';
import { readInput } from '../basics/input';
import { refuseUnknownKeys } from '../basics/suggest';
import { DAY, parseTypedDuration, SECOND, within } from '../basics/time';
import type { OperatorEvent } from '../core/events';
import { storedText } from '../core/limits';
import { type Tick, tickTime } from '../core/tick';
import type { TimeRange } from '../store/history';
import type { PauseOptions, Period } from './options';

export function rangeOf(period: Period): TimeRange {
  refuseUnknownKeys(period, ['from', 'to']);
  const [from, to] = (['from', 'to'] as const).map((key) =>
    readInput(key, period[key], (value) => {
      if (value === undefined || value.getTime?.() >= 0) return value?.getTime();
      throw new InputError('give a Date.');
    }),
  );
  return { from, to };
}

export function parseIdempotencyKey(value: unknown): string | undefined {
  if (value === undefined || (typeof value === 'string' && value.trim() !== '')) return value;
  throw new InputError('give a string that is not empty, or leave it out.');
}

export function parseTick(key: string): Pick<Tick, 'at' | 'id'> {
  const [time = '', id] = String(key).trim().split('#');
  const at = tickTime(time);
  if (Number.isNaN(at)) throw new InputError('give it as run or history does, such as 2027-01-01T09:00:00Z.');
  return { at, id };
}

export function pauseEvent(options: PauseOptions): OperatorEvent & { type: 'pause' } {
  refuseUnknownKeys(options, ['for', 'reason']);
  const forMs = readInput('for', options.for, (value) =>
    value === undefined ? value : within(parseTypedDuration(value), SECOND, 3650 * DAY),
  );
  return { type: 'pause', forMs, reason: options.reason?.trim() };
}

export function parseOperator(value: unknown): string {
  if (typeof value !== 'string' || value.trim() === '')
    throw new InputError(`give the person's name, as a string.`);
  return storedText(value.trim(), 100);
}

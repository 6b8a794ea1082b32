import { InputError } from '../basics/errors';
import { readInput } from '../basics/input';
import { DAY, HOUR, MINUTE, parseDuration, SECOND } from '../basics/time';
import { type CronReader, readAwsCron, readBareCron } from './dialects';
import { formatSchedule } from './format';
import { parseInstant } from './instant';
import type { Rate, Schedule } from './schedule';
import { offsetMsAt, parseZone } from './zone';

const SHORTHANDS = new Map([
  ['@HOURLY', '0 * * * *'],
  ['@DAILY', '0 0 * * *'],
  ['@MIDNIGHT', '0 0 * * *'],
  ['@WEEKLY', '0 0 * * 0'],
  ['@MONTHLY', '0 0 1 * *'],
  ['@YEARLY', '0 0 1 1 *'],
  ['@ANNUALLY', '0 0 1 1 *'],
]);
const UNIT_MS = { second: SECOND, minute: MINUTE, hour: HOUR, day: DAY };
const MAX_INPUT_LENGTH = 1000;

/** Splits off a `CRON_TZ=` or `TZ=` prefix. */
export function splitZone(input: string): { zone?: string; expression: string } {
  const [, zone, expression = input] =
    /^\s*(?:CRON_)?TZ\s*=\s*["']?([^\s"']+)["']?\s+(.*)$/is.exec(input) ?? [];
  return { zone: zone && readInput('CRON_TZ', zone, parseZone), expression };
}

/** Reads cron in any dialect that leaves no doubt, a shorthand, a rate or one time. An error gives the fault and the fix. */
export function parseSchedule(input: string, defaultZone: string): Schedule {
  if (input.length > MAX_INPUT_LENGTH)
    throw new InputError(`it is over ${MAX_INPUT_LENGTH} characters. Use ranges.`);
  const { zone, expression } = splitZone(input);
  const reader: CronReader = {
    timezone: zone ?? defaultZone,
    hint: (cron) => `"${zone ? `CRON_TZ=${zone} ` : ''}${formatSchedule(cron)}"`,
  };
  const text = expression.trim().toUpperCase().replace(/\s+/g, ' ');
  const [, form, body = ''] = /^(\w+) ?\( ?(.*?) ?\)$/.exec(text) ?? [];
  if (form === 'RATE') return parseRate(body);
  if (form === 'CRON') return readAwsCron(split(body), reader);
  if (form === 'AT') return readBareCron(fieldsOfTime(body, reader.timezone), reader);
  if (form) throw new InputError('no such form. Use five-field cron, cron(…), rate(…) or at(…).');
  if (text.startsWith('EVERY ')) throw new InputError(`put an @ in front, as in '@every 10s'.`);
  if (text.startsWith('@EVERY ')) return parseEvery(text.slice('@EVERY '.length));
  return readBareCron(split(expandShorthand(text)), reader);
}

function split(text: string): string[] {
  return text.replace(/ ?, ?/g, ',').split(' ').filter(Boolean);
}

/** One time is a cron that names its year. */
function fieldsOfTime(text: string, timezone: string): string[] {
  const at = parseInstant(text, timezone);
  if (at % SECOND !== 0) throw new InputError('give a whole second.');
  const [year, month, day, hour, minute, second] = new Date(at + offsetMsAt(timezone, at))
    .toISOString()
    .split(/\D/);
  return [second, minute, hour, day, month, '?', year].map(String);
}

function parseEvery(duration: string): Rate {
  const ms = parseDuration(duration);
  if (ms === 0 || ms % SECOND !== 0) throw new InputError('give a whole number of seconds, from 5 up.');
  const [unit = 'second', unitMs = SECOND] =
    Object.entries(UNIT_MS).findLast(([, each]) => ms % each === 0) ?? [];
  return parseRate(`${ms / unitMs} ${unit.toUpperCase()}`);
}

function expandShorthand(text: string): string {
  if (!text.startsWith('@')) return text;
  const cron = SHORTHANDS.get(text);
  if (cron) return cron;
  if (text === '@REBOOT') throw new InputError('a Lambda has no boot. Set runOnDeploy: true.');
  throw new InputError(
    `no such shorthand. Use rate(…) or ${[...SHORTHANDS.keys()].join(', ').toLowerCase()}.`,
  );
}

function parseRate(body: string): Rate {
  const [, digits, word] = /^(\d{1,6}) ?(SECOND|MINUTE|HOUR|DAY)S?$/.exec(body) ?? [];
  const count = Number(digits);
  if (!word || count < 1) {
    throw new InputError(
      'a rate is a whole number of seconds, minutes, hours or days, such as rate(5 minutes).',
    );
  }
  if (word === 'SECOND' && count % 60 === 0) return parseRate(`${count / 60} MINUTES`);
  const unit = word.toLowerCase() as Rate['unit'];
  return { kind: 'rate', count, unit, everyMs: count * UNIT_MS[unit] };
}

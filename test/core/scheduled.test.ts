import { expect, test } from 'vitest';
import { isoTime } from '../../lib/basics/time';
import { readRequests } from '../../lib/client/schedule-input';
import { schedule, unschedule } from '../../lib/core/scheduled/plan';
import { takeDueTime } from '../../lib/core/scheduled/repeat';

const SETTINGS = { timezone: 'UTC' };
const request = (options, now = Date.parse('2027-01-01')) =>
  [...readRequests([{ key: 'a', ...options }], SETTINGS, now).values()][0];

/** Makes each call at its time, and lists the due times that then run, up to `end`. */
function play(calls, end) {
  let key = { since: 0, history: [] };
  const ran = [];
  for (const [time, expression, timezone] of [...calls, [end]]) {
    const now = Date.parse(`2027-${time}Z`);
    while (key?.plan && key.plan.at <= now) {
      const { at, rest } = takeDueTime(key, key.plan, Math.max(key.plan.at, key.plan.madeAt));
      ran.push(isoTime(at).slice(5, 16));
      key = { ...key, ...rest };
    }
    key =
      (expression
        ? schedule(key, request({ schedule: expression, timezone }, now), now)
        : unschedule(key, now)
      ).key ?? key;
  }
  return ran;
}

const NINE = '0 9 * * *';
test.each([
  [
    'later, once it has run',
    [
      ['01-01T00:00', NINE],
      ['01-01T10:00', '0 17 * * *'],
    ],
    ['01-01T09:00', '01-02T17:00'],
  ],
  [
    'later, before it has run',
    [
      ['01-01T00:00', NINE],
      ['01-01T08:00', '0 17 * * *'],
    ],
    ['01-01T17:00', '01-02T17:00'],
  ],
  [
    'to a time that is past',
    [
      ['01-01T00:00', '0 17 * * *'],
      ['01-01T10:00', NINE],
    ],
    ['01-01T09:00', '01-02T09:00'],
  ],
  [
    'to a time that is past, on a day that it never had',
    [
      ['01-01T10:00', NINE],
      ['01-01T11:00', '0 8 * * *'],
    ],
    ['01-02T08:00'],
  ],
  [
    'there and back',
    [
      ['01-01T00:00', NINE],
      ['01-01T10:00', '0 17 * * *'],
      ['01-01T18:00', NINE],
    ],
    ['01-01T09:00', '01-02T09:00'],
  ],
  [
    'by way of unschedule',
    [['01-01T00:00', NINE], ['01-01T10:00'], ['01-01T11:00', '0 17 * * *']],
    ['01-01T09:00', '01-02T17:00'],
  ],
  [
    'west',
    [
      ['01-01T00:00', NINE],
      ['01-01T10:00', NINE, 'America/Los_Angeles'],
    ],
    ['01-01T09:00', '01-02T17:00'],
  ],
  [
    'east, past its time',
    [
      ['01-01T00:00', NINE, 'America/Los_Angeles'],
      ['01-02T04:00', NINE, 'Asia/Tokyo'],
    ],
    ['01-01T17:00', '01-02T00:00'],
  ],
  [
    'to an hourly one',
    [
      ['01-01T00:00', NINE],
      ['01-02T21:30', '@hourly'],
    ],
    ['01-01T09:00', '01-02T09:00', '01-02T22:00', '01-02T23:00'],
  ],
])('a daily time that moves %s runs once on each date', (_, calls, expected) => {
  expect(play(calls, '01-02T23:59')).toEqual(expected);
});

test('a key keeps the rules of daylight saving', () => {
  const at = (from, to) => play([[from, '30 2 * * *', 'Europe/Berlin']], to);
  expect(at('03-27T00:00', '03-29T12:00')).toEqual(['03-27T01:30', '03-28T01:00', '03-29T00:30']);
  expect(at('10-30T12:00', '11-01T12:00')).toEqual(['10-31T00:30', '11-01T01:30']);
});

test('a rate counts from its first call, and a repeat does not move it', () => {
  expect(
    play(
      [
        ['01-01T00:10', '@every 5h'],
        ['01-01T03:00', '@every 5h'],
      ],
      '01-01T11:00',
    ),
  ).toEqual(['01-01T05:10', '01-01T10:10']);
});

test.each([
  [{ key: undefined }, 'key undefined: give a string or a number'],
  [{ key: 2 ** 53 }, 'Give it as a string'],
  [{ schedule: '61 * * * *' }, `key 'a': schedule '61 * * * *'`],
  [{ schedule: '* * * * * *' }, 'the least is 5s'],
  [{ schedule: 'at(2020-01-01T00:00:00)' }, 'its last tick has passed'],
  [{ schedule: NINE, timezone: 'IST' }, `timezone 'IST': the tz database has no zone`],
  [{ schedule: NINE, timezone: null }, 'timezone null: give a string'],
  [{ schedule: NINE, at: new Date() }, 'at or schedule, not both'],
  [{ timezone: 'UTC' }, 'timezone is for at or schedule'],
  [{ at: new Date('soon') }, 'at Invalid Date: it is not a date'],
  [{ at: null }, 'at null: it is not a date'],
  [{ at: '2027-02-30' }, 'it is not a date'],
  [{ at: new Date(1_798_761_600) }, 'made from seconds'],
  [{ at: '2027-03-28 02:30', timezone: 'Europe/Berlin' }, 'the clocks of Europe/Berlin change then'],
  [{ item: { day: new Date(0) } }, `it is not JSON: 'day'`],
  [{ item: 'x'.repeat(20_000) }, 'over the limit of 16384 bytes'],
  [{ cron: NINE }, 'cron'],
])('%o is refused', (options, message) => {
  expect(() => request(options)).toThrow(message);
});

test('a time or a zone as people type it is the same call', () => {
  expect(request({ at: ' 2027-06-01 09:00\r\n', timezone: ' europe/berlin ' })).toEqual(
    request({ at: new Date('2027-06-01T07:00Z') }),
  );
});

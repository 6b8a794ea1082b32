import { describe, expect, test } from 'vitest';
import { DAY, HOUR, MINUTE } from '../../lib/basics/time';
import { checkSchedule, shortestIntervalMs } from '../../lib/schedule/check';
import { describeSchedule } from '../../lib/schedule/describe';
import { Timetable } from '../../lib/schedule/timetable';
import { parseZone } from '../../lib/schedule/zone';
import { NOW } from '../support/settings';

const check = (input) => checkSchedule(input, 'UTC', NOW);

describe('translation to AWS', () => {
  test.each([
    ['15 12 * * 0', 'cron(15 12 ? * SUN *)'],
    ['15 12 * * 7', 'cron(15 12 ? * SUN *)'],
    ['30 1 * * 6', 'cron(30 1 ? * SAT *)'],
    ['0 9 * * 1-5', 'cron(0 9 ? * MON-FRI *)'],
    ['0 9 * * 5-7', 'cron(0 9 ? * SUN,FRI,SAT *)'],
    ['0 9 * * fri-mon', 'cron(0 9 ? * SUN,MON,FRI,SAT *)'],
    ['0 9 * * 0-7', 'cron(0 9 ? * SUN-SAT *)'],
    ['0 9 * * */2', 'cron(0 9 ? * SUN,TUE,THU,SAT *)'],
    ['0 9 * * 1#2', 'cron(0 9 ? * 2#2 *)'],
    ['0 9 * * 5L', 'cron(0 9 ? * 6L *)'],
    ['1-31/30 * * * *', 'cron(1,31 * * * ? *)'],
    ['*/5 * * * *', 'cron(0/5 * * * ? *)'],
    ['0 22-2 * * *', 'cron(0 0-2,22,23 * * ? *)'],
    ['30 2 L * *', 'cron(30 2 L * ? *)'],
    ['0 0 15W nov-feb *', 'cron(0 0 15W 1,2,11,12 ? *)'],
    ['0 0 29 2 *', 'cron(0 0 29 2 ? *)'],
    ['@daily', 'cron(0 0 * * ? *)'],
    ['@weekly', 'cron(0 0 ? * SUN *)'],
    ['@yearly', 'cron(0 0 1 1 ? *)'],
    ['cron(0 12 ? * 1 *)', 'cron(0 12 ? * SUN *)'],
    ['cron(0 12 ? * 6L 2027-2030)', 'cron(0 12 ? * 6L 2027-2030)'],
    ['rate(1 minutes)', 'rate(1 minute)'],
    ['rate(36 hour)', 'rate(36 hours)'],
    ['  00\t09  * *  Monday, Friday\r\n', 'cron(0 9 ? * MON,FRI *)'],
    ['CRON ( 0 12 ? * mon * )', 'cron(0 12 ? * MON *)'],
    ['@Hourly ', 'cron(0 * * * ? *)'],
    ['*/60 * * * *', 'cron(0 * * * ? *)'],
    ['0 */24 * * *', 'cron(0 0 * * ? *)'],
    ['0 */5 * * * *', 'cron(0/5 * * * ? *)'],
    ['0 0 12 * * ?', 'cron(0 12 * * ? *)'],
    ['00 30 11 * * 1-5', 'cron(30 11 ? * MON-FRI *)'],
    ['0 15 10 ? * MON-FRI', 'cron(15 10 ? * MON-FRI *)'],
    ['0 15 10 ? * 6L 2027', 'cron(15 10 ? * 6L 2027)'],
    ['0 12 * * ? *', 'cron(0 12 * * ? *)'],
    ['@every 10m', 'rate(10 minutes)'],
    ['@every 1h30m', 'rate(90 minutes)'],
    ['@every 24h', 'rate(1 day)'],
    ['0 0 1 * 1', '0 0 1 * MON'],
  ])('%j is %s', (input, expression) => {
    expect(check(input)).toMatchObject({ expression, warnings: [] });
    expect(check(expression).schedule).toEqual(check(input).schedule);
  });

  test.each([
    ['cron(0 12 * * 1 *)', /Try "cron\(0 12 \? \* SUN \*\)"/],
    ['cron(0 12 * * * *)', /Try "cron\(0 12 \* \* \? \*\)"/],
    ['cron(0 12 ? * 0 *)', /1 is Sunday/],
    ['cron(0 12 ? * 2/2 *)', /no \/ in the weekday/],
    ['cron(0 12 * * ?)', /six fields/],
    ['*/61 * * * *', /1 to 60/],
    ['*/0 * * * *', /1 to 60/],
    ['0 */25 * * *', /1 to 24/],
    ['0 0 12 ? * 2', /Quartz it means "cron\(0 12 \? \* MON \*\)".*NestJS "cron\(0 12 \? \* TUE \*\)"/],
    ['CRON_TZ=Japan 0 0 12 ? * 2', /"CRON_TZ=Asia\/Tokyo cron\(0 12 \? \* MON \*\)"/],
    ['0 0 0 1 * MON', /Spring runs on days that match both/],
    ['0 0 */2 * MON', /some crons run on days that match both/],
    ['CRON_TZ=Mars 0 0 * * *', /CRON_TZ 'Mars'/],
    ['0 0 30 2 *', /never comes/],
    ['60 * * * *', /"60" is not a valid minute/],
    ['0 0 LW * *', /does not document/],
    ['0 0 * * 1#1,2#1', /never in a list/],
    ['1,,2 * * * *', /not a valid minute/],
    ['', /0 fields/],
    ['@reboot', /runOnDeploy/],
    ['rate(0 minutes)', /whole number of seconds/],
    ['at(2027-02-30T00:00)', /not a date/],
    ['on(2027)', /no such form/],
    [`${'1,'.repeat(600)}1 * * * *`, /over 1000 characters/],
  ])('%j is refused with the fix', (input, message) => expect(() => check(input)).toThrow(message));

  test('a date that has passed is accepted with a warning', () => {
    expect(check('cron(0 0 1 1 ? 2020)').warnings).toEqual([expect.stringContaining('will not fire again')]);
  });

  test('a CRON_TZ prefix gives the zone', () => {
    expect(check('cron_tz = "europe/berlin"  0 9 * * *').schedule.timezone).toBe('Europe/Berlin');
  });

  test('an uneven step is accepted with a warning', () => {
    expect(check('*/42 * * * *').warnings).toEqual([
      expect.stringContaining('the gaps are 42 and 18 minutes'),
    ]);
    expect(check('0 */5 * * *').warnings).toEqual([expect.stringContaining('the gaps are 5 and 4 hours')]);
  });
});

test.each([
  [' europe/berlin ', 'Europe/Berlin'],
  ['America/New York', 'America/New_York'],
  ['Asia/Kolkata', 'Asia/Kolkata'],
  ['utc', 'UTC'],
  ['Etc/UTC', 'UTC'],
  ['CET', 'Europe/Brussels'],
  ['EST5EDT', 'America/New_York'],
  ['Japan', 'Asia/Tokyo'],
  ['Singapore', 'Asia/Singapore'],
  ['gb', 'Europe/London'],
  ['US/Pacific', 'America/Los_Angeles'],
])('zone %j is %s', (input, zone) => expect(parseZone(input)).toBe(zone));

test.each(['Europe/Berln', 'IST', '+01:00', ''])('zone %j is refused', (zone) =>
  expect(() => parseZone(zone)).toThrow(/tz database has no zone/),
);

test.each([
  ['*/42 * * * *', 18 * MINUTE],
  ['0 9 * * 1-5', DAY],
  ['@monthly', 28 * DAY],
  ['rate(2 hours)', 2 * HOUR],
])('the shortest interval of %s', (input, ms) =>
  expect(shortestIntervalMs(new Timetable([check(input).schedule]))).toBe(ms),
);

test.each([
  ['0 9 * * 1-5', 'At 09:00, Monday through Friday (UTC)'],
  ['0 9 * * 5L', 'At 09:00, on the last Friday of the month (UTC)'],
  ['rate(5 minutes)', 'Every 5 minutes'],
])('%s in words', (input, words) => expect(describeSchedule(check(input).schedule)).toBe(words));

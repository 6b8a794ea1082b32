import { expect, test } from 'vitest';
import { describeTimetable } from '../../lib/schedule/describe';
import { Timetable } from '../../lib/schedule/timetable';
import { NOW, settingsFor } from '../support/settings';

const settingsOf = (schedule, more = {}) => settingsFor({ schedule, settle: undefined, ...more });

test.each([
  ['*/10 * * * * *', '0/10 * * * * ? *', [10, 20, 30], 5],
  [' 0/15  *  * * * ? ', '0/15 * * * * ? *', [15, 30, 45], 8],
  ['5,35 * * ? * FRI 2027', '5,35 * * ? * FRI 2027', [5, 35, 65], 10],
  ['30 * * * * *', '30 * * * * ? *', [30, 90, 150], 10],
  ['@EVERY 5S', 'rate(5 seconds)', [5, 10, 15], 3],
  ['@every 1m30s', 'rate(90 seconds)', [90, 180, 270], 10],
  ['rate(20 seconds)', 'rate(20 seconds)', [20, 40, 60], 10],
  ['at(2027-01-01T12:00:30)', '30 0 12 1 1 ? 2027', [30], 10],
  [['0 * * * * *', '20 * * * * *'], 'cron(* * * * ? *); 20 * * * * ? *', [20, 60, 80], 10],
])('%j', (schedule, standard, seconds, settle) => {
  const settings = settingsOf(schedule);
  const timetable = Timetable.of(settings);
  const ticks = [...timetable.after(NOW, NOW + 300_000)].slice(0, 3).map(({ at }) => (at - NOW) / 1000);
  expect([settings.schedule, ticks, settings.settleMs / 1000]).toEqual([standard, seconds, settle]);
  expect(settingsOf(standard.split('; ')).schedule).toBe(standard);
  expect(timetable.deliveries).toMatchObject([{ kind: 'seconds' }]);
});

test.each([
  ['* * * * * *', {}, /1s apart, and the least is 5s/],
  ['every 10s', {}, /put an @ in front/],
  ['@every 4s', {}, /4s apart/],
  ['*/7 * * * * *', {}, /4s apart/],
  [['0 * * * * *', '2 * * * * *'], {}, /2s apart/],
  ['@every 5500ms', {}, /whole number of seconds/],
  ['60 * * * * *', {}, /not a valid second/],
  ['@every 10s', { jitter: '1m' }, /jitter is in minutes/],
  ['*/10 0 12 ? * 2', {}, /"0\/10 0 12 \? \* MON \*"/],
])('%j %j is refused', (schedule, more, message) =>
  expect(() => settingsOf(schedule, more)).toThrow(message),
);

test('whole minutes need no planning', () => {
  expect(
    ['rate(120 seconds)', '0 */5 * * * *'].map((each) => Timetable.of(settingsOf(each)).hasSeconds),
  ).toEqual([false, false]);
});

test.each(['2027-03-28T00:59:30Z', '2027-10-31T00:59:30Z', '2027-10-31T01:59:30Z'])(
  'it keeps its rhythm as the clocks change after %s',
  (time) => {
    const from = Date.parse(time);
    const timetable = Timetable.of(settingsOf('*/20 * * * * *', { timezone: 'Europe/Berlin' }));
    expect([...timetable.after(from, from + 60_000)].map(({ at }) => at - from)).toEqual([
      10_000, 30_000, 50_000,
    ]);
  },
);

test('it is put in words', () =>
  expect(describeTimetable(settingsOf('*/10 * * * * *'))).toBe('Every 10 seconds (UTC)'));

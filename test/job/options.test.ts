import { expect, test } from 'vitest';
import { DAY, formatDuration, HOUR, MINUTE, parseDuration } from '../../lib/basics/time';
import { parseLockName } from '../../lib/job/lock-name';
import { resolveOptions } from '../../lib/job/settings';
import { NOW, settingsFor } from '../support/settings';

test('defaults', () => {
  expect(settingsFor()).toMatchObject({
    timezone: 'UTC',
    overlap: 'skip',
    timeoutMs: 5 * MINUTE,
    retries: 0,
    maxDelayMs: DAY,
    maxWaiting: 100,
    catchUp: false,
    maxDurationMs: 6 * HOUR,
    alarm: true,
    consecutiveSkips: 3,
    enabled: true,
  });
});

test('later layers win, and undefined is not a value', () => {
  const layers = [
    { retries: 1, timeout: '1m' },
    { name: 'a', schedule: '@daily', retries: 2 },
    { retries: undefined, enabled: false },
  ];
  expect(resolveOptions(layers, 30 * DAY, NOW).settings).toMatchObject({
    retries: 2,
    timeoutMs: MINUTE,
    enabled: false,
  });
});

test('letter case and spaces do not matter', () => {
  expect(
    settingsFor({
      name: ' job ',
      overlap: ' Latest',
      timeout: '1M 30S',
      timezone: 'europe/berlin',
      lock: 'Warehouse ',
    }),
  ).toEqual(settingsFor({ overlap: 'latest', timeout: '90s', timezone: 'Europe/Berlin', lock: 'warehouse' }));
});

test.each([
  [{ overlapp: 'skip' }, `unknown option 'overlapp'. Did you mean 'overlap'?`],
  [{ overlap: 'queue' }, /overlap 'queue'.*skip, reschedule, latest, replace/],
  [{ timeout: '70m' }, /timeout '70m'.*ctx\.continue.*maxDuration/],
  [{ timeout: 300 }, /timeout 300.*a number and a unit/],
  [{ timeout: '1s' }, /3s to 15m/],
  [{ retries: 1.5 }, /retries 1.5.*whole number/],
  [{ maxWaiting: 501 }, /1 to 500/],
  [{ maxDelay: '30d' }, /under historyRetention/],
  [{ maxDelay: '5m', jitter: '10m' }, /at least 11m/],
  [{ jitter: '90s' }, /whole minutes/],
  [{ catchUp: true }, /'reschedule' or 'latest'/],
  [{ catchUp: true, overlap: 'latest', schedule: 'rate(1 hour)' }, /needs a cron schedule/],
  [{ enabled: 'false' }, /true or false/],
  [{ alarm: { consecutiveSkip: 2 } }, /Did you mean 'consecutiveSkips'/],
  [{ name: 'my job' }, /name 'my job'/],
  [{ schedule: '*/61 * * * *' }, `schedule '*/61 * * * *'`],
  [{ schedule: undefined }, /schedule undefined/],
  [{ timezone: 'Mars/Olympus' }, /timezone 'Mars\/Olympus'/],
  [{ lock: 'a\nb' }, /lock 'a\\nb'/],
])('%j is refused', (options, message) => expect(() => settingsFor(options)).toThrow(message));

test.each([
  ['1h30m', 90 * MINUTE, '1h30m'],
  ['1.5 hours', 90 * MINUTE, '1h30m'],
  ['2d', 2 * DAY, '2d'],
  ['2500ms', 2500, '2.5s'],
])('duration %j', (text, ms, formatted) =>
  expect([parseDuration(text), formatDuration(ms)]).toEqual([ms, formatted]),
);

test.each(['', '5', 'm', '5x', '-5m', '5m5', '1,5h', '1 month'])('duration %j is refused', (text) =>
  expect(() => parseDuration(text)).toThrow(/not a duration/),
);

test('spellings of one path are one lock', () => {
  expect(['/var/lock/Backup', '/var//lock/./backup/', ' /var/lock/backup\r\n'].map(parseLockName)).toEqual(
    Array(3).fill('/var/lock/backup'),
  );
});

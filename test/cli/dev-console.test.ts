import { expect, onTestFinished, test, vi } from 'vitest';
import { DevConsole } from '../../lib/cli/dev-console';

const TODAY = '2027-01-05T09:17:53.000Z';

function printed(text) {
  vi.setSystemTime('2027-01-05T09:18:04Z');
  const write = vi.spyOn(process.stdout, 'write').mockReturnValue(true);
  onTestFinished(() => void vi.useRealTimers());
  new DevConsole(false).line({ function: { job: 'report', env: {} }, text });
  const output = write.mock.calls.join('');
  write.mockRestore();
  return output.replace('09:18:04  report   ', '').trimEnd();
}

const logged = (fields) => JSON.stringify({ onetick: 1, level: 'info', message: 'sent', ...fields });

test.each([
  [TODAY, '[09:17:53] sent'],
  ['2027-01-05T09:17:53.250Z#manual-1', '[09:17:53.250#manual-1] sent'],
  ['2027-01-04T09:17:53.000Z', '[2027-01-04T09:17:53Z] sent'],
])('the tick %s has a date in its label unless that is today', (tick, line) => {
  expect(printed(logged({ tick }))).toBe(line);
});

test.each([
  ['plain output', `[${TODAY}] sent`, `[${TODAY}] sent`],
  ['a message', logged({ tick: TODAY, message: `sent at ${TODAY}` }), `[09:17:53] sent at ${TODAY}`],
  ['a field', logged({ tick: TODAY, data: { to: TODAY } }), `[09:17:53] sent to="${TODAY}"`],
  ['a key', logged({ tick: TODAY, key: TODAY }), `[09:17:53 "${TODAY}"] sent`],
])('a time in %s is printed as the job wrote it', (_, text, line) => {
  expect(printed(text)).toBe(line);
});

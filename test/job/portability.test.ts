import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { expect, test } from 'vitest';
import { DAY } from '../../lib/basics/time';
import { inputJson } from '../../lib/job/input';
import { resolveOptions } from '../../lib/job/settings';
import { findMarked, markedCommand, newMark } from '../../lib/process/marks';

test('input is refused only for a number that may have been rounded', () => {
  expect(() => inputJson({ order: 2 ** 53 + 2 })).toThrow(
    /9007199254740994 apart from its neighbours. Give it as a string/,
  );
  expect(inputJson([2 ** 53 - 1, '9007199254740993', 0.1 + 0.2, 1e300, -5e-7])).toContain('9007199254740991');
});

test.each([undefined, null, '', ' '])('a job that is disabled may have the schedule %j', (schedule) => {
  const resolve = (enabled) =>
    resolveOptions([{ name: 'job', schedule, catchUp: true }, { enabled }], 30 * DAY, 0);
  expect(resolve(false).settings).toMatchObject({ schedule: '', enabled: false });
  expect(() => resolve(true)).toThrow(/schedule/);
});

test.each([
  ['the limit is refused', 'ulimit() { return 1; };', ''],
  ['it clears its variables', '', 'env -i'],
])('a process is found if %s', async (_, before, prefix) => {
  const mark = newMark();
  const [flag, script, ...argv] = markedCommand(mark, [
    'sh',
    '-c',
    `exec ${prefix} /bin/sh -c 'echo; read _'`,
  ]);
  const child = spawn('sh', [flag, before + script, ...argv]);
  await once(child.stdout, 'data');
  expect(findMarked(mark).map(({ pid }) => pid)).toEqual([child.pid]);
  child.stdin.end();
});

import { join } from 'node:path';
import { expect, test } from 'vitest';
import { cli } from '../support/cli';
import { tempDir, writeFiles } from '../support/project';

test('a bug shows its stack, and does not pass for bad input', async () => {
  const cwd = tempDir();
  writeFiles(cwd, { 'bug.cjs': `Intl.DateTimeFormat.prototype.resolvedOptions = () => ({ timeZone: 7 });` });
  const env = { NODE_OPTIONS: `--require ${join(cwd, 'bug.cjs')}` };
  expect(await cli(['next', '@daily', '--timezone', 'Europe/Berlin'], { env })).toMatchObject({
    code: 125,
    stderr: expect.stringMatching(/a bug in onetick.*\nTypeError: .*\n +at parseZone/),
  });
});

test.each([
  ['package.json', 'cdk.json'],
  ['cdk.json', 'package.json'],
])('beside only a %s, init names %s as missing', async (present, missing) => {
  const cwd = tempDir();
  writeFiles(cwd, { [present]: '{}' });
  expect(await cli(['init'], { cwd })).toMatchObject({
    code: 64,
    stderr: expect.stringContaining(`This folder has no ${missing}. Run this in a CDK app`),
  });
});

import { readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { loadApp } from '../../lib/local/app';
import { cli, start } from '../support/cli';
import { project, ROOT } from '../support/project';

const FIXTURES = join(ROOT, 'test/fixtures/import');
const MANY = Array.from(
  { length: 100 },
  (_, index) => `${index % 60} * * * * curl "https://a.example/9${index}/it's"`,
).join('\n');

test('what an import prints type-checks and synthesises, even past the limit of one stack', async () => {
  const printed = await Promise.all([
    cli(['import', join(FIXTURES, 'user.crontab'), '--timezone', 'Europe/Berlin', '--only', 'stack']),
    cli(['import', join(FIXTURES, 'vercel.json'), '--url', 'shop.example.com', '--only', 'stack']),
    cli(['import', '-', '--timezone', 'UTC', '--only', 'stack'], { input: MANY }),
  ]);
  const cwd = project({
    ...Object.fromEntries(
      printed.map(({ stdout }, index) => [
        `stack${index}.ts`,
        `import { Stack } from 'aws-cdk-lib'; import { app } from './app'; const stack = new Stack(app, 'S${index}');\n${stdout}`,
      ]),
    ),
    'app.ts': `import { App } from 'aws-cdk-lib'; export const app = new App({ outdir: 'out', context: { 'aws:cdk:enable-asset-metadata': true } });`,
    'main.ts': `import './stack0'; import './stack1'; import './stack2'; import { app } from './app'; app.synth();`,
    'tsconfig.json': JSON.stringify({
      compilerOptions: {
        strict: true,
        noEmit: true,
        skipLibCheck: true,
        module: 'preserve',
        types: ['node'],
      },
    }),
  });
  symlinkSync(join(ROOT, 'node_modules/@types'), join(cwd, 'node_modules/@types'));
  expect(await start('node_modules/.bin/tsc', [], { cwd }).done).toMatchObject({ code: 0, stdout: '' });
  expect(await start('node_modules/.bin/tsx', ['main.ts'], { cwd }).done).toMatchObject({ code: 0 });
  const jobsOf = (stack) => loadApp(join(cwd, 'out'), stack).functions.filter(({ job }) => job).length;
  expect(['S0', 'S1', 'S2'].map(jobsOf)).toEqual([9, 3, 100]);
  expect(readFileSync(join(cwd, 'out/S0.template.json'), 'utf8')).not.toMatch(/s3cr3t|hunter2|Zm9v/);
});

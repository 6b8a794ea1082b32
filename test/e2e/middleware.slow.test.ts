// The manual's own recipes, with the real libraries.
import { symlinkSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { listen } from '../../lib/local/loopback';
import { start } from '../support/cli';
import { deploy, minutesAgo } from '../support/deployment';
import { jobFile, projectWithLibraries, ROOT } from '../support/project';
import { snippetsOf } from '../support/snippets';
import { synthForHere } from '../support/synth';

const recipe = (library) => snippetsOf('docs/tracing.md').find((code) => code.includes(library));
const JOBS = {
  'lambdas/throws.ts': jobFile('throws', {}, `throw new Error('no disk')`),
  'lambdas/hangs.ts': jobFile(
    'hangs',
    { timeout: '20s' },
    'await new Promise((resolve) => setTimeout(resolve, 60_000))',
  ),
  'lambdas/unloadable.ts': `if (process.env.LAMBDA_TASK_ROOT) throw new Error('on import');\n${jobFile('unloadable')}`,
};

async function runAll(files, environment, onTestFinished) {
  const root = projectWithLibraries({ ...JOBS, ...files });
  symlinkSync(
    join(ROOT, 'node_modules/@aws-lambda-powertools'),
    join(root, 'node_modules/@aws-lambda-powertools'),
  );
  const { local } = synthForHere(root, {
    middleware: join(root, 'middleware'),
    defaults: { settle: '0s', environment },
  });
  const aws = await deploy(local);
  onTestFinished(aws.stop);
  const jobs = local.functions.flatMap(({ job }) => job ?? []);
  await Promise.all(jobs.map((job) => aws.tick(job, minutesAgo(1))));
  return { aws, root, outcomes: (await Promise.all(jobs.map(aws.outcomes))).flat() };
}

test('Sentry gets a throw, a timeout and an error on import', async ({ onTestFinished }) => {
  const events = [];
  const sentry = await listen(
    createServer(async (request, response) => {
      const lines = (await text(request))
        .split('\n')
        .filter(Boolean)
        .map((line) => JSON.parse(line));
      events.push(
        ...lines.flatMap(({ exception, tags }) =>
          exception ? `${tags.job}: ${exception.values.at(-1).value}` : [],
        ),
      );
      response.end('{}');
    }),
  );
  onTestFinished(sentry.close);
  const SENTRY_DSN = `${sentry.url.replace('//', '//key@')}/1`;
  const { root, outcomes } = await runAll(
    { 'middleware.ts': recipe('@sentry') },
    { SENTRY_DSN },
    onTestFinished,
  );
  expect(outcomes).toEqual(['timed-out', 'failed', 'failed']);
  expect(events.sort()).toEqual([
    expect.stringMatching(/^hangs: .*timeout of 20s/),
    'throws: no disk',
    'unloadable: on import',
  ]);
  const flags =
    '--noEmit --strict --skipLibCheck --module preserve --target es2022 --types node middleware.ts';
  expect(await start('node_modules/.bin/tsc', flags.split(' '), { cwd: root }).done).toMatchObject({
    code: 0,
    stdout: '',
  });
});

test(`Powertools logs a throw and a timeout, and a job shares the middleware's logger`, async ({
  onTestFinished,
}) => {
  const files = {
    'middleware.ts': recipe('powertools'),
    'lambdas/works.ts': `import { logger } from '../middleware';\n${jobFile('works', {}, `logger.info('hello')`)}`,
  };
  const { aws, outcomes } = await runAll(files, {}, onTestFinished);
  expect(outcomes).toEqual(['timed-out', 'failed', 'failed', 'succeeded']);
  const lines = aws.output
    .filter((line) => line.includes('"service":"jobs"'))
    .map((line) => JSON.parse(line));
  expect(
    lines
      .map(({ job, error, function_name }) => [job, error?.name, function_name === aws.nameOf(job)])
      .sort(),
  ).toEqual([
    ['hangs', 'TimeoutError', true],
    ['throws', 'Error', true],
    ['unloadable', 'Error', true],
    ['works', undefined, true],
  ]);
});

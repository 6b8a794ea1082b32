import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, posix } from 'node:path';
import { InputError } from '../../basics/errors';
import { quote } from '../../basics/input';
import { readJson } from '../../local/synth';
import { say } from '../output';

interface PackageJson {
  type?: string;
  dependencies?: object;
  devDependencies?: object;
}

const JOB = `import { type JobContext, job } from 'onetick';

@job({ name: 'hello', schedule: '*/5 * * * *', overlap: 'skip', timeout: '1m' })
export class Hello {
  async run({ window, log }: JobContext): Promise<void> {
    log.info('hello', { from: window.from, to: window.to });
  }
}
`;

/** `cdk init` has Jest compile with SWC, which ignores tsconfig.json and refuses decorators until told. */
const SWCRC = `{
  "jsc": {
    "parser": { "syntax": "typescript", "decorators": true },
    "transform": { "legacyDecorator": true },
    "target": "es2022"
  }
}
`;

const TEST_IMPORTS = {
  jest: '',
  vitest: `import { test } from 'vitest';\n`,
  node: `import { test } from 'node:test';\n`,
};

function testFor(runner: keyof typeof TEST_IMPORTS, jobModule: string): string {
  return `import assert from 'node:assert/strict';
${TEST_IMPORTS[runner]}import { testJob } from 'onetick/testing';
import { Hello } from ${quote(jobModule)};

test('hello skips a tick that finds it busy', async () => {
  const hello = testJob(Hello);
  const first = await hello.start();
  const second = await first.overlap();

  assert.equal(second?.reason, 'overlap');
  assert.equal((await first.finish())?.outcome, 'succeeded');
});
`;
}

/** Adds a first job and its test. It overwrites nothing, and leaves the stack to the user. */
export function init(options: { directory: string }): void {
  const manifest = readJson<PackageJson>('package.json');
  if (!manifest || !existsSync('cdk.json')) {
    throw new InputError(
      `This folder has no ${manifest ? 'cdk.json' : 'package.json'}. Run this in a CDK app, or make one: npx aws-cdk init app --language typescript`,
    );
  }
  const installed = { ...manifest.dependencies, ...manifest.devDependencies };
  const runner = (['vitest', 'jest'] as const).find((name) => name in installed) ?? 'node';
  const directory = posix.normalize(options.directory.trim().replaceAll('\\', '/')).replace(/(.)\/$/, '$1');
  const jobModule = posix.relative(
    'test',
    posix.join(directory, manifest.type === 'module' ? 'hello.js' : 'hello'),
  );

  const files = {
    [posix.join(directory, 'hello.ts')]: JOB,
    'test/hello.test.ts': testFor(runner, jobModule),
    ...('@swc/jest' in installed && { '.swcrc': SWCRC }),
  };
  for (const [path, text] of Object.entries(files)) {
    if (existsSync(path)) {
      say(`Kept ${path}, which exists already.`);
      continue;
    }
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text);
    say(`Created ${path}`);
  }
  if ('@swc/jest' in installed && !mentions('.swcrc', 'decorators'))
    say('For Jest to load a job, set jsc.parser.decorators in .swcrc.');
  if (runner === 'vitest' && !mentions('tsconfig.json', 'experimentalDecorators')) {
    say('For Vitest to load a job, set compilerOptions.experimentalDecorators in tsconfig.json.');
  }
  const steps = `
Add these lines to your stack:

  import { ScheduledJobs } from 'onetick/cdk';

  new ScheduledJobs(this, 'Jobs', { directory: ${quote(directory)}, notify: { email: ['you@example.com'] } });

Then:

  npx onetick dev --every 2s
  ${runner === 'node' ? 'npx tsx --test test/hello.test.ts' : 'npm test'}
  npx cdk deploy`;
  for (const line of steps.split('\n')) say(line);
}

function mentions(path: string, setting: string): boolean {
  return existsSync(path) && readFileSync(path, 'utf8').includes(setting);
}

// The package as a team gets it: installed into projects outside this checkout.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { beforeAll, describe, expect, test } from 'vitest';
import { start } from '../support/cli';
import { jobFile, ROOT, tempDir, writeFiles } from '../support/project';
import { filesOf } from '../support/snippets';

const LIMIT_MS = 900_000;
const packed = tempDir();
const { ONETICK_TEST_TARBALL: given } = process.env;
const tarball = given ?? join(packed, `onetick-${require('../../package.json').version}.tgz`);

/** With nothing of this checkout's npm run in its environment. */
async function sh(cwd, command) {
  const inherited = Object.keys(process.env).filter((name) => /^(npm_|VITEST|NODE_ENV$)/.test(name));
  const PATH = process.env.PATH.split(':')
    .filter((folder) => !folder.includes('node_modules'))
    .join(':');
  const env = {
    ...Object.fromEntries(inherited.map((name) => [name, undefined])),
    PATH,
    npm_config_prefer_offline: 'true',
    npm_config_audit: 'false',
  };
  const { code, stdout, stderr } = await start('sh', ['-c', command], { cwd, env }).done;
  expect(code, `${command}\n${stdout}\n${stderr}`).toBe(0);
  return stdout + stderr;
}

/** On the day of a release, the newest library may need a CLI or a Node that is not at hand. */
const CDK = Object.fromEntries(
  ['aws-cdk', 'aws-cdk-lib'].map((name) => [name, require(`${name}/package.json`).version]),
);

const PROJECTS = {
  async 'cdk init'(cwd) {
    await sh(
      cwd,
      `"${ROOT}/node_modules/.bin/cdk" --no-notices init app --language typescript --generate-only --project-name shop`,
    );
    await sh(
      cwd,
      `npm pkg set dependencies.aws-cdk-lib=${CDK['aws-cdk-lib']} devDependencies.aws-cdk=${CDK['aws-cdk']}`,
    );
    return { stack: 'lib/shop-stack.ts', test: 'npm test', passed: /PASS.*hello.test.ts|Tests: +2 passed/ };
  },
  async ESM(cwd) {
    const { devDependencies: versions } = require('../../package.json');
    const names = ['aws-cdk', 'aws-cdk-lib', 'constructs', 'tsx', 'typescript', '@types/node'];
    writeFiles(cwd, {
      'package.json': JSON.stringify({
        type: 'module',
        devDependencies: Object.fromEntries(names.map((name) => [name, CDK[name] ?? versions[name]])),
      }),
      'tsconfig.json': JSON.stringify({
        compilerOptions: {
          module: 'nodenext',
          target: 'es2022',
          lib: ['es2022'],
          strict: true,
          noEmit: true,
          skipLibCheck: true,
          types: ['node'],
        },
        exclude: ['cdk.out'],
      }),
      'cdk.json': JSON.stringify({ app: 'npx tsc && npx tsx app.ts' }),
      'app.ts': `import { App, Stack } from 'aws-cdk-lib';\nclass Shop extends Stack {\n  constructor(app: App, id: string) {\n    super(app, id);\n  }\n}\nnew Shop(new App(), 'Shop');\n`,
    });
    return { stack: 'app.ts', test: 'npx tsx --test test/hello.test.ts', passed: /pass 1/ };
  },
  async 'ESM with Vitest and the oldest CDK'(cwd) {
    const made = await PROJECTS.ESM(cwd);
    const [manifest, tsconfig] = ['package.json', 'tsconfig.json'].map((file) =>
      JSON.parse(readFileSync(join(cwd, file), 'utf8')),
    );
    for (const [name, range] of Object.entries(require('../../package.json').peerDependencies))
      manifest.devDependencies[name] = range.slice(1);
    manifest.devDependencies.vitest = require('../../package.json').devDependencies.vitest;
    tsconfig.compilerOptions.experimentalDecorators = true;
    writeFiles(cwd, { 'package.json': JSON.stringify(manifest), 'tsconfig.json': JSON.stringify(tsconfig) });
    return { ...made, test: 'npx vitest run', passed: /1 passed/ };
  },
};

beforeAll(() => given ?? sh(ROOT, `npm pack --ignore-scripts --pack-destination "${packed}"`), LIMIT_MS);

test('publint and attw are clean', async () => {
  expect(await sh(ROOT, `npx publint --strict "${tarball}"`)).toContain('All good');
  expect(await sh(ROOT, `npx attw "${tarball}"`)).toContain('No problems found');
});

/** By kind. An install is slow, so the tutorial goes on in one of these. */
const installed = new Map();

describe.each([
  ['the tarball', tarball, ['cdk init', 'ESM with Vitest and the oldest CDK']],
  ['a git URL', `git+${pathToFileURL(ROOT)}`, ['ESM']],
])('from %s', (_, source, kinds) => {
  test.each(kinds)(
    'into a project of the kind %s: init, a unit test, synth and dev',
    async (kind) => {
      const cwd = tempDir('shop');
      installed.set(kind, cwd);
      const made = await PROJECTS[kind](cwd);
      await sh(cwd, `npm install --engine-strict "${source}"`);

      // The very lines that init prints.
      const [importLine, constructLine] = (await sh(cwd, 'npx onetick init'))
        .split('\n')
        .filter((line) => line.includes('ScheduledJobs'));
      const stack = readFileSync(join(cwd, made.stack), 'utf8').replace(
        /super\(.*\);/,
        (call) => `${call}\n${constructLine}`,
      );
      writeFiles(cwd, { [made.stack]: `${importLine}\n${stack}` });
      expect(await sh(cwd, 'npx onetick init')).toContain('Kept lambdas/hello.ts');

      expect(await sh(cwd, made.test)).toMatch(made.passed);
      expect(await sh(cwd, 'npx cdk --no-notices synth')).toContain('cron(0/5 * * * ? *)');
      expect(await sh(cwd, 'npx onetick dev --every 1s --for 4s')).toMatch(/hello .*succeeded after/);
      expect(
        await sh(
          cwd,
          `node -p "require('onetick'), Object.keys(require.cache).filter((file) => /aws-cdk-lib|esbuild/.test(file))"`,
        ),
      ).toBe('[]\n');
    },
    LIMIT_MS,
  );
});

test(
  'an application that only schedules installs under 100 MB, and is told what the construct needs',
  async () => {
    const cwd = tempDir('web');
    await sh(cwd, `npm init -y && npm install "${tarball}"`);
    expect(Number.parseInt(await sh(cwd, 'du -sm node_modules'), 10)).toBeLessThan(100);
    const script = `for (const part of ['', '/client', '/page', '/testing']) require('onetick' + part);
      try { require('onetick/cdk'); } catch ({ message }) { console.log(message); }`;
    expect(await sh(cwd, `node -e "${script}"`)).toContain('npm install aws-cdk-lib constructs');
    expect(await sh(cwd, 'npx onetick next @daily')).toContain('00:00');
  },
  LIMIT_MS,
);

test(
  'the tutorial works as written, up to the deploy',
  async () => {
    const cwd = installed.get('cdk init');
    writeFiles(cwd, filesOf('docs/tutorial.md'));

    expect(await sh(cwd, 'npx onetick invoke report')).toContain('"orders"');
    expect(await sh(cwd, 'npx onetick dev --fresh --every 2s --for 7s')).toMatch(
      /report .*skipped \(overlap\)/,
    );
    expect(await sh(cwd, 'npm test')).toMatch(/Tests: +3 passed/);
  },
  LIMIT_MS,
);

test(
  `under Yarn's Plug'n'Play, a job runs with a bundled and a shipped package`,
  async () => {
    const cwd = tempDir('yarn');
    const { devDependencies: versions } = require('../../package.json');
    const dependencies = {
      onetick: `file:${tarball}`,
      ms: '^2',
      'aws-cdk-lib': CDK['aws-cdk-lib'],
      constructs: versions.constructs,
      pg: versions.pg,
    };
    const npmRegistryServer = (await sh(cwd, 'npm config get registry 2>/dev/null')).trim();
    writeFiles(cwd, {
      'package.json': JSON.stringify({ name: 'shop', dependencies }),
      'yarn.lock': '',
      '.yarnrc.yml': JSON.stringify({
        npmRegistryServer,
        unsafeHttpWhitelist: [new URL(npmRegistryServer).hostname],
        globalFolder: tempDir('yarn-cache'),
        enableTelemetry: false,
        enableImmutableInstalls: false,
        npmMinimalAgeGate: 0,
      }),
      'cdk.json': '{ "app": "node app.js" }',
      'app.js': `const { App, Stack } = require('aws-cdk-lib');
        new (require('onetick/cdk').ScheduledJobs)(new Stack(new App(), 'Shop'), 'Jobs', { directory: 'lambdas', defaults: { bundling: { nodeModules: ['pg'] } } });`,
      'lambdas/a.ts': `import ms from 'ms'; import { Pool } from 'pg';\n${jobFile('a', {}, `return ms('1s') + typeof Pool`)}`,
    });
    const yarn = `node "${ROOT}/test/libraries/node_modules/@yarnpkg/cli-dist/bin/yarn.js"`;
    expect(await sh(cwd, `${yarn} install && ${yarn} onetick invoke a`)).toContain('"1000function"');
  },
  LIMIT_MS,
);

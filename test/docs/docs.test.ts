import { existsSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { buildSync } from 'esbuild';
import { expect, test } from 'vitest';
import { cli, start } from '../support/cli';
import { project, ROOT } from '../support/project';
import { filesOf, NEEDS_LIBRARY, STRICT, snippetsOf } from '../support/snippets';

const PAGES = [
  'README.md',
  'CHANGELOG.md',
  ...readdirSync(join(ROOT, 'docs'))
    .filter((file) => file.endsWith('.md'))
    .map((file) => `docs/${file}`),
];
const textOf = (page) => readFileSync(join(ROOT, page), 'utf8');

/** What a snippet may take for granted. */
const GLOBALS = `
  declare const stack: import('aws-cdk-lib').Stack;
  declare const jobs: import('onetick/cdk').ScheduledJobs;
  declare const ledger: import('aws-cdk-lib/aws-dynamodb').Table;
  declare const topic: import('aws-cdk-lib/aws-sns').Topic;
  declare const vpc: import('aws-cdk-lib/aws-ec2').Vpc;
  declare function test(name: string, body: () => Promise<void>, timeoutMs: number): void;
  declare const ctx: import('onetick').JobContext;
  declare const client: import('onetick').Queryable;
  declare const documentClient: import('@aws-sdk/lib-dynamodb').DynamoDBDocumentClient;`;

test.each([false, true])(
  'every snippet type-checks against the built package, with experimentalDecorators: %s, and its tests pass',
  async (experimentalDecorators) => {
    const snippets = PAGES.flatMap((page) =>
      snippetsOf(page)
        .filter((code) => !NEEDS_LIBRARY.test(code))
        .map((code, index) => [`docs/${page.replace('docs/', '')}.${index}.ts`, code]),
    );
    const compilerOptions = { ...STRICT, moduleDetection: 'force', experimentalDecorators };
    const cwd = project({
      ...Object.fromEntries(snippets),
      'lambdas/repo-mirror.ts': textOf('lambdas/repo-mirror.ts'),
      'lambdas/booking-reminder.ts': textOf('lambdas/booking-reminder.ts'),
      'lambdas/report.ts': filesOf('docs/tutorial.md')['lambdas/report.ts'],
      'globals.d.ts': GLOBALS,
      'tsconfig.json': JSON.stringify({ compilerOptions }),
    });
    for (const scope of ['@types', '@aws-lambda-powertools'])
      symlinkSync(join(ROOT, 'node_modules', scope), join(cwd, 'node_modules', scope));
    expect(snippets.length).toBeGreaterThan(8);
    expect(await start('node_modules/.bin/tsc', [], { cwd }).done).toMatchObject({ code: 0, stdout: '' });
    expect(
      await start(
        'node_modules/.bin/tsx',
        ['--test', 'docs/testing.md.0.ts', 'docs/scheduled-items.md.2.ts'],
        { cwd },
      ).done,
    ).toMatchObject({ code: 0, stdout: expect.stringContaining('pass 2') });
  },
);

test('every link leads somewhere', () => {
  const anchorsOf = (path) =>
    [...readFileSync(path, 'utf8').matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const broken = PAGES.flatMap((page) =>
    [...textOf(page).matchAll(/\]\(([^)#]*)(?:#([^)]+))?\)/g)].flatMap(([link, file, anchor]) => {
      const path = file ? join(ROOT, dirname(page), file) : join(ROOT, page);
      return existsSync(path) && (!anchor || anchorsOf(path).includes(anchor)) ? [] : `${page}: ${link}`;
    }),
  );
  expect(broken).toEqual([]);
});

test('every command is in the manual', async () => {
  const commands = [...(await cli(['--help'])).stdout.matchAll(/^ {2}(?!help)([a-z][a-z-]+) /gm)].map(
    ([, name]) => name,
  );
  expect(commands).toHaveLength(24);
  expect(
    commands.filter((name) => !new RegExp(`\`(onetick )?${name}\\b`).test(textOf('docs/cli.md'))),
  ).toEqual([]);
});

test('each folder of lib imports only from those above it in the architecture page', () => {
  const order = [
    .../## Layout(.*?)\n## /s.exec(textOf('docs/architecture.md'))[1].matchAll(/^\| `(\w+)`/gm),
  ].map(([, folder]) => folder);
  const faults = order.flatMap((folder, rank) =>
    readdirSync(join(ROOT, 'lib', folder), { recursive: true })
      .filter((file) => /\.m?ts$/.test(file))
      .flatMap((file) =>
        [...textOf(join('lib', folder, file)).matchAll(/^\S.*from '(\.[^']+|aws-cdk-lib)/gm)]
          .map(([, path]) =>
            path === 'aws-cdk-lib' ? 'cdk' : join(folder, dirname(file), path).split('/')[0],
          )
          .filter((imported) => order.indexOf(imported) > rank)
          .map((imported) => `${folder}/${file} imports ${imported}`),
      ),
  );
  expect([order.length, faults]).toEqual([24, []]);
});

test('the files of lib import each other in no circle', () => {
  const importsOf = (file) =>
    [...textOf(file).matchAll(/from '(\.[^']+)'/g)].map(([, path]) => `${join(dirname(file), path)}.ts`);
  const cleared = new Set();
  const visit = (file, trail) => {
    expect(trail, 'a circle').not.toContain(file);
    if (cleared.has(file) || !existsSync(join(ROOT, file))) return;
    for (const next of importsOf(file)) visit(next, [...trail, file]);
    cleared.add(file);
  };
  for (const file of readdirSync(join(ROOT, 'lib'), { recursive: true }))
    if (file.endsWith('.ts')) visit(join('lib', file), []);
  expect(cleared.size).toBeGreaterThan(300);
});

test('an install brings the libraries that the entry points import, and no others', () => {
  const { dependencies, peerDependencies, exports } = JSON.parse(textOf('package.json'));
  const { metafile } = buildSync({
    absWorkingDir: ROOT,
    entryPoints: [
      'bin/onetick.ts',
      ...Object.values(exports).flatMap((entry) => entry.default ?? []),
      ...['probe', 'probe-supervisor', 'builder'].map((script) => `lib/bundle/${script}.ts`),
    ],
    bundle: true,
    platform: 'node',
    packages: 'external',
    outdir: ROOT,
    metafile: true,
    write: false,
    logLevel: 'silent',
  });
  const imported = Object.values(metafile.inputs)
    .flatMap(({ imports }) => imports.filter(({ external }) => external))
    .map(({ path }) => /^(@[^/]+\/)?[^/]+/.exec(path)[0])
    .filter((name) => !/^(node:|\.|onetick$)/.test(name) && !(name in peerDependencies));
  expect(new Set(imported)).toEqual(
    new Set(Object.keys(dependencies).filter((name) => !name.includes('types'))),
  );
});

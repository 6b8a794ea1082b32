import { fileURLToPath } from 'node:url';
import { transform } from 'esbuild';
import { defineConfig } from 'vitest/config';

const source = (path: string): string => fileURLToPath(new URL(path, import.meta.url));

/** These run in virtual time and leave nothing behind. Those about URLs would leave secrets to be masked. */
const VIRTUAL = 'test/{core,schedule,sweeper,wrapper}/!(http|url-items|*.slow).test.ts';

export default defineConfig({
  // Vite's own transformer leaves standard decorators as they are, and Node cannot run them.
  plugins: [
    {
      name: 'decorators',
      enforce: 'pre',
      transform: (code, id) =>
        id.endsWith('.ts') && code.includes('@job(')
          ? transform(code, { loader: 'ts', target: 'node20', sourcemap: true, sourcefile: id })
          : undefined,
    },
  ],
  resolve: {
    alias: {
      'onetick/cdk': source('lib/cdk/index.ts'),
      'onetick/client': source('lib/client/index.ts'),
      'onetick/page': source('lib/page/index.ts'),
      'onetick/testing': source('lib/testing/index.ts'),
      onetick: source('lib/index.ts'),
    },
  },
  test: {
    globalSetup: 'test/support/build.ts',
    // Most tests wait on child processes, and leave the cores idle.
    maxWorkers: 3,
    // A test's commands start Node anew. More at once leave a neighbour's DynamoDB too little CPU to answer in time.
    maxConcurrency: 2,
    projects: [
      {
        extends: true,
        test: {
          name: 'default',
          include: ['test/**/*.test.ts'],
          exclude: ['**/node_modules/**', 'test/system/**', '**/*.slow.test.ts', VIRTUAL],
        },
      },
      // They share processes, so each module is loaded and optimised once.
      { extends: true, test: { name: 'virtual', include: [VIRTUAL], isolate: false } },
      {
        extends: true,
        test: {
          name: 'slow',
          include: ['test/**/*.slow.test.ts'],
          exclude: ['**/node_modules/**', 'test/simulation/**'],
        },
      },
      // CI gives these only the time that other tests leave idle.
      {
        extends: true,
        test: { name: 'soak', include: ['test/simulation/*.slow.test.ts'], testTimeout: 3_600_000 },
      },
      { extends: true, test: { name: 'system', include: ['test/system/*.test.ts'] } },
    ],
    setupFiles: 'test/support/setup.ts',
    // These end a test that hangs. Beside CI's other stages, a sound one may take five times as long as alone.
    testTimeout: 300_000,
    hookTimeout: 300_000,
  },
});

import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { cli, start, startCli } from '../support/cli';
import { jobFile, project } from '../support/project';
import { filesOf } from '../support/snippets';
import { until } from '../support/wait';

const SERVER = `const page = require('onetick/page').createPage({ authorize: () => ({ name: 'viewer' }) });
  const get = async (query) => (await page(new Request('http://localhost/?' + query))).text();
  require('node:http')
    .createServer(async (request, response) => response.end(await get(request.url.slice(2))))
    .listen(0, '127.0.0.1', function () { console.log(String(this.address().port)); });`;

test(`the guide's monorepo runs under dev, and a mounted page follows dev through a restart`, async ({
  onTestFinished,
}) => {
  const cwd = project({
    ...filesOf('docs/monorepo.md'),
    'cdk.json': '{ "app": "npx tsx infra/app.ts" }',
    'packages/db/package.json': '{ "name": "db", "main": "index.ts" }',
    'packages/db/index.ts': 'export const stage = (): unknown => process.env.STAGE;',
    'services/shop/jobs/sync.ts': jobFile('sync', { schedule: '@yearly' }),
    'services/billing/jobs/invoices.ts': `import { stage } from 'db';
      ${jobFile('invoices', { settle: '0s' }, `return stage() + ' ' + ctx.idempotencyKey`)}`,
    'server.cjs': SERVER,
  });
  symlinkSync(join(cwd, 'packages/db'), join(cwd, 'node_modules/db'));
  const server = start(process.execPath, ['server.cjs'], { cwd });
  onTestFinished(() => void server.child.kill());
  const get = async (query) => (await fetch(`http://127.0.0.1:${server.stdout.trim()}/?${query}`)).text();
  const marks = async () => JSON.parse(await get('api=track&job=invoices&spanMs=3600000&cells=100')).cells;
  const startDev = async () => {
    const dev = startCli(['dev', '--no-watch', '--stack', 'Staging-Shop'], { cwd });
    const stop = () => dev.child.kill() && dev.done;
    onTestFinished(stop);
    await until(() => dev.stdout.includes('NEXT TICK'), 60_000);
    await until(async () => /"invoices".*"sync"/.test(await get('api=overview')));
    return stop;
  };

  const stop = await startDev();
  expect((await cli(['run', 'invoices', '--wait'], { cwd })).stdout).toContain(
    '"Staging Staging-Billing/invoices/',
  );
  expect(JSON.parse(await get('api=overview')).flags).toBe('--dev');
  expect(await marks()).toMatchObject([{ kind: 'succeeded' }]);
  await stop();
  expect(await get('api=overview')).toContain('`onetick dev` has stopped');
  await startDev();
  expect(await marks()).toMatchObject([{ kind: 'succeeded' }]);
});

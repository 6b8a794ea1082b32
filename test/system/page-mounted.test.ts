// The manual's own recipes, behind a login, in a browser.
import { createServer } from 'node:http';
import { join } from 'node:path';
import { buildSync, transformSync } from 'esbuild';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { listen } from '../../lib/local/loopback';
import { launchBrowser } from '../support/browser';
import { start } from '../support/cli';
import { deploy, tracedJobs } from '../support/deployment';
import { project, projectWithLibraries, ROOT } from '../support/project';
import { STRICT, snippetsOf } from '../support/snippets';
import { synth } from '../support/synth';
import { freePort, until } from '../support/wait';

const [EXPRESS, NEXT, LAMBDA] = snippetsOf('docs/status-page.md');
const LOGIN = `
  export interface User { email: string; isAdmin: boolean }
  const find = (cookie?: string | null): User | undefined => {
    const [, email] = /user=(\\w+)/.exec(cookie ?? '') ?? [];
    return email ? { email, isAdmin: email === 'ana' } : undefined;
  };
  export const userOf = async (request: Request) => find(request.headers.get('cookie'));
  export function requireLogin(req: any, res: any, next: () => void) { res.locals.user = find(req.headers.cookie); next(); }`;

const aws = await deploy(
  synth(project({ 'lambdas/jobs.ts': tracedJobs({ express: [{}], next: [{}], lambda: [{}] }) })).local,
);
await aws.sweep();
const env = { AWS_ENDPOINT_URL: aws.proxy.url, ONETICK_TABLE: aws.table.name, NEXT_TELEMETRY_DISABLED: '1' };
const browser = await launchBrowser();
afterAll(() => Promise.all([browser.close(), aws.stop()]));

async function serve(cwd, args) {
  const port = await freePort();
  const { child } = start(process.execPath, [...args, port], { cwd, env });
  onTestFinished(() => void child.kill());
  const url = `http://127.0.0.1:${port}/admin/jobs`;
  await until(() => fetch(url).catch(() => undefined));
  return url;
}

const bundle = (cwd) =>
  buildSync({
    entryPoints: [join(cwd, 'main.ts')],
    bundle: true,
    platform: 'node',
    outfile: join(cwd, 'main.js'),
  });

const SERVERS = {
  express() {
    const main = `import { app } from './app'; app.listen(Number(process.argv[2]), '127.0.0.1');`;
    const cwd = projectWithLibraries({ 'app.ts': EXPRESS, 'login.ts': LOGIN, 'main.ts': main });
    bundle(cwd);
    return serve(cwd, ['main.js']);
  },
  async next() {
    // As JavaScript. For TypeScript, Next would run `npm install` here, and that prunes the packages that are linked in.
    const plain = (code) => transformSync(code, { loader: 'ts' }).code;
    const cwd = projectWithLibraries({
      'app/admin/jobs/route.js': plain(NEXT),
      'app/admin/jobs/login.js': plain(LOGIN),
    });
    const next = 'node_modules/next/dist/bin/next';
    const built = await start(process.execPath, [next, 'build', '--webpack'], {
      cwd,
      env: { NEXT_TELEMETRY_DISABLED: '1' },
    }).done;
    expect(built.code, built.stdout + built.stderr).toBe(0);
    return serve(cwd, [next, 'start', '--hostname', '127.0.0.1', '--port']);
  },
  // As a function URL passes a request on.
  lambda() {
    const main = `
      import { createServer } from 'node:http';
      import { handler } from './handler';
      createServer(async ({ url, method, headers: { cookie, ...headers } }, response) => {
        const [rawPath, rawQueryString = ''] = url.split('?');
        const requestContext = { domainName: headers.host, http: { method } };
        const reply = await handler({ rawPath, rawQueryString, headers, cookies: cookie?.split('; '), requestContext });
        response.writeHead(reply.statusCode, reply.headers).end(reply.body);
      }).listen(Number(process.argv[2]), '127.0.0.1');`;
    const cwd = project({ 'handler.ts': LAMBDA, 'login.ts': LOGIN, 'main.ts': main });
    bundle(cwd);
    return serve(cwd, ['main.js']);
  },
};

test.each(Object.keys(SERVERS))(
  '%s: a stranger gets nothing, a viewer no button, and an operator runs the job once',
  async (job) => {
    const url = await SERVERS[job]();
    expect((await fetch(`${url}?api=overview`)).status).toBe(403);
    const pageOf = async (user) => {
      const context = await browser.newContext();
      onTestFinished(() => context.close());
      await context.addCookies([{ name: 'user', value: user, url }]);
      const page = await context.newPage();
      await page.goto(`${url}?job=${job}`);
      await page.waitForSelector('h2');
      return page;
    };
    expect(await (await pageOf('bo')).locator('.action').count()).toBe(0);

    const page = await pageOf('ana');
    await page.click('button:text-is("Run now")');
    await page.dblclick('dialog .confirm');
    await page.waitForSelector('.verdict:has-text("succeeded")');

    // Another site, on which the operator is a visitor.
    const other = await listen(
      createServer((_, response) =>
        response
          .writeHead(200, { 'content-type': 'text/html' })
          .end(`<form method=post action="${url}"><button>`),
      ),
    );
    onTestFinished(other.close);
    await page.goto(other.url);
    await page.click('button');
    await page.waitForSelector(':text("Only the page itself")');
    expect(await aws.history(job)).toMatchObject([{ outcome: 'succeeded', askedBy: 'ana' }]);
  },
);

test('the recipes type-check', async () => {
  const compilerOptions = { ...STRICT, typeRoots: [join(ROOT, 'node_modules/@types')] };
  const files = { 'express-app.ts': EXPRESS, 'route.ts': NEXT, 'handler.ts': LAMBDA, 'login.ts': LOGIN };
  const cwd = projectWithLibraries({ ...files, 'tsconfig.json': JSON.stringify({ compilerOptions }) });
  expect(await start('node_modules/.bin/tsc', [], { cwd }).done).toMatchObject({ code: 0, stdout: '' });
});

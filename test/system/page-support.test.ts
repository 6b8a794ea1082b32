// A support desk at the mounted page: behind an HTTPS proxy, and under the grants as IAM would enforce them.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { createServer as createPlainServer, request } from 'node:http';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { AccountRootPrincipal, Role } from 'aws-cdk-lib/aws-iam';
import { OnetickClient } from 'onetick/client';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { localConfig } from '../../lib/aws/local-config';
import { DAY, HOUR, SECOND } from '../../lib/basics/time';
import { listen } from '../../lib/local/loopback';
import { createPage } from '../../lib/page';
import { accessibilityFaults, launchBrowser } from '../support/browser';
import { deploy } from '../support/deployment';
import { numbers } from '../support/fan-out';
import { policyOf } from '../support/iam';
import { project, tempDir } from '../support/project';
import { synth } from '../support/synth';
import { collect, until } from '../support/wait';

const JOB = `import { existsSync } from 'node:fs'; import { setTimeout } from 'node:timers/promises';
  import { job, NonRetryableError, RetryAfterError } from 'onetick';
  @job({ name: 'remind', retries: 1, fanOut: { concurrency: 2 } })
  export class Remind {
    async each(item, { key, attempt, log, signal }) {
      log.info('sending to ' + key);
      if (item === 'slow') await setTimeout(60_000, undefined, { signal });
      if (item === 'flaky' && attempt === 1) throw new RetryAfterError('the mailer is busy', '1s');
      if (item === 'bad' && !existsSync(process.env.GATES + '/remind.open')) throw new NonRetryableError('no such mailbox');
      return { messageId: 42 };
    }
  }`;
const stack = synth(project({ 'lambdas/remind.ts': JOB }), {}, (jobs, scope) => {
  const role = (id) => new Role(scope, id, { assumedBy: new AccountRootPrincipal() });
  jobs.grantRead(role('Reader'));
  jobs.grantOperate(role('Operator'));
});
const aws = await deploy(stack.local);
await aws.sweep({ compareSchedules: false });
const app = new OnetickClient({ table: aws.table.name, clientConfig: localConfig(aws.cloud.endpoint) });
const policies = { reader: policyOf(stack, /^Reader/), operator: policyOf(stack, /^Operator/) };
const denied = [];
aws.proxy.rules.add((call) => {
  if (policies[call.caller]?.(call) === false)
    return denied.push(`${call.caller}: ${call.action}`) && 'refuse';
});

const pages = Object.fromEntries(
  Object.keys(policies).map((name) => [
    name,
    createPage({
      table: aws.table.name,
      clientConfig: {
        ...localConfig(aws.proxy.url),
        credentials: { accessKeyId: name, secretAccessKey: 'local' },
      },
      authorize: () => ({ name, canOperate: name === 'operator' }),
    }),
  ]),
);
const plain = await listen(
  createPlainServer(async ({ url, method, headers }, response) => {
    const reply = await pages[url.split(/[/?]/)[1]](
      new Request(`http://${headers.host}${url}`, { method, headers }),
    );
    response.writeHead(reply.status, Object.fromEntries(reply.headers)).end(await reply.text());
  }),
);
const pem = join(tempDir(), 'tls.pem');
execFileSync(
  'openssl',
  [
    'req',
    '-x509',
    '-newkey',
    'rsa:2048',
    '-nodes',
    '-subj',
    '/CN=localhost',
    '-keyout',
    pem,
    '-out',
    `${pem}.crt`,
  ],
  { stdio: 'ignore' },
);
const front = await listen(
  createServer(
    { key: readFileSync(pem), cert: readFileSync(`${pem}.crt`) },
    ({ url, method, headers: { host, ...headers } }, response) => {
      const options = {
        method,
        headers: { ...headers, 'x-forwarded-host': host, 'x-forwarded-proto': 'https' },
      };
      request(plain.url + url, options, (reply) =>
        reply.pipe(response.writeHead(reply.statusCode, reply.headers)),
      )
        .on('error', () => response.destroy())
        .end();
    },
  ),
);
const browser = await launchBrowser();
afterAll(async () => {
  await Promise.all([browser.close(), front.close(), plain.close()]);
  await aws.stop();
  expect(denied).toEqual([]);
});

async function open(query, role = 'operator', options = {}) {
  const page = await browser.newPage({
    viewport: { width: 1300, height: 800 },
    ignoreHTTPSErrors: true,
    ...options,
  });
  onTestFinished(() => page.close());
  await page.goto(
    `${front.url.replace('http:', 'https:')}/${role}?${new URLSearchParams({ job: 'remind', ...query })}`,
  );
  await page.waitForSelector('main h2');
  return page;
}
const eventually = (read) => expect.poll(read, { timeout: 30 * SECOND });
const buttons = (page) => page.locator('main .action').allTextContents();
const ask = (page, label) => page.locator(`main .action:text-is("${label}")`).first().click();
const confirm = (page) => page.click('dialog .confirm[aria-disabled="false"]');
const lookUp = async (key) => (await collect(app.schedules('remind', { keys: [key] })))[0];
const shoot = (page, name) =>
  process.env.SHOTS && page.screenshot({ path: join(process.env.SHOTS, `${name}.png`), fullPage: true });
const later = new Date(Date.now() + 400 * DAY);

test('a key shows when it was due and when each attempt really ran, with its result and its log', async () => {
  const at = new Date(Date.now() - 22 * HOUR);
  await app.schedule('remind', { key: 'Bob+x@example.com', group: 'acme', item: 'flaky', at });
  const { runs } = await until(
    async () => (await lookUp('Bob+x@example.com'))?.runs[0]?.result && lookUp('Bob+x@example.com'),
  );
  const page = await open({}, 'reader');
  await page.getByLabel('Look up a key').fill(' Bob+x@example.com ');
  const clock = (time) => new Date(time).toISOString().slice(11, 19);
  await eventually(() => page.textContent('#schedules')).toContain(`${clock(runs[0].startedAt)}: succeeded`);
  await page.click('#schedules a');
  await page.reload();
  expect(await page.textContent('.attempt')).toMatch(
    new RegExp(
      `Due.*${clock(at)}Attempt 1.*the mailer is busyAttempt 2.*${clock(runs[0].startedAt)}.*"messageId": 42`,
      's',
    ),
  );
  await page.waitForSelector('.log:has-text("sending to Bob+x@example.com")');
  expect([await buttons(page), await accessibilityFaults(page)]).toEqual([[], []]);
  await shoot(page, 'key');
});

test(`a lookup that fails shows the error, and not the last customer's row`, async () => {
  const page = await open({ find: 'Bob+x@example.com' });
  await page.waitForSelector('#schedules');
  await page.route(/api=schedules/, (route) => route.fulfill({ status: 502, body: 'Bad gateway' }));
  await page.getByLabel('Look up a key').fill('someone else');
  await page.waitForSelector('main [role=alert]:has-text("502")');
  expect(await page.locator('#schedules').count()).toBe(0);
});

test('of 70 items that failed, one is found and redone once, though the reply is lost', async () => {
  await app.schedule(
    'remind',
    numbers(70).map((n) => ({ key: `guest+${n}@example.com`, group: 'hotel', item: 'bad' })),
  );
  await until(async () => (await app.job('remind')).openItems?.count === 70, 400_000);
  const page = await open({ group: 'hotel' });
  await page.waitForSelector('.mark.failed');
  await page.waitForSelector('#schedules a:has-text("guest+")');
  await page.getByLabel('Filter by key or error').fill('GUEST+69');
  await eventually(() => page.locator('#open-items li').count()).toBe(1);
  await shoot(page, 'job');
  await page.click('#open-items li a');
  await eventually(() => buttons(page)).toEqual(['Redo', 'Dismiss', 'Forget']);

  aws.open('remind');
  await page.route(
    (url) => url.search === '',
    (route) => route.fetch().then(() => route.abort()),
    { times: 1 },
  );
  await ask(page, 'Redo');
  await confirm(page);
  await page.waitForSelector('dialog .error');
  await until(async () => (await lookUp('guest+69@example.com')).runs[0].isRedo);
  await confirm(page);
  await page.waitForSelector('.done p:has-text("That is done")');
  expect((await app.actions('remind')).map(({ detail }) => detail)).toEqual([
    expect.stringMatching(/, guest\+69@example.com$/),
  ]);
  await eventually(() => buttons(page)).toEqual(['Forget']);
  await eventually(() => page.textContent(':focus')).toBe('guest+69@example.com');
  await app.dismiss('remind', { all: true });
}, 600_000);

test('the last of 2,102 keys is unscheduled, unless it has moved since the question', async () => {
  await app.schedule(
    'remind',
    numbers(2101).map((n) => ({ key: `user/${n + 100}`, at: new Date(Date.now() + DAY) })),
  );
  await app.schedule('remind', { key: 'user/42', at: later });
  const page = await open({ key: 'user/42' });
  expect(await page.textContent('#key dl')).toContain(String(later.getUTCFullYear()));
  await ask(page, 'Unschedule');
  await app.schedule('remind', { key: 'user/42', at: new Date(+later + DAY) });
  await confirm(page);
  await page.waitForSelector('dialog .error:has-text("scheduled anew")');
  await page.click('dialog :text("Go back")');
  await page.reload();
  await ask(page, 'Unschedule');
  await confirm(page);
  await page.waitForSelector('#key :text("it was unscheduled")');
  expect(await lookUp('user/42')).toBeUndefined();
});

test('Cancel is for an item that runs, and stops only that one', async () => {
  await app.pause('remind');
  await app.schedule(
    'remind',
    ['one', 'two'].map((key) => ({ key, item: 'slow', at: new Date(Date.now() - HOUR) })),
  );
  await until(async () => (await app.job('remind')).scheduled.lateSince);
  const [job, key] = [await open({}), await open({ key: 'one' })];
  await eventually(() => buttons(key)).toEqual(['Unschedule', 'Forget']);
  expect(await buttons(job)).toEqual(['Resume']);
  await app.resume('remind');
  await eventually(() => buttons(job)).toEqual(['Pause', 'Cancel running items']);
  await ask(key, 'Cancel');
  await confirm(key);
  await key.waitForSelector('.verdict:has-text("cancelled")');
  await until(async () => (await lookUp('two')).runs[0]?.outcome === 'running');
  await app.cancel('remind');
});

test(`a pause does not replace someone else's, 1M is refused, and Back closes the question`, async () => {
  const page = await open({});
  await page.click('.chip:text-is("Zoom in")');
  await ask(page, 'Pause');
  await page.fill('[name=for]', '1M');
  await confirm(page);
  await page.waitForSelector('dialog .error:has-text("minutes or months")');
  await app.pause('remind');
  await page.fill('[name=for]', '10s');
  await confirm(page);
  await page.waitForSelector('dialog .error:has-text("has changed")');
  expect((await app.job('remind')).pause.until).toBeUndefined();
  await page.goBack();
  await page.waitForSelector('dialog', { state: 'detached' });
  await app.resume('remind');
});

test('a key is forgotten from a phone', async () => {
  const page = await open({ key: 'Bob+x@example.com' }, 'operator', {
    viewport: { width: 390, height: 800 },
  });
  await page.waitForSelector('.attempt');
  await shoot(page, 'phone');
  await ask(page, 'Forget');
  await confirm(page);
  await page.waitForSelector('#key :text("no such key")');
  expect(JSON.stringify(await collect(aws.table.scan()))).not.toContain('Bob+x');
});

test('what is forgotten leaves the history that the page has kept', async () => {
  const page = await open({});
  const [, key] = /'(guest.*?)'/.exec(await page.textContent('.runs td:has-text("guest+")'));
  await app.forget('remind', { keys: [key] });
  await eventually(() => page.textContent('.runs')).not.toContain(key);
});

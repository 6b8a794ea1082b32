// What a person meets in a browser when jobs, AWS or the page's own server go wrong.
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { SECOND } from '../../lib/basics/time';
import { tickKey } from '../../lib/core/tick';
import { accessibilityFaults, launchBrowser, startUi } from '../support/browser';
import { cli } from '../support/cli';
import { deploy, minutesAgo, tracedJobs } from '../support/deployment';
import { project } from '../support/project';
import { synth } from '../support/synth';
import { freePort, until } from '../support/wait';

const listing = (count) =>
  `return ctx.fanOut(Array.from({ length: ${count} }, (_, n) => n), { key: String })`;
const jobs = tracedJobs({
  many: [
    { fanOut: { concurrency: 2 } },
    listing(1000),
    `each(n, ctx) { if (n > 100 && n % 300 === 1) throw new Error(['', 'no card', 'no address', 'no stock'][(n - 1) / 300]); if (n % 3 === 0) return ctx.skip('not due'); }`,
  ],
  live: [
    { fanOut: { concurrency: 1 } },
    listing(20),
    `async each(n, ctx) { if (n < 2) throw new Error('an early failure'); await sleep(3000, undefined, { signal: ctx.signal }); }`,
  ],
  upstream: [{}, `ctx.log.warn('careful'); throw new Error('the feed is down')`],
  downstream: [{ after: ['upstream'] }],
  rated: [{ schedule: 'rate(5 minutes)' }, `throw new Error('no')`],
  daily: [{ schedule: '@daily' }],
});
const aws = await deploy(synth(project({ 'lambdas/jobs.ts': jobs })).local);
await aws.sweep();
const env = { AWS_ENDPOINT_URL: aws.proxy.url, ONETICK_TABLE: aws.table.name, ONETICK_OPERATOR: 'bo' };
const port = await freePort();
const start = () => startUi(aws.proxy.url, aws.table.name, '--operate', '--port', port);
let ui = await start();
const browser = await launchBrowser();
afterAll(() => Promise.all([ui.child.kill(), browser.close(), aws.stop()]));
for (const job of ['many', 'upstream', 'rated']) await aws.tick(job, minutesAgo(3));

async function open(query, options = {}) {
  const page = await browser.newPage({ viewport: { width: 1300, height: 800 }, ...options });
  onTestFinished(() => page.close());
  await page.goto(`${ui.url}/?${query}`);
  await page.waitForSelector('main :is(.row, h2)');
  return page;
}
const tickOf = (job, ago = 3) => `of=${job}&tick=${tickKey({ at: minutesAgo(ago) })}`;
const textsOf = (page, selector) => page.locator(selector).allTextContents();
const eventually = (read) => expect.poll(read, { timeout: 30 * SECOND });
const press = (page, label, scope = 'main') =>
  page.locator(scope).getByRole('button', { name: label, exact: true }).click();
function during(rule) {
  aws.proxy.rules.add(rule);
  onTestFinished(() => void aws.proxy.rules.delete(rule));
  return () => aws.proxy.rules.delete(rule);
}

test('a run of 1,000 items shows each error first, in pages, with counts that add up', async () => {
  await until(async () => (await aws.history('many')).length);
  const page = await open(tickOf('many'));
  await eventually(() => textsOf(page, '#details .items .filters:first-child button')).toEqual([
    '1,000 items',
    '3 failed',
    '334 skipped',
    '663 succeeded',
  ]);
  expect((await textsOf(page, '#details .items li')).slice(0, 3).sort()).toEqual([
    '301 failed: Error: no card',
    '601 failed: Error: no address',
    '901 failed: Error: no stock',
  ]);
  await press(page, 'Next', '#details');
  await page.waitForSelector('#details :text("51 to 100 of 1,000")');
});

test('a question is open as soon as it is asked, and outlasts a double click and the end of the one before', async () => {
  const page = await open('job=many');
  await press(page, 'Dismiss 301');
  await page.waitForSelector('dialog[open]');
  const wasOpen = await page.evaluate(async () => {
    // A dialog tells that it has closed only later.
    const before = document.querySelector('dialog');
    const told = new Promise((resolve) => before.addEventListener('close', resolve));
    const asked = new Promise((resolve) =>
      new MutationObserver(resolve).observe(document.body, { childList: true }),
    );
    before.close();
    document.querySelector('[aria-label="Dismiss 901"]').click();
    await asked;
    const { open } = document.querySelector('dialog');
    document
      .querySelector('dialog .confirm')
      .dispatchEvent(new MouseEvent('click', { detail: 2, cancelable: true }));
    await told;
    return open;
  });
  expect(await textsOf(page, 'dialog :is(h2, .confirm)')).toEqual(['Dismiss the item 901?', 'Dismiss']);
  expect(wasOpen).toBe(true);
  await press(page, 'Go back', 'dialog');
  await page.waitForSelector('dialog', { state: 'detached' });
});

test('a held Enter answers no question', async () => {
  const page = await open('job=daily');
  await page.getByRole('button', { name: 'Pause', exact: true }).focus();
  await page.keyboard.down('Enter');
  await page.waitForSelector('dialog .confirm[aria-disabled="false"]');
  await page.keyboard.down('Enter');
  expect(await textsOf(page, 'dialog .confirm')).toEqual(['Pause']);
  await press(page, 'Go back', 'dialog');
  expect((await aws.state('daily')).pause).toBeUndefined();
});

test('open items can be dismissed from the page, after a question, and it shows who did', async () => {
  const page = await open('job=many');
  await press(page, 'Dismiss 301');
  expect(await page.textContent('dialog')).toContain('Dismiss the item 301?');
  await page.keyboard.press('Escape');
  await page.waitForSelector('dialog', { state: 'detached' });
  await press(page, 'Dismiss 601');
  expect(await accessibilityFaults(page)).toEqual([]);
  await page.dblclick('dialog .confirm');
  await eventually(() => textsOf(page, '#open-items li b')).toEqual(['301', '901']);
  await eventually(() => textsOf(page, '#asked td:last-child')).toEqual([
    expect.stringMatching(/^dismiss: .*, 601$/),
  ]);
  await page.waitForSelector('main td:text-is("dismissal")');
});

test('failures show while a fan-out runs, and it can be cancelled there', async () => {
  await aws.tick('live', minutesAgo(3));
  const page = await open(tickOf('live'));
  await eventually(() => textsOf(page, '#details .items li')).toContain('0 failed: Error: an early failure');
  expect(await page.textContent('.verdict')).toContain('fanned out');
  await press(page, 'Cancel this tick', '#details');
  await page.click('dialog .confirm');
  await page.waitForSelector('.verdict:has-text("cancelled")');
});

test('a tick that was skipped behind a failing job names that job, and advises no run', async () => {
  for (const ago of [3, 2, 1]) {
    await aws.tick('downstream', minutesAgo(ago));
    await until(async () => (await aws.state('downstream')).waiting[0]?.pending);
  }
  const page = await open(tickOf('downstream', 2));
  await page.waitForSelector('.verdict:has-text("skipped")');
  expect(await page.textContent('#details dl')).toMatch(
    /In its wayThe job upstream, which it runs after. That is unhealthy now: .*the feed is down/,
  );
  expect([await textsOf(page, '.command'), await textsOf(page, '#details button')]).toEqual([
    [`onetick status upstream --table ${aws.table.name}`],
    [],
  ]);
});

test('a backfill is offered only where it works', async () => {
  const commandsOf = async (job) => {
    const page = await open(tickOf(job));
    await page.waitForSelector('.command');
    return (await textsOf(page, '.command')).filter((command) => command.includes('backfill'));
  };
  expect(await commandsOf('rated')).toEqual([]);
  const [command] = await commandsOf('upstream');
  expect(await cli([...command.split(' ').slice(1), '--dry-run'], { env })).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('1 tick'),
  });
});

test('a paused job shows who paused it and its error, and no next tick', async () => {
  await cli(['pause', 'rated'], { env });
  const row = await (await open('text=rated')).textContent('.row');
  expect([row.includes('Next:'), row]).toEqual([
    false,
    expect.stringMatching(/Error: no.*Paused since .* by bo/),
  ]);
  expect((await cli(['history', 'rated', '--actions'], { env })).stdout).toMatch(/ bo +pause/);
});

test('a tick that was opened while the server was down loads once it is back', async () => {
  const page = await open('text=upstream');
  await page.waitForSelector('.mark.failed');
  ui.child.kill();
  await page.waitForSelector('header [role=alert] p');
  await page.click('.mark.failed');
  await page.waitForSelector('#details :text("The server does not answer.")');
  const [banner, close] = await Promise.all(
    ['header [role=alert]', '.close'].map((each) => page.locator(each).boundingBox()),
  );
  expect([close.y >= banner.y + banner.height, await page.textContent('body')]).toEqual([
    true,
    expect.not.stringContaining('Failed to fetch'),
  ]);
  ui = await start();
  await page.waitForSelector('#details .error:has-text("the feed is down")');
});

test.each([
  ['expire', 'No valid AWS credentials'],
  ['throttle', 'The request to AWS failed'],
])('when AWS answers with "%s", the page says so, keeps its data and recovers', async (fault, words) => {
  const page = await open('');
  const end = during(({ caller }) => caller === 'ui' && fault);
  const banner = page.locator(`header [role=alert] p:has-text("${words}")`);
  await banner.waitFor();
  expect(await page.locator('.row').count()).toBe(6);
  end();
  await banner.waitFor({ state: 'detached' });
});

test('log lines that come late appear, each with its level', async () => {
  const end = during(({ action }) => action === 'FilterLogEvents' && 'empty');
  const page = await open(tickOf('upstream'));
  await page.waitForSelector('#details :text("No lines yet.")');
  end();
  await page.waitForSelector('.log .level-warn:has-text("WARN careful")');
  expect(await textsOf(page, '.log .level-error b')).toContain('ERROR ');
});

test(`the way back from a daily job keeps the list's span, and Enter keeps the focus`, async () => {
  const page = await open('span=6h');
  await page.press('a.name:text-is("daily")', 'Enter');
  await eventually(() => page.inputValue('select')).toBe('30d');
  await eventually(() => page.evaluate(() => document.activeElement.outerHTML)).toMatch(/^<h2.*>daily</);
  await page.click('nav a:text-is("Jobs")');
  await eventually(() => page.inputValue('select')).toBe('6h');
});

test('one lock is one lock, and a phone can read it', async () => {
  await cli(['exec', '/only', 'true'], { env });
  const page = await open('view=locks', { viewport: { width: 390, height: 800 } });
  await page.waitForSelector('.chip:text-is("1 lock")');
  expect((await page.locator('#locks td').first().boundingBox()).width).toBeGreaterThan(300);
});

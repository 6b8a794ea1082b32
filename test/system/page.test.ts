import { once } from 'node:events';
import { request } from 'node:http';
import { afterAll, expect, test } from 'vitest';
import { tickKey } from '../../lib/core/tick';
import { launchBrowser, startUi } from '../support/browser';
import { cli } from '../support/cli';
import { deploy, tracedJobs } from '../support/deployment';
import { project } from '../support/project';
import { synth } from '../support/synth';
import { until } from '../support/wait';

const MARKUP = '<img src=x onerror=document.title=1>';
const jobs = tracedJobs({
  slow: [{}, 'await gate()'],
  queued: [{ overlap: 'reschedule' }, 'await gate()'],
  failing: [{ description: MARKUP }, `console.log('said ${MARKUP}'); throw new Error('${MARKUP}')`],
});
const aws = await deploy(synth(project({ 'lambdas/jobs.ts': jobs })).local);
await aws.sweep();
const env = { AWS_ENDPOINT_URL: aws.proxy.url, ONETICK_TABLE: aws.table.name };
const { child, url } = await startUi(aws.proxy.url, aws.table.name);
const browser = await launchBrowser();
afterAll(() => Promise.all([child.kill(), browser.close(), aws.stop()]));

test('the page shows runs, skips and waits as they happen, with details on a click', async () => {
  const page = await browser.newPage();
  const [requests, errors] = [[], []];
  page.on('request', (sent) => requests.push(sent.url()));
  page.on('pageerror', (error) => errors.push(error)).on('console', (message) => errors.push(message.text()));
  await page.goto(`${url}/?span=2m`);
  await page.waitForSelector('a.name');
  expect(await page.locator('a.name').allTextContents()).toEqual(['failing', 'queued', 'slow']);

  const first = Date.now() - 10_000;
  for (const job of ['slow', 'queued']) {
    void aws.tick(job, first, 'rate');
    await until(() => aws.trace(job).length);
    await aws.tick(job, first + 5000, 'rate');
  }
  await aws.tick('failing', first, 'rate');
  await cli(['exec', MARKUP, 'true'], { env });
  await page.waitForSelector('.mark.waiting');

  await page.click('.mark.skipped');
  await page.waitForSelector('.verdict:has-text("skipped (overlap)")');
  expect(await page.getAttribute('.mark.running.blocker', 'data-tick')).toBe(tickKey({ at: first }));

  aws.open('queued');
  await page.waitForSelector('.mark.waiting', { state: 'detached' });
  await page.press('.mark.failed', 'Enter');
  expect(await page.textContent('#details .error')).toContain(`Error: ${MARKUP}`);
  expect(await page.textContent('#details .log')).toContain(`said ${MARKUP}`);
  await page.click('a.name:text-is("failing")');
  expect(await page.textContent('main h2 + p')).toBe(MARKUP);
  expect(await page.locator('img').count()).toBe(0);
  await page.click('a.chip:text-is("Locks")');
  await page.waitForSelector('#locks td');
  expect(await page.locator('#locks td').allTextContents()).toContain(MARKUP);
  expect([await page.locator('img').count(), await page.title(), errors]).toEqual([0, 'onetick', []]);
  expect(requests.filter((sent) => !sent.startsWith(url))).toEqual([]);
});

test('the same data is served as JSON', async () => {
  const timeline = await (await fetch(`${url}/timeline.json?span=1h`)).json();
  expect(timeline.jobs.map(({ job }) => job)).toEqual(['failing', 'queued', 'slow']);
  expect((await fetch(`${url}/timeline.json?span=soon`)).status).toBe(400);
});

test('it is read-only, and answers only to a loopback name', async () => {
  const statusOf = async (options) =>
    (await once(request(`${url}/timeline.json`, options).end(), 'response'))[0].resume().statusCode;
  expect([
    await statusOf({ method: 'POST' }),
    await statusOf({ headers: { host: 'localhost.example' } }),
    await statusOf({ headers: { host: 'localhost:1' } }),
  ]).toEqual([403, 403, 200]);
  expect(
    new Set(aws.proxy.calls.filter(({ caller }) => caller === 'ui').map(({ action }) => action)),
  ).toEqual(new Set(['GetItem', 'BatchGetItem', 'Query', 'FilterLogEvents']));
});

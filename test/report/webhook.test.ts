import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { afterAll, expect, test } from 'vitest';
import { listen } from '../../lib/local/loopback';
import { composeMessage } from '../../lib/report/alert-text';
import { postToWebhook } from '../../lib/report/webhook';

const bodies = [];
const server = await listen(
  createServer(async (request, response) => {
    bodies.push(await json(request));
    response.writeHead(request.url.includes('revoked') ? 404 : 200).end();
  }),
);
afterAll(server.close);
const url = `${server.url}/services/SECRET`;
const message = { subject: 'subject', text: 'text' };

test(`a job's text stays text`, async () => {
  const detail = '<!channel> @here <https://example.com|x> &\nNext: rm -rf \u001b[2J';
  const alert = { job: 'a', type: 'unhealthy', at: 0, since: 0, fault: { kind: 'failed', at: 0, detail } };
  await postToWebhook(url, composeMessage([alert], { namespace: 'n'.repeat(200), flags: '--dev' }));
  const { text, mrkdwn } = bodies.at(-1);
  expect(text).toContain(
    '&lt;!channel&gt; @\u200bhere &lt;https://example.com|x&gt; &amp;\\nNext: rm -rf \\u001b[2J\n',
  );
  expect([text.split('\n')[0].length, mrkdwn]).toEqual([99, false]);
});

test.each([` ${url}\r\n`, JSON.stringify({ url })])('the secret may be saved as %j', async (secret) => {
  bodies.length = 0;
  await postToWebhook(secret, message);
  expect(bodies).toMatchObject([{ text: 'subject\n\ntext' }]);
});

test.each([
  [`${url}/revoked`, 'answered 404'],
  ['hooks/SECRET', 'is not a URL'],
  ['http://127.0.0.1:1/SECRET', 'fetch failed'],
])('the error for %s does not give the secret away', async (secret, words) => {
  const error = await postToWebhook(secret, message).catch((thrown) => thrown);
  expect([error.message.includes(words), error.message.includes('SECRET')]).toEqual([true, false]);
});

import { createServer, type IncomingMessage } from 'node:http';
import { parseDuration, within } from '../basics/duration';
import { InputError, messageOf } from '../basics/errors';
import { readInput } from '../basics/input';
import { redactJson } from '../basics/redact';
import { DAY, SECOND } from '../basics/time';
import { buildScript } from '../bundle/own-code';
import type { OnetickClient } from '../client/client';
import { explain } from '../client/faults';
import { hasLoopbackHost, type Listening, listen } from '../local/loopback';
import { createApi, type Replies } from './api';
import { readTimeline } from './timeline';

type Reply = [status: number, type: string, body: string];

const HEADERS = {
  'content-security-policy': `default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; frame-ancestors 'none'`,
  'x-content-type-options': 'nosniff',
  'cache-control': 'no-store',
};

const HTML = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>onetick</title>
<link rel="icon" href="data:,">
<link rel="stylesheet" href="page.css">
<script defer src="page.js"></script>
<body></body>
</html>`;

/** The read-only status page, on loopback. `flags` point the commands that it shows at the deployment. */
export async function servePage(client: OnetickClient, port: number, flags: string): Promise<Listening> {
  const api = createApi(client, flags);
  const files = new Map<string, Reply>([
    ['/', [200, 'text/html', HTML]],
    ['/page.js', [200, 'text/javascript', buildScript('page/browser/main.tsx', 'browser')]],
    ['/page.css', [200, 'text/css', buildScript('page/browser/page.css', 'browser')]],
  ]);

  async function answer(request: IncomingMessage): Promise<Reply> {
    if (!hasLoopbackHost(request)) return [403, 'text/plain', 'This page is served only to localhost.'];
    if (request.method !== 'GET' && request.method !== 'HEAD')
      return [405, 'text/plain', 'This page is read-only.'];
    const { pathname, searchParams } = new URL(request.url ?? '/', 'http://localhost');
    const name = pathname.replace('/api/', '') as keyof Replies;
    if (Object.hasOwn(api, name))
      return [200, 'application/json', toJson(await api[name](Object.fromEntries(searchParams)))];
    if (pathname !== '/timeline.json') return files.get(pathname) ?? [404, 'text/plain', 'Not found.'];
    const spanMs = readInput('span', searchParams.get('span') ?? '1h', (span) =>
      within(parseDuration(span), SECOND, 31 * DAY),
    );
    return [200, 'application/json', toJson(await readTimeline(client, spanMs))];
  }

  const server = createServer(async (request, response) => {
    const [status, type, body] = await answer(request).catch((error): Reply => {
      const { kind, message } = explain(error);
      return [kind === 'input' ? 400 : kind === 'bug' ? 500 : 502, 'text/plain', message];
    });
    response.writeHead(status, { ...HEADERS, 'content-type': `${type}; charset=utf-8` }).end(body);
  });
  return listen(server, port).catch((cause) => {
    throw new InputError(`Cannot serve the status page: ${messageOf(cause)}. Choose another --port.`, {
      cause,
    });
  });
}

function toJson(value: unknown): string {
  return redactJson(JSON.stringify(value));
}

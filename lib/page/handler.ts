// The page's HTTP. All is asked for in the query string, so it works at any path, behind any router.
// The build puts its script and styles into a module, so an app's bundler needs no other files.

import { attempt } from '../basics/errors';
import { readInput } from '../basics/input';
import { redact, redactJson } from '../basics/redact';
import { DAY, parseDuration, SECOND, within } from '../basics/time';
import type { OnetickClient } from '../client/client';
import { explain } from '../client/faults';
import { ACTION_HEADER } from './action';
import { createApi, type Replies, type Viewer } from './api';
import { SCRIPT, STYLE } from './assets.generated';
import { perform } from './perform';
import { readTimeline } from './timeline';

export type Handler = (request: Request, viewer: Viewer) => Promise<Response>;

const HEADERS = {
  'content-security-policy': `default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'`,
  'x-content-type-options': 'nosniff',
  'referrer-policy': 'same-origin',
  'cache-control': 'no-store',
};

const HTML = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>onetick</title>
<link rel="icon" href="data:,">
<link rel="stylesheet" href="?file=style">
<script defer src="?file=script"></script>
<body></body>
</html>`;

export function respond(status: number, type: string, body: string): Response {
  return new Response(body, { status, headers: { ...HEADERS, 'content-type': `${type}; charset=utf-8` } });
}

const json = (value: unknown, status = 200, unmasked?: string): Response =>
  respond(status, 'application/json', redactJson(JSON.stringify(value), unmasked));

/** `flags` point the commands that the page shows at the deployment. */
export function handlerFor(client: OnetickClient, flags?: string): Handler {
  const api = createApi(client, flags);

  async function answer(request: Request, viewer: Viewer): Promise<Response> {
    if (request.method === 'POST') return act(client, request, viewer);
    if (request.method !== 'GET' && request.method !== 'HEAD')
      return json({ error: 'Use GET or POST.' }, 405);
    const { pathname, searchParams } = new URL(request.url);
    const { api: name, file, ...query } = Object.fromEntries(searchParams);
    if (file === 'script') return respond(200, 'text/javascript', SCRIPT);
    if (file === 'style') return respond(200, 'text/css', STYLE);
    if (name === 'timeline' || pathname.endsWith('/timeline.json')) {
      const spanMs = readInput('span', query.span ?? '1h', (span) =>
        within(parseDuration(span), SECOND, 31 * DAY),
      );
      return json(await readTimeline(client, spanMs, query.from), 200, 'result');
    }
    if (name === undefined) return respond(200, 'text/html', HTML);
    if (!Object.hasOwn(api, name)) return json({ error: 'Not found. Reload the page.' }, 404);
    return json(await api[name as keyof Replies](query, viewer));
  }

  return (request, viewer) => answer(request, viewer).catch(respondToFault);
}

async function act(client: OnetickClient, request: Request, { name, canOperate }: Viewer): Promise<Response> {
  const action = request.headers.get(ACTION_HEADER);
  if (!canOperate) return json({ error: 'You may look, but not operate.' }, 403);
  if (action === null || !isSameOrigin(request))
    return json({ error: 'Only the page itself may ask for that.' }, 403);
  const given = attempt(() => JSON.parse(decodeURIComponent(action)));
  return json(await perform(client, given, name));
}

/** Another site cannot set the action's header, unless the app has loose CORS rules. Over plain HTTP, a browser sends only Origin. */
function isSameOrigin({ headers, url }: Request): boolean {
  const [site, origin] = [headers.get('sec-fetch-site'), headers.get('origin')];
  if (site !== null) return site === 'same-origin';
  const hosts = [headers.get('x-forwarded-host'), headers.get('host'), new URL(url).host];
  return origin === null || hosts.includes(attempt(() => new URL(origin).host) ?? '');
}

function respondToFault(error: unknown): Response {
  const { kind, message } = explain(error);
  if (kind !== 'bug') return json({ error: message }, kind === 'input' ? 400 : 502);
  console.error(`onetick: ${redact(message)}`);
  return json({ error: `This is a bug in onetick. The server's log has the details.` }, 500);
}

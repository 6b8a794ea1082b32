import { createServer } from 'node:http';
import { InputError, messageOf } from '../basics/errors';
import type { OnetickClient } from '../client/client';
import { hasLoopbackHost, type Listening, listen } from '../local/loopback';
import type { Viewer } from './api';
import { handlerFor, respond } from './handler';

/** The page on loopback, for whoever is at this machine. `flags` point the commands that it shows at the deployment. */
export function servePage(
  client: OnetickClient,
  port: number,
  flags: string,
  viewer: Viewer,
): Promise<Listening> {
  const handle = handlerFor(client, flags);
  const server = createServer(async (incoming, outgoing) => {
    const { method, url, headers } = incoming;
    const answer = async (): Promise<Response> => {
      if (!hasLoopbackHost(incoming))
        return respond(403, 'text/plain', 'This page is served only to localhost.');
      const init = { method, headers: headers as Record<string, string> };
      return handle(new Request(`http://${headers.host}${url}`, init), viewer);
    };
    const response = await answer().catch(() =>
      respond(400, 'text/plain', 'That is not a request for this page.'),
    );
    outgoing.writeHead(response.status, Object.fromEntries(response.headers)).end(await response.text());
  });
  return listen(server, port).catch((cause) => {
    throw new InputError(`Cannot serve the status page: ${messageOf(cause)}. Choose another --port.`, {
      cause,
    });
  });
}

import { createServer, request as httpRequest } from 'node:http';
import { listen } from '../../lib/local/loopback';

/**
 * Stands between AWS clients and a local endpoint. It records every call, and asks each rule about it.
 * A rule may take its time, and may answer `refuse`, `throttle`, `deny`, `expire`, `empty`, `drop-reply`, or a `{ body }` of its own.
 */
export async function startProxy(upstream: string) {
  const proxy = { calls: [], rules: new Set(), clockOffsetMs: 0 };
  const server = createServer(async (request, response) => {
    const body = await request.toArray().then(Buffer.concat, () => undefined);
    if (!body) return;
    const [, caller, service] =
      /Credential=([^/]+)\/\d+\/[^/]+\/([^/]+)/.exec(request.headers.authorization ?? '') ?? [];
    const text = body.toString();
    const action =
      request.headers['x-amz-target']?.split('.')[1] ??
      /Action=(\w+)/.exec(text)?.[1] ??
      (service === 'scheduler'
        ? request.url.startsWith('/schedules?')
          ? 'ListSchedules'
          : 'GetSchedule'
        : undefined) ??
      (request.url.includes('account-settings') ? 'GetAccountSettings' : 'InvokeFunction');
    const call = {
      caller,
      service,
      action,
      text,
      url: request.url,
      startMs: performance.now(),
      endMs: undefined,
      rows: undefined,
    };
    proxy.calls.push(call);

    let fault: string | { body: string } | undefined;
    for (const rule of [...proxy.rules]) fault ??= (await rule(call)) || undefined;
    if (fault === 'refuse') return request.socket.destroy();
    if (fault?.body) return response.end(fault.body);
    if (fault === 'empty') return response.end('{}');
    const error = {
      throttle: 'ThrottlingException',
      deny: 'AccessDeniedException',
      expire: 'ExpiredTokenException',
    }[fault];
    if (error)
      return response.writeHead(400).end(JSON.stringify({ __type: error, message: 'from the proxy' }));

    const forward = httpRequest(
      upstream + request.url,
      { method: request.method, headers: request.headers },
      (reply) => {
        call.endMs = performance.now();
        if (action === 'Query')
          reply.on('data', (chunk) => {
            call.rows ??= /"Count":(\d+)/.exec(chunk)?.[1];
          });
        if (fault === 'drop-reply') return reply.resume() && request.socket.destroy();
        const date = new Date(Date.parse(reply.headers.date) + proxy.clockOffsetMs).toUTCString();
        reply.pipe(response.writeHead(reply.statusCode, { ...reply.headers, date }));
      },
    );
    forward.on('error', () => request.socket.destroy()).end(body);
  });
  return Object.assign(proxy, await listen(server));
}

import { request as requestHttp } from 'node:http';
import { request as requestHttps } from 'node:https';
import { monotonicMs } from '../../basics/clock';
import { summariseError } from '../../basics/error-text';
import { InputError } from '../../basics/errors';
import { failed } from '../../core/retry';
import type { Result } from '../../core/run-state';
import type { Assignment, Executor, WorkEnd } from '../executor';
import { briefingFor } from '../launch/briefing';
import { mayBeAtWork, type Reply, resultOf } from './reply';
import { type HttpRequest, type HttpTarget, localTarget, requestOf, type Sources, withItem } from './request';

/** Enough to reach the words of an error page, behind its styles. */
const MAX_BODY_BYTES = 256 * 1024;
/** NAT gateways and load balancers drop a connection that is silent for a few minutes. */
const KEEP_ALIVE_MS = 30_000;

/** `onConnect`: from then on the endpoint may be at work. */
type Send = (request: HttpRequest, signal: AbortSignal, onConnect: () => void) => Promise<Reply>;

export interface HttpOptions {
  send: Send;
  env: Sources['env'];
  /** Under `dev`, which must not call a deployed app. */
  isLocal?: boolean;
}

/** Sends one request for each attempt. It runs none of the user's code, so it needs no process of its own. */
export function httpExecutor(target: HttpTarget, options: HttpOptions): Executor {
  return {
    prepare() {},
    start(assignment) {
      const aborted = new AbortController();
      const end: WorkEnd = { killed: [], survivors: [] };
      const quiet = call(target, assignment, options, aborted.signal, end).then((result) => {
        end.result = result;
      });
      return { finished: quiet.then(() => 0), quiet, stop: () => aborted.abort(), end: async () => end };
    },
  };
}

async function call(
  given: HttpTarget,
  assignment: Assignment,
  { send, env, isLocal }: HttpOptions,
  signal: AbortSignal,
  end: WorkEnd,
): Promise<Result> {
  const sources = { secrets: assignment.secrets, env };
  let host = '';
  try {
    const target = isLocal ? localTarget(given, sources) : given;
    if (!target)
      return { kind: 'declined', note: 'its URL is not called from this machine. Give it a localUrl' };
    const own = requestOf(target, briefingFor(assignment), sources);
    const request = assignment.entry === undefined ? own : withItem(own, assignment, assignment.entry);
    ({ host } = request.url);
    const reply = await send(request, signal, () => {
      end.mayBeRunning = true;
    });
    end.mayBeRunning = mayBeAtWork(reply, assignment.isRepeat) || undefined;
    return resultOf(reply, request.url);
  } catch (error) {
    if (error instanceof InputError) return failed('failed', error.message, false);
    const what = end.mayBeRunning ? `The connection to ${host} broke` : `Could not connect to ${host}`;
    return failed('failed', `${what}: ${summariseError(error, 250)}`);
  }
}

/** Not `fetch`, which gives up after five minutes, and does not tell whether it had connected. */
export const send: Send = ({ url, method, headers, body }, signal, onConnect) =>
  new Promise((resolve, reject) => {
    const isTls = url.protocol === 'https:';
    // A connection of its own, since one that was kept may have died while the sandbox was frozen.
    const request = (isTls ? requestHttps : requestHttp)(url, { method, headers, signal, agent: false });
    let connectedMs = 0;
    request.on('error', reject);
    request.on('socket', (socket) => {
      socket.setKeepAlive(true, KEEP_ALIVE_MS).once(isTls ? 'secureConnect' : 'connect', () => {
        connectedMs = monotonicMs();
        onConnect();
      });
    });
    request.on('response', (response) => {
      const waitedMs = monotonicMs() - connectedMs;
      let kept = Buffer.alloc(0);
      // An endpoint that streams is at work until its reply ends.
      response.on('data', (chunk: Buffer) => {
        if (kept.length < MAX_BODY_BYTES) kept = Buffer.concat([kept, chunk]).subarray(0, MAX_BODY_BYTES);
      });
      response.on('error', reject);
      response.on('end', () =>
        resolve({ status: response.statusCode ?? 0, headers: response.headers, body: kept, waitedMs }),
      );
    });
    if (body !== undefined) request.setHeader('content-length', Buffer.byteLength(body));
    request.end(body);
  });

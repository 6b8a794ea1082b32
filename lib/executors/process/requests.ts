import { subscribe } from 'node:diagnostics_channel';
import type { Agent, ClientRequest, IncomingMessage } from 'node:http';
import type { ClientHttp2Stream } from 'node:http2';
import { Socket } from 'node:net';
import { closeIdleSockets } from '../../basics/agents';
import { monotonicMs } from '../../basics/clock';
import { PATIENCE_MS, type Pending } from './protocol';
import { TransactionWatch } from './transactions';

const MAX_AGENTS = 1000;

interface HttpRequest {
  socket?: Socket;
  /** Set once the reply's headers are in. */
  reply?: { isStream: boolean; isComplete(): boolean };
}

interface Connection {
  /** When it was last written to, and how much it had read by then. */
  atMs: number;
  bytesRead: number;
  /** When it was first written to. */
  readonly sinceMs: number;
  readonly transaction: TransactionWatch;
  /** Runs code as part of the call that last wrote to it. */
  asWriter?(work: () => boolean): boolean;
}

/** Keeps track of the requests that job code has under way, by HTTP or by any other protocol. */
export class Requests {
  private readonly http = new Map<object, HttpRequest>();
  private readonly httpSockets = new WeakSet<Socket>();
  private readonly sockets = new Map<Socket, Connection>();
  private readonly agents = new Set<Agent>();
  private readonly fetchSockets = new WeakSet<Socket>();
  private readonly abandoned: TransactionWatch[] = [];
  private pruneAt = 1000;

  /** `caller` gives a way to run code later as part of the current call. */
  constructor(caller: () => Connection['asWriter']) {
    this.watchFetch();
    this.watchHttp();
    const noteWrite = (socket: Socket, data: unknown): void => {
      if (this.sockets.size >= this.pruneAt) this.prune();
      const connection = this.sockets.get(socket) ?? this.watchSocket(socket);
      if (connection.transaction.isAbandonedBy(data)) this.abandoned.push(connection.transaction);
      Object.assign(connection, { atMs: monotonicMs(), bytesRead: socket.bytesRead, asWriter: caller() });
    };
    const { write } = Socket.prototype;
    Socket.prototype.write = function (this: Socket, ...args: unknown[]): boolean {
      if (!('fd' in this)) noteWrite(this, args[0]);
      return Reflect.apply(write, this, args);
    };
  }

  /** True if a connection is open, whether or not it is in use. */
  get hasConnection(): boolean {
    this.prune();
    return this.sockets.size > 0;
  }

  get httpCount(): number {
    return [...this.sockets.keys()].filter((socket) => !socket.destroyed && this.httpSockets.has(socket))
      .length;
  }

  /** True if, since then, a connection was opened while an older one to that server lay unused. A pool never got that one back. */
  hasLeaked(sinceMs: number): boolean {
    const open = this.others();
    const unused = new Set(open.flatMap(([{ remotePort }, { atMs }]) => (atMs < sinceMs ? remotePort : [])));
    return open.some(
      ([{ remotePort }, connection]) => connection.sinceMs >= sinceMs && unused.has(remotePort),
    );
  }

  /** Each keeps its last state when its connection closes, so it can be asked again after `close()`. */
  openTransactions(): TransactionWatch[] {
    const open = this.others().flatMap(([, { transaction }]) => (transaction.isOpen ? transaction : []));
    return [...open, ...this.abandoned];
  }

  /** Idle HTTP connections go stale while a sandbox is frozen, and each would cost the next run an attempt. */
  dropIdleConnections(): boolean {
    const ofFetch = [...this.sockets.keys()].filter((socket) => this.fetchSockets.has(socket));
    const hadAny = this.agents.size + ofFetch.length > 0;
    for (const socket of ofFetch) socket.destroy();
    for (const agent of this.agents) closeIdleSockets(agent);
    this.agents.clear();
    return hadAny;
  }

  pending(): Pending[] {
    this.prune();
    const http = [...this.http.values()].map(
      ({ socket, reply }) => [socket, kindOfHttp(socket, reply)] as const,
    );
    const others = [...this.sockets].map(([socket, { atMs, bytesRead }]) => {
      if (this.httpSockets.has(socket) || socket.bytesRead > bytesRead || !isAwaitedByNode(socket))
        return [socket] as const;
      if (monotonicMs() - atMs < PATIENCE_MS || socket.writableLength > 0) return [socket, 'work'] as const;
      // One that has never had a reply, such as a log shipper's, expects none.
      return [socket, bytesRead > 0 ? 'maybe' : undefined] as const;
    });
    return [...http, ...others].flatMap(([socket, kind]) => {
      const to = socket?.remotePort ? ` to ${socket.remoteAddress}:${socket.remotePort}` : '';
      return kind ? { what: `a request${to}`, kind } : [];
    });
  }

  /** The open connections that are not for HTTP. */
  private others(): [Socket, Connection][] {
    return [...this.sockets].filter(([socket]) => !socket.destroyed && !this.httpSockets.has(socket));
  }

  /** A reply belongs to the call that asked for it, though a pool's connection was made by an earlier one. */
  private watchSocket(socket: Socket): Connection {
    const connection: Connection = {
      atMs: 0,
      bytesRead: 0,
      sinceMs: monotonicMs(),
      transaction: new TransactionWatch(),
    };
    this.sockets.set(socket, connection);
    if (this.httpSockets.has(socket)) return connection;
    const { push } = socket;
    // A `data` listener would start the flow for a client that reads at its own pace.
    socket.push = (chunk, encoding): boolean => {
      if (Buffer.isBuffer(chunk)) connection.transaction.read(chunk);
      const deliver = (): boolean => push.call(socket, chunk, encoding);
      return connection.asWriter?.(deliver) ?? deliver();
    };
    return connection;
  }

  private watchFetch(): void {
    type Message = { request: object; socket: Socket; response: { headers: Buffer[] } };
    const on = (event: string, listener: (message: Message) => unknown): void =>
      subscribe(`undici:${event}`, (message) => void listener(message as Message));
    on('request:create', ({ request }) => this.http.set(request, {}));
    on('client:sendHeaders', ({ request, socket }) => {
      this.fetchSockets.add(socket);
      this.noteSocket(request, socket);
    });
    on('request:headers', ({ request, response }) =>
      this.noteReply(request, String(response.headers), () => false),
    );
    for (const end of ['trailers', 'error']) on(`request:${end}`, ({ request }) => this.http.delete(request));
  }

  private watchHttp(): void {
    subscribe('http.client.request.start', (message) => {
      const { request } = message as { request: ClientRequest & { agent?: Agent } };
      if (request.agent?.freeSockets && this.agents.size < MAX_AGENTS) this.agents.add(request.agent);
      if (request.destroyed) return;
      this.http.set(request, {});
      if (request.socket) this.noteSocket(request, request.socket);
      request.once('close', () => this.http.delete(request));
    });
    subscribe('http.client.response.finish', (message) => {
      const { request, response } = message as { request: ClientRequest; response: IncomingMessage };
      if (request.socket) this.noteSocket(request, request.socket);
      this.noteReply(request, response.headers['content-type'] ?? '', () => response.complete);
    });
    subscribe('http2.client.stream.created', (message) => {
      const { stream } = message as { stream: ClientHttp2Stream };
      this.http.set(stream, {});
      // gRPC keeps some streams open for good.
      stream.once('response', () => this.noteReply(stream, 'text/event-stream', () => false));
      stream.once('close', () => this.http.delete(stream));
    });
  }

  private noteSocket(request: object, socket: Socket): void {
    this.httpSockets.add(socket);
    Object.assign(this.http.get(request) ?? {}, { socket });
  }

  private noteReply(request: object, headers: string, isComplete: () => boolean): void {
    const reply = { isStream: /text\/event-stream/i.test(headers), isComplete };
    Object.assign(this.http.get(request) ?? {}, { reply });
  }

  private prune(): void {
    for (const socket of this.sockets.keys()) if (socket.destroyed) this.sockets.delete(socket);
    for (const [request, { socket }] of this.http) if (socket?.destroyed) this.http.delete(request);
    this.pruneAt = 1000 + 2 * this.sockets.size;
  }
}

function kindOfHttp(socket: Socket | undefined, reply: HttpRequest['reply']): Pending['kind'] | undefined {
  if (socket && !isAwaitedByNode(socket)) return undefined;
  if (!reply) return 'work';
  // A body that nobody reads piles up in its socket.
  if (reply.isComplete() || (socket?.readableLength ?? 0) > 0) return undefined;
  return reply.isStream ? 'soon' : 'work';
}

/** False for a socket that was given `unref`. */
function isAwaitedByNode(socket: Socket): boolean {
  type Handle = { hasRef?(): boolean; _parent?: Handle };
  const handle = (socket as { _handle?: Handle })._handle;
  return (handle?._parent ?? handle)?.hasRef?.() ?? true;
}

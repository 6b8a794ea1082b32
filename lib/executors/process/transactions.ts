import type { Socket } from 'node:net';

export const OPEN_TRANSACTION =
  'It returned with a PostgreSQL transaction open, so that was rolled back. End it with COMMIT or ROLLBACK on every path.';

/** PostgreSQL ends each reply with a ReadyForQuery message, whose last byte is `I` outside a transaction. */
const IN_TRANSACTION = /^5a00000005(54|45)$/;
const READY_BYTES = 6;

/** Tells which connections are inside a transaction, whatever client or pool holds them. */
export class Transactions {
  private readonly lastRead = new WeakMap<Socket, Buffer>();

  watch(socket: Socket): void {
    if (this.lastRead.has(socket)) return;
    const { lastRead } = this;
    const { push } = socket;
    lastRead.set(socket, Buffer.alloc(0));
    // A `data` listener would start the flow for a client that reads at its own pace.
    socket.push = function (this: Socket, chunk: unknown, encoding?: BufferEncoding): boolean {
      if (Buffer.isBuffer(chunk)) {
        const isWhole = chunk.length >= READY_BYTES;
        const read = isWhole ? chunk : Buffer.concat([lastRead.get(this) as Buffer, chunk]);
        lastRead.set(this, read.subarray(-READY_BYTES));
      }
      return push.call(this, chunk, encoding);
    };
  }

  isOpenOn(socket: Socket): boolean {
    return IN_TRANSACTION.test(this.lastRead.get(socket)?.toString('hex') ?? '');
  }
}

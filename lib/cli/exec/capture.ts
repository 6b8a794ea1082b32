// Passes a command's output on, and keeps the end of it.
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, constants, fstatSync, mkdtempSync, openSync, rmSync } from 'node:fs';
import { Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { awaitFor, systemClock } from '../../basics/clock';
import { redact } from '../../basics/redact';
import { SECOND } from '../../basics/time';

/** Far more than is stored, so that a credential of many lines is seen whole. */
const KEPT_BYTES = 64 * 1024;
const STORED_BYTES = 2000;
/** With `-o`, a daemon may keep a pipe open for ever. */
const DRAIN_MS = 2 * SECOND;

export class Capture {
  /** For the command's standard output and error. */
  readonly descriptors: [number, number];
  private readonly readers: Socket[] = [];
  private readonly ends: Promise<unknown>[] = [];
  private kept = Buffer.alloc(0);
  private isCut = false;

  constructor() {
    const [out, err] = [fstatSync(1), fstatSync(2)];
    const stdout = this.pipeTo(process.stdout);
    // With one destination, one pipe keeps their lines in order.
    this.descriptors = [
      stdout,
      out.dev === err.dev && out.ino === err.ino ? stdout : this.pipeTo(process.stderr),
    ];
  }

  /** Once the command has ended. It is masked before it is cut, since half a credential cannot be recognised. */
  async tail(): Promise<string | undefined> {
    for (const descriptor of new Set(this.descriptors)) closeSync(descriptor);
    await awaitFor(systemClock, DRAIN_MS, Promise.all(this.ends));
    for (const reader of this.readers) reader.unref();
    const text = redact(stripVTControlCharacters(this.kept.toString()).replace(/\r\n?/g, '\n'));
    const bytes = Buffer.from(text.trimEnd());
    const end = bytes
      .subarray(-STORED_BYTES)
      .toString()
      .replace(/^\ufffd+/, '');
    return (this.isCut || bytes.length > STORED_BYTES ? `…${end}` : end) || undefined;
  }

  /** Node's own pipes are sockets, which a script cannot open again as /dev/stdout. */
  private pipeTo(destination: NodeJS.WriteStream): number {
    const folder = mkdtempSync(join(tmpdir(), 'onetick-'));
    const path = join(folder, 'output');
    execFileSync('mkfifo', [path], { env: { PATH: `/usr/bin:/bin:${process.env.PATH}` } });
    const reader = new Socket({
      fd: openSync(path, constants.O_RDONLY | constants.O_NONBLOCK),
      writable: false,
    });
    const descriptor = openSync(path, 'w');
    rmSync(folder, { recursive: true });
    reader.on('data', (chunk: Buffer) => {
      this.isCut ||= this.kept.length + chunk.length > KEPT_BYTES;
      this.kept = Buffer.concat([this.kept, chunk]).subarray(-KEPT_BYTES);
    });
    reader.pipe(destination, { end: false });
    // A full disk or a closed pipe must not stop the command halfway.
    destination.removeAllListeners('error').on('error', () => reader.unpipe(destination).resume());
    this.readers.push(reader);
    this.ends.push(once(reader, 'end'));
    return descriptor;
  }
}

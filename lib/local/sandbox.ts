import { mkdtempSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { Duplex, Readable } from 'node:stream';
import { systemClock } from '../basics/clock';
import { formatDuration, SECOND } from '../basics/time';
import { LAMBDA_FLAGS } from '../lambda/runtime';
import { signalGroup } from '../process/group';
import { readLines } from '../process/lines';
import { ProcessTree } from '../process/tree';
import type { LocalFunction } from './app';
import type { SandboxReply, SandboxRequest } from './bootstrap';

/** A child process that runs one function's bundle, one invocation at a time. */
export class Sandbox {
  readonly ended: Promise<SandboxReply>;
  readonly ready: Promise<SandboxReply>;
  isAlive = true;
  isStarting = true;
  private readonly tree: ProcessTree;
  private readonly channel: Duplex;
  private onReply?: (reply: SandboxReply) => void;

  constructor(
    readonly definition: LocalFunction,
    bootstrap: string,
    logStream: string,
    onLine: (line: string) => void,
  ) {
    const { directory, env, memoryMb } = definition;
    const temporary = mkdtempSync(join(dirname(bootstrap), 'tmp-'));
    // As Lambda does, so that a job that is too big for its memory fails here too.
    const heap = `--max-old-space-size=${Math.floor(memoryMb * 0.9)}`;
    this.tree = new ProcessTree([process.execPath, ...LAMBDA_FLAGS, heap, bootstrap], {
      cwd: directory,
      env: { TMPDIR: temporary, ...env, AWS_LAMBDA_LOG_STREAM_NAME: logStream },
      stdio: ['ignore', 'pipe', 'pipe', 'pipe'],
    });
    const [, stdout, stderr, channel] = this.tree.root.stdio;
    for (const input of [stdout, stderr]) readLines(input as Readable, onLine);
    this.channel = channel as Duplex;
    readLines(this.channel, (line) => this.onReply?.(JSON.parse(line)));
    this.ended = this.tree.exited.then(async ({ code, signal, error }) => {
      this.isAlive = false;
      await this.tree.kill(SECOND);
      await rm(temporary, { recursive: true, force: true }).catch(() => {});
      return { error: error?.message ?? `The process exited (${signal ?? code}).` };
    });
    void this.ended.then((reply) => this.onReply?.(reply));
    this.ready = this.nextReply().finally(() => {
      this.isStarting = false;
    });
  }

  get pid(): number | undefined {
    return this.tree.root.pid;
  }

  /** As on Lambda, the timeout starts once the process is up, and ends it with no warning. */
  async invoke(event: unknown, requestId: string): Promise<SandboxReply> {
    const { timeoutMs } = this.definition;
    const start = await this.ready;
    if (start.error) return { error: `The function could not start. ${start.error}`, isFinal: true };
    const request: SandboxRequest = { event, requestId, deadlineMs: systemClock.monotonicMs() + timeoutMs };
    let timedOut = false;
    const timer = setTimeout(() => {
      timedOut = true;
      this.kill();
    }, timeoutMs);
    this.channel.write(`${JSON.stringify(request)}\n`);
    const reply = await this.nextReply();
    clearTimeout(timer);
    return timedOut ? { error: `Task timed out after ${formatDuration(timeoutMs)}.` } : reply;
  }

  kill(): void {
    if (this.isAlive) signalGroup(this.pid, 'SIGKILL');
    this.isAlive = false;
  }

  private nextReply(): Promise<SandboxReply> {
    if (!this.isAlive) return this.ended;
    return new Promise((resolve) => {
      this.onReply = resolve;
    });
  }
}

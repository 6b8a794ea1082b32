import { writeFileSync } from 'node:fs';
import type { Readable, Writable } from 'node:stream';
import { attempt } from '../../basics/errors';
import { redact } from '../../basics/redact';
import type { LogLevel } from '../../job/context';
import { pipesRead, readLines } from '../../process/lines';
import { ProcessTree } from '../../process/tree';
import { MAX_LINE_LENGTH, ORDER_FD, type Order, REPORT_FD, type Report } from './protocol';

export interface Listener {
  onReport(report: Report): void;
  /** What the job, or a process that it started, wrote to its standard output or error. */
  onOutput(text: string, level: LogLevel): void;
  onExit(): void;
}

/** The wrapper's end of a process that runs job code. */
export class JobProcess {
  readonly tree: ProcessTree;
  /** Until there is one, the process has loaded none of the job's code. */
  listener?: Listener;
  isClosed = false;
  /** As JSON: the secrets that its code was loaded with. */
  secrets?: string;
  private readonly inputs: Readable[];
  private readonly flushes: (() => void)[];

  /** It gets this process's environment and flags, and so Lambda's layers, NODE_OPTIONS and heap sizes. */
  constructor(script: string, ownFlags: string[]) {
    const flags = process.execArgv.filter((flag) => !flag.startsWith('--inspect'));
    this.tree = new ProcessTree([process.execPath, ...flags, ...ownFlags, script], {
      stdio: ['ignore', 'pipe', 'pipe', 'pipe', 'pipe'],
    });
    const { stdio, pid } = this.tree.root;
    const [stdout, stderr] = [stdio[1] as Readable, stdio[2] as Readable];
    const reports = stdio[REPORT_FD] as Readable;
    const output = (level: LogLevel) => (text: string) =>
      this.listener ? this.listener.onOutput(text, level) : process.stdout.write(`${redact(text)}\n`);
    this.inputs = [stdout, stderr, reports];
    this.flushes = [
      readLines(stdout, output('info'), MAX_LINE_LENGTH),
      readLines(stderr, output('warn'), MAX_LINE_LENGTH),
    ];
    readLines(reports, (line) => this.takeReport(line));
    stdio[ORDER_FD]?.on('error', () => {});
    void this.tree.exited.then(() => this.listener?.onExit());
    // When memory runs out, the kernel is to kill the job and leave the wrapper to tell of it.
    // If this fails it goes by size, and the job is usually the larger.
    attempt(() => writeFileSync(`/proc/${pid}/oom_score_adj`, '1000'));
  }

  send(order: Order): void {
    (this.tree.root.stdio[ORDER_FD] as Writable).write(`${JSON.stringify(order)}\n`);
  }

  /** Lets the process go on after a `usage` report. */
  unblock(isStored: boolean): void {
    (this.tree.root.stdio[REPORT_FD] as Writable).write(Buffer.of(Number(isStored)));
  }

  /** While paused, the job's writes block, as they would on any full pipe. */
  pauseUntilDrain(log: Writable): void {
    if (this.inputs.some((input) => input.isPaused())) return;
    for (const input of this.inputs) input.pause();
    log.once('drain', () => this.resume());
  }

  private resume(): void {
    for (const input of this.inputs) input.resume();
  }

  /** Hands on all that has been written so far. */
  async readAll(): Promise<void> {
    this.resume();
    await pipesRead();
    for (const flush of this.flushes) flush();
  }

  /** Closes the pipes of a process that is dead. */
  close(): void {
    this.isClosed = true;
    for (const stream of this.tree.root.stdio) stream?.destroy();
  }

  private takeReport(line: string): void {
    // The process may have been killed in the middle of this one.
    const report = attempt((): Report => JSON.parse(line));
    if (report) this.listener?.onReport(report);
  }
}

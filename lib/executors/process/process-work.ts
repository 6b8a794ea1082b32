import { awaitFor, monotonicMs, systemClock } from '../../basics/clock';
import { fieldOf } from '../../basics/error-text';
import { attempt, messageOf } from '../../basics/errors';
import { redact, redactJson } from '../../basics/redact';
import { digestIdOf, parseEntry } from '../../core/items/listing';
import { failed } from '../../core/retry';
import type { Result } from '../../core/run-state';
import { tickKey } from '../../core/tick';
import type { LogLevel } from '../../job/context';
import type { ProcessInfo } from '../../process/marks';
import type { Exit } from '../../process/tree';
import type { Assignment, JobLine, Services, StopReason, Work, WorkEnd } from '../executor';
import { worseOf } from '../job-call';
import type { JobProcess, Listener } from './job-process';
import { CHILD_PROCESS, killedWarning, PATIENCE_MS, type Report } from './protocol';

/** A busy machine may be this late in telling that the grace is over. */
const SLACK_MS = 400;
/** For `exit` listeners. */
const EXIT_MS = 200;
const DESCENDANTS_POLL_MS = 20;
/** With this much waiting for a slow log, the job must wait too, or the wrapper would run out of memory. */
const MAX_BUFFERED_BYTES = 8 * 1024 * 1024;

const CANNOT_SEE =
  'This sandbox does not show which processes the job started, so one that was detached may outlive the run.';

/** One assignment in the job's process, as the wrapper sees it. */
export class ProcessWork implements Work, Listener {
  readonly finished: Promise<number>;
  readonly quiet: Promise<void>;
  private readonly tags: Record<string, string>;
  private finish!: (windDownMs: number) => void;
  private quieten!: () => void;
  private result?: Result;
  private returnedMs?: number;
  /** It has returned, and work that it did not await may take up the rest of its time. */
  private isWaiting = false;
  private last?: Report & { type: 'quiet' };
  private isKept = false;
  private isEnding = false;
  private isHeapFull = false;

  constructor(
    private readonly child: JobProcess,
    private readonly assignment: Assignment,
    private readonly services: Services,
    private readonly log: (line: JobLine) => void,
  ) {
    this.finished = new Promise((resolve) => {
      this.finish = resolve;
    });
    this.quiet = new Promise((resolve) => {
      this.quieten = resolve;
    });
    this.tags = {
      job: assignment.job,
      tick: tickKey(assignment.tick),
      ...(assignment.entry && { key: parseEntry(assignment.entry).key }),
    };
    child.listener = this;
    child.send({ type: 'start', assignment, traceId: process.env._X_AMZN_TRACE_ID });
  }

  stop(reason: StopReason): void {
    this.child.send({ type: 'stop', reason });
  }

  async end(withinMs: number): Promise<WorkEnd> {
    const { child } = this;
    const { tree } = child;
    const endMs = monotonicMs() + withinMs / 2;
    this.isEnding = true;
    await child.readAll();
    if (this.isKept) return { result: this.result, killed: [], survivors: [], isKept: true };
    const { last } = this;
    if (last?.reusable === false) await awaitFor(systemClock, Math.min(EXIT_MS, withinMs / 2), tree.exited);
    const descendants = await this.awaitDescendants(endMs);
    const { exit } = tree;
    if (!descendants && process.platform === 'linux' && !(await awaitFor(systemClock, EXIT_MS, tree.exited)))
      this.log({ event: 'log', level: 'warn', message: CANNOT_SEE });
    if (last?.reusable && !exit && descendants?.length === 0)
      return { result: this.result, killed: [], survivors: [] };

    const survivors = await tree.kill(withinMs / 2);
    await child.readAll();
    child.close();
    const processes = (descendants ?? []).map(describeProcess);
    const pending = last?.pending ?? (this.result && !exit ? ['a blocked event loop'] : []);
    return {
      result: this.finalResult(last !== undefined, exit, processes),
      killed: [
        ...pending.filter((what) => what !== CHILD_PROCESS.what || processes.length === 0),
        ...processes,
      ],
      survivors: survivors.map(describeProcess),
    };
  }

  /** A process that the job does not wait for, such as a detached one, still gets its few seconds. */
  private async awaitDescendants(endMs: number): Promise<ProcessInfo[] | undefined> {
    const { tree } = this.child;
    const waits = this.last !== undefined && this.result?.kind !== 'failed';
    const untilMs = waits ? Math.min(endMs, (this.returnedMs ?? 0) + PATIENCE_MS) : 0;
    while (tree.descendants()?.length && monotonicMs() < untilMs)
      await systemClock.sleep(DESCENDANTS_POLL_MS);
    return tree.descendants();
  }

  private finalResult(wasQuiet: boolean, exit: Exit | undefined, processes: string[]): Result | undefined {
    const { result } = this;
    if (!wasQuiet && exit) return worseOf(result, failed('crashed', this.describe(exit)));
    if (!wasQuiet && this.isWaiting)
      return failed('timed-out', 'Work that it did not await blocked its event loop.');
    const warns = result && result.kind !== 'failed' && processes.length > 0;
    return warns ? { ...result, warning: killedWarning(processes) } : result;
  }

  onReport(report: Report): void {
    switch (report.type) {
      case 'log': {
        const { type: _, ...line } = report;
        this.log(line);
        break;
      }
      case 'print':
        this.onOutput(report.text, report.level, report.tags);
        break;
      case 'request':
        void this.answer(report);
        break;
      case 'usage':
        void this.noteUsage(report);
        break;
      case 'result':
        this.result = report.result;
        this.returnedMs ??= monotonicMs();
        this.isWaiting = report.windDownMs === undefined;
        if (report.windDownMs !== undefined) this.finish(report.windDownMs + SLACK_MS);
        break;
      case 'kept':
        this.result = report.result;
        this.isKept = true;
        this.onExit();
        break;
      case 'quiet':
        this.last = report;
        this.onExit();
    }
    this.holdBack();
  }

  onOutput(text: string, level: LogLevel, tags?: JobLine['tags']): void {
    this.isHeapFull ||= /^FATAL ERROR: .*out of memory/.test(text);
    const json = tagJsonLine(text, tags ? { ...this.tags, key: tags.key, tick: tags.tick } : this.tags);
    if (json) process.stdout.write(`${redactJson(json)}\n`);
    else this.log({ event: 'output', level, message: text, tags });
    this.holdBack();
  }

  onExit(): void {
    this.finish(0);
    this.quieten();
  }

  private holdBack(): void {
    if (!this.isEnding && process.stdout.writableLength > MAX_BUFFERED_BYTES)
      this.child.pauseUntilDrain(process.stdout);
  }

  private async noteUsage({ usage, isNew }: Report & { type: 'usage' }): Promise<void> {
    const isStored = await this.services.noteUsage(usage, isNew).then(
      () => true,
      () => false,
    );
    if (isNew) this.child.unblock(isStored);
  }

  private async answer({ id, service, args }: Report & { type: 'request' }): Promise<void> {
    try {
      const value = await Reflect.apply(this.services[service], this.services, args);
      this.child.send({ type: 'reply', id, value });
    } catch (error) {
      const name = String(fieldOf(error, 'name'));
      this.child.send({ type: 'reply', id, error: { name, message: messageOf(error) } });
    }
  }

  private describe({ code, signal, error }: Exit): string {
    const size = this.assignment.lambda.memoryLimitInMB;
    const remedy = `Raise the job's memory${size ? ` from ${size} MB` : ''}, or hold less at once.`;
    if (error) return `The job's process could not be started: ${error.message}`;
    if (this.isHeapFull) return `The job ran out of memory: its JavaScript heap was full. ${remedy}`;
    if (signal === 'SIGKILL')
      return `The job's process was killed (SIGKILL), most likely as it was out of memory. ${remedy}`;
    return `The job's process ${signal ? `was ended by ${signal}` : `exited with code ${code}`}.`;
  }
}

function describeProcess({ pid, name }: ProcessInfo): string {
  return `process ${pid} (${name})`;
}

/**
 * A line that is a JSON object already gets the tags that it lacks, and is otherwise left to the letter:
 * it may be an embedded metric, or hold numbers that JavaScript would round. `undefined` for any other line.
 */
function tagJsonLine(text: string, tags: Record<string, string>): string | undefined {
  const line = text.trim();
  const fields = line.startsWith('{') && attempt((): object => JSON.parse(line));
  if (!fields) return undefined;
  const { key } = tags;
  const keyId = key !== undefined && redact(key) !== key ? { keyId: digestIdOf(key) } : {};
  const missing = Object.entries({ ...tags, ...keyId }).filter(([key]) => !(key in fields));
  const parts = [JSON.stringify(Object.fromEntries(missing)), line.replace(/[\r\n]\s*/g, '')];
  const members = parts.map((part) => part.slice(1, -1).trim()).filter(Boolean);
  return `{${members.join(',')}}`;
}

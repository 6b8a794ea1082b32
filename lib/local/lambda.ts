import { randomUUID } from 'node:crypto';
import { EventEmitter, setMaxListeners } from 'node:events';
import { writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import type { FilteredLogEvent, FilterLogEventsRequest } from '@aws-sdk/client-cloudwatch-logs';
import { systemClock } from '../basics/clock';
import { buildScript } from '../bundle/own-code';
import { visibilityMsOf } from '../job/timeouts';
import { streamPrefix } from '../report/log-lines';
import { type LocalFunction, settingsOf } from './app';
import type { SandboxReply } from './bootstrap';
import { FifoSource } from './fifo-source';
import { Sandbox } from './sandbox';

/** For each function. Further events wait their turn, as throttled ones do on Lambda. */
const MAX_SANDBOXES = 50;
/**
 * For all functions together. A start fills a core, and one is left for the DynamoDB in this process: once that is
 * slow, each event finds every sandbox busy and starts another.
 */
const MAX_STARTING = Math.max(1, availableParallelism() - 1);
const MAX_WARM = 8;
export const LOCAL_LOG_GROUP = 'local';
const MAX_LOG_EVENTS = 50_000;

export interface OutputLine {
  function: LocalFunction;
  stream: string;
  text: string;
}

export interface InvocationError {
  function: LocalFunction;
  event: unknown;
  error: string;
  /** No retry is left. */
  isDeadLetter: boolean;
}

/** Lambda on this machine: warm sandboxes, timeouts, and asynchronous invocation with retries. */
export class LocalLambda extends EventEmitter<{ line: [OutputLine]; failure: [InvocationError] }> {
  readonly busy = new Set<Sandbox>();
  readonly logs = new LogGroup();
  private warm: Sandbox[] = [];
  /** Events that have found no sandbox, oldest first. */
  private readonly waiting: (() => void)[] = [];
  private functions = new Map<string, LocalFunction>();
  private readonly queues = new Map<string, FifoSource>();
  private readonly bootstrap: string;
  private readonly stopped = new AbortController();

  constructor(
    workDir: string,
    /** The wait before the first retry; the second waits twice as long. */
    private readonly retryDelayMs: number,
  ) {
    super();
    this.on('line', ({ stream, text }) => this.logs.add(stream, text));
    setMaxListeners(0, this.stopped.signal);
    this.bootstrap = join(workDir, 'bootstrap.cjs');
    writeFileSync(this.bootstrap, buildScript('local/bootstrap.ts'));
  }

  /** Invocations under way finish on the code that they started with. */
  deploy(functions: LocalFunction[]): void {
    this.functions = new Map(functions.map((definition) => [definition.name, definition]));
    for (const sandbox of this.warm.splice(0)) sandbox.kill();
  }

  definition(name: string): LocalFunction | undefined {
    return this.functions.get(name);
  }

  /** The queue whose event source invokes this function. */
  queueOf(name: string): FifoSource {
    const visibilityMs = (): number => visibilityMsOf(settingsOf(this.functions.get(name) ?? { env: {} }));
    const queue =
      this.queues.get(name) ??
      new FifoSource(
        systemClock,
        visibilityMs,
        async (event) => (await this.invoke(name, event)).error === undefined,
      );
    this.queues.set(name, queue);
    return queue;
  }

  /** Stands in for the timer's queue and its event source. */
  async deliverLater(name: string, body: string, delayMs: number): Promise<void> {
    if (await systemClock.sleep(delayMs, this.stopped.signal))
      await this.invoke(name, { Records: [{ body }] });
  }

  /** One attempt, awaited. */
  async invoke(name: string, event: unknown, requestId: string = randomUUID()): Promise<SandboxReply> {
    const sandbox = await this.acquire(name);
    if (!sandbox) return { error: `The function ${name} is not running.` };
    const reply = await sandbox.invoke(event, requestId);
    this.busy.delete(sandbox);
    const { definition } = sandbox;
    const spares = this.warm.filter((other) => other.isAlive && other.definition === definition).length;
    if (sandbox.isAlive && spares < MAX_WARM && definition === this.functions.get(name))
      this.warm.push(sandbox);
    else sandbox.kill();
    this.wakeWaiting();
    return reply;
  }

  /** Resolves to the last reply, when the event has succeeded or has used up its retries. They share one request id. */
  async invokeAsync(name: string, event: unknown): Promise<SandboxReply> {
    const requestId = randomUUID();
    for (let retry = 0; ; retry++) {
      const reply = await this.invoke(name, event, requestId);
      const { error, isFinal = false } = reply;
      const definition = this.functions.get(name);
      if (error === undefined || !definition) return reply;
      const isDeadLetter = isFinal || retry === definition.retries;
      this.emit('failure', { function: definition, event, error, isDeadLetter });
      if (isDeadLetter || !(await systemClock.sleep(this.retryDelayMs * 2 ** retry, this.stopped.signal)))
        return reply;
    }
  }

  async stop(): Promise<void> {
    const sandboxes = [...this.busy, ...this.warm];
    this.stopped.abort();
    for (const queue of this.queues.values()) queue.stop();
    this.functions.clear();
    for (const sandbox of sandboxes) sandbox.kill();
    await Promise.all(sandboxes.map(({ ended }) => ended));
  }

  private async acquire(name: string): Promise<Sandbox | undefined> {
    for (;;) {
      const definition = this.functions.get(name);
      if (!definition) return undefined;
      const sandbox = this.takeSpare(definition) ?? (this.mayStart(name) && this.start(definition));
      if (sandbox) {
        this.busy.add(sandbox);
        return sandbox;
      }
      await new Promise<void>((resolve) => this.waiting.push(resolve));
    }
  }

  private wakeWaiting(): void {
    for (const wake of this.waiting.splice(0)) wake();
  }

  private takeSpare(definition: LocalFunction): Sandbox | undefined {
    const spare = this.warm.findLast((sandbox) => sandbox.isAlive && sandbox.definition === definition);
    this.warm = this.warm.filter((sandbox) => sandbox.isAlive && sandbox !== spare);
    return spare;
  }

  private mayStart(name: string): boolean {
    const busy = [...this.busy];
    const own = busy.filter(({ definition }) => definition.name === name);
    return own.length < MAX_SANDBOXES && busy.filter(({ isStarting }) => isStarting).length < MAX_STARTING;
  }

  private start(definition: LocalFunction): Sandbox {
    const stream = streamPrefix(definition.name, Date.now()) + randomUUID().replaceAll('-', '');
    const sandbox = new Sandbox(definition, this.bootstrap, stream, (text) =>
      this.emit('line', { function: definition, stream, text }),
    );
    void sandbox.ready.then(() => this.wakeWaiting());
    return sandbox;
  }
}

/** The newest log lines, for `onetick logs`. */
class LogGroup {
  private readonly events: Required<Omit<FilteredLogEvent, 'ingestionTime'>>[] = [];
  private count = 0;

  add(logStreamName: string, message: string): void {
    this.events.push({
      eventId: String(this.count++).padStart(12, '0'),
      timestamp: Date.now(),
      logStreamName,
      message,
    });
    if (this.events.length > MAX_LOG_EVENTS) this.events.splice(0, MAX_LOG_EVENTS / 10);
  }

  /** The only pattern it knows is one quoted term. */
  filter(request: FilterLogEventsRequest): FilteredLogEvent[] {
    const { logStreamNamePrefix = '', startTime = 0, endTime = Infinity, filterPattern = '' } = request;
    return this.events.filter(
      ({ logStreamName = '', timestamp = 0, message = '' }) =>
        logStreamName.startsWith(logStreamNamePrefix) &&
        timestamp >= startTime &&
        timestamp <= endTime &&
        message.includes(filterPattern.slice(1, -1)),
    );
  }
}

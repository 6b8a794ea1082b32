import { readSync, writeFileSync } from 'node:fs';
import { Socket } from 'node:net';
import { format, inspect } from 'node:util';
import { detailError } from '../../basics/error-text';
import { redact, redactJson } from '../../basics/redact';
import type { Usage } from '../../core/run-state';
import type { LogLevel } from '../../job/context';
import { endProcess } from '../../process/group';
import { readLines } from '../../process/lines';
import { serialiseLine } from '../../report/serialise';
import type { JobLine, Services } from '../executor';
import { MAX_LINE_LENGTH, ORDER_FD, type Order, type Pending, REPORT_FD, type Report } from './protocol';

const MAX_WHOLE_LENGTH = 200_000;
const CONSOLE_LEVELS = { debug: 'debug', log: 'info', info: 'info', warn: 'warn', error: 'error' } as const;

/** The job process's end of its link to the wrapper. */
export class WrapperLink {
  readonly services: Services = {
    save: (...args) => this.request('save', args),
    lock: (...args) => this.request('lock', args),
    list: (...args) => this.request('list', args),
    unlock: (...args) => this.request('unlock', args),
    noteUsage: (...args) => this.noteUsage(...args),
  };
  private readonly orders = new Socket({ fd: ORDER_FD, readable: true, writable: false });
  private readonly unanswered = new Map<number, (reply: Order & { type: 'reply' }) => void>();
  private requests = 0;
  private holdsOpen = true;

  constructor(obey: (order: Exclude<Order, { type: 'reply' }>) => void) {
    readLines(this.orders, (line) => {
      const order: Order = JSON.parse(line);
      if (order.type === 'reply') this.unanswered.get(order.id)?.(order);
      else obey(order);
    });
    this.orders.on('close', endProcess);
  }

  send(report: Report): void {
    const line = serialiseLine(report);
    if (report.type === 'log' && line.length > MAX_WHOLE_LENGTH)
      this.print(report.level, redactJson(serialiseLine([report.message, report.data])), {
        tags: report.tags,
      });
    else writeFileSync(REPORT_FD, `${line}\n`);
  }

  /** In pieces, so that the wrapper never holds much of it. It is masked first, since a piece may end within a secret. */
  private print(level: LogLevel, whole: string, late?: Pick<JobLine, 'tags'>): void {
    const isLong = whole.length > MAX_WHOLE_LENGTH;
    const [text, step] = isLong ? [redact(whole), MAX_LINE_LENGTH] : [whole, MAX_WHOLE_LENGTH];
    for (let start = 0; start === 0 || start < text.length; start += step)
      this.send({ type: 'print', level, text: text.slice(start, start + step), ...late });
  }

  /** With `false`, the link keeps Node running only while a request is unanswered. */
  holdOpen(holds: boolean): void {
    this.holdsOpen = holds;
    if (holds || this.unanswered.size > 0) this.orders.ref();
    else this.orders.unref();
  }

  pending(): Pending[] {
    return this.unanswered.size > 0 ? [{ what: 'a call of ctx', kind: 'work' }] : [];
  }

  /** Writes output unbuffered, and makes each call of `console` one line with its level. */
  captureOutput(lateTags: () => Pick<JobLine, 'tags'> | undefined): void {
    for (const stream of [process.stdout, process.stderr]) {
      (stream as { _handle?: { setBlocking?(blocks: boolean): void } })._handle?.setBlocking?.(true);
      const { write } = stream;
      // The wrapper would file it under the item that is running now.
      stream.write = (chunk: string | Uint8Array, ...rest: unknown[]): boolean => {
        const late = lateTags();
        if (!late) return Reflect.apply(write, stream, [chunk, ...rest]);
        const level = stream === process.stdout ? 'info' : 'warn';
        this.print(level, Buffer.from(chunk).toString().trimEnd(), late);
        return Reflect.apply(write, stream, ['', ...rest]);
      };
    }
    for (const [method, level] of Object.entries(CONSOLE_LEVELS)) {
      console[method as keyof typeof CONSOLE_LEVELS] = (...args: unknown[]): void =>
        this.print(level, format(...args.map(withoutClients)), lateTags());
    }
  }

  /** It blocks, since the job goes on to use what it has read as soon as this returns. */
  private noteUsage(usage: Usage, isNew: boolean): Promise<void> {
    this.send({ type: 'usage', usage, isNew });
    const answer = Buffer.alloc(1);
    if (isNew && !(readSync(REPORT_FD, answer) && answer[0]))
      throw new Error('DynamoDB could not be reached, so the window and the key were not given out.');
    return Promise.resolve();
  }

  private request<Value>(service: keyof Services, args: unknown[]): Promise<Value> {
    const id = this.requests++;
    return new Promise((resolve, reject) => {
      this.unanswered.set(id, ({ value, error }) => {
        this.unanswered.delete(id);
        this.holdOpen(this.holdsOpen);
        if (error) reject(Object.assign(new Error(error.message), { name: error.name }));
        else resolve(value as Value);
      });
      this.holdOpen(this.holdsOpen);
      this.send({ type: 'request', id, service, args });
    });
  }
}

/** Node would show all that an error holds, such as its HTTP client. */
function withoutClients(arg: unknown): unknown {
  if (!(arg instanceof Error)) return arg;
  return { [inspect.custom]: () => detailError(arg), toString: () => detailError(arg) };
}

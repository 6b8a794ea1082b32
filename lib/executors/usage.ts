// Notes whether a job's code reads its window and its idempotency key. Code that reads both is called again with both.
import { inspect } from 'node:util';
import type { HalfRead, Usage } from '../core/run-state';
import { attemptOf } from '../job/attempt';
import type { JobContext, Window } from '../job/context';

type Values = Pick<JobContext, 'window' | 'idempotencyKey'>;

export class UsageTracker {
  usage?: Usage;
  /** Only a read of `from` or `to` counts. To pass the object on, such as to a log, does not. */
  readonly window: Window;
  private hasReadKey: boolean;
  private isQuiet = false;

  /** `onRead` may throw, to refuse the read. */
  constructor(
    readonly values: Values,
    private readonly onRead: (usage: Usage) => void,
    private readonly earlier?: HalfRead,
  ) {
    this.hasReadKey = earlier === 'key';
    const { window } = values;
    const field = (name: keyof Window): PropertyDescriptor => ({
      enumerable: true,
      get: () => {
        this.note(this.hasReadKey ? 'both' : 'window');
        return window[name];
      },
    });
    this.window = Object.defineProperties({} as Window, {
      from: field('from'),
      to: field('to'),
      [inspect.custom]: { value: () => window },
    });
  }

  get idempotencyKey(): string {
    this.hasReadKey ||= !this.isQuiet;
    if (this.usage || this.earlier === 'window') this.note('both');
    return this.values.idempotencyKey;
  }

  /** For the next invocation, whose code may have a value from its checkpoint and read the other. */
  get halfRead(): HalfRead | undefined {
    if (this.hasReadKey) return 'key';
    return this.usage ? 'window' : this.earlier;
  }

  /** For onetick's own reads, such as those of a log line. */
  quietly(work: () => void): void {
    this.isQuiet = true;
    try {
      work();
    } finally {
      this.isQuiet = false;
    }
  }

  private note(usage: Usage): void {
    if (this.isQuiet || this.usage === usage || this.usage === 'both') return;
    this.onRead(usage);
    this.usage = usage;
  }
}

/** The same context, for code whose reads do not count. */
export function untracked<Context extends object>(context: Context): Context {
  const values: Partial<Values> = attemptOf(context)?.untracked ?? {};
  return new Proxy(context, {
    get: (target, key) => Reflect.get(Object.hasOwn(values, key) ? values : target, key),
  });
}

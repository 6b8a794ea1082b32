import { createHook, type HookCallbacks } from 'node:async_hooks';
import { monotonicMs } from '../../basics/clock';
import { CHILD_PROCESS, PATIENCE_MS, type Pending } from './protocol';
import type { Requests } from './requests';

/** A timer, socket, child, watcher or thread. */
interface Resource {
  hasRef(): boolean | undefined;
  ref(): void;
  unref(): void;
  _destroyed?: boolean;
  _idleTimeout?: number;
  _repeat?: number | null;
  _onTimeout?: () => void;
}

/** By Node's name for a kind of resource. */
const KINDS: [RegExp, Pending][] = [
  [/^(FSReq|CloseReq)/, { what: 'a file operation', kind: 'work' }],
  [/^(GetAddrInfo|GetNameInfo|Connect)/, { what: 'a request', kind: 'work' }],
  [/^ProcessWrap/, CHILD_PROCESS],
  [/^MessagePort/, { what: 'a worker thread', kind: 'helper' }],
  [/^Immediate/, { what: 'a loop', kind: 'soon' }],
  [/^TCPServer/, { what: 'a server', kind: 'idle' }],
  [/^(FSEvent|StatWatcher)/, { what: 'a file watcher', kind: 'idle' }],
];

const REQUEST_TYPES = new Set([
  'FSREQCALLBACK',
  'FSREQPROMISE',
  'FILEHANDLECLOSEREQ',
  'GETADDRINFOREQWRAP',
  'TCPCONNECTWRAP',
]);

// Taken before a job can replace it.
const { clearTimeout } = globalThis;

/** Keeps track of what job code has left that could run later, whether or not Node would wait for it. */
export class Leftovers {
  /** With the time at which each was made. */
  private readonly resources = new Map<Resource, number>();
  private readonly raced = new WeakSet<Resource>();
  /** The timers made since the job's code last awaited anything. */
  private readonly recent: Resource[] = [];
  /** Those of `AbortSignal.timeout`. */
  private readonly timeLimits = new WeakSet<Resource>();
  /** What the current call has made that may be work in progress. */
  private fresh = { timers: [] as Resource[], helpers: [] as Resource[], hasRequests: false };
  private pruneAt = 1000;

  /** Whatever exists by now is onetick's own. */
  constructor(readonly requests: Requests) {
    const init = (_: number, type: string, __: number, resource: object): void => {
      if ('hasRef' in resource && type !== 'Immediate' && type !== 'SIGNALWRAP')
        this.watch(resource as Resource);
      if (type === 'Timeout') this.noteTimer(resource as Resource);
      else if (type === 'PROCESSWRAP' || type === 'WORKER') this.fresh.helpers.push(resource as Resource);
      else if (REQUEST_TYPES.has(type)) this.fresh.hasRequests = true;
    };
    createHook({ init, trackPromises: false } as HookCallbacks).enable();

    // In `Promise.race([work(), sleep(ms)])`, the sleep that loses is a time limit, and nothing waits for it.
    const noteRace = (values: unknown): void => {
      const count = Array.isArray(values) ? Math.max(1, values.length - 1) : 0;
      for (const timer of this.recent.splice(Math.max(0, this.recent.length - count))) this.raced.add(timer);
    };
    const { race } = Promise;
    Promise.race = function (this: unknown, values: unknown): never {
      noteRace(values);
      return Reflect.apply(race, this, [values]) as never;
    };
    const { timeout } = AbortSignal;
    AbortSignal.timeout = (ms) => {
      const signal = timeout.call(AbortSignal, ms);
      this.timeLimits.add(this.recent.at(-1) as Resource);
      return signal;
    };
  }

  /** Once the code is done: cancels its time limits, and says whether anything else is left that could run it again. */
  clear(): boolean {
    for (const each of this.resources.keys())
      if (this.timeLimits.has(each)) clearTimeout(each as NodeJS.Timeout);
    this.prune();
    return [...this.resources.keys()].every(isFetchTimer);
  }

  beginCall(): void {
    this.fresh = { timers: [], helpers: [], hasRequests: false };
  }

  /** A quick look, which goes only through what the current call has made. */
  mayHaveWork(): boolean {
    const { timers, helpers, hasRequests } = this.fresh;
    const isDue = (timer: Resource): boolean =>
      isOpen(timer) &&
      timer.hasRef() === true &&
      this.kindOfTimer(timer) !== 'idle' &&
      !this.closesPool(timer);
    const isRequest = (name: string): boolean =>
      KINDS.some(([pattern, { kind }]) => kind === 'work' && pattern.test(name));
    return (
      timers.some(isDue) ||
      this.requests.pending().length > 0 ||
      helpers.some(isOpen) ||
      (hasRequests && process.getActiveResourcesInfo().some(isRequest))
    );
  }

  /** What keeps Node from exiting, besides idle connections and the timers that would close them. */
  pending(): Pending[] {
    this.prune();
    const names = process.getActiveResourcesInfo();
    const held = [...this.resources.keys()].filter((each) => each.hasRef());
    const timers = held.flatMap((timer): Pending | [] => {
      const kind = timer._onTimeout && this.kindOfTimer(timer);
      return kind && !(kind === 'idle' && this.closesPool(timer))
        ? { what: kind === 'maybe' ? 'a sleep' : 'a timer', kind }
        : [];
    });
    const found = [
      ...KINDS.flatMap(([pattern, pending]) => (names.some((name) => pattern.test(name)) ? pending : [])),
      ...this.requests.pending(),
      ...timers,
    ];
    return found.length > 0 || held.length > 0 ? found : [BACKGROUND_WORK];
  }

  /** A pool's idle timer. No item waits for it, and it is not worth a note. If it is due soon, it still fires before the process ends. */
  private closesPool({ _onTimeout }: Resource): boolean {
    return this.requests.hasConnection && /idle/i.test(String(_onTimeout));
  }

  private kindOfTimer(timer: Resource): Pending['kind'] {
    const { _idleTimeout = 0, _repeat } = timer;
    if (_repeat || this.raced.has(timer)) return 'idle';
    if (isSleep(timer)) return 'maybe';
    return (this.resources.get(timer) ?? 0) + _idleTimeout - monotonicMs() < PATIENCE_MS ? 'soon' : 'idle';
  }

  private noteTimer(timer: Resource): void {
    if (this.fresh.timers.push(timer) > 1000)
      this.fresh.timers = this.fresh.timers.filter((each) => !each._destroyed).slice(-500);
    if (this.recent.push(timer) === 1) void Promise.resolve().then(() => this.recent.splice(0));
  }

  private watch(resource: Resource): void {
    // First, since a resource cannot be asked anything while it is being made.
    if (this.resources.size >= this.pruneAt) this.prune();
    this.resources.set(resource, monotonicMs());
  }

  private prune(): void {
    for (const resource of this.resources.keys()) if (!isOpen(resource)) this.resources.delete(resource);
    this.pruneAt = 1000 + 2 * this.resources.size;
  }
}

/** In Node's thread pool, such as hashing or compression. */
export const BACKGROUND_WORK: Pending = { what: 'background work', kind: 'helper' };

/** `fetch` keeps one for all its own time limits. With no connection left, it does nothing. */
function isFetchTimer(timer: Resource): boolean {
  return timer._onTimeout?.name === 'onTick' && !timer.hasRef();
}

/** A handle that is closed cannot be given a reference. */
function isOpen(resource: Resource): boolean {
  if (resource._destroyed !== undefined) return !resource._destroyed;
  if (resource.hasRef()) return true;
  resource.ref();
  const open = resource.hasRef() === true;
  resource.unref();
  return open;
}

/** Its callback is a promise's own `resolve`, or calls that. One that can reject is a time limit. */
function isSleep({ _onTimeout: callback }: Resource): boolean {
  const source = String(callback);
  if (source.includes('[native code]')) return callback?.name === '';
  return /(?<![.\w])(resolve|res|r|done)\d*\(/.test(source) && !/Error|reject/.test(source);
}

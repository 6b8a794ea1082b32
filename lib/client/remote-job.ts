import { InputError, messageOf, StoreError } from '../basics/errors';
import { readInput } from '../basics/input';
import { oneNamed } from '../basics/suggest';
import type { CatalogEntry } from '../core/catalog';
import type { HostEvent, OperatorEvent, WorkedEvent } from '../core/events';
import { storedText } from '../core/limits';
import type { Outcome } from '../core/outcome';
import { indexByName } from '../core/ownership';
import { type JobState, openTicks } from '../core/state';
import { hasId, type TickKey, tickKey } from '../core/tick';
import { type JobSettings, storedName } from '../job/options';
import { type Action, writeAction } from '../store/actions';
import { type Catalog, heartbeatOf } from '../store/catalog';
import { lookUpRows, readHistory, type TimeRange } from '../store/history';
import { type Applied, JobStore } from '../store/job-store';
import { KeyStore } from '../store/key-store';
import { TABLE_VARIABLE, type Table } from '../store/table';
import { readVerdicts } from '../sweeper/dependencies';
import { Interpreter } from '../wrapper/interpreter';
import type { Backend } from './backend';
import type { ItemSource } from './items';

const POLL_MS = 500;

export const NO_JOBS_YET =
  'No jobs are registered in this table. The sweeper registers them within a minute of a deploy.';

/** A store's writes take turns, so one client's calls never race each other. */
const stores = new WeakMap<CatalogEntry, JobStore>();

/** Whoever operates the job. */
export interface Caller {
  /** Hears of a fault that only delays a change. */
  onWarning(message: string): void;
  /** A person. An application's calls are not recorded. */
  operator?: string;
  /** The same for a request that is sent twice. It starts with the time. */
  requestId?: string;
}

type Seen = Omit<Applied, 'effects'>;

/** A deployed job, as an operator handles it: through its state and its own function, never around the lease. */
export class RemoteJob {
  readonly settings: JobSettings;
  private readonly store: JobStore;

  static find(backend: Backend<Table>, catalog: Catalog, name: string, caller: Caller): RemoteJob {
    const { entries } = catalog;
    if (entries.length === 0) throw new InputError(NO_JOBS_YET);
    // Current jobs first, in case a removed one differs only in letter case.
    const sorted = entries.toSorted((a, b) => Number(a.removed ?? false) - Number(b.removed ?? false));
    const isKnown = sorted.some(({ settings }) => settings.name === name);
    // An application may still ask for a job by its first name.
    const renamed = isKnown ? undefined : sorted.find(({ settings }) => settings.formerly === name);
    const entry =
      renamed ?? readInput('Job', name, () => oneNamed(name, sorted, ({ settings }) => settings.name));
    if (entry.movedTo)
      throw new InputError(
        `Job '${name}' has moved to the table ${entry.movedTo}. Set ${TABLE_VARIABLE} to that, and make the call again.`,
      );
    return new RemoteJob(backend, entry, catalog, caller);
  }

  private constructor(
    readonly backend: Backend<Table>,
    readonly entry: CatalogEntry,
    readonly catalog: Catalog,
    private readonly caller: Caller,
  ) {
    this.settings = entry.settings;
    this.store = stores.get(entry) ?? new JobStore(backend.table, backend.clock, entry.settings);
    stores.set(entry, this.store);
  }

  /** Starts a message about it. */
  get place(): string {
    return `Job '${this.settings.name}'`;
  }

  get storedName(): string {
    return storedName(this.settings);
  }

  /** It remembers the groups that it has read, so each call has its own. */
  newKeyStore(): KeyStore {
    return new KeyStore(this.backend.table, this.backend.clock, this.settings);
  }

  read(): Promise<Seen> {
    return this.store.read();
  }

  async itemSource(): Promise<ItemSource> {
    return {
      table: this.backend.table,
      clock: this.backend.clock,
      settings: this.settings,
      state: (await this.read()).state,
    };
  }

  history(state: JobState, range?: TimeRange): AsyncIterable<Outcome> {
    return readHistory(this.backend.table, this.storedName, state, range);
  }

  requireDeployed(): void {
    if (this.entry.removed)
      throw new InputError(`${this.place} is no longer deployed. Only its history and logs remain.`);
  }

  async apply(event: OperatorEvent | HostEvent | WorkedEvent): Promise<Seen> {
    const isForced = this.entry.removed && event.type === 'cancel' && event.force;
    if (!isForced) this.requireDeployed();
    const interpreter = this.interpreter();
    try {
      const applied = await interpreter.apply(() => ({ ...event, askedBy: this.caller.operator }));
      // A requested run must know where the windows of the jobs in `after` end. Failing this, the next sweep tells it.
      const verdicts =
        event.type === 'request' &&
        this.settings.after &&
        (await readVerdicts(this.backend.table, indexByName(this.catalog.entries), this.settings, applied));
      if (!verdicts) return applied;
      return await interpreter.apply(() => ({
        type: 'after',
        verdicts: verdicts.filter(({ tick }) => hasId(tick)),
      }));
    } finally {
      await interpreter.idle();
    }
  }

  /** For a change that has been made, so a fault here does not fail it. */
  async record(action: Action['action'], detail?: string): Promise<void> {
    const { operator: by, requestId, onWarning } = this.caller;
    const { table, clock } = this.backend;
    if (by === undefined) return;
    const { at } = this.catalog.clock();
    const id = requestId ?? `${new Date(at).toISOString()}#${clock.token()}`;
    await writeAction(table, this.settings, id, {
      action,
      by,
      at,
      detail: storedText(detail) || undefined,
    }).catch((error) => onWarning(`That is done, but who asked could not be recorded: ${messageOf(error)}`));
  }

  private interpreter(): Interpreter {
    const { entry, catalog, backend } = this;
    return new Interpreter(this.store, {
      ...backend,
      functionName: entry.removed ? undefined : entry.functionName,
      sweeperName: heartbeatOf(catalog, entry.settings)?.functionName ?? '',
      onFault: (action, error) => this.warn(action, error),
    });
  }

  /** Of a fault that only delays a change. */
  warn(action: string, error: unknown): void {
    this.caller.onWarning(`Could not ${action}, so the sweeper will within a minute: ${messageOf(error)}`);
  }

  async wait(ms: number, signal?: AbortSignal): Promise<void> {
    const { backend } = this;
    await (backend.advance?.(ms) ?? backend.clock.sleep(ms, signal));
    signal?.throwIfAborted();
  }

  /** Waits a moment, and returns the outcomes of those of the ticks that have ended. */
  async poll(ticks: TickKey[], signal?: AbortSignal): Promise<Outcome[]> {
    await this.wait(POLL_MS, signal);
    const seen = await this.read();
    const open = new Set(openTicks(seen.state).map(tickKey));
    const ended = ticks.filter((key) => !open.has(key));
    const rows = await lookUpRows(this.backend.table, this.storedName, ended);
    return ended.map((key) => {
      const outcome =
        seen.state.outbox.find(({ tick }) => tick === key) ?? rows.find(({ tick }) => tick === key);
      if (!outcome)
        throw new StoreError(
          `${this.place} has no record of the run ${key}. Has its history expired, or was its table restored?`,
        );
      return outcome;
    });
  }
}

import { InputError, messageOf, StoreError } from '../basics/errors';
import { readInput } from '../basics/input';
import { oneNamed } from '../basics/suggest';
import { SECOND } from '../basics/time';
import type { CatalogEntry } from '../core/catalog';
import { effectOf } from '../core/effects';
import type { OperatorEvent } from '../core/events';
import type { WakeMessage } from '../core/messages';
import { wakeMessage } from '../core/messages';
import type { Outcome } from '../core/outcome';
import { type JobState, openTicks } from '../core/state';
import type { TickKey } from '../core/tick';
import { hasId, tickKey } from '../core/tick';
import { dueInMs } from '../core/wake';
import { type JobSettings, storedName } from '../job/options';
import type { Catalog } from '../store/catalog';
import { lookUpRows, readHistory, type TimeRange } from '../store/history';
import { type Applied, JobItem } from '../store/job-item';
import type { Table } from '../store/table';
import { readVerdicts } from '../sweeper/dependencies';
import type { ItemSource } from './items';
import type { Target } from './target';

const POLL_MS = 500;
const REWAKE_MS = 15 * SECOND;

export const NO_JOBS_YET =
  'No jobs are registered in this table. The sweeper registers them within a minute of a deploy.';

type Seen = Omit<Applied, 'effects'>;

/** A deployed job, as an operator handles it: through its item and its own function, never around the lease. */
export class RemoteJob {
  readonly settings: JobSettings;
  private readonly item: JobItem;
  private woken?: { fence: number; atMs: number };

  /** `onWarning` hears of a fault that only delays a change. */
  static find(
    target: Target<Table>,
    catalog: Catalog,
    name: string,
    onWarning: (message: string) => void,
  ): RemoteJob {
    const { entries } = catalog;
    if (entries.length === 0) throw new InputError(NO_JOBS_YET);
    // Current jobs first, in case a removed one differs only in letter case.
    const sorted = entries.toSorted((a, b) => Number(a.removed ?? false) - Number(b.removed ?? false));
    const isKnown = sorted.some(({ settings }) => settings.name === name);
    // An application may still ask for a job by its first name.
    const renamed = isKnown ? undefined : sorted.find(({ settings }) => settings.formerly === name);
    const entry =
      renamed ?? readInput('Job', name, () => oneNamed(name, sorted, ({ settings }) => settings.name));
    return new RemoteJob(target, entry, catalog, onWarning);
  }

  private constructor(
    readonly target: Target<Table>,
    readonly entry: CatalogEntry,
    readonly catalog: Catalog,
    private readonly onWarning: (message: string) => void,
  ) {
    this.settings = entry.settings;
    this.item = new JobItem(target.table, target.clock, entry.settings);
  }

  read(): Promise<Seen> {
    return this.item.read();
  }

  async itemSource(): Promise<ItemSource> {
    return {
      table: this.target.table,
      clock: this.target.clock,
      settings: this.settings,
      state: (await this.read()).state,
    };
  }

  history(state: JobState, range?: TimeRange): AsyncIterable<Outcome> {
    return readHistory(this.target.table, storedName(this.settings), state, range);
  }

  async apply(event: OperatorEvent): Promise<Seen> {
    const { removed } = this.entry;
    if (removed && !(event.type === 'cancel' && event.force))
      throw new InputError(
        `Job '${this.settings.name}' is no longer deployed. Only its history and logs remain.`,
      );
    let applied = await this.item.apply(() => event);
    // A requested run must know where the windows of the jobs in `after` end. Failing this, the next sweep tells it.
    const verdicts =
      event.type === 'request' &&
      (await readVerdicts(this.target.table, this.catalog.entries, this.settings, applied));
    if (verdicts)
      applied = await this.item.apply(() => ({
        type: 'after',
        verdicts: verdicts.filter(({ tick }) => hasId(tick)),
        hops: 0,
      }));
    const wake = effectOf(applied.effects, 'wake');
    if (wake && !removed) await this.wake(wake.message);
    return applied;
  }

  /** The change is stored by now, so a wake-up that fails only delays it. */
  private async wake(message: WakeMessage): Promise<void> {
    this.woken = { fence: message.fence, atMs: this.target.clock.monotonicMs() };
    await this.target
      .invoke(this.entry.functionName, message)
      .catch((error) =>
        this.onWarning(`Could not wake the job, so the sweeper will within a minute: ${messageOf(error)}`),
      );
  }

  /** Wakes the job if it has work and no holder, as after a chain of hand-overs has run out of hops. */
  private async nudge({ state, now }: Seen): Promise<void> {
    const { woken } = this;
    const justWoken =
      woken?.fence === state.fence && this.target.clock.monotonicMs() - woken.atMs < REWAKE_MS;
    if (dueInMs(state, this.settings, now) === 0 && !justWoken)
      await this.wake(wakeMessage(storedName(this.settings), state.fence));
  }

  /** Waits a moment, and returns the outcomes of those of the ticks that have ended. */
  async poll(ticks: TickKey[], signal?: AbortSignal): Promise<Outcome[]> {
    await this.target.clock.sleep(POLL_MS, signal);
    signal?.throwIfAborted();
    const seen = await this.read();
    await this.nudge(seen);
    const open = new Set(openTicks(seen.state).map(tickKey));
    const ended = ticks.filter((key) => !open.has(key));
    const rows = await lookUpRows(this.target.table, storedName(this.settings), ended);
    return ended.map((key) => {
      const outcome =
        seen.state.outbox.find(({ tick }) => tick === key) ?? rows.find(({ tick }) => tick === key);
      if (!outcome)
        throw new StoreError(
          `Job '${this.settings.name}' has no record of the run ${key}. Has its history expired, or was its table restored?`,
        );
      return outcome;
    });
  }
}

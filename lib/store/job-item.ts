import { decide, isDuplicate, ticksToLookUp } from '../core/decide';
import type { JobEvent, Notice } from '../core/events';
import type { StoreTime } from '../core/lease';
import { emptyState, type JobState, type Outcome } from '../core/state';
import type { JobSettings } from '../job/options';
import { DAY } from '../schedule/time';
import type { Clock } from './clock';
import { jobKey } from './format';
import { lookUpRows, writeRow } from './history';
import { inParallel } from './parallel';
import { RevisedItem, type Snapshot } from './revised-item';
import type { Table } from './table';

/** With this many outcomes in the item, a writer copies them out before it adds more. */
const CROWDED = 4;
/** The sweeper copies out an outcome that no later run has. */
const STALE_MS = 2 * DAY;
/** A holder waits this long for history rows, so that its write can drop them from the item. */
const COPY_WAIT_MS = 100;

export interface Applied {
  state: JobState;
  notices: Notice[];
  now: StoreTime;
}

/** One invocation's hold on a job's item. It feeds events to `decide`, and moves outcomes on to history. */
export class JobItem {
  private readonly item: RevisedItem<JobState>;
  /** Outcomes known to have their rows. */
  private readonly copied = new Set<string>();
  private snapshot?: Snapshot<JobState>;
  private copying?: Promise<void>;
  private turn: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly table: Table,
    private readonly clock: Clock,
    private readonly settings: JobSettings,
  ) {
    this.item = new RevisedItem(table, jobKey(settings.name), clock);
  }

  async read(): Promise<Omit<Applied, 'notices'>> {
    const { state = emptyState(), clock } = await this.item.read();
    return { state, now: clock() };
  }

  /**
   * The event is made afresh for each attempt, since a claim states the time left. Calls take turns.
   * `fresh` spares the first read, if the caller has just made it.
   */
  apply(event: () => JobEvent, fresh?: Snapshot<JobState>): Promise<Applied> {
    const applied = this.turn.then(() => this.update(event, fresh));
    this.turn = applied.catch(() => {});
    return applied;
  }

  /** Resolves when no request is left in flight, for a sandbox to freeze on. */
  async idle(): Promise<void> {
    await this.turn;
    await this.copying;
  }

  private async update(makeEvent: () => JobEvent, fresh?: Snapshot<JobState>): Promise<Applied> {
    const { type } = makeEvent();
    const isHolder = type === 'save' || type === 'finish' || type === 'vacate';
    if (isHolder && this.copying) await this.awaitCopyBriefly(this.copying);

    const { result, snapshot, now } = await this.item.update<Notice[]>(
      async (stored = emptyState(), storeClock) => {
        const event = makeEvent();
        const rows = await lookUpRows(this.table, this.settings.name, ticksToLookUp(stored, event));
        // With the outbox too, so that dropping copied outcomes from the item cannot make their ticks look new.
        const history = new Map([...rows, ...stored.outbox].map(({ tick, outcome }) => [tick, outcome]));
        const isRepeat = event.type === 'tick' && isDuplicate(stored, event.tick, history);
        if (!isRepeat && this.mustCopyFirst(stored, event, storeClock())) await this.copy(stored);
        const facts = { settings: this.settings, now: storeClock(), random: this.clock.random(), history };
        const { state, changed, notices } = decide(
          { ...stored, outbox: this.uncopied(stored) },
          event,
          facts,
        );
        // A new holder copies history alongside its own write, off the path to the job's code.
        if (state.fence !== stored.fence) void this.copy(stored);
        const tidied = event.type === 'sweep' && state.outbox.length < stored.outbox.length;
        return { write: changed || tidied ? state : undefined, result: notices };
      },
      // Only a holder builds on its last write. Anyone else's "nothing to do" needs a fresh read.
      { patient: type === 'save' || type === 'finish', from: isHolder ? this.snapshot : fresh },
    );
    this.snapshot = snapshot;
    return { state: snapshot.state ?? emptyState(), notices: result, now };
  }

  private mustCopyFirst(state: JobState, { type }: JobEvent, now: StoreTime): boolean {
    const outcomes = this.uncopied(state);
    if (type === 'sweep' && outcomes.some(({ endedAt }) => now.earliest - endedAt > STALE_MS)) return true;
    return (type === 'tick' || type === 'wake' || type === 'sweep') && outcomes.length >= CROWDED;
  }

  private uncopied({ outbox }: JobState): Outcome[] {
    return outbox.filter((outcome) => !this.copied.has(versionOf(outcome)));
  }

  /** Never rejects: an outcome that gets no row stays in the item, for the next writer to try. */
  private copy(state: JobState): Promise<void> {
    const { name, historyRetentionMs } = this.settings;
    const copy = async (outcome: Outcome): Promise<void> => {
      await writeRow(this.table, name, outcome, historyRetentionMs);
      this.copied.add(versionOf(outcome));
    };
    const start = (): Promise<void> => inParallel(this.uncopied(state), copy).catch(() => {});
    this.copying = this.copying ? this.copying.then(start) : start();
    return this.copying;
  }

  private async awaitCopyBriefly(copying: Promise<void>): Promise<void> {
    const done = new AbortController();
    await Promise.race([copying, this.clock.sleep(COPY_WAIT_MS, done.signal)]);
    done.abort();
  }
}

function versionOf({ tick, outcome }: Outcome): string {
  return `${tick} ${outcome}`;
}

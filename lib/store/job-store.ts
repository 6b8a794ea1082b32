import { awaitFor, type Clock } from '../basics/clock';
import { StoreError } from '../basics/errors';
import { DAY } from '../basics/time';
import { isDuplicate } from '../core/admit';
import { decide, ticksToLookUp } from '../core/decide';
import { type Effect, type Facts, type JobEvent, noticesOf } from '../core/events';
import { findFault } from '../core/health';
import type { StoreTime } from '../core/lease';
import type { Outcome } from '../core/outcome';
import { needsOwnerCheck } from '../core/ownership';
import { needsRenameCheck } from '../core/rename';
import { emptyState, type JobState } from '../core/state';
import { tickKey } from '../core/tick';
import { findUnfinished } from '../core/upgrade';
import { windowEnd } from '../core/window';
import { type JobSettings, storedName } from '../job/options';
import { mayBeRenamed, readEntry } from './catalog';
import type { StoreClock } from './clock';
import { jobKey } from './format';
import { HistoryCopier, lookUpRows, readHistory } from './history';
import { migrateJob } from './migrations';
import { type Change, decodeRow, RevisedRow, type Snapshot, toSnapshot } from './revised-row';
import type { Row, Table } from './table';

/** With this many outcomes in the state, a writer copies them out before it adds more. */
const CROWDED = 4;
/** The sweeper copies out an outcome that no later run has. */
const STALE_MS = 2 * DAY;
/** A holder waits this long for history rows, so that its write can drop them from the state. */
const COPY_WAIT_MS = 100;

export interface Applied {
  state: JobState;
  effects: Effect[];
  now: StoreTime;
  storeClock: StoreClock;
  /** Why outcomes could not be copied to history. */
  historyFault?: string;
}

/** The job's name belongs to another stack on this table, or is not yet known to belong to this one. */
export class NotOwner extends StoreError {}

/** Decodes a job's row. */
export function jobStateOf(item: Row | undefined): JobState {
  return item ? decodeRow(item, migrateJob).state : emptyState();
}

export function jobSnapshotOf(item: Row | undefined, clock: StoreClock): Snapshot<JobState> {
  return toSnapshot(item, clock, migrateJob);
}

/** One invocation's view of a job's state. It feeds events to `decide`, and moves outcomes on to history. */
export class JobStore {
  /** From the latest reply. */
  storeClock?: StoreClock;
  /** From the latest state. */
  origin: Pick<JobState, 'namespace' | 'firstName'> = {};
  private readonly item: RevisedRow<JobState>;
  private readonly copier: HistoryCopier;
  private snapshot?: Snapshot<JobState>;
  private turn: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly table: Table,
    private readonly clock: Clock,
    readonly settings: JobSettings,
  ) {
    this.item = new RevisedRow(table, jobKey(storedName(settings)), clock, { migrate: migrateJob });
    this.copier = new HistoryCopier(table, settings);
  }

  async read(): Promise<Omit<Applied, 'effects'>> {
    const { state = emptyState(), clock } = await this.item.read();
    this.storeClock = clock;
    this.origin = state;
    return { state, now: clock(), storeClock: clock };
  }

  /**
   * The event is made afresh for each attempt, since an offer states the time left. Calls take turns.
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
    await this.copier.done;
  }

  private async update(makeEvent: () => JobEvent, fresh?: Snapshot<JobState>): Promise<Applied> {
    const { type } = makeEvent();
    const isHolder = type === 'save' || type === 'finish';
    if (isHolder && this.copier.done) await awaitFor(this.clock, COPY_WAIT_MS, this.copier.done);

    const {
      result: effects,
      snapshot,
      now,
    } = await this.item.update(
      (stored, storeClock) => this.change(stored, makeEvent, storeClock),
      // Only a holder builds on its last write. Anyone else's "nothing to do" needs a fresh read.
      { patient: isHolder, outlastsRaces: type === 'request', from: isHolder ? this.snapshot : fresh },
    );
    this.snapshot = snapshot;
    this.storeClock = snapshot.clock;
    this.origin = snapshot.state ?? {};
    // A holder leaves its outcome to the next run, which copies it at no cost in time.
    if (!isHolder)
      void this.copier.copy(
        noticesOf(effects).flatMap((notice) => (notice.type === 'outcome' ? notice.outcome : [])),
      );
    return {
      state: snapshot.state ?? emptyState(),
      effects,
      now,
      storeClock: snapshot.clock,
      historyFault: this.copier.fault,
    };
  }

  private async change(
    found: JobState | undefined,
    makeEvent: () => JobEvent,
    storeClock: StoreClock,
  ): Promise<Change<JobState, Effect[]>> {
    const { settings, copier } = this;
    this.storeClock = storeClock;
    const stored = found ?? emptyState();
    const event = makeEvent();
    const takeover = needsOwnerCheck(stored, settings, event) ? await this.checkOwner(found) : undefined;
    const rows = await lookUpRows(this.table, storedName(settings), [
      ...new Set(ticksToLookUp(stored, event).map(tickKey)),
    ]);
    // With the outbox too, so that dropping copied outcomes from the state cannot make their ticks look new.
    const history = new Map([...rows, ...stored.outbox].map(({ tick, outcome }) => [tick, outcome]));
    const isRepeat = event.type === 'tick' && isDuplicate(stored, event.tick, history);
    if (!isRepeat && this.mustCopyFirst(stored, event, storeClock())) await copier.copy(stored.outbox);

    const origins = await this.readOrigins(stored, event);
    const facts = {
      settings,
      now: storeClock(),
      random: this.clock.random(),
      history,
      historyFault: copier.fault,
      takeover,
      ...origins,
    };
    const { state, changed, effects } = decide(
      { ...stored, outbox: copier.uncopied(stored.outbox) },
      makeEvent(),
      facts,
    );
    // A new holder copies history alongside its own write, off the path to the job's code.
    if (state.fence !== stored.fence) void copier.copy(stored.outbox);
    const tidied = event.type === 'sweep' && state.outbox.length < stored.outbox.length;
    return { write: changed || tidied ? state : undefined, result: effects };
  }

  /** The state has another owner, or there is none yet. */
  private async checkOwner(state: JobState | undefined): Promise<Facts['takeover']> {
    const { table, settings } = this;
    const entry = await readEntry(table, storedName(settings));
    if (entry ? entry.settings.owner === settings.owner && !entry.removed : !state)
      return { namespace: entry?.namespace };
    throw new NotOwner(
      `Job '${settings.name}' does not run from this stack, since another stack on the table has that name. \`onetick status\` says more.`,
    );
  }

  /** What a job's function must know before the first run that it starts. Later events read nothing here. */
  private async readOrigins(
    state: JobState,
    event: JobEvent,
  ): Promise<Pick<Facts, 'mayBeRenamed' | 'unfinished'>> {
    const { table, settings } = this;
    const job = storedName(settings);
    if (needsRenameCheck(state, event)) return { mayBeRenamed: await mayBeRenamed(table, settings) };
    if (!('offer' in event) || !settings.fanOut || !state.needsAdoption || state.run) return {};
    const history: Outcome[] = [];
    for await (const outcome of readHistory(table, job, state, { from: windowEnd(state) }))
      history.push(outcome);
    return { unfinished: findUnfinished(state, history) };
  }

  private mustCopyFirst(state: JobState, event: JobEvent, now: StoreTime): boolean {
    const { type } = event;
    const outcomes = this.copier.uncopied(state.outbox);
    // No run follows an entry for scheduled items, to copy it.
    if (type === 'sweep' && (findFault(state, 'history') || outcomes.some(({ scheduled }) => scheduled)))
      return true;
    const staleMs = event.type === 'sweep' && event.removed ? 0 : STALE_MS;
    if (type === 'sweep' && outcomes.some(({ endedAt }) => now.earliest - endedAt > staleMs)) return true;
    return ('offer' in event || type === 'sweep') && outcomes.length >= CROWDED;
  }
}

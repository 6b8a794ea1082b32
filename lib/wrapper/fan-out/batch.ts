// What running a batch's items and ending them unrun have in common: the lane's lease, and storing the results.

import { inParallel } from '../../basics/parallel';
import { SECOND } from '../../basics/time';
import { failureOf, isFinal, isLeftOpen, type Listed, tallyOf } from '../../core/fan-out/item-result';
import {
  type BatchRun,
  beginItem,
  type KeyState,
  mayExpire,
  resultIn,
  type Step,
} from '../../core/fan-out/key';
import { type BatchProgress, type Count, emptyLane, leaveLane, takeLane } from '../../core/fan-out/lane';
import type { ItemFailure, Listing } from '../../core/fan-out/summary';
import type { StoreTime } from '../../core/lease';
import { type JobSettings, storedName } from '../../job/options';
import type { StoreClock } from '../../store/clock';
import { ItemStore, NEW_KEY } from '../../store/fan-out';
import { OpenItemStore } from '../../store/open-items';
import type { Snapshot } from '../../store/revised-row';
import type { Host, Invocation } from '../host';

const SHOW_EVERY_MS = SECOND;

interface BatchProps {
  host: Pick<Host, 'table' | 'clock'>;
  invocation: Pick<Invocation, 'remainingMs'>;
  settings: JobSettings;
  listing: Listing;
  index: number;
  run: BatchRun;
}

/** One invocation's hold on one batch of items. */
export class Batch {
  readonly store: ItemStore;
  /** A worker brings it up to date as it learns more of the job. */
  run: BatchRun;
  private items: Listed[] = [];
  private keys = new Map<string, Snapshot<KeyState>>();
  private clock?: StoreClock;
  /** Those that had no stored outcome when the lane was taken. */
  private taken: Listed[] = [];
  private owner?: string;
  private failure?: ItemFailure;
  private shownAt = 0;

  constructor(private readonly props: BatchProps) {
    const { host, settings, listing } = props;
    this.store = new ItemStore(host.table, host.clock, storedName(settings), listing);
    this.run = props.run;
  }

  /** Those that have no outcome yet. */
  get unfinished(): Listed[] {
    return this.items.filter(({ result }) => !isFinal(result));
  }

  /** When the next of its items is due for a retry. */
  get retryAt(): number | undefined {
    const times = this.unfinished.flatMap(({ result }) => result.retryAt ?? []);
    return times.length > 0 ? Math.min(...times) : undefined;
  }

  /** Only within `hold`. */
  now(): StoreTime {
    return (this.clock as StoreClock)();
  }

  /** Does the work under the lane's lease. Resolves to `false` if the batch is finished, or the lane is taken. */
  async hold(work: () => Promise<void>): Promise<boolean> {
    const { host, invocation, listing, index } = this.props;
    const owner = host.clock.token() + host.clock.token();
    const lane = this.store.lane(index % listing.lanes);
    const deleteAfter = listing.expiresAt;
    const taken = await lane.update((stored = emptyLane(), clock) => {
      const write = takeLane(
        stored,
        listing,
        index,
        { owner, lifetimeMs: invocation.remainingMs() },
        clock(),
      );
      return { write, deleteAfter, result: write !== undefined };
    });
    if (!taken.result) return false;
    this.clock = taken.snapshot.clock;
    this.owner = owner;
    let done: BatchProgress | undefined;
    try {
      await this.load(this.clock);
      await work();
      done = await this.save();
    } finally {
      await lane.update(
        (stored = emptyLane(), clock) => ({
          write: leaveLane(stored, listing, owner, done, clock()),
          deleteAfter,
          result: undefined,
        }),
        { patient: true, from: this.shownAt ? undefined : taken.snapshot },
      );
    }
    return true;
  }

  /** Lets `status` and the sweeper see a failed attempt now, since the batch may take hours to end. */
  async showFailure(item: Listed): Promise<void> {
    const { index, listing } = this.props;
    const failure = failureOf(item);
    this.failure = failure;
    if (this.now().at - this.shownAt < SHOW_EVERY_MS) return;
    this.shownAt = this.now().at;
    await this.store.lane(index % listing.lanes).update((stored = emptyLane()) => ({
      write: stored.lease?.owner === this.owner ? { ...stored, live: this.count(), failure } : undefined,
      deleteAfter: listing.expiresAt,
      result: undefined,
    }));
  }

  private count(): Count {
    const ended = this.taken.filter(({ result }) => isFinal(result));
    return { ended: ended.length, failed: tallyOf(ended).failed };
  }

  /** For a run with an `action`: ends every item that is left, with no call of `each`. */
  endUnrun(): Promise<void> {
    return inParallel(this.unfinished, async (item) => void (await this.begin(item)));
  }

  /** Sets the item's `result`, unless it is to run. */
  async begin(item: Listed): Promise<Step> {
    const step = await this.updateKey(item, (stored, now, random) => {
      const { state, step: result } = beginItem(stored, item, this.run, now, random);
      return { write: state, result };
    });
    if (step.kind === 'rest') item.result = step.result;
    return step;
  }

  async updateKey<Result>(
    item: Listed,
    rule: (stored: KeyState, now: StoreTime, random: number) => { write?: KeyState; result: Result },
    patient = false,
  ): Promise<Result> {
    const { host, listing } = this.props;
    const { result, snapshot } = await this.store.key(item.key).update(
      (stored = NEW_KEY, clock) => {
        const change = rule(stored, clock(), host.clock.random());
        const expires = change.write && mayExpire(change.write, this.run);
        return { ...change, deleteAfter: expires ? listing.expiresAt : undefined };
      },
      { patient, from: this.keys.get(item.key) },
    );
    this.keys.set(item.key, snapshot);
    item.result = resultIn(snapshot.state ?? NEW_KEY, listing.id);
    return result;
  }

  private async load(clock: StoreClock): Promise<void> {
    const { index, listing } = this.props;
    this.items = await this.store.readBatch(index);
    const { unfinished } = this;
    this.keys = await this.store.readKeys([...new Set(unfinished.map(({ key }) => key))], clock);
    // A worker that died has left results in the keys alone. To dismiss, two items may have one key.
    for (const item of this.run.action === 'dismiss' ? [] : unfinished)
      item.result = resultIn(this.keys.get(item.key)?.state ?? NEW_KEY, listing.id);
    this.taken = unfinished;
  }

  private async save(): Promise<BatchProgress> {
    const { items, unfinished } = this;
    const { index: batch } = this.props;
    await this.store.writeResults(batch, items);
    if (unfinished.length === 0) await this.saveOpenItems();
    return {
      batch,
      ...this.count(),
      failure: this.failure,
      tally: unfinished.length === 0 ? tallyOf(items) : undefined,
      retryAt: this.retryAt,
    };
  }

  /** An item that is open again joins this batch before it leaves its old one, so it is never in neither. */
  private async saveOpenItems(): Promise<void> {
    const { host, settings } = this.props;
    const open = new OpenItemStore(host.table, host.clock, storedName(settings));
    const items = this.items.filter(isLeftOpen).map(({ entry, result }) => ({ entry, result }));
    const { id, origin } = this.run;
    if (id && items.length > 0) await open.add(id, { origin, items });
    await inParallel([...new Set(this.items.flatMap(({ result }) => result.closes ?? []))], (earlier) =>
      open.close(
        earlier,
        this.items.flatMap(({ key, result }) => (result.closes === earlier ? key : [])),
      ),
    );
  }
}

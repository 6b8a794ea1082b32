import { inParallel } from '../../basics/parallel';
import {
  type BatchState,
  type Claim,
  claimItems,
  claimOf,
  isFinished,
  newBatch,
  nextClaimAt,
  recordResults,
  resultAt,
} from '../../core/items/batch';
import { type ItemResult, isLeftOpen, type Listed, tallyOf } from '../../core/items/item-result';
import type { Item } from '../../core/items/key';
import type { KeyDecision, KeyEvent } from '../../core/items/key-events';
import {
  hashOf,
  type ItemAction,
  type ItemEntry,
  idOfKey,
  type Origin,
  originOfRun,
  parseEntry,
} from '../../core/items/listing';
import type { Tally } from '../../core/items/summary';
import type { Lease } from '../../core/lease';
import { storedText } from '../../core/limits';
import type { ItemsAway, Run } from '../../core/run-state';
import { storedName } from '../../job/options';
import { BadRecord } from '../../store/key-store';
import { ItemStore } from '../../store/listings';
import { OpenItemStore } from '../../store/open-items';
import type { Snapshot } from '../../store/revised-row';
import type { Keys } from './keys';

/** What all the batches of one listing share, for one invocation. */
export interface BatchContext {
  run: Run;
  away: ItemsAway;
  lease: Lease;
  keys: Keys;
}

/** One worker's view of a batch. Other workers may have claims on it too. */
export class Batch {
  /** The worker's own. */
  claim?: Claim;
  private ended = new Map<number, ItemResult>();
  private readonly hashes: number[];
  /** No key that it has read has a higher fence. */
  private keyFence = 0;

  static async open(context: BatchContext, index: number): Promise<Batch> {
    const { table, clock, settings, storeClock } = context.keys.context;
    const store = new ItemStore(table, clock, storedName(settings), context.away.listing);
    const { entries, row } = await store.openBatch(index, storeClock);
    const shared = originOfRun(context.run);
    const items = entries.map((entry) => {
      const { key, origin = shared } = parseEntry(entry);
      return { entry, key, id: idOfKey(key), origin };
    });
    return new Batch(context, store, index, items, row);
  }

  private constructor(
    private readonly context: BatchContext,
    private readonly store: ItemStore,
    readonly index: number,
    private readonly items: { entry: ItemEntry; key: string; id: string; origin: Origin }[],
    private row: Snapshot<BatchState>,
  ) {
    this.hashes = items.map(({ id }) => hashOf(id));
  }

  get state(): BatchState {
    return this.row.state ?? newBatch(this.items.length);
  }

  /** Infinity if nothing is left for this worker. */
  get nextClaimAt(): number {
    return nextClaimAt(this.state, this.row.clock());
  }

  /** Names it among the open items. */
  private get id(): string {
    return `${this.context.away.listing.id}#batch-${this.index}`;
  }

  itemAt(position: number): Item & Listed & { id: string } {
    const { listing, isByWindow } = this.context.away;
    const item = this.items[position] as Batch['items'][number];
    return {
      ...item,
      result: resultAt(this.state, position),
      listing: listing.id,
      batch: this.id,
      isByWindow,
    };
  }

  /** Applies an event to an item's key. Any result is stored by the batch's next write. */
  async apply(position: number, event: (item: Item) => KeyEvent): Promise<KeyDecision> {
    const item = this.itemAt(position);
    const decision = await this.context.keys.apply(item.id, event(item)).catch((error): KeyDecision => {
      if (!(error instanceof BadRecord)) throw error;
      const outcome = event(item).type === 'dismiss' ? 'dismissed' : 'failed';
      const result = {
        outcome,
        attempts: 0,
        error: storedText(error.message),
        closes: item.origin.openIn,
      } as const;
      return { key: { fence: 0 }, result };
    });
    this.keyFence = Math.max(this.keyFence, decision.key.fence);
    if (decision.result) this.ended.set(position, decision.result);
    return decision;
  }

  /**
   * Stores the results so far, and in the same write claims up to this many items. Their keys are read only after that.
   * The due feed leases a key and then reads the claims, so one of the two always sees the other.
   */
  async claimNext(count: number, purpose: 'run' | 'mark'): Promise<Claim | undefined> {
    const { lease, away, keys } = this.context;
    const fence = Math.max(keys.context.job().itemFence ?? 0, away.listing.id, this.keyFence);
    const request = { lease, count, purpose, fence, hashes: this.hashes };
    await this.write([], (state) => claimItems(state, request, this.row.clock()));
    if (this.claim) await keys.read(this.claim.items.map((position) => this.itemAt(position).id));
    return this.claim;
  }

  /** Stores the results so far, and gives back the rest of the claim but for these items. */
  record(keeps: number[] = []): Promise<void> {
    return this.write(keeps, (state) => state);
  }

  /** For a claim whose items are not to run: they were lost, or the run has this action. */
  endUnrun({ items, fence, purpose }: Claim, action: ItemAction = 'cancel'): Promise<void> {
    const event = (item: Item): KeyEvent =>
      purpose === 'lost' ? { type: 'end', item, fence } : { type: action, item };
    return inParallel(items, async (position) => void (await this.apply(position, event)));
  }

  /** Resolves to its tally, if every item has its outcome. Two workers may both do it. */
  async finish(): Promise<Tally | undefined> {
    if (!isFinished(this.state)) return undefined;
    const { table, clock, settings } = this.context.keys.context;
    const open = new OpenItemStore(table, clock, storedName(settings));
    const all = this.items.map((_, position) => this.itemAt(position));
    const items = all.filter(isLeftOpen).map(({ entry, result }) => ({ entry, result }));
    // An item that is open again joins this batch before it leaves its old one, so it is never in neither.
    if (items.length > 0) await open.add(this.id, { origin: originOfRun(this.context.run), items });
    await inParallel([...new Set(all.flatMap(({ result }) => result.closes ?? []))], (earlier) =>
      open.close(
        earlier,
        all.flatMap(({ id, result }) => (result.closes === earlier ? id : [])),
      ),
    );
    return { ...tallyOf(all), fence: this.state.fence };
  }

  private async write(keeps: number[], next: (state: BatchState) => BatchState): Promise<void> {
    const { claim, ended } = this;
    const { away, lease, keys } = this.context;
    this.ended = new Map();
    const { snapshot } = await this.store.batch(this.index).update(
      (stored = newBatch(this.items.length)) => {
        const state = next(claim ? recordResults(stored, claim, ended, keeps) : stored);
        return {
          write: state === stored ? undefined : state,
          deleteAfter: away.listing.expiresAt,
          result: undefined,
        };
      },
      { patient: true, from: this.row, onFault: keys.context.onFault },
    );
    this.row = snapshot;
    this.claim = claimOf(this.state, lease.owner);
  }
}

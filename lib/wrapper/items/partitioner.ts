import type { EffectOf } from '../../core/events';
import { laneCountOf } from '../../core/items/lane';
import {
  emptyTally,
  type ItemEntry,
  keyFilter,
  MAX_ITEMS,
  parseEntry,
  resultOfItems,
  withOrigin,
} from '../../core/items/listing';
import type { Listing } from '../../core/items/summary';
import type { Result } from '../../core/run-state';
import { type Redo, tickKey } from '../../core/tick';
import { storedName } from '../../job/options';
import { readEarlierItems } from '../../store/earlier-items';
import { ItemStore } from '../../store/listings';
import { OpenItemStore } from '../../store/open-items';
import type { Host } from '../host';
import type { JobScope } from '../job-scope';

const BATCH_LENGTH = 100;
const BATCH_BYTES = 200 * 1024;
/** Enough for one item of the largest size in each of the most lanes. */
const ROUND_BYTES = 8 * 1024 * 1024;
/** Items that are to go first are held in memory until the list ends. */
const MAX_FIRST = 50_000;
const MAX_FIRST_BYTES = 32 * 1024 * 1024;

/** Spreads a run's items over its lanes in turn, and stores a batch for each lane at a time. */
export class Partitioner {
  private readonly listing: Listing;
  private readonly store: ItemStore;
  private parts: { entries: ItemEntry[]; bytes: number }[] = [];
  private added = { count: 0, bytes: 0 };
  /** The keys that earlier runs did not get to, and since when each has waited. */
  private waiting?: Map<string, number>;
  private readonly first = { items: [] as { entry: ItemEntry; since: number }[], bytes: 0 };

  constructor(
    private readonly scope: JobScope,
    private readonly start: EffectOf<'start'>,
  ) {
    const {
      host,
      job: { settings },
    } = scope;
    const expiresAt = scope.now() + settings.maxDurationMs + settings.historyRetentionMs;
    this.listing = { id: start.grant.fence, total: 0, batches: 0, lanes: 1, expiresAt };
    this.store = new ItemStore(host.table, host.clock, storedName(settings), this.listing);
  }

  async add(entries: ItemEntry[]): Promise<void> {
    const { first } = this;
    this.waiting ??= await this.prepare();
    for (const entry of entries) {
      const since =
        this.waiting.size > 0 && first.bytes < MAX_FIRST_BYTES
          ? this.waiting.get(parseEntry(entry).key)
          : undefined;
      if (since !== undefined) {
        first.items.push({ entry, since });
        first.bytes += entry.length;
      } else if (this.place(entry)) {
        await this.storeRound();
      }
    }
  }

  async finish(isByWindow: boolean): Promise<Result> {
    await this.storeRound();
    const { listing } = this;
    const { batches: firstBatch } = listing;
    for (const { entry } of this.first.items.sort((a, b) => a.since - b.since))
      if (this.place(entry)) await this.storeRound();
    await this.storeRound();
    if (listing.total === 0) return resultOfItems(listing, emptyTally(), this.start.run.tick.redo);
    const away = { listing, firstBatch, keepsOpen: true, isByWindow: isByWindow || undefined } as const;
    return { kind: 'away', away: { kind: 'items', ...away } };
  }

  private async prepare(): Promise<Map<string, number>> {
    const { scope } = this;
    const { settings, accountConcurrency } = scope.job;
    const { fanOut } = settings;
    const {
      run: { tick },
      hasOpenItems,
    } = this.start;
    // Open items can be dismissed even after a deploy has taken `fanOut` away.
    if (!fanOut && tick.redo?.action === 'dismiss') return new Map();
    if (!fanOut)
      throw new Error(
        `Job '${settings.name}' cannot fan out. Add fanOut: { concurrency: 10 } to its options.`,
      );
    const limit = await accountConcurrency?.();
    this.listing.lanes = laneCountOf(fanOut, limit);
    if (this.listing.lanes < laneCountOf(fanOut)) {
      const message = `runs ${this.listing.lanes} items at a time, since the account's Lambda concurrency is only ${limit}. Ask AWS for more.`;
      scope.write({ level: 'warn', event: 'item', message, tick: tickKey(tick) });
    }
    const open = new OpenItemStore(scope.host.table, scope.host.clock, storedName(settings));
    return hasOpenItems && !tick.redo ? open.waitingKeys(MAX_FIRST) : new Map();
  }

  /** Says whether the round is now full. */
  private place(entry: ItemEntry): boolean {
    const { lanes } = this.listing;
    const lane = this.added.count++ % lanes;
    const part = this.parts[lane] ?? { entries: [], bytes: 0 };
    const bytes = Buffer.byteLength(entry);
    this.parts[lane] = part;
    part.entries.push(entry);
    part.bytes += bytes;
    this.added.bytes += bytes;
    return (
      this.added.count === lanes * BATCH_LENGTH ||
      this.added.bytes >= ROUND_BYTES ||
      part.bytes >= BATCH_BYTES
    );
  }

  private async storeRound(): Promise<void> {
    const { parts, listing, added } = this;
    await this.store.writeBatches(
      listing.batches,
      parts.map(({ entries }) => entries),
    );
    listing.batches += parts.length;
    listing.total += added.count;
    this.parts = [];
    this.added = { count: 0, bytes: 0 };
  }
}

/** Lists the items of earlier runs that a redo asks for. Open items that there is no time or room for stay open. */
export async function listAgain(
  partitioner: Partitioner,
  host: Host,
  job: string,
  redo: Redo,
  untilMs: number,
): Promise<void> {
  // A run has each key once. A key's other open items wait for the next redo.
  const isNew = redo.action === 'dismiss' ? (): boolean => true : keyFilter();
  let count = 0;
  for await (const items of readEarlierItems(host, job, redo)) {
    count += items.length;
    if (count > MAX_ITEMS || host.clock.monotonicMs() > untilMs) {
      if (redo.listing) throw new Error('it ran out of time. Raise the timeout.');
      return;
    }
    await partitioner.add(
      items.flatMap(({ key, entry, origin }) => (isNew(key) ? withOrigin(entry, origin) : [])),
    );
  }
}

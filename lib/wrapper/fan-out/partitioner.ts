import { emptyTally, type ItemEntry, resultOfItems } from '../../core/fan-out/listing';
import type { Listing } from '../../core/fan-out/summary';
import type { Result } from '../../core/state';
import type { Redo } from '../../core/tick';
import { type JobSettings, storedName } from '../../job/options';
import { ItemStore } from '../../store/fan-out';
import type { Host } from '../host';

const BATCH_LENGTH = 100;
const BATCH_BYTES = 200 * 1024;
/** Enough for one item of the largest size in each of the most lanes. */
const ROUND_BYTES = 8 * 1024 * 1024;

/** Spreads a run's items over its lanes in turn, and stores a batch for each lane at a time. */
export class Partitioner {
  private readonly listing: Listing;
  private readonly store: ItemStore;
  private parts: { entries: ItemEntry[]; bytes: number }[] = [];
  private added = { count: 0, bytes: 0 };

  constructor(
    readonly host: Host,
    private readonly settings: JobSettings,
    fence: number,
    now: number,
    private readonly redo?: Redo,
  ) {
    const expiresAt = now + settings.maxDurationMs + settings.historyRetentionMs;
    // Open items can be dismissed even after a deploy has taken `fanOut` away.
    const lanes = settings.fanOut?.concurrency ?? Number(redo?.action === 'dismiss');
    this.listing = { id: fence, total: 0, batches: 0, lanes, expiresAt };
    this.store = new ItemStore(host.table, host.clock, storedName(settings), this.listing);
  }

  async add(entries: ItemEntry[]): Promise<void> {
    const { lanes } = this.listing;
    if (lanes === 0)
      throw new Error(
        `Job '${this.settings.name}' cannot fan out. Add fanOut: { concurrency: 10 } to its options.`,
      );
    for (const entry of entries) {
      const lane = this.added.count++ % lanes;
      const part = this.parts[lane] ?? { entries: [], bytes: 0 };
      const bytes = Buffer.byteLength(entry);
      this.parts[lane] = part;
      part.entries.push(entry);
      part.bytes += bytes;
      this.added.bytes += bytes;
      const isFull = this.added.count === lanes * BATCH_LENGTH || this.added.bytes >= ROUND_BYTES;
      if (isFull || part.bytes >= BATCH_BYTES) await this.storeRound();
    }
  }

  async finish(isByWindow: boolean): Promise<Result> {
    await this.storeRound();
    const listing = { ...this.listing, lanes: Math.min(this.listing.lanes, this.listing.batches) };
    return listing.total === 0
      ? resultOfItems(listing, emptyTally(), this.redo)
      : {
          kind: 'away',
          away: { kind: 'items', listing, keepsOpen: true, isByWindow: isByWindow || undefined },
        };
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

import { type Entry, emptyTally, type Listing, resultOfItems } from '../../core/fan-out/listing';
import type { Result } from '../../core/state';
import type { Redo } from '../../core/tick';
import { type JobSettings, storedName } from '../../job/options';
import { ItemStore } from '../../store/fan-out';
import type { Host } from '../host';

const BATCH_LENGTH = 100;
const BATCH_BYTES = 200 * 1024;
/** Enough for one item of the largest size in each of the most lanes. */
const ROUND_BYTES = 8 * 1024 * 1024;

/** Deals a run's items to its lanes like cards, and stores a batch for each lane at a time. */
export class Dealer {
  private readonly listing: Listing;
  private readonly store: ItemStore;
  private hands: { entries: Entry[]; bytes: number }[] = [];
  private dealt = { count: 0, bytes: 0 };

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

  async deal(entries: Entry[]): Promise<void> {
    const { lanes } = this.listing;
    if (lanes === 0)
      throw new Error(
        `Job '${this.settings.name}' cannot fan out. Add fanOut: { concurrency: 10 } to its options.`,
      );
    for (const entry of entries) {
      const lane = this.dealt.count++ % lanes;
      const hand = this.hands[lane] ?? { entries: [], bytes: 0 };
      const bytes = Buffer.byteLength(entry);
      this.hands[lane] = hand;
      hand.entries.push(entry);
      hand.bytes += bytes;
      this.dealt.bytes += bytes;
      const isFull = this.dealt.count === lanes * BATCH_LENGTH || this.dealt.bytes >= ROUND_BYTES;
      if (isFull || hand.bytes >= BATCH_BYTES) await this.storeRound();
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
    const { hands, listing, dealt } = this;
    await this.store.writeBatches(
      listing.batches,
      hands.map(({ entries }) => entries),
    );
    listing.batches += hands.length;
    listing.total += dealt.count;
    this.hands = [];
    this.dealt = { count: 0, bytes: 0 };
  }
}

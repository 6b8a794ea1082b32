// How an item stands in one run.
import { clip } from '../../basics/error-text';
import { emptyTally, type ItemEntry, type Origin, parseEntry, sumOf } from './listing';
import type { ItemFailure, Tally } from './summary';

export const ITEM_OUTCOMES = [
  'failed',
  'timed-out',
  'crashed',
  'cancelled',
  'retrying',
  'running',
  'pending',
  'dismissed',
  'skipped',
  'succeeded',
] as const;

export interface ItemResult {
  outcome: (typeof ITEM_OUTCOMES)[number];
  attempts: number;
  /** Or why it was skipped. */
  error?: string;
  note?: string;
  warning?: string;
  appliedNothing?: true;
  retryAt?: number;
  /** Where its window starts, if not where its origin's does. It is 0 for a window with no start. */
  from?: number;
  /** The open batch to remove it from. If it is open again, it joins this run's. */
  closes?: string;
  /** If it is left open: when it, or the open item whose place it takes, first failed. */
  since?: number;
  /** It was skipped, and its time is left for the key's next window. It is kept with the open items until then. */
  isOwed?: true;
  /** It declined the earlier window that it was to repeat, so its own covers that time too. */
  declinedRepeat?: true;
  /** It timed out since its run did. */
  isPastMaxDuration?: true;
  /** onetick refused it, so it is not left open. */
  refused?: true;
}

export interface Listed {
  entry: ItemEntry;
  key: string;
  result: ItemResult;
}

export const PENDING: ItemResult = { outcome: 'pending', attempts: 0 };

/** The item's tick, and its own window. */
export function originOf({ entry, result }: Omit<Listed, 'key'>, shared: Origin): Origin {
  const { tick, window } = parseEntry(entry).origin ?? shared;
  return { tick, window: result.from === undefined ? window : { ...window, from: result.from || undefined } };
}

export function isFinal({ outcome }: ItemResult): boolean {
  return outcome !== 'pending' && outcome !== 'running' && outcome !== 'retrying';
}

/** Its run ended before it could, through no fault of its own. */
export function wasCutShort({ outcome, isPastMaxDuration }: ItemResult): boolean {
  return outcome === 'cancelled' || isPastMaxDuration === true;
}

export function hasFailed({ outcome }: ItemResult): boolean {
  return outcome === 'failed' || outcome === 'timed-out' || outcome === 'crashed';
}

export function isUnfinished({ outcome, refused }: Pick<ItemResult, 'outcome' | 'refused'>): boolean {
  return outcome !== 'succeeded' && outcome !== 'skipped' && outcome !== 'dismissed' && !refused;
}

/** An open item whose redo never started stays in the batch that it was in. */
export function isLeftOpen({ entry, result }: Listed): boolean {
  const isOpen = isUnfinished(result) || result.isOwed === true;
  return isOpen && (result.closes !== undefined || !parseEntry(entry).origin?.openIn);
}

export function failureOf({ key, result: { outcome, error } }: Omit<Listed, 'entry'>): ItemFailure {
  return { key: Buffer.from(clip(key, 100)).toString(), error: error ?? outcome };
}

export function tallyOf(items: Omit<Listed, 'entry'>[]): Tally {
  return sumOf(
    items.map((item) => {
      const { outcome, note, warning, appliedNothing } = item.result;
      const tally = { ...emptyTally(), note, warning, appliedNothing };
      if (outcome === 'succeeded') return { ...tally, succeeded: 1 };
      if (outcome === 'skipped' || outcome === 'dismissed') return { ...tally, skipped: 1 };
      return outcome === 'cancelled' ? tally : { ...tally, failed: 1, failures: [failureOf(item)] };
    }),
  );
}

// A run's items are stored in batches, and the batches are spread over lanes.

import { clip } from '../../basics/error-text';
import { quote } from '../../basics/input';
import type { Window } from '../../job/context';
import { MAX_TEXT_LENGTH } from '../limits';
import type { Failure } from '../outcome';
import type { Result, Run } from '../run-state';
import { bareTick, type Redo, type Tick } from '../tick';
import type { ItemFailure, Listing, Tally } from './summary';

export const MAX_ITEMS = 1_000_000;
/** With its key. */
export const MAX_ITEM_BYTES = 16 * 1024;
const MAX_FAILED_KEYS = 5;

/** A key, its item and any `Origin`, as a JSON array. So any text survives any store. */
export type ItemEntry = string;

/** The tick and window that an item was listed for. An entry has its own only if it was taken from an earlier run. */
export interface Origin {
  tick: Tick;
  window: Window<number>;
  /** The batch of open items that it was taken from. */
  openIn?: string;
  /** When it first failed, if it was open. */
  since?: number;
  /** For `adopt`: how it ended in that run. */
  ended?: { outcome: Failure['outcome'] | 'cancelled'; attempts: number; error?: string };
}

export const emptyTally = (): Tally => ({ succeeded: 0, failed: 0, skipped: 0, failures: [] });

export function parseEntry(entry: ItemEntry): { key: string; item: unknown; origin?: Origin } {
  const [key, item, origin] = JSON.parse(entry);
  return { key, item, origin };
}

export function withOrigin(entry: ItemEntry, origin: Origin | undefined): ItemEntry {
  const { key, item } = parseEntry(entry);
  return JSON.stringify(origin ? [key, item, origin] : [key, item]);
}

export function listingOf({ id, total, batches, lanes, expiresAt }: Listing): Listing {
  return { id, total, batches, lanes, expiresAt };
}

/** The same for errors that differ only in the key, or in numbers and ids. */
export function causeOf({ key, error }: ItemFailure): string {
  // A short number, such as an HTTP status, tells causes apart.
  const words = error.split(/[^\p{L}\p{N}_.@-]+/u).map((word) => word.replace(/\.$/, ''));
  const pattern = words.filter((word) => word !== key && !(word.length > 3 && /\d/.test(word)));
  return digestOfKey(pattern.join(' ')).toString('base64url', 0, 6);
}

/** The first failure of each cause. */
export function distinctFailures(failures: ItemFailure[]): ItemFailure[] {
  const byCause = new Map<string, ItemFailure>();
  for (const failure of failures) if (!byCause.has(causeOf(failure))) byCause.set(causeOf(failure), failure);
  return [...byCause.values()];
}

export function digestOfKey(key: string): Buffer {
  // Loaded on first use, since it is slow to load and most jobs have no keys.
  return process
    .getBuiltinModule('node:crypto')
    .createHash('sha256')
    .update(JSON.stringify(key))
    .digest()
    .subarray(0, 16);
}

/** A plain key as it is, and any other by its digest. */
export function idOfKey(key: string): string {
  return /^[\w.@:-]{1,100}$/.test(key) ? key : digestIdOf(key);
}

/** An id may be given in place of a key that is shown masked. */
export function idOfGiven(key: string): string {
  return /^~[\w-]{22}$/.test(key) ? key : idOfKey(key);
}

/** Names one attempt at a key, and says nothing of the key. */
export function idOfAttempt(key: string, fence: number): string {
  return digestIdOf(`${fence} ${key}`);
}

export function digestIdOf(key: string): string {
  return `~${digestOfKey(key).toString('base64url')}`;
}

export function sumOf(tallies: Tally[]): Tally {
  const total = (field: 'succeeded' | 'failed' | 'skipped'): number =>
    tallies.reduce((sum, tally) => sum + tally[field], 0);
  const failures = tallies.flatMap((tally) => tally.failures);
  return {
    succeeded: total('succeeded'),
    failed: total('failed'),
    skipped: total('skipped'),
    failures: [...new Set([...distinctFailures(failures), ...failures])].slice(0, MAX_FAILED_KEYS),
    note: tallies.find(({ note }) => note)?.note,
    warning: tallies.find(({ warning }) => warning)?.warning,
    appliedNothing: tallies.some(({ appliedNothing }) => appliedNothing) || undefined,
    fence: tallies.reduce((most, { fence = 0 }) => Math.max(most, fence), 0) || undefined,
  };
}

/** For a run whose items have all stopped. */
export function resultOfItems(
  listing: Listing,
  { note, warning, appliedNothing, fence, ...tally }: Tally,
  redo?: Redo,
): Result {
  const { succeeded, failed, skipped } = tally;
  const details = { items: { ...listing, ...tally }, note, warning, appliedNothing, itemFence: fence };
  if (redo?.action === 'adopt')
    return { ...details, kind: 'succeeded', note: 'it opened the items that this tick had left unfinished' };
  if (succeeded + failed + skipped < listing.total) return { ...details, kind: 'cancelled' };
  if (failed === 0) return { ...details, kind: 'succeeded' };
  const error = describeFailures({ ...tally, total: listing.total });
  return { ...details, kind: 'failed', failure: { outcome: 'failed', error }, retryable: false };
}

/** A key or a group, as a stored message names it. `forget` finds such messages by this. */
export function shortName(text: string): string {
  return quote(clip(text, 40));
}

export function describeFailures({ failed, failures, total }: Tally & { total: number }): string {
  const keys = failures.map(({ key }) => shortName(key)).join(', ') + (failed > failures.length ? ', …' : '');
  return clip(
    `${failed} of ${total} items failed: ${keys}. The first: ${failures[0]?.error}`,
    MAX_TEXT_LENGTH,
  );
}

/** FNV-1a. It chooses a key's shard of the due index, so it is part of the stored format. */
export function hashOf(id: string): number {
  let hash = 0x811c9dc5;
  for (let index = 0; index < id.length; index++) hash = Math.imul(hash ^ id.charCodeAt(index), 0x01000193);
  return hash >>> 8;
}

/** With one of these, none of a run's items runs. `cancel` and `adopt` leave each open. */
export type ItemAction = 'cancel' | 'dismiss' | 'adopt';

export function actionOf({ tick, phase }: Run): ItemAction | undefined {
  const { action } = tick.redo ?? {};
  if (action === 'adopt') return action;
  return phase.name === 'stopping' ? 'cancel' : action === 'dismiss' ? action : undefined;
}

/** Of the run's items that have none of their own. */
export function originOfRun({ tick, repeats, window }: Run): Origin {
  return { tick: bareTick(tick.redo?.tick ?? repeats ?? tick), window: tick.redo?.window ?? window };
}

/** A scheduled item that is open is stored as a batch of one. */
export function batchOfKey(fence: number, id: string): string {
  return `${fence}#key-${id}`;
}

/** `undefined` for a batch that a run has listed. */
export function keyOfBatch(batch: string): string | undefined {
  return /^\d+#key-(.+)$/.exec(batch)?.[1];
}

/** Says whether a key is new. It remembers 64 bits of each key, however long the keys are: 16 MB for the most keys. */
export function keyFilter(): (key: string) => boolean {
  let [slots, count] = [new BigUint64Array(2 ** 9), 0];
  const add = (mark: bigint): boolean => {
    let slot = Number(mark >> 32n) % slots.length;
    while (slots[slot] !== 0n && slots[slot] !== mark) slot = (slot + 1) % slots.length;
    const isNew = slots[slot] === 0n;
    slots[slot] = mark;
    return isNew;
  };
  return (key) => {
    if (++count > slots.length / 2) {
      const marks = slots.filter((mark) => mark !== 0n);
      slots = new BigUint64Array(16 * slots.length);
      marks.forEach(add);
    }
    return add(digestOfKey(key).readBigUInt64LE(0) | 1n);
  };
}

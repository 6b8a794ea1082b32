// The items of runs that fanned out.

import type { Clock } from '../basics/clock';
import { InputError } from '../basics/errors';
import { chunksOf } from '../basics/parallel';
import { isoTimeOf } from '../basics/time';
import { type ItemResult, isFinal, type Listed } from '../core/items/item-result';
import { feedOf } from '../core/items/key';
import { countOf } from '../core/items/lane';
import { parseEntry } from '../core/items/listing';
import type { StoreTime } from '../core/lease';
import type { Outcome } from '../core/outcome';
import type { Run } from '../core/run-state';
import type { JobState } from '../core/state';
import { type TickKey, tickKey, tickLabel, tickTime } from '../core/tick';
import { type JobSettings, storedName } from '../job/options';
import { reportWindow, type WindowReport } from '../report/outcome-report';
import { readEarlierItems } from '../store/earlier-items';
import { readHistory } from '../store/history';
import { ItemStore, indexesUpTo, LaneStore } from '../store/listings';
import type { Table } from '../store/table';

const BATCHES_AT_ONCE = 8;

export interface ItemSource {
  table: Table;
  clock: Clock;
  settings: JobSettings;
  state: JobState;
}

export interface ItemReport extends Pick<ItemResult, 'outcome' | 'attempts' | 'error'> {
  key: string;
  item: unknown;
  /** For an open item: the run that listed it, and the time that it answers for. */
  tick?: string;
  window?: WindowReport;
  /** It is open, and came from a call of `schedule`, so no run listed it. */
  isScheduled?: true;
}

export interface ItemProgress {
  total: number;
  /** About how many have an outcome. It lags by a few seconds. */
  done: number;
  failed: number;
  estimatedEndAt?: string;
}

export async function readProgress(
  { table, clock, settings }: Omit<ItemSource, 'state'>,
  { away }: Run,
  now: StoreTime,
): Promise<ItemProgress | undefined> {
  if (away?.kind !== 'items') return undefined;
  const { listing, sent } = away;
  const lanes = await new LaneStore(table, clock, settings).read(indexesUpTo(listing.lanes), listing);
  const { ended, failed } = countOf(lanes);
  const done = Math.min(listing.total, ended);
  const latest = Math.max(...lanes.map(({ touchedAt = 0 }) => touchedAt));
  const endAt =
    sent && done > 0
      ? Math.max(now.at, sent.firstAt + Math.round(((latest - sent.firstAt) * listing.total) / done))
      : undefined;
  return {
    total: listing.total,
    done,
    failed,
    estimatedEndAt: isoTimeOf(endAt),
  };
}

/** Of a run that is open or has ended, batch by batch. */
export async function* readItems(source: ItemSource, tick: TickKey): AsyncIterable<ItemReport> {
  const { table, clock, settings, state } = source;
  const { run } = state;
  const open = run?.away?.kind === 'items' && tickKey(run.tick) === tick ? run.away.listing : undefined;
  const listing = open ?? (await findFanOut(source, tick)).items;
  const store = new ItemStore(table, clock, storedName(settings), listing);
  for (const batches of chunksOf(indexesUpTo(listing.batches), BATCHES_AT_ONCE)) {
    for (const item of (await Promise.all(batches.map((batch) => store.readBatch(batch)))).flat()) {
      // Under format 2, a run that was cut short left its items as they stood.
      yield open || isFinal(item.result) ? reportItem(item) : { ...reportItem(item), outcome: 'cancelled' };
    }
  }
}

/** Of all runs, oldest first. */
export async function* readOpenItems(source: ItemSource): AsyncIterable<ItemReport> {
  for await (const items of readEarlierItems(source, storedName(source.settings), {})) {
    for (const { origin, ...item } of items)
      yield {
        ...reportItem(item),
        tick: tickKey(origin.tick),
        window: reportWindow(origin.window),
        isScheduled: feedOf({ origin }) === 'scheduled' || undefined,
      };
  }
}

function reportItem({ entry, result: { outcome, attempts, error } }: Listed): ItemReport {
  const { key, item } = parseEntry(entry);
  return { key, item, outcome, attempts, error };
}

/** The run of this tick, or else the latest that listed items of its own. */
export async function findFanOut(
  { table, settings, state }: ItemSource,
  tick?: TickKey,
): Promise<Outcome & Required<Pick<Outcome, 'items'>>> {
  const { name } = settings;
  const range = tick === undefined ? {} : { from: tickTime(tick), to: tickTime(tick) };
  for await (const { items, ...outcome } of readHistory(table, storedName(settings), state, range)) {
    const isWanted = tick === undefined ? !outcome.redo && !outcome.redoes : outcome.tick === tick;
    if (items && isWanted) return { ...outcome, items };
  }
  throw new InputError(
    `Job '${name}' has no run${tick ? ` ${tickLabel(tick)}` : ''} that fanned out in its history. \`onetick history ${name}\` lists its runs.`,
  );
}

// The page's long lists. Each is read as a stream, and only so much of it is kept.
import { monotonicMs } from '../basics/clock';
import { SECOND } from '../basics/time';
import type { ItemReport } from '../client/items';
import type { ScheduleReport } from '../client/schedule-report';
import { ITEM_OUTCOMES } from '../core/items/item-result';
import { causeOf, idOfKey } from '../core/items/listing';
import { storedText } from '../core/limits';
import type { LogLevel } from '../job/context';
import { parseLine, plainLines, renderLine } from '../report/log-lines';
import { PAGE_LENGTH, type Paged, pageOf } from './paging';

const MAX_LISTED = 2000;
const MAX_LOG_LINES = 500;
const MAX_LINE_LENGTH = 4000;
/** Under the timeout of an API gateway. */
export const MAX_WORK_MS = 20 * SECOND;

type Outcome = ItemReport['outcome'];
type ItemRow = Omit<ItemReport, 'item'> & { id: string };

export interface ItemList extends Paged<ItemRow> {
  /** The worst first. They add up to all the items that were read. */
  counts: [Outcome, number][];
  /** There were too many to read them all in time. */
  isPartial: boolean;
}

/** The worst outcome first. Within one, each different error comes before any repeat. */
export async function listItems(
  items: AsyncIterable<ItemReport>,
  { outcome: only, text = '' }: { outcome?: string; text?: string },
  page: number,
): Promise<ItemList> {
  const groups = new Map(
    ITEM_OUTCOMES.map((outcome) => [
      outcome,
      { count: 0, firsts: new Map<string, ItemRow>(), rest: [] as ItemRow[] },
    ]),
  );
  const endMs = monotonicMs() + MAX_WORK_MS;
  let isPartial = false;
  for await (const { item: _, ...item } of items) {
    isPartial = monotonicMs() > endMs;
    const group = groups.get(item.outcome);
    if (isPartial || !group) break;
    if (!`${item.key} ${item.error ?? ''}`.toLowerCase().includes(text.trim().toLowerCase())) continue;
    group.count++;
    const cause = item.error === undefined ? '' : causeOf({ key: item.key, error: item.error });
    const isFirst = !group.firsts.has(cause) && group.firsts.size < MAX_LISTED;
    if (!isFirst && group.rest.length >= MAX_LISTED) continue;
    const row = { ...item, id: idOfKey(item.key), key: storedText(item.key, 200) };
    if (isFirst) group.firsts.set(cause, row);
    else group.rest.push(row);
  }
  const rows = [...groups].flatMap(([outcome, { firsts, rest }]) =>
    outcome === (only ?? outcome) ? [...firsts.values(), ...rest] : [],
  );
  const counts = [...groups].flatMap(([outcome, { count }]): ItemList['counts'] =>
    count > 0 ? [[outcome, count]] : [],
  );
  return { ...pageOf(rows.slice(0, MAX_LISTED), page), counts, isPartial };
}

export type ScheduleRow = Omit<ScheduleReport, 'item'> & { id: string };

/** It reads no further than the page that is asked for. */
export async function listSchedules(
  keys: AsyncIterable<ScheduleReport>,
  page: number,
): Promise<Paged<ScheduleRow>> {
  const rows: ScheduleRow[] = [];
  const wanted = Math.min((page + 1) * PAGE_LENGTH + 1, MAX_LISTED);
  for await (const { key, group, nextAt, schedule, timezone, runs } of keys) {
    const row = { id: idOfKey(key), key: storedText(key, 200), group, nextAt, schedule, timezone };
    if (rows.push({ ...row, runs: runs.slice(0, 1) }) >= wanted) break;
  }
  return pageOf(rows, page);
}

export interface LogList {
  lines: { time: string; level: LogLevel; text: string }[];
  omitted: number;
  /** It has the line that tells the outcome, which comes last. */
  isWhole: boolean;
}

/** Keeps the last lines, since they tell why a run ended as it did. */
export async function listLog(events: AsyncIterable<{ time: string; message: string }>): Promise<LogList> {
  const list: LogList = { lines: [], omitted: 0, isWhole: false };
  for await (const { time, message } of events) {
    const line = parseLine(message);
    const text = (line ? renderLine({ ...line, tick: undefined }) : plainLines(message)).join('\n');
    list.isWhole ||= line?.event === 'outcome';
    list.lines.push({ time, level: line?.level ?? 'info', text: storedText(text, MAX_LINE_LENGTH) });
    if (list.lines.length > MAX_LOG_LINES) list.omitted += list.lines.splice(0, 1).length;
  }
  return list;
}

import { type JobState, type Outcome, openTicks } from '../core/state';
import { tickKey, tickTime } from '../core/tick';
import { fromItem, historyKey, toItem } from './format';
import type { Table } from './table';

export interface TimeRange {
  /** Both ends are inclusive. */
  from?: number;
  to?: number;
}

/** Resolves once the row holds this outcome or a later one. Only `missed` is ever replaced. */
export async function writeRow(
  table: Table,
  job: string,
  outcome: Outcome,
  retentionMs: number,
): Promise<void> {
  const deleteAfter = Math.max(outcome.endedAt, tickTime(outcome.tick)) + retentionMs;
  await table.put(toItem(historyKey(job, outcome.tick), outcome, deleteAfter), {
    absent: true,
    equals: outcome.outcome === 'missed' ? undefined : ['outcome', 'missed'],
  });
}

export async function lookUpRows(table: Table, job: string, ticks: string[]): Promise<Outcome[]> {
  const rows = await table.getMany(ticks.map((tick) => historyKey(job, tick)));
  return rows.flatMap((row) => (row ? [fromItem<Outcome>(row)] : []));
}

/**
 * A job's outcomes, newest tick first: its rows merged with what is still in its item.
 * Read `state` first. An outcome leaves the item only once it has a row, so none falls between the two.
 */
export async function* readHistory(
  table: Table,
  job: string,
  state: JobState,
  { from = 0, to = Date.UTC(9999, 0) }: TimeRange = {},
): AsyncIterable<Outcome> {
  if (from > to) return;
  const recent = state.outbox
    .filter(({ tick }) => tickTime(tick) >= from && tickTime(tick) <= to)
    .sort((a, b) => (a.tick < b.tick ? -1 : 1));
  const open = new Set(openTicks(state).map(tickKey));
  const first = historyKey(job, tickKey({ at: from }));
  const last = historyKey(job, tickKey({ at: to, id: '~' }));

  for await (const item of table.query(first.pk, { from: first.sk, to: last.sk, descending: true })) {
    let outcome = fromItem<Outcome>(item);
    for (let next = recent.at(-1); next && next.tick >= outcome.tick; next = recent.at(-1)) {
      recent.pop();
      if (next.tick !== outcome.tick) yield next;
      else if (outcome.outcome === 'missed') outcome = next;
    }
    if (outcome.outcome !== 'missed' || !open.has(outcome.tick)) yield outcome;
  }
  yield* recent.reverse();
}

import { messageOf } from '../basics/errors';
import { inParallel } from '../basics/parallel';
import { MINUTE } from '../basics/time';
import type { Outcome } from '../core/outcome';
import { type JobState, openTicks } from '../core/state';
import { tickKey, tickTime } from '../core/tick';
import { type JobSettings, storedName } from '../job/options';
import { endedKey, fromRow, historyKey, toRow } from './format';
import type { Table } from './table';

/** An outcome that comes later than this after its tick gets a second row, so that it can be found by when it happened. */
const LATE_MS = 10 * MINUTE;
const END_OF_TIME = Date.UTC(9999, 0);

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
  // First, since the other row is what marks the outcome as copied.
  if (outcome.endedAt - tickTime(outcome.tick) > LATE_MS)
    await table.put(toRow(endedKey(job, outcome.endedAt, outcome.tick), outcome, deleteAfter), {
      absent: true,
    });
  await table.put(toRow(historyKey(job, outcome.tick), outcome, deleteAfter), {
    absent: true,
    equals: outcome.outcome === 'missed' ? undefined : ['outcome', 'missed'],
  });
}

export async function lookUpRows(table: Table, job: string, ticks: string[]): Promise<Outcome[]> {
  const rows = await table.getMany(ticks.map((tick) => historyKey(job, tick)));
  return rows.flatMap((row) => (row ? [fromRow<Outcome>(row)] : []));
}

/**
 * A job's outcomes, newest tick first: its rows merged with what is still in its state.
 * Read `state` first. An outcome leaves the state only once it has a row, so none falls between the two.
 */
export async function* readHistory(
  table: Table,
  job: string,
  state: JobState,
  { from = 0, to = END_OF_TIME }: TimeRange = {},
): AsyncIterable<Outcome> {
  if (from > to) return;
  const recent = uncopiedOf(state)
    .filter(({ tick }) => tickTime(tick) >= from && tickTime(tick) <= to)
    .sort((a, b) => (a.tick < b.tick ? -1 : 1));
  const open = new Set(openTicks(state).map(tickKey));
  const first = historyKey(job, tickKey({ at: from }));
  const last = historyKey(job, tickKey({ at: to, id: '~' }));

  for await (const item of table.query(first.pk, { from: first.sk, to: last.sk, descending: true })) {
    let outcome = fromRow<Outcome>(item);
    for (let next = recent.at(-1); next && next.tick >= outcome.tick; next = recent.at(-1)) {
      recent.pop();
      if (next.tick !== outcome.tick) yield next;
      else if (outcome.outcome === 'missed') outcome = next;
    }
    if (outcome.outcome !== 'missed' || !open.has(outcome.tick)) yield outcome;
  }
  yield* recent.reverse();
}

/** Every outcome that was due, running or ended in the range, and perhaps a few more. Each comes once, in no set order. */
export async function* readActivity(
  table: Table,
  job: string,
  state: JobState,
  { from, to }: Required<TimeRange>,
): AsyncIterable<Outcome> {
  const isOther = ({ tick }: Outcome): boolean => tickTime(tick) < from - LATE_MS || tickTime(tick) > to;
  yield* readHistory(table, job, state, { from: Math.max(0, from - LATE_MS), to });
  yield* uncopiedOf(state).filter(isOther);
  const [first, last] = [endedKey(job, from), endedKey(job, to, '~')];
  for await (const item of table.query(first.pk, { from: first.sk, to: endedKey(job, END_OF_TIME).sk })) {
    const outcome = fromRow<Outcome>(item);
    const isNew = isOther(outcome) && !state.outbox.some(({ tick }) => tick === outcome.tick);
    // A late delivery may have taken the place of `missed`.
    if (isNew && outcome.outcome !== 'missed') yield outcome;
    // Runs never overlap, so only the first to end after the range can have reached into it.
    if (item.sk > last.sk && item.startedAt !== undefined) return;
  }
}

/** With the entry that scheduled items are still being added to. */
function uncopiedOf({ outbox, scheduled }: JobState): Outcome[] {
  return scheduled?.recent ? [...outbox, scheduled.recent] : outbox;
}

/**
 * Copies outcomes from a job's state to their history rows, and remembers which have arrived.
 * Nothing here rejects: an outcome that gets no row stays in the state, for the next writer to try.
 */
export class HistoryCopier {
  private readonly copied = new Set<string>();
  /** Resolves once all the copying asked for so far is over. */
  done?: Promise<void>;
  /** Why the latest copying failed. */
  fault?: string;

  constructor(
    private readonly table: Table,
    private readonly settings: JobSettings,
  ) {}

  /** Those that must stay in the state. */
  uncopied(outcomes: Outcome[]): Outcome[] {
    return outcomes.filter((outcome) => !this.copied.has(versionOf(outcome)));
  }

  copy(outcomes: Outcome[]): Promise<void> {
    const start = (): Promise<void> =>
      this.write(this.uncopied(outcomes)).catch((error) => {
        this.fault = messageOf(error);
      });
    this.done = this.done ? this.done.then(start) : start();
    return this.done;
  }

  private async write(outcomes: Outcome[]): Promise<void> {
    const { historyRetentionMs } = this.settings;
    if (outcomes.length > 0) this.fault = undefined;
    const name = storedName(this.settings);
    // Whoever decided an outcome has usually copied it. One read says so for many.
    if (outcomes.length > 1) {
      const rows = await lookUpRows(
        this.table,
        name,
        outcomes.map(({ tick }) => tick),
      );
      for (const row of rows) this.copied.add(versionOf(row));
    }
    await inParallel(this.uncopied(outcomes), async (outcome) => {
      await writeRow(this.table, name, outcome, historyRetentionMs);
      this.copied.add(versionOf(outcome));
    });
  }
}

function versionOf({ tick, outcome }: Outcome): string {
  return `${tick} ${outcome}`;
}

import type { CatalogEntry } from '../core/catalog';
import { standingOf, ticksNeeded } from '../core/dependency';
import type { AfterEvent } from '../core/events';
import type { StoreTime } from '../core/lease';
import type { JobState } from '../core/state';
import { type Dependency, isHeldBack, tickKey } from '../core/tick';
import { isCovered } from '../core/window';
import { type JobSettings, storedName } from '../job/options';
import { describeOutcome } from '../report/wording';
import { jobKey } from '../store/format';
import { lookUpRows } from '../store/history';
import { jobStateOf } from '../store/job-store';
import type { Table } from '../store/table';

/** How the jobs in a job's `after` stand with each of its ticks that is held back. `undefined` if there is nothing to tell. */
export async function readVerdicts(
  table: Table,
  catalog: CatalogEntry[],
  settings: JobSettings,
  { state, now }: { state: JobState; now: StoreTime },
): Promise<AfterEvent['verdicts'] | undefined> {
  const ticks = state.waiting.filter((tick) => isHeldBack(tick, settings));
  const others = catalog.filter((entry) => !entry.removed && settings.after?.includes(entry.settings.name));
  // In the middle of a deploy, the catalog may lack one.
  if (ticks.length === 0 || others.length !== settings.after?.length) return undefined;
  const items = await table.getMany(others.map((entry) => jobKey(storedName(entry.settings))));
  const times = ticks.map(({ at }) => at);
  const byJob = await Promise.all(
    others.map((entry, index) => readStandings(table, entry, jobStateOf(items[index]), times, now)),
  );
  return ticks.map((tick, index) => ({
    tick: tickKey(tick),
    dependencies: byJob.flatMap((each) => each[index] ?? []),
  }));
}

async function readStandings(
  table: Table,
  entry: CatalogEntry,
  state: JobState,
  times: number[],
  now: StoreTime,
): Promise<Dependency[]> {
  const needed = times.flatMap((at) => ticksNeeded({ entry, state }, at));
  const unmet = new Set(needed.filter((at) => at >= 0 && !isCovered(state, at)).map((at) => tickKey({ at })));
  const rows = await lookUpRows(table, storedName(entry.settings), [...unmet]);
  // The last outcome is still known once history has expired.
  const outcomes = [...state.outbox, ...rows, ...(state.last ? [state.last] : [])].map((outcome) => ({
    ...outcome,
    message: describeOutcome(outcome),
  }));
  return times.map((at) => standingOf({ entry, state, outcomes }, at, now));
}

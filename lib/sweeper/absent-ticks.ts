// Reads every job's state, and finds the ticks that should have arrived and have not.
import { attempt } from '../basics/errors';
import type { CatalogEntry } from '../core/catalog';
import { type Expectation, expectationOf } from '../core/expectation';
import { emptyState, findInState, type JobState } from '../core/state';
import { type Tick, tickKey } from '../core/tick';
import { storedName } from '../job/options';
import type { StoreClock } from '../store/clock';
import { historyKey, jobKey } from '../store/format';
import { jobSnapshotOf } from '../store/job-store';
import type { Snapshot } from '../store/revised-row';
import type { Row, Table } from '../store/table';

/** Of its `due` ticks, only the absent ones are left. */
export interface JobCheck extends Expectation {
  entry: CatalogEntry;
  /** `undefined` if the state cannot be read. The next read of it tells why. */
  snapshot?: Snapshot<JobState>;
}

/** States first and then history rows, as in the check for a duplicate. */
export async function checkJobs(
  table: Table,
  entries: CatalogEntry[],
  clock: StoreClock,
  compares: boolean,
): Promise<JobCheck[]> {
  const items = await table.getMany(entries.map(({ settings }) => jobKey(storedName(settings))));
  const checks = entries.map((entry, index) => checkJob(entry, items[index], clock, compares));
  const asked = checks.flatMap(({ entry, due }) =>
    due.map((tick) => ({ tick, job: storedName(entry.settings) })),
  );
  const rows = await table.getMany(asked.map(({ job, tick }) => historyKey(job, tickKey(tick))));
  const absent = new Set<Tick>(asked.filter((_, index) => !rows[index]).map(({ tick }) => tick));
  return checks.map((check) => ({ ...check, due: check.due.filter((tick) => absent.has(tick)) }));
}

function checkJob(
  entry: CatalogEntry,
  item: Row | undefined,
  clock: StoreClock,
  compares: boolean,
): JobCheck {
  const snapshot = attempt(() => jobSnapshotOf(item, clock));
  if (!snapshot || !compares || entry.removed || !entry.settings.enabled)
    return { entry, snapshot, due: [], checkedThrough: entry.checkedThrough };
  const { state = emptyState() } = snapshot;
  const expectation = expectationOf(entry, state, clock().earliest);
  return {
    ...expectation,
    entry,
    snapshot,
    due: expectation.due.filter((tick) => !findInState(state, tick)),
  };
}

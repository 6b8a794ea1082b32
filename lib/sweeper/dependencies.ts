import { MINUTE } from '../basics/time';
import type { CatalogEntry } from '../core/catalog';
import { standingOf, ticksNeeded, whyUnusable } from '../core/dependency';
import type { AfterEvent } from '../core/events';
import type { StoreTime } from '../core/lease';
import { indexByName } from '../core/ownership';
import type { JobState } from '../core/state';
import { type Dependency, needsVerdict, tickKey } from '../core/tick';
import { isCovered } from '../core/window';
import { type JobSettings, storedName } from '../job/options';
import { describeOutcome } from '../report/wording';
import { type Catalog, heartbeatOf } from '../store/catalog';
import { jobKey } from '../store/format';
import { lookUpRows } from '../store/history';
import { jobStateOf } from '../store/job-store';
import type { Table } from '../store/table';

/** A job of another stack that is missing may be just about to be deployed. */
const DEPLOY_MS = 3 * MINUTE;

/** Which of a table's jobs run after which. */
export class Links {
  readonly find: (name: string) => CatalogEntry | undefined;
  private readonly dependents = new Map<string, Record<string, string[]>>();

  constructor(catalog: Pick<Catalog, 'entries' | 'heartbeats'>) {
    this.find = indexByName(catalog.entries);
    for (const { settings } of catalog.entries.filter(({ removed }) => !removed)) {
      const sweeper = settings.external && heartbeatOf(catalog, settings)?.functionName;
      if (!sweeper) continue;
      for (const upstream of (settings.external ?? []).flatMap((name) => this.find(name) ?? [])) {
        const known = this.dependentsOf(upstream) ?? {};
        this.dependents.set(upstream.settings.name, {
          ...known,
          [sweeper]: [...(known[sweeper] ?? []), settings.name],
        });
      }
    }
  }

  /** Those of other stacks. */
  dependentsOf({ settings }: CatalogEntry): JobState['dependents'] {
    return this.dependents.get(settings.name);
  }
}

/** How the jobs in a job's `after` stand with each of its ticks that needs a verdict. `undefined` if there is nothing to tell. */
export async function readVerdicts(
  table: Table,
  find: Links['find'],
  settings: JobSettings,
  { state, now }: { state: JobState; now: StoreTime },
): Promise<AfterEvent['verdicts'] | undefined> {
  const { after = [], external = [] } = settings;
  const ticks = state.waiting.filter((tick) => needsVerdict(tick, settings));
  // In the middle of a deploy, the catalog may lack one of the stack's own.
  if (ticks.length === 0 || after.some((job) => !find(job) && !external.includes(job))) return undefined;
  const upstreams = after.flatMap((job) => find(job) ?? []);
  const items = await table.getMany(
    [...new Set(upstreams)].map((entry) => jobKey(storedName(entry.settings))),
  );
  const times = ticks.map(({ at }) => at);
  const byJob = await Promise.all(
    after.map(async (job): Promise<Dependency[]> => {
      const entry = find(job);
      const why = external.includes(job) ? whyUnusable(settings, entry, find) : undefined;
      if (!entry || why)
        return times.map((at) => ({
          job,
          is: entry || now.at - at > DEPLOY_MS ? 'stuck' : 'pending',
          why,
          doneUntil: 0,
        }));
      const item = items.find((each) => each?.pk === jobKey(storedName(entry.settings)).pk);
      const standings = await readStandings(table, entry, jobStateOf(item), times, now);
      // Another app may have renamed it.
      return standings.map((standing) => ({ ...standing, job }));
    }),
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

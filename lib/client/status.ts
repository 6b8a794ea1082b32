import { InputError, messageOf } from '../basics/errors';
import { quote } from '../basics/input';
import { isoTime, MINUTE } from '../basics/time';
import type { CatalogEntry } from '../core/catalog';
import type { StoreTime } from '../core/lease';
import { emptyState } from '../core/state';
import { storedName } from '../job/options';
import type { StackReport } from '../report/stack-notes';
import { type Catalog, type Heartbeat, readCatalog, readCatalogFor, stackOf } from '../store/catalog';
import { jobKey } from '../store/format';
import { jobStateOf } from '../store/job-store';
import type { Table } from '../store/table';
import { type JobReport, readReport, reportJob } from './job-report';
import { NO_JOBS_YET } from './remote-job';

const SWEEPER_SILENT_MS = 5 * MINUTE;

export interface StatusReport {
  now: string;
  /** Of several, the worst. */
  sweeper: { sweptAt?: string; silent: boolean; undelivered?: string };
  /** One for each `ScheduledJobs` on the table. */
  stacks: StackReport[];
  jobs: JobReport[];
}

/** With `job`, other jobs and stacks may be left out. */
export async function readStatus(table: Table, job?: string): Promise<StatusReport> {
  const catalog = await (job ? readCatalogFor(table, job) : readCatalog(table));
  const current = catalog.entries.filter(({ retiredAt }) => !retiredAt);
  const items = await table.getMany(current.map(({ settings }) => jobKey(storedName(settings))));
  const now = catalog.clock();
  const reports = current.map(async (entry, index): Promise<JobReport> => {
    try {
      return await readReport(table, entry, jobStateOf(items[index]), now, catalog);
    } catch (error) {
      return {
        ...reportJob(entry, emptyState(), now),
        health: 'unreadable',
        trouble: { kind: 'unreadable', message: messageOf(error), at: isoTime(now.at) },
      };
    }
  });
  // A job that was removed is shown for as long as its work is still running.
  const jobs = (await Promise.all(reports)).filter(
    ({ removed, run, scheduled }) => !removed || run || scheduled,
  );
  const stacks = reportStacks(catalog.heartbeats, now);
  const sweeper = {
    sweptAt: stacks.map(({ sweptAt }) => sweptAt).sort()[0],
    silent: stacks.some(({ silent }) => silent),
    undelivered: stacks.find(({ undelivered }) => undelivered)?.undelivered,
  };
  return { now: isoTime(now.at), sweeper, stacks, jobs };
}

// The stacks that share a table.

export function reportStacks(heartbeats: Heartbeat[], now: StoreTime): StackReport[] {
  return heartbeats
    .filter(({ deleted }) => !deleted)
    .map((heartbeat) => ({
      stack: stackOf(heartbeat),
      sweptAt: isoTime(heartbeat.sweptAt),
      silent: now.at - heartbeat.sweptAt > SWEEPER_SILENT_MS,
      undelivered: heartbeat.undelivered,
      refused: (heartbeat.refusals ?? []).map(({ job, reason }) => ({ job, reason })),
    }));
}

/** The deployed jobs of one stack, or of all. */
export function entriesOfStack(catalog: Catalog, stack: string | undefined): CatalogEntry[] {
  if (catalog.entries.length === 0) throw new InputError(NO_JOBS_YET);
  const others = catalog.heartbeats.filter((each) => !heartbeatsOfStack(catalog, stack).includes(each));
  return catalog.entries.filter(
    ({ removed, settings }) => !removed && !others.some(({ owner }) => owner === settings.owner),
  );
}

/** A nested stack stands for the stack that it is in. */
export function heartbeatsOfStack({ heartbeats }: Catalog, stack: string | undefined): Heartbeat[] {
  if (stack === undefined || heartbeats.length <= 1) return heartbeats;
  const names = heartbeats.map(stackOf).sort((a, b) => b.length - a.length);
  const name = names.find((each) => `${stack.trim()}-`.startsWith(`${each}-`));
  if (name === undefined)
    throw new InputError(
      `The stack ${quote(stack)} has no jobs on this table. Those that do: ${[...new Set(names)].join(', ')}.`,
    );
  return heartbeats.filter((each) => stackOf(each) === name);
}

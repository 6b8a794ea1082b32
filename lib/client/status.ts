import { messageOf } from '../basics/errors';
import { isoTime } from '../basics/time';
import { emptyState } from '../core/state';
import { storedName } from '../job/options';
import type { StackReport } from '../report/stack-notes';
import { readCatalog, readCatalogFor } from '../store/catalog';
import { jobKey } from '../store/format';
import { jobStateOf } from '../store/job-store';
import type { Table } from '../store/table';
import { type JobReport, readReport, reportJob } from './job-report';
import { reportStacks } from './stack-report';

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

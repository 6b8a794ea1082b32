import { InputError } from '../basics/errors';
import { readInput } from '../basics/input';
import { suggest } from '../basics/suggest';
import { Timetable } from '../schedule/timetable';
import { type JobSettings, namesOf } from './options';

/** What synth knows of the other jobs on a construct's table. */
export interface Neighbours {
  jobs: JobSettings[];
  /** The table is imported, so other apps are expected to have jobs on it. */
  isImported: boolean;
}

/** Checks every `after`, spells its names as their jobs do, and tells each job who waits for it. */
export function linkDependencies(
  jobs: JobSettings[],
  neighbours: Neighbours = { jobs: [], isImported: false },
): void {
  const all = [...jobs, ...neighbours.jobs];
  const find = (job: JobSettings, name: string): JobSettings | undefined => {
    const isKnown = all.some((other) => namesOf(other).includes(name.toLowerCase()));
    const mayBeElsewhere = neighbours.isImported || job.external?.includes(name);
    return !isKnown && mayBeElsewhere ? undefined : findDependency(job, name, all);
  };
  const needs = new Map(all.map((job) => [job, (job.after ?? []).flatMap((name) => find(job, name) ?? [])]));
  for (const job of jobs) {
    const spell = (names: string[]): string[] => [
      ...new Set(names.map((name) => find(job, name)?.name ?? name)),
    ];
    const dependents = jobs.filter((other) => needs.get(other)?.includes(job)).map(({ name }) => name);
    job.after &&= spell(job.after);
    job.orderOnly &&= spell(job.orderOnly);
    const external = job.after?.filter((name) => !jobs.some((other) => other.name === name));
    job.external = external?.length ? external : undefined;
    job.dependents = dependents.length > 0 ? dependents : undefined;
  }
  refuseCycles(needs);
}

function refuseCycles(needs: Map<JobSettings, JobSettings[]>): void {
  const sound = new Set<JobSettings>();
  const visit = (job: JobSettings, path: JobSettings[]): void => {
    if (path.includes(job)) {
      const cycle = [...path.slice(path.indexOf(job)), job].map(({ name }) => name).join(' after ');
      throw new InputError(
        `These jobs would wait for each other for ever: ${cycle}. Take one out of an after.`,
      );
    }
    for (const next of sound.has(job) ? [] : (needs.get(job) ?? [])) visit(next, [...path, job]);
    sound.add(job);
  };
  for (const job of needs.keys()) visit(job, []);
}

function findDependency(job: JobSettings, name: string, jobs: JobSettings[]): JobSettings {
  return readInput(`Job '${job.name}': after`, name, () => {
    const renamed = jobs.find(({ formerly }) => formerly === name);
    if (renamed) throw new InputError(`that job is now named '${renamed.name}'. Use the new name.`);
    const other = jobs.find((each) => each.name.toLowerCase() === name.toLowerCase());
    const names = jobs.map((each) => each.name);
    if (!other)
      throw new InputError(
        `not found. ${suggest(name, names)} For a job of another app on this table, write { job: '${name}', external: true }.`,
      );
    if (Timetable.of(other).isKnown) return other;
    throw new InputError(
      'that job has no known due times to wait for. Give it a cron schedule, or a rate with startAt.',
    );
  });
}

/** Tells each fan-out how many workers all of them may ask for, so that they can share a small account. */
export function linkFanOuts(jobs: JobSettings[]): void {
  const fanOuts = jobs.flatMap(({ fanOut }) => fanOut ?? []);
  const total = fanOuts.reduce((sum, { concurrency }) => sum + concurrency, 0);
  if (fanOuts.length > 1) for (const fanOut of fanOuts) fanOut.stackConcurrency = total;
}

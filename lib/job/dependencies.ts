import { InputError } from '../basics/errors';
import { readInput } from '../basics/input';
import { oneNamed } from '../basics/suggest';
import { Timetable } from '../schedule/timetable';
import type { JobSettings } from './options';

/** Checks every `after`, spells its names as their jobs do, and tells each job who waits for it. */
export function linkDependencies(jobs: JobSettings[]): void {
  const needs = new Map(
    jobs.map((job) => [job, (job.after ?? []).map((name) => findDependency(job, name, jobs))]),
  );
  for (const job of jobs) {
    const dependents = jobs.filter((other) => needs.get(other)?.includes(job)).map(({ name }) => name);
    job.after &&= [...new Set(needs.get(job))].map(({ name }) => name);
    job.orderOnly &&= job.orderOnly.map((name) => findDependency(job, name, jobs).name);
    job.dependents = dependents.length > 0 ? dependents : undefined;
  }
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
  for (const job of jobs) visit(job, []);
}

function findDependency(job: JobSettings, name: string, jobs: JobSettings[]): JobSettings {
  return readInput(`Job '${job.name}': after`, name, () => {
    const renamed = jobs.find(({ formerly }) => formerly === name);
    if (renamed) throw new InputError(`that job is now named '${renamed.name}'. Use the new name.`);
    const other = oneNamed(name, jobs, (each) => each.name);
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

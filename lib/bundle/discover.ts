import { realpathSync, statSync } from 'node:fs';
import { relative, resolve, sep } from 'node:path';
import { formatDuration } from '../basics/duration';
import { InputError } from '../basics/errors';
import { quote } from '../basics/input';
import type { BundlingOptions } from './esbuild-options';
import { findJobFiles, projectRootOf } from './job-files';
import type { ProbeRequest } from './probe-bundle';
import { type FoundJob, IMPORT_LIMIT_MS, type ProbeReport } from './probe-report';
import { runScripts } from './scripts';

export interface Discovery {
  root: string;
  jobs: FoundJob[];
}

/** Finds the `@job` classes under a directory, by importing their files. No class is constructed. */
export function discoverJobs(directory: string, bundling: BundlingOptions): Discovery {
  if (!statSync(directory, { throwIfNoEntry: false })?.isDirectory()) {
    throw new InputError(
      `The job directory ${quote(directory)} does not exist (looked for ${resolve(directory)}). Create it, or run \`onetick init\`.`,
    );
  }
  const folder = realpathSync(directory);
  const root = projectRootOf(folder);
  const files = findJobFiles(folder).map((file) => relative(root, file).replaceAll(sep, '/'));
  const jobs = files.length === 0 ? [] : probe({ root, files, bundling });
  if (jobs.length === 0) {
    throw new InputError(
      `The directory ${quote(directory)} has no jobs. Export a class decorated with @job({ name, schedule }) from a file in it.`,
    );
  }
  for (const { file, className, exportName, hasRun, hasEach } of jobs) {
    if (exportName === undefined)
      throw new InputError(
        `${file}: the job class ${className} is not exported. Write \`export class ${className}\`.`,
      );
    if (!hasRun && !hasEach)
      throw new InputError(
        `${file}: the job class ${className} has no run method. Add \`async run(ctx: JobContext)\`.`,
      );
  }
  return { root, jobs };
}

function probe(request: Omit<ProbeRequest, 'workDir'>): FoundJob[] {
  return runScripts(['probe-supervisor', 'probe'], request, (stdout) =>
    conclude(stdout.split('\n').flatMap((line) => (line.startsWith('{"kind":') ? JSON.parse(line) : []))),
  );
}

function conclude(reports: ProbeReport[]): FoundJob[] {
  const last = reports.at(-1);
  if (last?.kind === 'done') return last.jobs;
  const file = reports.findLast((report) => report.kind === 'importing')?.file;
  const error = last?.kind === 'failed' ? last.error : undefined;
  const status = last?.kind === 'exited' ? last.code : null;
  if (file === undefined)
    throw new InputError(`The job files cannot be bundled. ${error ?? `The probe exited with ${status}.`}`);
  const what =
    error !== undefined
      ? `threw on import: ${error}`
      : status !== null
        ? `exited with code ${status} on import`
        : `did not finish importing within ${formatDuration(IMPORT_LIMIT_MS)}`;
  throw new InputError(
    `${file} ${what}\nSynth imports job files to read their options. ` +
      'Move work that needs the network or the deployed environment into the constructor or run().',
  );
}

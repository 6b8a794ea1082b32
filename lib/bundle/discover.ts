import { existsSync, readdirSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { dirname, join, relative, resolve, sep } from 'node:path';
import { InputError } from '../basics/errors';
import { quote } from '../basics/input';
import { formatDuration } from '../basics/time';
import type { BundlingOptions } from './esbuild-options';
import { runScripts } from './own-code';
import type { ProbeRequest } from './probe-bundle';
import { type FoundJob, IMPORT_LIMIT_MS, type ProbeReport } from './probe-report';

/** Finds the `@job` classes under a directory, by importing their files. No class is constructed. */
export function discoverJobs(
  directory: string,
  bundling: BundlingOptions,
): { root: string; jobs: FoundJob[] } {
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
  const stopped =
    status === null
      ? `did not finish importing within ${formatDuration(IMPORT_LIMIT_MS)}`
      : `exited with code ${status} on import`;
  const what = error === undefined ? stopped : `threw on import: ${error}`;
  throw new InputError(
    `${file} ${what}\nSynth imports job files to read their options. ` +
      'Move work that needs the network or the deployed environment into the constructor or run().',
  );
}

const SOURCE = /\.[cm]?[jt]sx?$/i;
const NOT_A_JOB = /\.(d|test|spec)\.\w+$/i;
const SKIPPED_FOLDER = /^(\..*|node_modules|cdk\.out|tests?|__\w+__)$/;
/** `job(`, or any decorator outside a comment, since one may wrap `job`. */
const DECORATES = /\bjob\s*\(|^(?!\s*(\*|\/\*|\/\/))(.*\s)?@[\w$]/m;
const RE_EXPORTS = /\bexport\s*(\*|\{[^}]*\})\s*from\b/;

/** The files that may hold jobs. Other helpers and handlers are never imported at synth. */
function findJobFiles(directory: string): string[] {
  return sourcesIn(directory).filter((file) => {
    const text = readFileSync(file, 'utf8');
    if (text.slice(0, 100).includes('\0')) {
      throw new InputError(`${file} cannot be read as source: it seems to be UTF-16. Save it as UTF-8.`);
    }
    return (/\bclass\b/.test(text) && DECORATES.test(text)) || RE_EXPORTS.test(text);
  });
}

function sourcesIn(directory: string): string[] {
  const names = readdirSync(directory).sort();
  const isCompiled = (name: string): boolean => /js$/.test(name) && names.includes(name.replace(/js$/, 'ts'));
  return names.flatMap((name) => {
    const path = join(directory, name);
    if (SKIPPED_FOLDER.test(name)) return [];
    if (statSync(path).isDirectory()) return sourcesIn(path);
    return SOURCE.test(name) && !NOT_A_JOB.test(name) && !isCompiled(name) ? [path] : [];
  });
}

/** Paths in bundles are relative to this, so that a checkout gives the same assets wherever it lies. */
function projectRootOf(directory: string): string {
  for (let folder = directory; folder !== dirname(folder); folder = dirname(folder)) {
    if (existsSync(join(folder, 'package.json'))) return folder;
  }
  return directory;
}

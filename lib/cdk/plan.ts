import { realpathSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { InputError } from '../basics/errors';
import { quote, readInput, readingAt } from '../basics/input';
import { oneOf, refuseUnknownKeys } from '../basics/suggest';
import { DAY, HOUR, parseDuration, within } from '../basics/time';
import { discoverJobs } from '../bundle/discover';
import { mergeBundling } from '../bundle/esbuild-options';
import { buildJobCode } from '../bundle/job-code';
import type { Files } from '../bundle/own-code';
import { hostPlatform, lambdaPlatform } from '../bundle/packages/platform';
import { preloadsOf } from '../bundle/preloads';
import type { FoundJob } from '../bundle/probe-report';
import { checkMethods, impliedBy } from '../job/methods';
import {
  DEFAULT_HISTORY_RETENTION_MS,
  parseJobName,
  type ResolvedOptions,
  resolveOptions,
} from '../job/settings';
import { checkCodeSize, checkWarmThroughput } from './limits';
import type { LocalRun } from './local-run';
import {
  durationAsText,
  type JobFunctionProps,
  mergeFunctionProps,
  PROP_NAMES,
  type ScheduledJobsProps,
  toLayer,
} from './props';
import type { Secrets } from './secrets';

export interface JobPlan extends ResolvedOptions {
  functionProps: JobFunctionProps;
  secrets?: Secrets;
  code: Files;
  exportName: string;
  sources: string[];
}

/** What a job that is added later starts from. */
export interface Defaults {
  options: object;
  functionProps: JobFunctionProps;
  retentionMs: number;
}

/** Finds the jobs, resolves each one's options and builds its code. No resource is made until all are sound. */
export function planJobs(props: ScheduledJobsProps, local?: LocalRun): Defaults & { plans: JobPlan[] } {
  readingAt('ScheduledJobs', () => refuseUnknownKeys(props, PROP_NAMES));
  const retentionMs = readInput('historyRetention', durationAsText(props.historyRetention), (value) =>
    value === undefined ? DEFAULT_HISTORY_RETENTION_MS : within(parseDuration(value), HOUR, 3650 * DAY),
  );
  readingAt('warmThroughput', () => checkWarmThroughput(props.warmThroughput ?? {}));
  const defaults = readingAt('defaults', () => {
    if (props.defaults?.formerly !== undefined)
      throw new InputError(`'formerly' is for one job. Put it in that job's options.`);
    return toLayer(props.defaults ?? {});
  });
  const given = Object.entries(props.overrides ?? {}).map(([name, override]) => ({
    name,
    layer: readingAt(`overrides[${quote(name)}]`, () => toLayer(override)),
  }));

  // Which job an override is for is known only after the import, so the import takes them all.
  const everyBundling = mergeBundling([defaults.bundling, ...given.map(({ layer }) => layer.bundling)]);
  const { root, jobs } =
    props.directory === undefined ? { root: '', jobs: [] } : discoverJobs(props.directory, everyBundling);
  const named = nameJobs(jobs);
  const names = [...named.keys()];
  const overrides = given.map(({ name, layer }) => ({
    layer,
    name: readInput('overrides: job', name, () => oneOf(name, names)),
  }));

  const sources = [...named].map(([name, job]) => {
    const own = overrides.filter((override) => override.name === name).map(({ layer }) => layer);
    return readingAt(`${job.file}: job '${name}'`, () => {
      const layers = [defaults, ...own];
      const options = [impliedBy(job), defaults.options, job.options, ...own.map((layer) => layer.options)];
      const resolved = resolveOptions(options, retentionMs, Date.now());
      checkMethods(resolved.settings, job);
      const functionProps = mergeFunctionProps(layers.map((layer) => layer.functionProps));
      const cpu = functionProps.architecture?.name === 'x86_64' ? 'x64' : 'arm64';
      const { file, className, exportName = '' } = job;
      return {
        ...resolved,
        file,
        exportName,
        // A default export may have no name of its own.
        sources: [file, ...(/^(default|.*_default)?$/.test(className) ? [] : [className])],
        platform: local ? hostPlatform() : lambdaPlatform(cpu),
        preloads: preloadsOf(functionProps.environment ?? {}, root, Boolean(functionProps.layers?.length)),
        functionProps,
        secrets: Object.assign({}, ...layers.map((layer) => layer.secrets)),
        bundling: mergeBundling(layers.map((layer) => layer.bundling)),
      };
    });
  });
  const middleware = readInput('middleware', props.middleware, findModule);
  const built = buildJobCode(root, sources, { isLocal: local !== undefined, middleware });
  local?.watch(built.flatMap(({ inputs }) => inputs));
  const plans = sources.map((source, index) => ({ ...source, code: built[index]?.files ?? {} }));
  for (const { settings, code } of plans) checkCodeSize(settings.name, code);
  return { plans, retentionMs, options: defaults.options, functionProps: defaults.functionProps };
}

function findModule(path: string | undefined): string | undefined {
  if (path === undefined) return undefined;
  if (typeof path !== 'string')
    throw new InputError('give the path of a module, since it is bundled with every job.');
  const base = resolve(path.trim());
  const file = ['', '.ts', '.mts', '.js', '.mjs']
    .map((end) => base + end)
    .find((each) => statSync(each, { throwIfNoEntry: false })?.isFile());
  if (!file)
    throw new InputError(
      `there is no such file (looked for ${base}). The path is relative to where cdk runs.`,
    );
  return realpathSync(file);
}

/** In order of name, so that moving a file changes no template. */
function nameJobs(jobs: FoundJob[]): Map<string, FoundJob> {
  const named = new Map<string, FoundJob>();
  for (const job of jobs) {
    const name = readingAt(`${job.file}: class ${job.className}`, () =>
      readInput('name', job.options.name, parseJobName),
    );
    const [, twin] = [...named].find(([other]) => other.toLowerCase() === name.toLowerCase()) ?? [];
    if (twin) {
      throw new InputError(
        `Two jobs are named '${name}': ${twin.className} in ${twin.file}, and ${job.className} in ${job.file}. Rename one.`,
      );
    }
    named.set(name, job);
  }
  return new Map([...named].sort(([a], [b]) => (a < b ? -1 : 1)));
}

// The script of the job's own process.

import { systemClock } from '../basics/clock';
import { withMiddleware } from '../executors/middleware';
import { serveJob } from '../executors/process/serve';
import type { Job } from '../job/context';
import { classesIn, declarationsOf, type JobClass } from '../job/decorator';
import { ENV, JOB_MODULE, requireEnv } from './environment';

const inspectPort = process.env[ENV.inspect];
let job: Job | undefined;

async function load(): Promise<Job> {
  if (inspectPort) require('node:inspector').open(Number(inspectPort), '127.0.0.1', true);
  const bundle = await import(['.', JOB_MODULE].join('/'));
  const { onetickMiddleware: middleware, onetickLoad: loadJobFile } = bundle;
  if (!loadJobFile) return construct(bundle);
  if (typeof middleware !== 'function')
    throw new Error('The middleware must have a default export: (ctx, next) => Promise.');
  let instance: Job | undefined;
  return withMiddleware(
    middleware,
    async () => {
      instance ??= construct(await loadJobFile());
      return instance;
    },
    systemClock,
  );
}

function construct(exports: Record<string, unknown>): Job {
  const exportName = requireEnv(ENV.export);
  const { name, formerly = name } = JSON.parse(requireEnv(ENV.settings));
  const isThisJob = (type: JobClass): boolean =>
    declarationsOf(type).some(({ options }) =>
      [options.name, options.formerly].some((each) => each && [name, formerly].includes(String(each).trim())),
    );
  // A deploy updates the variables and the code apart, so for a moment the export may have another name.
  const named = exports[exportName];
  const all = [...new Set([named, ...Object.values(exports)].flatMap(classesIn))];
  const renamed = named === undefined && all.length === 1 ? all[0] : undefined;
  const Exported = all.find(isThisJob) ?? (typeof named === 'function' ? (named as JobClass) : renamed);
  if (!Exported)
    throw new Error(
      `The export '${exportName}' has no job '${name}' here. Give the function the variables that the list is made from.`,
    );
  return new Exported() as Job;
}

process.setSourceMapsEnabled(true);

serveJob(
  async () => {
    job ??= await load();
    return job;
  },
  // A process that was kept would keep the debugger's port.
  { reusable: !inspectPort },
);

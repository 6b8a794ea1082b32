/** The variables that synth sets, and the files that it puts in a function's asset. */
export const ENV = {
  table: 'ONETICK_TABLE',
  namespace: 'ONETICK_NAMESPACE',
  settings: 'ONETICK_JOB',
} as const;

export const JOB_MODULE = 'job.mjs';
export const HANDLER = 'index.handler';

export function requireEnv(name: string): string {
  const value = process.env[name];
  if (!value)
    throw new Error(`The environment variable ${name} is not set. Deploy this function with ScheduledJobs.`);
  return value;
}

/** How Lambda begins the name of a stream in a shared log group, for a sandbox started at this time. */
export function streamPrefix(functionName: string, at: number): string {
  return `${new Date(at).toISOString().slice(0, 10).replaceAll('-', '/')}/${functionName}[$LATEST]`;
}

import { TABLE_VARIABLE } from '../store/table';

/** The variables that synth sets, and the files that it puts in a function's asset. */
export const ENV = {
  table: TABLE_VARIABLE,
  namespace: 'ONETICK_NAMESPACE',
  sweeper: 'ONETICK_SWEEPER',
  timer: 'ONETICK_TIMER',
  /** The job's class, by its export. Its name may come from a variable that only synth had. */
  export: 'ONETICK_EXPORT',
  /** Set by `--inspect`: the debugger's port. */
  inspect: 'ONETICK_INSPECT',
  settings: 'ONETICK_JOB',
  queue: 'ONETICK_QUEUE',
  /** Set by `dev`, whose env file may send the job's own calls of SQS elsewhere. */
  queueEndpoint: 'ONETICK_QUEUE_ENDPOINT',
  /** For a job that runs elsewhere: its `Target`, or under `dev` the command that stands in for it. */
  target: 'ONETICK_TARGET',
  /** For a job that calls a URL: its `HttpTarget`. */
  request: 'ONETICK_REQUEST',
  /** For the outbox's relay: its `RelayTarget`. */
  relay: 'ONETICK_RELAY',
  /** Set by `dev` and `invoke`. */
  local: 'ONETICK_LOCAL',
  // The sweeper's.
  /** The start of the name of the table that its stack had before it shared one. */
  formerTable: 'ONETICK_FORMER_TABLE',
  flags: 'ONETICK_FLAGS',
  emailTopic: 'ONETICK_EMAIL_TOPIC',
  topic: 'ONETICK_TOPIC',
  webhook: 'ONETICK_WEBHOOK_SECRET',
  publishes: 'ONETICK_PUBLISHES',
} as const;

/** Before a secret's name, in the variable that holds its ARN. */
export const SECRET_PREFIX = 'ONETICK_SECRET_';
/** In place of an ARN under `dev`, where the value is in the variable of the secret's own name. */
export const LOCAL_SECRET = 'local';

export const OUTCOME_EVENT = { source: 'onetick', detailType: 'Job Outcome' } as const;

export const JOB_MODULE = 'job.mjs';
export const JOB_PROCESS = 'job-process.mjs';
export const MANIFEST_FILE = 'manifest.json';
export const HANDLER = 'index.handler';

export function requireEnv(name: string): string {
  const value = process.env[name];
  if (!value)
    throw new Error(`The environment variable ${name} is not set. Deploy this function with ScheduledJobs.`);
  return value;
}

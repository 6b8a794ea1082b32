// A job function's first module. It starts the job's process, so that Node boots there while the SDK loads here.
import { ProcessExecutor } from '../executors/process/executor.js';
import { JOB_PROCESS, requireEnv } from './environment.js';
import { JOB_FLAGS } from './runtime.js';

const executor = new ProcessExecutor(`${requireEnv('LAMBDA_TASK_ROOT')}/${JOB_PROCESS}`, JOB_FLAGS);
executor.prepare();

const { jobHandler } = await import('./job-handler.js');
export const handler = jobHandler(executor);

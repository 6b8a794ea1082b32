// The function of a job that runs elsewhere. It has no job code.
import { intentExecutor } from '../executors/launch/intent';
import { loadService } from '../executors/launch/services';
import { ENV, requireEnv } from './environment';
import { jobHandler } from './job-handler';
import type { Handler } from './lambda-host';

export const handler: Handler = jobHandler(
  intentExecutor(JSON.parse(requireEnv(ENV.target)), requireEnv('AWS_LAMBDA_FUNCTION_NAME'), loadService),
  loadService,
);

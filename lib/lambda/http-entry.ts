// The function of a job that calls a URL.
import { httpExecutor, send } from '../executors/http/executor';
import { ENV, requireEnv } from './environment';
import { jobHandler } from './job-handler';
import type { Handler } from './lambda-host';

const { env } = process;

export const handler: Handler = jobHandler(
  httpExecutor(JSON.parse(requireEnv(ENV.request)), { send, env, isLocal: ENV.local in env }),
);

import { lazyQueue } from '../aws/item-queue';
import type { Executor } from '../executors/executor';
import type { JobSettings } from '../job/options';
import type { JobFunction } from '../wrapper/host';
import { handleJobEvent } from '../wrapper/wrapper';
import { ENV, requireEnv } from './environment';
import { type Handler, lambdaHandler } from './lambda-host';
import { secretsOf } from './secrets';

export function jobHandler(executor: Executor, service?: JobFunction['service']): Handler {
  const settings: JobSettings = JSON.parse(requireEnv(ENV.settings));
  const job: JobFunction = {
    settings,
    namespace: requireEnv(ENV.namespace),
    functionName: requireEnv('AWS_LAMBDA_FUNCTION_NAME'),
    sweeperName: requireEnv(ENV.sweeper),
    timerName: requireEnv(ENV.timer),
    executor,
    service,
    secrets: secretsOf(settings.name, process.env),
    // If AWS does not say, the job's own `concurrency` holds.
    accountConcurrency: async () =>
      (await import('../aws/lambda.js')).readAccountConcurrency().catch(() => undefined),
    queue: settings.fanOut && lazyQueue(requireEnv(ENV.queue), process.env[ENV.queueEndpoint]),
  };
  return lambdaHandler((event, host, invocation) => {
    if (process.env.AWS_LAMBDA_INITIALIZATION_TYPE === 'lambda-managed-instances') {
      throw new Error(
        `Job '${settings.name}' cannot run on Lambda Managed Instances: code there outlives its timeout, ` +
          'and so its lease. Deploy it as an ordinary function.',
      );
    }
    return handleJobEvent(event, job, host, invocation);
  });
}

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadService } from '../executors/launch/services';
import { probeMarks } from '../process/marks';
import { postToWebhook } from '../report/webhook';
import { DynamoTable } from '../store/dynamo-table';
import type { Channel, Deployment, Outlets } from '../sweeper/deployment';
import type { OutcomeEvent } from '../sweeper/publish';
import { handleSweep } from '../sweeper/sweeper';
import { ENV, MANIFEST_FILE, OUTCOME_EVENT, requireEnv } from './environment';
import { type Handler, lambdaHandler } from './lambda-host';

const deployment: Deployment = {
  manifest: JSON.parse(readFileSync(join(requireEnv('LAMBDA_TASK_ROOT'), MANIFEST_FILE), 'utf8')),
  namespace: requireEnv(ENV.namespace),
  logGroup: requireEnv('AWS_LAMBDA_LOG_GROUP_NAME'),
  functionName: requireEnv('AWS_LAMBDA_FUNCTION_NAME'),
  timerName: requireEnv(ENV.timer),
  probeMarks,
  outlets: outletsFromEnv(),
  service: loadService,
  listFormerTables: async () => {
    const prefix = process.env[ENV.formerTable];
    if (!prefix) return [];
    const table = new DynamoTable(requireEnv(ENV.table));
    return table.listOthers(prefix).finally(() => table.close());
  },
};

export const handler: Handler = lambdaHandler((event, host, invocation) =>
  handleSweep(event, deployment, host, invocation),
);

/** Most sweeps send nothing, so each client is loaded only when it is needed. */
function outletsFromEnv(): Omit<Outlets, 'namespace'> {
  const { env } = process;
  const byTopic =
    (arn: string): Channel['send'] =>
    async ({ subject, text }) =>
      (await import('../aws/topic.js')).publishToTopic(arn, subject, text);
  const byWebhook =
    (secret: string): Channel['send'] =>
    async (message) =>
      postToWebhook(await (await import('../aws/secret.js')).readSecret(secret), message);
  const channels = [
    { name: 'e-mail', address: env[ENV.emailTopic], by: byTopic },
    { name: 'topic', address: env[ENV.topic], by: byTopic },
    { name: 'webhook', address: env[ENV.webhook], by: byWebhook },
  ].flatMap(({ name, address, by }) => (address ? { name, send: by(address) } : []));

  let put: ((events: object[]) => Promise<void>) | undefined;
  const publish = async (events: OutcomeEvent[]): Promise<void> => {
    put ??= (await import('../aws/event-bus.js')).eventPutter(OUTCOME_EVENT.source, OUTCOME_EVENT.detailType);
    await put(events);
  };
  return { flags: requireEnv(ENV.flags), channels, publish: env[ENV.publishes] ? publish : undefined };
}

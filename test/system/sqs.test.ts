// The real bundle's calls of SQS, against moto's. The test plays Lambda's event source.
import {
  CreateQueueCommand,
  DeleteMessageCommand,
  ReceiveMessageCommand,
  SQSClient,
} from '@aws-sdk/client-sqs';
import { expect, test } from 'vitest';
import { deploy, minutesAgo } from '../support/deployment';
import { startMoto } from '../support/moto';
import { project } from '../support/project';
import { startProxy } from '../support/proxy';
import { synth } from '../support/synth';
import { until } from '../support/wait';

const JOB = `import { job, RetryAfterError } from 'onetick';
  @job({ name: 'bill', schedule: '* * * * *', settle: '0s', retries: 1, fanOut: { concurrency: 12 } })
  export class Bill {
    run(ctx) { return ctx.fanOut(Array.from({ length: 1210 }, (_, index) => index), { key: (key) => key }); }
    each(key, { attempt }) { if (key === 600 && attempt === 1) throw new RetryAfterError('busy', '10s'); }
  }`;

test('each worker has a message in its own group, and is sent another after a wait', async ({
  onTestFinished,
}) => {
  const moto = await startMoto();
  onTestFinished(moto.stop);
  const proxy = await startProxy(moto.endpoint);
  onTestFinished(proxy.close);
  const sqs = new SQSClient({ endpoint: moto.endpoint, useQueueUrlAsEndpoint: false });
  // Far longer than the test, so that no message comes back by itself.
  const Attributes = { FifoQueue: 'true', VisibilityTimeout: '3600' };
  const { QueueUrl } = await sqs.send(new CreateQueueCommand({ QueueName: 'items.fifo', Attributes }));
  const stack = synth(project({ 'lambdas/bill.ts': JOB }));
  const aws = await deploy(stack.local, {
    envFor: (job) => (job ? { ONETICK_QUEUE: QueueUrl, ONETICK_QUEUE_ENDPOINT: proxy.url } : {}),
  });
  onTestFinished(aws.stop);

  await aws.tick('bill', minutesAgo(1));
  const groups = new Set();
  await until(async () => {
    const { Messages: [message] = [] } = await sqs.send(
      new ReceiveMessageCommand({ QueueUrl, MessageSystemAttributeNames: ['All'] }),
    );
    if (!message) return (await aws.outcomes('bill')).length > 0;
    const { MessageId: messageId, ReceiptHandle, Body: body } = message;
    groups.add(message.Attributes.MessageGroupId);
    await aws.cloud.lambda.invoke(aws.nameOf('bill'), {
      Records: [{ eventSource: 'aws:sqs', messageId, receiptHandle: ReceiptHandle, body }],
    });
    await sqs.send(new DeleteMessageCommand({ QueueUrl, ReceiptHandle }));
    return false;
  });

  expect([groups.size, await aws.history('bill')]).toMatchObject([
    12,
    [{ outcome: 'succeeded', items: { succeeded: 1210 } }],
  ]);
  const actions = [...new Set(proxy.calls.map(({ action }) => action))];
  expect(actions).toEqual(['SendMessageBatch']);
  expect(
    JSON.stringify(stack.resources('IAM::Policy').find(({ id }) => id.startsWith('JobsJobbill'))),
  ).toMatch(/sqs:SendMessage.*sqs:DeleteMessage/);
});

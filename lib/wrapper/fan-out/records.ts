import { attempt } from '../../basics/errors';
import { quote } from '../../basics/input';
import { SECOND } from '../../basics/time';
import type { BatchMessage } from '../../core/messages';
import type { Host, Invocation } from '../host';
import type { JobFunction } from '../job-function';
import { JobScope } from '../job-scope';
import { Worker } from './worker';

const AFTER_FAULT_MS = 5 * SECOND;

/** As Lambda's event source gives them, one at a time. */
export interface QueueRecord {
  messageId: string;
  receiptHandle: string;
  body: string;
}

export interface QueueReply {
  batchItemFailures: { itemIdentifier: string }[];
}

/** A batch with work left goes back on the queue as the same message. */
export async function handleRecords(
  records: QueueRecord[],
  job: JobFunction,
  host: Host,
  invocation: Invocation,
): Promise<QueueReply> {
  const scope = new JobScope(job, host, invocation);
  const reply: QueueReply = { batchItemFailures: [] };
  for (const { messageId, receiptHandle, body } of records) {
    const message: Partial<BatchMessage> = Object(attempt(() => JSON.parse(body)));
    if (message.onetick !== 1 || message.type !== 'batch') {
      scope.reportFault('read a message, and dropped it', quote(body));
      continue;
    }
    const againInMs = await new Worker(scope, message as BatchMessage).work().then(
      (hasMore) => (hasMore ? 0 : undefined),
      (error) => {
        scope.reportFault('work on a batch of items, which will be tried again', error);
        return AFTER_FAULT_MS;
      },
    );
    if (againInMs === undefined) continue;
    reply.batchItemFailures.push({ itemIdentifier: messageId });
    await job.queue
      ?.handBack(receiptHandle, againInMs)
      .catch((error) => scope.reportFault('hand a message back early', error));
  }
  await scope.interpreter.idle();
  return reply;
}

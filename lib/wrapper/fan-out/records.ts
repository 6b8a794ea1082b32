import { attempt } from '../../basics/errors';
import { quote } from '../../basics/input';
import { HOUR, SECOND } from '../../basics/time';
import type { BatchMessage, LaneMessage } from '../../core/messages';
import type { Host, Invocation } from '../host';
import type { JobFunction } from '../job-function';
import { JobScope } from '../job-scope';
import { serveDueLane } from '../scheduled/due-lane';
import { serveLane } from './serve-lane';

const AFTER_FAULT_MS = 5 * SECOND;
/** SQS hides a message for 12 hours at most, counted from its receipt. */
const MAX_HIDDEN_MS = 11 * HOUR;

/** As Lambda's event source gives them, one at a time. */
export interface QueueRecord {
  messageId: string;
  receiptHandle: string;
  body: string;
}

export interface QueueReply {
  batchItemFailures: { itemIdentifier: string }[];
}

/** A run has one message for each lane. While it has work left, that message goes back on the queue. */
export async function handleRecords(
  records: QueueRecord[],
  job: JobFunction,
  host: Host,
  invocation: Invocation,
): Promise<QueueReply> {
  const scope = new JobScope(job, host, invocation);
  const reply: QueueReply = { batchItemFailures: [] };
  for (const { messageId, receiptHandle, body } of records) {
    const message: BatchMessage | LaneMessage = Object(attempt(() => JSON.parse(body)));
    if (message.onetick !== 1 || (message.type !== 'batch' && message.type !== 'lane')) {
      scope.reportFault('read a message, and dropped it', quote(body));
      continue;
    }
    if (message.type === 'lane') {
      await serveDueLane(scope, { lanes: [message.lane], ids: [] });
      continue;
    }
    const againInMs = await serveLane(scope, message).catch((error) => {
      scope.reportFault('work on items, which will be tried again', error);
      return AFTER_FAULT_MS;
    });
    if (!Number.isFinite(againInMs)) continue;
    reply.batchItemFailures.push({ itemIdentifier: messageId });
    await job.queue
      ?.handBack(receiptHandle, Math.min(againInMs, MAX_HIDDEN_MS))
      .catch((error) => scope.reportFault('hand a message back early', error));
  }
  await scope.interpreter.idle();
  return reply;
}

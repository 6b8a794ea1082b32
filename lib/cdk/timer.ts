import { Duration } from 'aws-cdk-lib';
import { EventSourceMapping, Function as LambdaFunction } from 'aws-cdk-lib/aws-lambda';
import { Queue, QueueEncryption } from 'aws-cdk-lib/aws-sqs';
import { Construct } from 'constructs';
import { buildOwnCode } from '../bundle/own-code';
import { ENV } from '../lambda/environment';
import { toCode } from './asset';
import {
  acknowledge,
  acknowledgeJobWildcard,
  acknowledgeRuntime,
  type SharedResources,
} from './shared-resources';

/** The function and queue that wake jobs at their due times. */
export function addTimer(parent: Construct, shared: SharedResources): EventSourceMapping {
  const scope = new Construct(parent, 'Timer');
  const queue = new Queue(scope, 'Queue', {
    visibilityTimeout: Duration.seconds(15),
    // By then a sweep has woken the job.
    retentionPeriod: Duration.hours(1),
    encryption: QueueEncryption.SQS_MANAGED,
    enforceSSL: true,
  });
  acknowledge(queue, { id: 'AwsSolutions-SQS3', reason: 'The sweeper makes up for a wake-up that is lost.' });
  const common = shared.functionProps(scope);
  const fn = new LambdaFunction(scope, 'Function', {
    ...common,
    functionName: shared.names.timer,
    description: 'Wakes each job at its due time.',
    code: toCode(scope, buildOwnCode('timer')),
    timeout: Duration.seconds(10),
    memorySize: 256,
    deadLetterQueue: shared.deadLetterQueue,
    environment: { ...common.environment, [ENV.queue]: queue.queueUrl },
  });
  queue.grantSendMessages(fn);
  queue.grantConsumeMessages(fn);
  shared.deadLetterQueue.grantSendMessages(fn);
  shared.grantInvoke(fn, shared.names.everyJob, shared.names.sweeper);
  acknowledgeJobWildcard(common.role);
  acknowledgeRuntime(fn);
  return new EventSourceMapping(scope, 'Source', { target: fn, eventSourceArn: queue.queueArn });
}

// What invokes a job's function: its schedules, and the queue of its items.
import { Duration } from 'aws-cdk-lib';
import { Grant } from 'aws-cdk-lib/aws-iam';
import { EventSourceMapping, type Function as LambdaFunction } from 'aws-cdk-lib/aws-lambda';
import type { CfnSchedule } from 'aws-cdk-lib/aws-scheduler';
import { DeduplicationScope, FifoThroughputLimit, Queue, QueueEncryption } from 'aws-cdk-lib/aws-sqs';
import type { Construct } from 'constructs';
import { HOUR, MINUTE } from '../basics/time';
import { tickMessage } from '../core/messages';
import { type JobSettings, storedName } from '../job/options';
import { visibilityMsOf } from '../job/timeouts';
import { ENV } from '../lambda/environment';
import { formatSchedule, NEVER } from '../schedule/format';
import type { Schedule } from '../schedule/schedule';
import { nextTick } from '../schedule/ticks';
import { Timetable } from '../schedule/timetable';
import { acknowledge, type ScheduleProps, type SharedResources } from './shared-resources';

/** A leap year, so that it has every date. */
const FAR_YEAR = 2196;

/** Scheduler refuses a cron that will never fire, and its last date may pass between the synth and the deploy. */
function withFarYear(part: Schedule): Schedule {
  return part.kind === 'cron' && Math.max(...part.years) < FAR_YEAR
    ? { ...part, years: [...part.years, FAR_YEAR] }
    : part;
}

export function addJobSchedules(
  scope: Construct,
  shared: SharedResources,
  settings: JobSettings,
  arn: string,
): CfnSchedule[] {
  const name = storedName(settings);
  const { timezone, jitterMs, endAt = Number.POSITIVE_INFINITY } = settings;
  // Its last tick may be on its way for a while yet.
  const lately = Date.now() - HOUR - jitterMs;
  // Scheduler may refuse a StartDate or an EndDate that has passed, so the wrapper keeps those bounds.
  const timetable = Timetable.of(settings);
  return timetable.deliveries.map(({ schedule: part, kind }, index) => {
    const hasRunOut =
      kind === 'seconds'
        ? timetable.next(lately) === undefined
        : part.kind === 'cron' && nextTick(part, lately) === undefined;
    const isOver = endAt < lately || hasRunOut;
    const expression = isOver ? NEVER : formatSchedule(withFarYear(part));
    const props: ScheduleProps = {
      // The dot makes the name end in a digest, which no other job's does.
      name: shared.names.job(index === 0 ? name : `${name}.+${index + 1}`).replace('+', '_'),
      // Any update may fire a rate at once, and shift its phase.
      description: part.kind === 'rate' ? undefined : settings.description,
      scheduleExpression: expression,
      scheduleExpressionTimezone: part.kind === 'cron' ? part.timezone : timezone,
      state: settings.enabled && !isOver ? 'ENABLED' : 'DISABLED',
      flexibleTimeWindow: jitterMs
        ? { mode: 'FLEXIBLE', maximumWindowInMinutes: jitterMs / MINUTE }
        : { mode: 'OFF' },
      target: {
        arn,
        input: JSON.stringify(tickMessage(name, '<aws.scheduler.scheduled-time>', kind)),
        deadLetterConfig: { arn: shared.deadLetterQueue.queueArn },
        retryPolicy: { maximumRetryAttempts: 185, maximumEventAgeInSeconds: Duration.days(1).toSeconds() },
      },
    };
    return shared.addSchedule(scope, props, index === 0 ? 'Schedule' : `Schedule${index + 1}`);
  });
}

/** The job's own function is its worker, so `each` has the same grants and variables as `run`. */
export function addItemQueue(scope: Construct, fn: LambdaFunction, settings: JobSettings): Queue {
  const queue = new Queue(scope, 'Items', {
    fifo: true,
    deduplicationScope: DeduplicationScope.MESSAGE_GROUP,
    fifoThroughputLimit: FifoThroughputLimit.PER_MESSAGE_GROUP_ID,
    visibilityTimeout: Duration.millis(visibilityMsOf(settings)),
    encryption: QueueEncryption.SQS_MANAGED,
    enforceSSL: true,
  });
  acknowledge(queue, {
    id: 'AwsSolutions-SQS3',
    reason: 'A message only points at items in DynamoDB, and is sent again if it is lost.',
  });
  queue.grant(fn, 'sqs:SendMessage', 'sqs:ReceiveMessage', 'sqs:DeleteMessage', 'sqs:GetQueueAttributes');
  Grant.addToPrincipal({ grantee: fn, actions: ['lambda:GetAccountSettings'], resourceArns: ['*'] });
  acknowledge(fn.role as Construct, {
    id: 'AwsSolutions-IAM5',
    reason: `GetAccountSettings takes no resource. It tells how much concurrency there is to share.`,
  });
  fn.addEnvironment(ENV.queue, queue.queueUrl);
  // A message stands for a lane. Its group bounds concurrency, which MaximumConcurrency could not bring down to 1.
  new EventSourceMapping(scope, 'ItemSource', { target: fn, eventSourceArn: queue.queueArn, batchSize: 1 });
  return queue;
}

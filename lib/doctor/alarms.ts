// Whether people would hear. The dead-letter alarm names the queue, and every topic of the stack.
import {
  CloudWatchClient,
  DescribeAlarmsCommand,
  type MetricAlarm,
  SetAlarmStateCommand,
} from '@aws-sdk/client-cloudwatch';
import { paginateListSubscriptionsByTopic, SNSClient, type Subscription } from '@aws-sdk/client-sns';
import { GetQueueAttributesCommand, GetQueueUrlCommand, SQSClient } from '@aws-sdk/client-sqs';
import { StoreError } from '../basics/errors';
import { type Finding, type Findings, ok, problem, type Subject } from './finding';

async function readAlarm({ backend, prefix }: Subject): Promise<MetricAlarm> {
  const name = `${prefix}_dead-letters`;
  const { MetricAlarms: [alarm] = [] } = await new CloudWatchClient(backend.config).send(
    new DescribeAlarmsCommand({ AlarmNames: [name] }),
  );
  if (!alarm) throw new StoreError(`The alarm ${name} does not exist.`);
  return alarm;
}

export async function checkDeadLetters(subject: Subject): Promise<Finding> {
  const client = new SQSClient({ ...subject.backend.config, useQueueUrlAsEndpoint: false });
  const QueueName = (await readAlarm(subject)).Dimensions?.[0]?.Value;
  const { QueueUrl } = await client.send(new GetQueueUrlCommand({ QueueName }));
  const { Attributes } = await client.send(
    new GetQueueAttributesCommand({ QueueUrl, AttributeNames: ['ApproximateNumberOfMessages'] }),
  );
  const count = Number(Attributes?.ApproximateNumberOfMessages);
  return count > 0
    ? problem(
        `There are ${count} dead letter(s).`,
        `Read why: aws sqs receive-message --message-attribute-names All --queue-url ${QueueUrl}. Then purge the queue.`,
      )
    : ok('There are no dead letters.');
}

export async function checkSubscriptions(subject: Subject): Promise<Findings> {
  const { AlarmActions: topics = [] } = await readAlarm(subject);
  if (topics.length === 0)
    return problem(
      'No alarm reaches anyone.',
      `Give ScheduledJobs notify: { email: ['you@example.com'] }, or an alarmTopic.`,
    );
  const client = new SNSClient(subject.backend.config);
  const findings = topics.map(async (TopicArn): Promise<Findings> => {
    const topic = TopicArn.split(':').at(-1);
    const all: Subscription[] = [];
    for await (const page of paginateListSubscriptionsByTopic({ client }, { TopicArn }))
      all.push(...(page.Subscriptions ?? []));
    // Until a subscription is confirmed, it has `PendingConfirmation` in place of an ARN.
    const unconfirmed = all.filter(({ SubscriptionArn }) => !SubscriptionArn?.startsWith('arn:'));
    if (all.length === 0)
      return problem(
        `The topic ${topic} has no subscriber.`,
        'Subscribe in the SNS console. SNS drops a subscription that is not confirmed within days.',
      );
    if (unconfirmed.length === 0) return ok(`The topic ${topic} has ${all.length} subscriber(s).`);
    return unconfirmed.map(({ Endpoint, Protocol }) =>
      problem(
        `${Protocol?.startsWith('email') ? Endpoint : `An ${Protocol} endpoint`} has not confirmed its subscription to ${topic}, and gets no alerts.`,
        `Follow the link that AWS sent. To send it again, choose "Request confirmation" in the SNS console.`,
      ),
    );
  });
  return (await Promise.all(findings)).flat();
}

/** CloudWatch sets the alarm right again by itself, within minutes. */
export async function testAlarm(subject: Subject): Promise<Findings> {
  const { AlarmName, AlarmActions = [], StateValue } = await readAlarm(subject);
  if (AlarmActions.length === 0) return [];
  if (StateValue === 'ALARM')
    return problem(
      `The alarm ${AlarmName} is firing, so it cannot be tested.`,
      'Try again when it has cleared.',
    );
  const StateReason = 'A test from onetick doctor. Nothing is wrong.';
  await new CloudWatchClient(subject.backend.config).send(
    new SetAlarmStateCommand({ AlarmName, StateValue: 'ALARM', StateReason }),
  );
  return ok(
    `The alarm ${AlarmName} was fired as a test, for ${AlarmActions.length} topic(s). See that it arrives.`,
  );
}

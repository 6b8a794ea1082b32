import { Annotations, Aspects, Stack, Token } from 'aws-cdk-lib';
import { PolicyStatement, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import type { IAlias } from 'aws-cdk-lib/aws-kms';
import type { Function as LambdaFunction } from 'aws-cdk-lib/aws-lambda';
import type { ISecret } from 'aws-cdk-lib/aws-secretsmanager';
import { CfnTopic, type ITopic, Topic } from 'aws-cdk-lib/aws-sns';
import { EmailSubscription } from 'aws-cdk-lib/aws-sns-subscriptions';
import type { Construct } from 'constructs';
import { InputError } from '../basics/errors';
import { readInput, readingAt } from '../basics/input';
import { refuseUnknownKeys } from '../basics/suggest';
import { ENV } from '../lambda/environment';
import type { ScheduledJobsProps } from './props';
import { addressOf } from './secrets';

/** Who hears of trouble: by alerts from the sweeper, and by CloudWatch's alarms. */
export class Recipients {
  readonly ofJobAlarms: ITopic[];
  /** The sweeper cannot tell of its own silence, so these alarms go to everyone. */
  readonly ofSharedAlarms: ITopic[];
  private readonly topics: [variable: string, topic: ITopic | undefined][];
  private readonly webhook?: ISecret;

  constructor(scope: Construct, { notify = {}, alarmTopic }: ScheduledJobsProps) {
    readingAt('notify', () => {
      if (typeof notify !== 'object' || Array.isArray(notify))
        throw new InputError(`give an object, such as { email: ['you@example.com'] }.`);
      refuseUnknownKeys(notify, ['email', 'topic', 'webhook']);
    });
    const { topic, webhook } = notify;
    // The value is not quoted, since a URL given here is itself the secret.
    if (webhook !== undefined && typeof webhook.grantRead !== 'function')
      throw new InputError(
        'notify.webhook: give a secret that holds the URL, such as Secret.fromSecretNameV2(…).',
      );
    const addresses = [notify.email ?? []]
      .flat()
      .map((each) => readInput('notify.email', each, parseAddress));
    const mailing =
      addresses.length === 0
        ? undefined
        : new Topic(scope, 'Alerts', { enforceSSL: true, displayName: 'onetick' });
    for (const address of new Map(addresses.map((each) => [each.toLowerCase(), each])).values())
      mailing?.addSubscription(new EmailSubscription(address));

    const named = new Map([
      [mailing, 'notify.email'],
      [topic, 'notify.topic'],
      [alarmTopic, 'alarmTopic'],
    ]);
    for (const [each, prop] of named)
      if (each) readingAt(prop, () => admitAlarms(scope, checkTopic(each), prop));
    this.ofJobAlarms = alarmTopic ? [alarmTopic] : [];
    this.ofSharedAlarms = [...named.keys()].filter((each) => each !== undefined);
    this.topics = [
      [ENV.emailTopic, mailing],
      [ENV.topic, topic],
    ];
    this.webhook = webhook;
    if (this.ofSharedAlarms.length > 0) return;
    Annotations.of(scope).addWarningV2(
      'onetick:nobodyHears',
      webhook
        ? 'Nobody will hear if the sweeper stops or the webhook fails: an alarm cannot call a webhook. Add notify.email or notify.topic.'
        : `Nobody will hear when a job fails. Add notify: { email: ['you@example.com'] }, or an alarmTopic.`,
    );
  }

  connect(sweeper: LambdaFunction): void {
    for (const [variable, topic] of this.topics) {
      topic?.grantPublish(sweeper);
      if (topic) sweeper.addEnvironment(variable, topic.topicArn);
    }
    const { webhook } = this;
    webhook?.grantRead(sweeper);
    if (webhook) sweeper.addEnvironment(ENV.webhook, addressOf(webhook));
  }
}

function parseAddress(value: unknown): string {
  const address = String(value).trim();
  if (Token.isUnresolved(address) || /^[^\s@,;<>]+@[^\s@,;<>]+\.[^\s@,;<>]+$/.test(address)) return address;
  throw new InputError(`give a list with one address in each entry, such as ['you@example.com'].`);
}

function checkTopic(topic: ITopic): ITopic {
  if (typeof topic.grantPublish !== 'function')
    throw new InputError('give a Topic, such as Topic.fromTopicArn(…).');
  if (topic.fifo) throw new InputError('CloudWatch cannot publish to a FIFO topic. Give a standard one.');
  return topic;
}

/** Lets CloudWatch's alarms publish to a topic, or warns of what only its owner can do. */
function admitAlarms(scope: Construct, topic: ITopic, prop: string): void {
  const warn = (id: string, message: string): void =>
    Annotations.of(scope).addWarningV2(`onetick:${id}`, `${prop} ${message}`);
  const statement = (actions: string[], resource: string): PolicyStatement =>
    new PolicyStatement({
      actions,
      resources: [resource],
      principals: [new ServicePrincipal('cloudwatch.amazonaws.com')],
      conditions: { StringEquals: { 'aws:SourceAccount': Stack.of(scope).account } },
    });

  if (!CfnTopic.isCfnResource(topic.node.defaultChild)) {
    warn(
      'importedTopic',
      'is imported, so onetick cannot grant access to it. If it has a policy of its own or a KMS key, let ' +
        'cloudwatch.amazonaws.com use sns:Publish, kms:Decrypt and kms:GenerateDataKey*, or no alarm will reach it.',
    );
    return;
  }
  // The default policy admits the whole account, and a policy made only for this would replace it.
  let isAdmitted = false;
  Aspects.of(topic).add({
    visit() {
      if (isAdmitted || !topic.node.tryFindChild('Policy')) return;
      isAdmitted = true;
      topic.addToResourcePolicy(statement(['sns:Publish'], topic.topicArn));
    },
  });

  const key = topic.masterKey;
  const added = key?.addToResourcePolicy(statement(['kms:Decrypt', 'kms:GenerateDataKey*'], '*'), true);
  if (!key || added?.statementAdded) return;
  warn(
    'topicKey',
    (key as Partial<IAlias>).aliasName?.endsWith('aws/sns')
      ? 'is encrypted with alias/aws/sns, which CloudWatch cannot use, so no alarm will reach it. Use a key of your own.'
      : `has an imported key. Let cloudwatch.amazonaws.com use kms:Decrypt and kms:GenerateDataKey* in that key's policy, or no alarm will reach it.`,
  );
}

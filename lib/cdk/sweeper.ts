// The two functions that serve all the jobs: the sweeper and the timer.
import { Duration, Lazy, Stack } from 'aws-cdk-lib';
import type { Alarm } from 'aws-cdk-lib/aws-cloudwatch';
import { Grant } from 'aws-cdk-lib/aws-iam';
import {
  type CfnFunction,
  Code,
  EventSourceMapping,
  Function as LambdaFunction,
} from 'aws-cdk-lib/aws-lambda';
import { Asset } from 'aws-cdk-lib/aws-s3-assets';
import type { CfnSchedule } from 'aws-cdk-lib/aws-scheduler';
import { Queue, QueueEncryption } from 'aws-cdk-lib/aws-sqs';
import { Construct } from 'constructs';
import { readOwnCode } from '../bundle/own-code';
import type { DeployedJob, Manifest } from '../core/catalog';
import { sweepMessage } from '../core/messages';

import { ENV, MANIFEST_FILE, OUTCOME_EVENT } from '../lambda/environment';
import { CATALOG_PARTITION, FORMAT, jobPartition, LOCK_PARTITION } from '../store/format';
import { PROBE_PARTITION } from '../store/probe';
import { SWEEPER_TIMEOUT_MS } from '../sweeper/sweeper';
import { addSweeperAlarm } from './alarms';
import { hashOf, toCode, writeAsset } from './asset';
import { Grants } from './grants';
import { localRunOf } from './local-run';
import { digest, topStackOf } from './names';
import type { JobPlan } from './plan';
import { acknowledge, acknowledgeRuntime, type SharedResources } from './shared-resources';
import { formerTablePrefix } from './table';

export class Sweeper extends Construct {
  readonly function: LambdaFunction;
  readonly alarm: Alarm;
  private readonly schedule: CfnSchedule;
  private readonly jobs: DeployedJob[] = [];

  constructor(
    scope: Construct,
    private readonly shared: SharedResources,
  ) {
    super(scope, 'Sweeper');
    const isLocal = localRunOf(this) !== undefined;
    this.function = new LambdaFunction(this, 'Function', {
      ...shared.functionProps(this),
      functionName: shared.names.sweeper,
      description: 'Records crashes and missed ticks, wakes due work, and sends alerts.',
      code: Code.fromInline('// Replaced at synth.'),
      timeout: Duration.millis(SWEEPER_TIMEOUT_MS),
      memorySize: 256,
      // The next sweep is as good as a retry.
      retryAttempts: 0,
      maxEventAge: Duration.minutes(1),
    });
    new Grants(shared, this.function)
      .rows(
        ['BatchGetItem', 'GetItem', 'PutItem', 'Query'],
        [jobPartition('*'), LOCK_PARTITION, PROBE_PARTITION],
      )
      .rows(['GetItem', 'BatchGetItem', 'Query', 'PutItem', 'BatchWriteItem'], [CATALOG_PARTITION])
      .dueIndex(['*'])
      .invoke(shared.names.everyJob, shared.names.timer)
      .nudge();
    this.function.addEnvironment(ENV.timer, shared.names.timer);
    if (shared.owner) {
      this.function.addEnvironment(ENV.formerTable, formerTablePrefix(scope));
      Grant.addToPrincipal({ grantee: this.function, actions: ['dynamodb:ListTables'], resourceArns: ['*'] });
    }
    // Jobs are deployed after this function, and so after the timer.
    (this.function.node.defaultChild as Construct).node.addDependency(addTimer(scope, shared));
    allowWatching(this.function, shared);
    const flags = isLocal ? '--dev' : `--table ${shared.table.tableName} --region ${Stack.of(this).region}`;
    this.function.addEnvironment(ENV.flags, flags);
    if (!isLocal) shared.recipients.connect(this.function);

    acknowledgeRuntime(this.function);

    this.schedule = shared.addSchedule(this, {
      name: shared.names.sweeper,
      scheduleExpression: 'rate(1 minute)',
      flexibleTimeWindow: { mode: 'OFF' },
      target: {
        arn: this.function.functionArn,
        input: Lazy.string({ produce: () => JSON.stringify(sweepMessage(this.manifest().id)) }),
        retryPolicy: { maximumRetryAttempts: 2, maximumEventAgeInSeconds: 60 },
      },
    });
    // No data counts as silence, so the alarm must not be there before the first sweep is due.
    this.alarm = addSweeperAlarm(this, shared);
    this.alarm.node.addDependency(this.schedule);
  }

  addJob({ settings, code, sources }: JobPlan, functionName: string): void {
    const version = settings.runOnDeploy
      ? digest(hashOf(code), JSON.stringify(settings)).slice(0, 12)
      : undefined;
    this.jobs.push({ settings, functionName, version, sources });
  }

  /** At synth, since calls on the construct can add jobs and change their settings until then. */
  seal(): void {
    this.ship(this.manifest());
    if (!localRunOf(this) && this.jobs.some(({ settings }) => settings.publishes)) this.allowPublishing();
  }

  /**
   * Makes CloudFormation update the manifest before a job's function and schedules, and the sweeper's own schedule after.
   * While those two disagree the sweeper knows that a deploy is under way, and so invents no missed ticks.
   */
  orderDeploy(resources: Construct[]): void {
    for (const resource of resources) {
      resource.node.addDependency(this.function.node.defaultChild as Construct);
      this.schedule.node.addDependency(resource);
    }
  }

  private manifest(): Manifest {
    const { jobs, shared } = this;
    const id = digest(JSON.stringify([FORMAT, jobs])).slice(0, 16);
    return { id, stack: topStackOf(this).stackName, owner: shared.owner, jobs };
  }

  private ship(manifest: Manifest): void {
    const files = { ...readOwnCode('sweeper'), [MANIFEST_FILE]: JSON.stringify(manifest) };
    const asset = new Asset(this, 'Code', writeAsset(this, files));
    const resource = this.function.node.defaultChild as CfnFunction;
    resource.code = { s3Bucket: asset.s3BucketName, s3Key: asset.s3ObjectKey };
    asset.addResourceMetadata(resource, 'Code');
  }

  private allowPublishing(): void {
    this.function.addEnvironment(ENV.publishes, 'true');
    Grant.addToPrincipal({
      grantee: this.function,
      actions: ['events:PutEvents'],
      resourceArns: [Stack.of(this).formatArn({ service: 'events', resource: 'event-bus/default' })],
      // A call has a source for each of its entries.
      conditions: {
        'ForAllValues:StringEquals': { 'events:source': [OUTCOME_EVENT.source] },
        Null: { 'events:source': 'false' },
      },
    });
  }
}

/** For the work of a job that was removed. It is always granted, since the last such job takes its own grants with it. */
function allowWatching(grantee: LambdaFunction, { names }: SharedResources): void {
  const stack = Stack.of(grantee);
  const arnOf = (service: string, resource: string, region?: string): string =>
    stack.formatArn({ service, resource, region });
  const allow = (action: string, arn: string, conditions?: Record<string, Record<string, string>>): Grant =>
    Grant.addToPrincipal({ grantee, actions: [action], resourceArns: [arn], conditions });
  allow('ecs:DescribeTasks', arnOf('ecs', 'task/*'));
  allow('ecs:ListTasks', '*', { ArnLike: { 'ecs:cluster': arnOf('ecs', 'cluster/*') } });
  allow('states:DescribeExecution', arnOf('states', `execution:*:${names.everyJob}`, '*'));
}

/** The function and queue that wake jobs at their due times. */
function addTimer(parent: Construct, shared: SharedResources): EventSourceMapping {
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
    code: toCode(scope, readOwnCode('timer')),
    timeout: Duration.seconds(10),
    memorySize: 256,
    deadLetterQueue: shared.deadLetterQueue,
    environment: { ...common.environment, [ENV.queue]: queue.queueUrl },
  });
  queue.grantSendMessages(fn);
  queue.grantConsumeMessages(fn);
  shared.deadLetterQueue.grantSendMessages(fn);
  new Grants(shared, fn).invoke(shared.names.everyJob, shared.names.sweeper);

  acknowledgeRuntime(fn);
  return new EventSourceMapping(scope, 'Source', { target: fn, eventSourceArn: queue.queueArn });
}

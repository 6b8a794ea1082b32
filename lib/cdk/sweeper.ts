import { Duration, Lazy, Stack } from 'aws-cdk-lib';
import type { Alarm } from 'aws-cdk-lib/aws-cloudwatch';
import { Grant } from 'aws-cdk-lib/aws-iam';
import { type CfnFunction, Code, Function as LambdaFunction } from 'aws-cdk-lib/aws-lambda';
import { Asset } from 'aws-cdk-lib/aws-s3-assets';
import type { CfnSchedule } from 'aws-cdk-lib/aws-scheduler';
import { Construct } from 'constructs';
import { buildOwnCode } from '../bundle/own-code';
import type { DeployedJob, Manifest } from '../core/catalog';
import { sweepMessage } from '../core/messages';
import { type Registration, SERVICES } from '../executors/launch/services';
import { ENV, MANIFEST_FILE, OUTCOME_EVENT } from '../lambda/environment';
import { CATALOG_PARTITION, FORMAT, jobPartition, LOCK_PARTITION } from '../store/format';
import { PROBE_PARTITION } from '../store/probe';
import { SWEEPER_TIMEOUT_MS } from '../sweeper/sweeper';
import { addSweeperAlarm } from './alarms';
import { hashOf, writeAsset } from './asset';
import { localRunOf } from './local-run';
import { digest, topStackOf } from './names';
import type { JobPlan } from './plan';
import { acknowledgeJobWildcard, acknowledgeRuntime, type SharedResources } from './shared-resources';
import { formerTablePrefix } from './table';
import { addTimer } from './timer';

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
    const common = shared.functionProps(this);
    this.function = new LambdaFunction(this, 'Function', {
      ...common,
      functionName: shared.names.sweeper,
      description: 'Records crashes and missed ticks, wakes due work, and sends alerts.',
      code: Code.fromInline('// Replaced at synth.'),
      timeout: Duration.millis(SWEEPER_TIMEOUT_MS),
      memorySize: 256,
      // The next sweep is as good as a retry.
      retryAttempts: 0,
      maxEventAge: Duration.minutes(1),
    });
    shared.grantItems(
      this.function,
      ['BatchGetItem', 'GetItem', 'PutItem', 'Query'],
      [jobPartition('*'), LOCK_PARTITION, PROBE_PARTITION],
    );
    shared.grantItems(
      this.function,
      ['GetItem', 'BatchGetItem', 'Query', 'PutItem', 'BatchWriteItem'],
      [CATALOG_PARTITION],
    );
    shared.grantDueIndex(this.function, ['*']);
    shared.grantInvoke(this.function, shared.names.everyJob, shared.names.timer);
    this.function.addEnvironment(ENV.timer, shared.names.timer);
    shared.grantNudge(this.function);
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
    acknowledgeJobWildcard(common.role);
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
    const files = { ...buildOwnCode('sweeper'), [MANIFEST_FILE]: JSON.stringify(manifest) };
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
  for (const { toWatch } of Object.values<Registration>(SERVICES))
    for (const { action, resource, conditions } of toWatch(arnOf, names.everyJob))
      Grant.addToPrincipal({ grantee, actions: [action], resourceArns: [resource], conditions });
}

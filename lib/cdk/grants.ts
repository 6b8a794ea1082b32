import { type CfnResource, Stack, Token } from 'aws-cdk-lib';
import type { Grant, IGrantable } from 'aws-cdk-lib/aws-iam';
import { Construct } from 'constructs';
import { duePartition } from '../store/due-index';
import { actionPartition, CATALOG_PARTITION, groupKey, keyPartition } from '../store/format';
import { PROBE_PARTITION } from '../store/probe';
import { DUE_INDEX } from '../store/table';
import { EVERY_SWEEPER, topStackOf } from './names';
import { grant } from './policies';
import type { SharedResources } from './shared-resources';
import { isImported } from './table';

type TableAction =
  'GetItem' | 'BatchGetItem' | 'Query' | 'PutItem' | 'UpdateItem' | 'BatchWriteItem' | 'DeleteItem';

/** Gives one grantee access to the shared resources. Each call takes effect at once. */
export class Grants {
  private readonly made: Grant[] = [];
  private readonly stack: Stack;

  constructor(
    private readonly shared: SharedResources,
    private readonly grantee: IGrantable,
  ) {
    this.stack = Stack.of(shared.scope);
  }

  /** All that has been granted, as one. */
  combined(): Grant {
    return this.made.reduce((all, each) => all.combine(each));
  }

  allow(actions: string[], resourceArns: string[], partitions?: string[]): this {
    const conditions = partitions && { 'ForAllValues:StringLike': { 'dynamodb:LeadingKeys': partitions } };
    this.made.push(grant(this.grantee, { actions, resourceArns, conditions }));
    return this;
  }

  /** Partitions may end in a wildcard. */
  rows(actions: TableAction[], partitions: string[]): this {
    const names = actions.map((action) => `dynamodb:${action}`);
    return this.allow(names, [this.tableArn()], partitions);
  }

  /** IAM cannot narrow a scan to some partitions. */
  scan(): this {
    return this.allow(['dynamodb:Scan'], [this.tableArn()]);
  }

  /** `jobs` are stored names, or a wildcard. */
  dueIndex(jobs: string[]): this {
    const partitions = jobs.map((job) => duePartition(job, '*'));
    return this.allow(['dynamodb:Query'], [`${this.tableArn()}/index/${DUE_INDEX.name}`], partitions);
  }

  catalog(): this {
    return this.rows(['GetItem', 'BatchGetItem', 'Query'], [CATALOG_PARTITION]);
  }

  invoke(...functionNames: string[]): this {
    const arns = functionNames.map((name) => this.shared.functionArn(name));
    return this.allow(['lambda:InvokeFunction'], arns);
  }

  /** A lock or an `after` may be waited for in any stack on the table, and a stack cannot know which those are. */
  nudge(): this {
    return this.invoke(EVERY_SWEEPER);
  }

  readLogs(): this {
    const { logGroup } = this.shared;
    const arn = this.arnOf(logGroup, logGroup.logGroupArn, 'logs', 'log-group:');
    return this.allow(['logs:FilterLogEvents'], [arn]);
  }

  /** For `--stack`. */
  findStack(): this {
    const { stack } = this;
    const byName = (resourceName: string): string =>
      stack.formatArn({ service: 'cloudformation', resource: 'stack', resourceName });
    const nested = (): string =>
      this.isInOtherRegion() ? byName(`${topStackOf(stack).stackName}-*`) : stack.stackId;
    const actions = ['cloudformation:ListStackResources'];
    // A stack that shares a table names it only in an output.
    if (this.shared.owner) actions.push('cloudformation:DescribeStacks');
    return this.allow(actions, [stack.nested ? nested() : byName(`${stack.stackName}/*`)]);
  }

  /** For `schedule`, `unschedule` and `schedules`. */
  schedule(jobs: string[]): this {
    const partitions = jobs.flatMap((job) => [
      keyPartition(job, '*'),
      groupKey(job, '*').pk,
      duePartition(job, '*'),
      actionPartition(job),
    ]);
    // A client of 0.3.0 counts its items with UpdateItem.
    const actions: TableAction[] = ['GetItem', 'BatchGetItem', 'PutItem', 'UpdateItem'];
    return this.catalog().rows(actions, partitions).dueIndex(jobs).invoke(this.shared.names.timer);
  }

  doctor(): this {
    const { stack } = this;
    const { names, deadLetterQueue: queue, recipients } = this.shared;
    const alarm = stack.formatArn({ service: 'cloudwatch', resource: `alarm:${names.own('dead-letters')}` });
    const schedules = stack.formatArn({ service: 'scheduler', resource: `schedule/${names.prefix}/*` });
    const describe = ['Table', 'TimeToLive', 'ContinuousBackups'].map((what) => `dynamodb:Describe${what}`);
    this.rows(['GetItem', 'PutItem'], [PROBE_PARTITION])
      .invoke(names.sweeper)
      .findStack()
      .allow(describe, [this.tableArn()])
      .allow(['lambda:GetAccountSettings', 'scheduler:ListSchedules'], ['*'])
      .allow(['scheduler:GetSchedule'], [schedules])
      .allow(['cloudwatch:DescribeAlarms', 'cloudwatch:SetAlarmState'], [alarm])
      .allow(['sqs:GetQueueUrl', 'sqs:GetQueueAttributes'], [this.arnOf(queue, queue.queueArn, 'sqs')]);
    for (const topic of recipients.ofSharedAlarms) {
      const { topicArn } = topic;
      const arn = Token.isUnresolved(topicArn) ? this.arnOf(topic, topicArn, 'sns') : topicArn;
      this.allow(['sns:ListSubscriptionsByTopic'], [arn]);
    }
    return this.catalog();
  }

  private tableArn(): string {
    const { table } = this.shared;
    return isImported(table) ? table.tableArn : this.arnOf(table, table.tableArn, 'dynamodb', 'table/');
  }

  /** A stack in another region cannot refer to a name that CloudFormation makes up, but can match it. */
  private arnOf(resource: Construct, arn: string, service: string, type = ''): string {
    if (!this.isInOtherRegion() || !resource.node.defaultChild) return arn;
    const stack = Stack.of(resource);
    const id = stack.getLogicalId(resource.node.defaultChild as CfnResource);
    return stack.formatArn({
      service,
      resource: `${type}${topStackOf(stack).stackName}-${stack.nested ? '*' : ''}${id}-*`,
    });
  }

  private isInOtherRegion(): boolean {
    const { grantPrincipal } = this.grantee;
    if (!Construct.isConstruct(grantPrincipal)) return false;
    const { account, region } = Stack.of(grantPrincipal);
    return account === this.stack.account && region !== this.stack.region;
  }
}

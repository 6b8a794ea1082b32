import { ArnFormat, Duration, Stack, Validations } from 'aws-cdk-lib';
import type { ITable } from 'aws-cdk-lib/aws-dynamodb';
import { PolicyDocument, PolicyStatement, Role, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import { Architecture, type FunctionProps, RecursiveLoop, Runtime } from 'aws-cdk-lib/aws-lambda';
import { LogGroup, RetentionDays } from 'aws-cdk-lib/aws-logs';
import { CfnSchedule, CfnScheduleGroup, type CfnScheduleProps } from 'aws-cdk-lib/aws-scheduler';
import { Queue, QueueEncryption } from 'aws-cdk-lib/aws-sqs';
import type { Construct } from 'constructs';
import { DAY } from '../basics/time';
import { ENV, HANDLER } from '../lambda/environment';
import { Names } from './names';
import type { ScheduledJobsProps } from './props';
import { Recipients } from './recipients';
import { removalPolicyOf, tableFor } from './table';

export type ScheduleProps = Omit<CfnScheduleProps, 'groupName' | 'target'> & {
  target: Omit<CfnSchedule.TargetProperty, 'roleArn'>;
};

type CommonProps = Partial<FunctionProps> & Pick<FunctionProps, 'runtime' | 'handler'> & { role: Role };

/** The resources that all the jobs of one `ScheduledJobs` share. */
export class SharedResources {
  readonly recipients: Recipients;
  readonly names: Names;
  readonly table: ITable;
  /** Its sweeper's name, if it uses another `ScheduledJobs`' table. */
  readonly owner?: string;
  readonly logGroup: LogGroup;
  readonly deadLetterQueue: Queue;
  private readonly group: CfnScheduleGroup;
  private readonly schedulerRole: Role;

  constructor(
    readonly scope: Construct,
    readonly namespace: string,
    retentionMs: number,
    props: ScheduledJobsProps,
  ) {
    this.recipients = new Recipients(scope, props);
    this.names = new Names(scope);
    this.table = tableFor(scope, props);
    this.owner = props.table && this.names.sweeper;
    const removalPolicy = removalPolicyOf(props);
    this.logGroup = new LogGroup(scope, 'Logs', { retention: logRetentionFor(retentionMs), removalPolicy });
    this.deadLetterQueue = new Queue(scope, 'DeadLetters', {
      retentionPeriod: Duration.days(14),
      encryption: QueueEncryption.SQS_MANAGED,
      enforceSSL: true,
    });
    this.group = new CfnScheduleGroup(scope, 'Schedules', { name: this.names.prefix });
    this.schedulerRole = this.createSchedulerRole();
  }

  /** What the jobs' functions and the sweeper's have in common. The role starts with the log group only. */
  functionProps(scope: Construct): CommonProps {
    const role = new Role(scope, 'Role', { assumedBy: new ServicePrincipal('lambda.amazonaws.com') });
    this.logGroup.grantWrite(role);
    acknowledgeJobWildcard(role);
    return {
      runtime: Runtime.NODEJS_24_X,
      architecture: Architecture.ARM_64,
      handler: HANDLER,
      logGroup: this.logGroup,
      environment: { [ENV.table]: this.table.tableName, [ENV.namespace]: this.namespace },
      // Lambda would drop the 16th wake-up in a row. `dueAt` paces them instead.
      recursiveLoop: RecursiveLoop.ALLOW,
      role,
    };
  }

  addSchedule(scope: Construct, props: ScheduleProps, id = 'Schedule'): CfnSchedule {
    const target = { ...props.target, roleArn: this.schedulerRole.roleArn };
    const schedule = new CfnSchedule(scope, id, { ...props, groupName: this.names.prefix, target });
    schedule.node.addDependency(this.group);
    return schedule;
  }

  functionArn(resourceName: string): string {
    return Stack.of(this.scope).formatArn({
      service: 'lambda',
      resource: 'function',
      resourceName,
      arnFormat: ArnFormat.COLON_RESOURCE_NAME,
    });
  }

  /** One role for all schedules: a role each would cost two of the stack's 500 resources a job. */
  private createSchedulerRole(): Role {
    const stack = Stack.of(this.scope);
    const groupArn = stack.formatArn({
      service: 'scheduler',
      resource: 'schedule-group',
      resourceName: this.names.prefix,
    });
    const functions = [this.names.everyJob, this.names.sweeper].map((name) => this.functionArn(name));
    const statements = [
      new PolicyStatement({ actions: ['lambda:InvokeFunction'], resources: functions }),
      new PolicyStatement({ actions: ['sqs:SendMessage'], resources: [this.deadLetterQueue.queueArn] }),
    ];
    const role = new Role(this.scope, 'SchedulerRole', {
      assumedBy: new ServicePrincipal('scheduler.amazonaws.com', {
        conditions: { StringEquals: { 'aws:SourceAccount': stack.account, 'aws:SourceArn': groupArn } },
      }),
      inlinePolicies: { deliver: new PolicyDocument({ statements }) },
    });
    acknowledgeJobWildcard(role);
    return role;
  }
}

function acknowledgeJobWildcard(role: Role): void {
  acknowledge(role, {
    id: 'AwsSolutions-IAM5',
    reason: `The wildcards match only this deployment's job functions, and onetick's sweepers. Listing them would pass IAM's size limit, and other apps may share the table.`,
  });
}

export function acknowledgeRuntime(scope: Construct): void {
  acknowledge(scope, {
    id: 'AwsSolutions-L1',
    reason: 'onetick is tested on Node 24, and pins that runtime.',
  });
}

/** Tells cdk-nag why a rule does not apply. Older releases of aws-cdk-lib have no `Validations`. */
export function acknowledge(scope: Construct, rule: { id: string; reason: string }): void {
  Validations?.of(scope).acknowledge?.(rule);
}

function logRetentionFor(retentionMs: number): RetentionDays {
  const choices = Object.values(RetentionDays).filter((days) => typeof days === 'number');
  return Math.min(...choices.filter((days) => days * DAY >= retentionMs));
}

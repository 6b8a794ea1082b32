import { Annotations, Duration, Lazy, Tags } from 'aws-cdk-lib';
import {
  type Alarm,
  type IMetric,
  MathExpression,
  type Metric,
  type MetricOptions,
} from 'aws-cdk-lib/aws-cloudwatch';
import { ManagedPolicy, type PolicyStatement } from 'aws-cdk-lib/aws-iam';
import { Function as LambdaFunction } from 'aws-cdk-lib/aws-lambda';
import type { CfnSchedule } from 'aws-cdk-lib/aws-scheduler';
import type { Construct } from 'constructs';
import { InputError } from '../basics/errors';
import type { OutcomeKind } from '../core/outcome';
import { type JobSettings, storedName } from '../job/options';
import { functionTimeoutMs } from '../job/timeouts';
import { ENV } from '../lambda/environment';
import type { MetricName } from '../report/metrics';
import { jobPartition, LOCK_PARTITION } from '../store/format';
import { addJobAlarm, onetickMetric } from './alarms';
import { toCode } from './asset';
import { Grants } from './grants';
import { checkEnvironment } from './limits';
import { networkWarnings, withSharedGroup } from './network';
import type { JobPlan } from './plan';
import { addSecrets } from './secrets';
import { acknowledgeRuntime, type SharedResources } from './shared-resources';
import { addItemQueue, addJobSchedules } from './triggers';

/** One job's Lambda function: grant it access and give it variables like any other. */
export class ScheduledJob extends LambdaFunction {
  readonly settings: JobSettings;
  /** One for each expression, or two if it restricts both the day and the weekday. */
  readonly schedules: CfnSchedule[];
  /** `undefined` with `alarm: false`. */
  readonly alarm?: Alarm;
  private readonly namespace: string;

  /**
   * Made by `ScheduledJobs`. The role, schedule and alarm go in `scope`, beside the function.
   * @internal
   */
  constructor(scope: Construct, shared: SharedResources, plan: JobPlan) {
    const { settings, functionProps } = plan;
    const functionName = shared.names.job(storedName(settings));
    const common = shared.functionProps(scope);
    super(scope, 'Function', {
      ...common,
      ...withSharedGroup(shared.scope, functionProps),
      functionName,
      description: settings.description,
      code: toCode(scope, plan.code),
      timeout: Duration.millis(functionTimeoutMs(settings)),
      memorySize: settings.memoryMb,
      deadLetterQueue: shared.deadLetterQueue,
      environment: {
        ...functionProps.environment,
        ...common.environment,
        [ENV.export]: plan.exportName,
        [ENV.sweeper]: shared.names.sweeper,
        [ENV.timer]: shared.names.timer,
        // A `metric…` helper or `onOutcome` may yet add to them.
        [ENV.settings]: Lazy.uncachedString({
          produce: () => JSON.stringify({ ...settings, description: undefined }),
        }),
      },
    });
    this.settings = settings;
    this.namespace = shared.namespace;
    Tags.of(this).add('onetick:job', settings.name);
    acknowledgeRuntime(this);

    const own = [jobPartition(storedName(settings)), `${jobPartition(storedName(settings))}#*`];
    const grants = new Grants(shared, this);
    grants.rows(['GetItem', 'BatchGetItem', 'PutItem'], [...own, LOCK_PARTITION]);
    // For items, which may still be open after a deploy has taken `fanOut` away.
    grants.rows(['Query', 'BatchWriteItem'], own);
    // Before its first run, a job checks that it was not renamed, and that its name is not another stack's.
    grants.catalog();
    grants.invoke(functionName, shared.names.timer).nudge();

    if (functionProps.vpc) {
      common.role.addManagedPolicy(
        ManagedPolicy.fromAwsManagedPolicyName('service-role/AWSLambdaVPCAccessExecutionRole'),
      );
    }
    for (const [index, warning] of [...plan.warnings, ...networkWarnings(plan)].entries()) {
      Annotations.of(this).addWarningV2(
        `onetick:${settings.name}:${index}`,
        `Job '${settings.name}': ${warning}`,
      );
    }

    addSecrets(this, plan.secrets ?? {});
    if (settings.fanOut) {
      addItemQueue(scope, this, settings);
      grants.dueIndex([storedName(settings)]);
    }
    // Hosts deliver a command's ticks.
    this.schedules =
      settings.runsOn === 'command' ? [] : addJobSchedules(scope, shared, settings, this.functionArn);
    this.node.addValidation({ validate: () => checkEnvironment(this, settings.name) });
    if (settings.alarm) this.alarm = addJobAlarm(scope, shared, settings.name);
  }

  /** The first of its schedules. */
  get schedule(): CfnSchedule {
    const [first] = this.schedules;
    if (this.settings.runsOn === 'command')
      throw new InputError(`Job '${this.settings.name}' is a command: cron on its hosts starts it.`);
    if (!first) throw new InputError(`Job '${this.settings.name}' has no schedule: it runs only when asked.`);
    return first;
  }

  /**
   * Lambda checks the dead-letter permission when it creates the function. Under a feature flag, CDK would put
   * it in a policy that the function does not wait for. So what CDK's constructor adds goes to the role's own.
   */
  override addToRolePolicy(statement: PolicyStatement): void {
    if (this.settings) super.addToRolePolicy(statement);
    else this.role?.addToPrincipalPolicy(statement);
  }

  /** How many ticks ended this way. */
  metricOutcome(outcome: OutcomeKind, options?: MetricOptions): Metric {
    if (outcome === 'succeeded' || outcome === 'skipped') this.emit('Ticks');
    return onetickMetric(this.namespace, 'Ticks', { job: this.settings.name, outcome }, options);
  }

  metricSucceeded(options?: MetricOptions): Metric {
    return this.metricOutcome('succeeded', options);
  }

  metricSkipped(options?: MetricOptions): Metric {
    return this.metricOutcome('skipped', options);
  }

  metricMissed(options?: MetricOptions): Metric {
    return this.metricOutcome('missed', options);
  }

  /** Runs that failed, timed out or crashed, with no retry left. */
  metricFailed(options: Pick<MetricOptions, 'period' | 'label' | 'color'> = {}): IMetric {
    // Ids must differ between the jobs that share a graph.
    const parts = (['failed', 'timed-out', 'crashed'] as const).map(
      (outcome, index) => [`m${index}_${this.node.addr.slice(-8)}`, this.metricOutcome(outcome)] as const,
    );
    const expression = parts.map(([id]) => `FILL(${id}, 0)`).join(' + ');
    return new MathExpression({
      label: `${this.settings.name} failed`,
      ...options,
      expression,
      usingMetrics: Object.fromEntries(parts),
    });
  }

  /** A run's duration as a percentage of the schedule's shortest interval. At 100, ticks collide. */
  metricIntervalUsed(options?: MetricOptions): Metric {
    return this.gauge('IntervalUsed', options);
  }

  /** Waiting ticks. It has no data while there are none. */
  metricBacklog(options?: MetricOptions): Metric {
    return this.gauge('Backlog', options);
  }

  /** 1 while the job is in trouble: what its alarm watches. */
  metricUnhealthy(options?: MetricOptions): Metric {
    return this.gauge('Unhealthy', options);
  }

  private emit(name: MetricName): void {
    this.settings.metrics = [...new Set([...(this.settings.metrics ?? []), name])].sort();
  }

  private gauge(name: 'IntervalUsed' | 'Backlog' | 'Unhealthy', options?: MetricOptions): Metric {
    this.emit(name);
    const dimensions = { job: this.settings.name };
    return onetickMetric(this.namespace, name, dimensions, { statistic: 'Maximum', ...options });
  }
}

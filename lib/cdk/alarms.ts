import { Duration } from 'aws-cdk-lib';
import {
  Alarm,
  type AlarmProps,
  type CfnAlarm,
  ComparisonOperator,
  Metric,
  type MetricOptions,
  TreatMissingData,
} from 'aws-cdk-lib/aws-cloudwatch';
import { SnsAction } from 'aws-cdk-lib/aws-cloudwatch-actions';
import type { ITopic } from 'aws-cdk-lib/aws-sns';
import type { Construct } from 'constructs';
import { type MetricName, metricNamespace } from '../report/metrics';
import type { SharedResources } from './shared-resources';

/** Long enough for a deploy, during which the sweeper compares no schedules and sends no heartbeat. */
const SWEEPER_SILENCE_MINUTES = 15;

/** The sweeper repeats a job's health, so the alarm needs no look-back, and suits a monthly job as well. */
export function addJobAlarm(scope: Construct, shared: SharedResources, job: string): Alarm {
  const options = { statistic: 'Maximum', period: Duration.minutes(1) };
  return addAlarm(scope, 'Alarm', shared.recipients.ofJobAlarms, {
    alarmName: `${shared.names.prefix}-${job}`,
    alarmDescription:
      `Job ${job} failed, lost a tick, is far behind or keeps being skipped. ` +
      `See: onetick status ${job} --table ${shared.table.tableName}`,
    metric: onetickMetric(shared.namespace, 'Unhealthy', { job }, options),
    treatMissingData: TreatMissingData.IGNORE,
  });
}

export function addSweeperAlarm(scope: Construct, shared: SharedResources): Alarm {
  const alarm = addAlarm(scope, 'Alarm', shared.recipients.ofSharedAlarms, {
    alarmName: shared.names.own('sweeper-silent'),
    alarmDescription:
      'The sweeper is silent, or cannot deliver alerts. Ticks run on time, but those with `after` wait, and trouble may go untold. ' +
      `See: onetick status --table ${shared.table.tableName}`,
    metric: onetickMetric(shared.namespace, 'Sweeps', {}, { period: Duration.minutes(5) }),
    comparisonOperator: ComparisonOperator.LESS_THAN_THRESHOLD,
    evaluationPeriods: SWEEPER_SILENCE_MINUTES / 5,
    treatMissingData: TreatMissingData.BREACHING,
  });
  // No data counts as silence, so a new alarm must wait for the first sweeps. Older CDKs have no prop for this.
  (alarm.node.defaultChild as CfnAlarm).addPropertyOverride('WarmUpConfiguration', {
    WarmUpPeriodDurationInMinutes: 2 * SWEEPER_SILENCE_MINUTES,
  });
  return alarm;
}

export function addDeadLetterAlarm(scope: Construct, shared: SharedResources): Alarm {
  return addAlarm(scope, 'DeadLetterAlarm', shared.recipients.ofSharedAlarms, {
    alarmName: shared.names.own('dead-letters'),
    alarmDescription:
      'Scheduler or Lambda gave up on an event. Read the reason in the dead-letter queue, then purge it.',
    metric: shared.deadLetterQueue.metricApproximateNumberOfMessagesVisible(),
    treatMissingData: TreatMissingData.NOT_BREACHING,
  });
}

function addAlarm(
  scope: Construct,
  id: string,
  topics: ITopic[],
  props: Partial<AlarmProps> & Pick<AlarmProps, 'metric'>,
): Alarm {
  const alarm = new Alarm(scope, id, { threshold: 1, evaluationPeriods: 1, ...props });
  for (const action of topics.map((topic) => new SnsAction(topic))) {
    alarm.addAlarmAction(action);
    alarm.addOkAction(action);
  }
  return alarm;
}

export function onetickMetric(
  namespace: string,
  metricName: MetricName,
  dimensionsMap: Record<string, string>,
  options: MetricOptions = {},
): Metric {
  return new Metric({
    namespace: metricNamespace(namespace),
    metricName,
    dimensionsMap,
    statistic: 'Sum',
    ...options,
  });
}

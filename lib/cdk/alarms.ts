import { Duration } from 'aws-cdk-lib';
import { Alarm, type AlarmProps, ComparisonOperator, TreatMissingData } from 'aws-cdk-lib/aws-cloudwatch';
import { SnsAction } from 'aws-cdk-lib/aws-cloudwatch-actions';
import type { Construct } from 'constructs';
import type { Commons } from './commons';
import { onetickMetric } from './metrics';

/** Long enough for a deploy, during which the sweeper compares no schedules and sends no heartbeat. */
const SWEEPER_SILENCE_MINUTES = 15;

/** The sweeper repeats a job's health, so the alarm needs no look-back, and suits a monthly job as well. */
export function addJobAlarm(scope: Construct, commons: Commons, job: string): Alarm {
  return addAlarm(scope, 'Alarm', commons, {
    alarmName: `${commons.names.prefix}-${job}`,
    alarmDescription:
      `Job ${job} failed, lost a tick or keeps being skipped. ` +
      `See: onetick history ${job} --table ${commons.table.tableName}`,
    metric: onetickMetric(
      commons.namespace,
      'Unhealthy',
      { job },
      { statistic: 'Maximum', period: Duration.minutes(1) },
    ),
    treatMissingData: TreatMissingData.IGNORE,
  });
}

export function addSweeperAlarm(scope: Construct, commons: Commons): Alarm {
  return addAlarm(scope, 'Alarm', commons, {
    alarmName: commons.names.own('sweeper-silent'),
    alarmDescription:
      'The sweeper is silent. Ticks still run safely, but retries wait and missed ticks go unnoticed.',
    metric: onetickMetric(commons.namespace, 'Sweeps', {}, { period: Duration.minutes(5) }),
    comparisonOperator: ComparisonOperator.LESS_THAN_THRESHOLD,
    evaluationPeriods: SWEEPER_SILENCE_MINUTES / 5,
    treatMissingData: TreatMissingData.BREACHING,
  });
}

export function addDeadLetterAlarm(scope: Construct, commons: Commons): Alarm {
  return addAlarm(scope, 'DeadLetterAlarm', commons, {
    alarmName: commons.names.own('dead-letters'),
    alarmDescription:
      'Scheduler or Lambda gave up on an event. Read the dead-letter queue for the reason, then purge it.',
    metric: commons.deadLetterQueue.metricApproximateNumberOfMessagesVisible(),
    treatMissingData: TreatMissingData.NOT_BREACHING,
  });
}

function addAlarm(
  scope: Construct,
  id: string,
  { alarmTopic }: Commons,
  props: Partial<AlarmProps> & Pick<AlarmProps, 'metric'>,
): Alarm {
  const alarm = new Alarm(scope, id, { threshold: 1, evaluationPeriods: 1, ...props });
  if (alarmTopic) alarm.addAlarmAction(new SnsAction(alarmTopic));
  return alarm;
}

import { Stack } from 'aws-cdk-lib';
import {
  Alarm,
  AlarmStatusWidget,
  AlarmStatusWidgetSortBy,
  type CfnAlarm,
  Color,
  Dashboard,
  GraphWidget,
  type GraphWidgetProps,
  type IMetric,
  LogQueryWidget,
} from 'aws-cdk-lib/aws-cloudwatch';
import type { Construct } from 'constructs';
import { OUTCOMES, type OutcomeKind, SKIP_REASONS } from '../core/state';
import type { Commons } from './commons';
import { onetickMetric, topJobs } from './metrics';
import { QUERIES } from './queries';

const COLORS: Record<OutcomeKind, string> = {
  succeeded: Color.GREEN,
  failed: Color.RED,
  'timed-out': Color.PINK,
  crashed: Color.BROWN,
  cancelled: Color.GREY,
  missed: Color.PURPLE,
  skipped: Color.ORANGE,
};

/** Read from the top: what is wrong, which ticks did not run and why, then what will go wrong next. */
export function addDashboard(
  scope: Construct,
  { namespace, names, logGroup }: Commons,
  alarms: Alarm[],
): Dashboard {
  const graph = (title: string, left: IMetric[], props: GraphWidgetProps = {}): GraphWidget =>
    new GraphWidget({ title, left, width: 8, leftYAxis: { min: 0, showUnits: false }, ...props });
  const table = (title: string, queryLines: string[], width: number): LogQueryWidget =>
    new LogQueryWidget({ title, queryLines, width, height: 7, logGroupNames: [logGroup.logGroupName] });

  const outcomes = OUTCOMES.map((outcome) =>
    onetickMetric(namespace, 'Ticks', { outcome }, { label: outcome, color: COLORS[outcome] }),
  );
  const reasons = SKIP_REASONS.map((reason) =>
    onetickMetric(namespace, 'Skips', { reason }, { label: reason }),
  );
  const delays = ['p50', 'Maximum'].map((statistic) =>
    onetickMetric(namespace, 'StartDelay', {}, { statistic, label: statistic }),
  );
  const collision = { value: 100, label: 'the next tick is due', color: Color.RED };

  const health = new AlarmStatusWidget({
    title: 'Health',
    // By name, so that the dashboard need not wait for every alarm to exist.
    alarms: alarms.map((alarm, index) =>
      Alarm.fromAlarmName(scope, `AlarmName${index}`, `${(alarm.node.defaultChild as CfnAlarm).alarmName}`),
    ),
    sortBy: AlarmStatusWidgetSortBy.STATE_UPDATED_TIMESTAMP,
    width: 24,
    height: 2 + Math.ceil(alarms.length / 12),
  });
  return new Dashboard(scope, 'Dashboard', {
    // Dashboards are global, and one stack may be deployed to several regions.
    dashboardName: `${names.prefix}-${Stack.of(scope).region}`,
    widgets: [
      [health],
      [
        graph('Outcomes', outcomes, { stacked: true }),
        graph('Skips by job (top 10)', [topJobs(namespace, 'Ticks', 'Sum', 'skipped')], { stacked: true }),
        graph('Skips by reason', reasons, { stacked: true }),
      ],
      [table('Ticks that did not run', QUERIES.skips, 24)],
      [
        table('Failures', QUERIES.failures, 16),
        graph('Runs by job (top 10)', [topJobs(namespace, 'Ticks', 'Sum', 'succeeded')], { height: 7 }),
      ],
      [
        graph('Duration, % of interval (top 10)', [topJobs(namespace, 'IntervalUsed', 'Maximum')], {
          leftAnnotations: [collision],
        }),
        graph('Backlog (top 10)', [topJobs(namespace, 'Backlog', 'Maximum')]),
        graph('Start delay, ms', delays),
      ],
      [table('Start delay and duration by job', QUERIES.startDelays, 24)],
    ],
  });
}

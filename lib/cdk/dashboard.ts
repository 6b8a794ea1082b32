import { Duration, Stack } from 'aws-cdk-lib';
import {
  Alarm,
  AlarmState,
  AlarmStatusWidget,
  AlarmStatusWidgetSortBy,
  type CfnAlarm,
  Color,
  Dashboard,
  GraphWidget,
  type GraphWidgetProps,
  type IAlarm,
  type IMetric,
  LogQueryWidget,
} from 'aws-cdk-lib/aws-cloudwatch';
import type { Construct } from 'constructs';
import { OUTCOMES, type OutcomeKind, SKIP_REASONS } from '../core/outcome';
import { onetickMetric } from './metrics';
import { QUERIES } from './queries';
import type { SharedResources } from './shared-resources';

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
  { namespace, names, logGroup }: SharedResources,
): { dashboard: Dashboard; show(alarm: Alarm): void } {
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

  const alarms: IAlarm[] = [];
  const health = new AlarmStatusWidget({
    title: 'In alarm',
    // The alarm of a job that has never been in trouble has no data, and would show as grey.
    states: [AlarmState.ALARM],
    alarms,
    sortBy: AlarmStatusWidgetSortBy.STATE_UPDATED_TIMESTAMP,
    width: 24,
    height: 3,
  });
  const dashboard = new Dashboard(scope, 'Dashboard', {
    // Dashboards are global, and one stack may be deployed to several regions.
    dashboardName: `${names.prefix}-${Stack.of(scope).region}`,
    // Long enough for Monday to show the weekend.
    defaultInterval: Duration.days(3),
    widgets: [
      [health],
      [table('Alerts', QUERIES.alerts, 24)],
      [
        graph('Outcomes', outcomes, { stacked: true }),
        graph('Skips by reason', reasons, { stacked: true }),
        graph('Start delay, ms', delays),
      ],
      [table('Ticks that did not run', QUERIES.skips, 24)],
      [table('Failures', QUERIES.failures, 24)],
      [table('Ticks, duration and delay by job', QUERIES.byJob, 18), table('Backlog', QUERIES.backlogs, 6)],
    ],
  });
  // By name, so that the dashboard need not wait for every alarm to exist.
  const show = (alarm: Alarm): void =>
    void alarms.push(
      Alarm.fromAlarmName(
        scope,
        `AlarmName${alarms.length}`,
        `${(alarm.node.defaultChild as CfnAlarm).alarmName}`,
      ),
    );
  return { dashboard, show };
}

// The CloudWatch dashboard, and the saved queries.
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
import { CfnQueryDefinition } from 'aws-cdk-lib/aws-logs';
import type { Construct } from 'constructs';
import { OUTCOMES, type OutcomeKind, SKIP_REASONS } from '../core/outcome';
import { onetickMetric } from './alarms';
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

const newest = ['sort @timestamp desc', 'limit 200'];

/** Logs Insights queries over the lines that `Journal` writes. */
const QUERIES = {
  skips: [
    'filter event = "outcome" and outcome in ["skipped", "missed"]',
    'fields job, tick, outcome, reason, holder, holderFence, message',
    ...newest,
  ],
  failures: [
    'filter event = "retrying" or (event = "outcome" and outcome in ["failed", "timed-out", "crashed"])',
    'fields job, tick, outcome, attempts, error',
    ...newest,
  ],
  byJob: [
    'filter event = "outcome"',
    'stats count(*) as ticks, sum(Skips) as skips, max(IntervalUsed) as worstPercentOfInterval, max(durationMs) / 1000 as longestRunSeconds, max(startDelayMs) / 1000 as worstDelaySeconds by job',
    'sort worstPercentOfInterval desc',
  ],
  backlogs: ['filter event = "health"', 'stats max(backlog) as mostWaiting by job', 'sort mostWaiting desc'],
  alerts: ['filter event = "alert"', 'fields message, text', ...newest],
  runs: (job: string): string[] => [
    `filter event = "outcome" and job = "${job}"`,
    'fields tick, trigger, outcome, reason, durationMs, attempts, fence, windowFrom, windowTo, message',
    ...newest,
  ],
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
  const show = (alarm: Alarm): void => {
    const { alarmName } = alarm.node.defaultChild as CfnAlarm;
    alarms.push(Alarm.fromAlarmName(scope, `AlarmName${alarms.length}`, `${alarmName}`));
  };
  return { dashboard, show };
}

export function addSavedQueries(
  scope: Construct,
  { namespace, logGroup }: SharedResources,
  exampleJob: string,
): void {
  const queries = { Skips: QUERIES.skips, Failures: QUERIES.failures, Runs: QUERIES.runs(exampleJob) };
  for (const [title, lines] of Object.entries(queries)) {
    new CfnQueryDefinition(scope, `${title}Query`, {
      name: `onetick/${namespace}/${title === 'Runs' ? 'Runs of one job' : title}`,
      queryString: lines.join('\n| '),
      logGroupNames: [logGroup.logGroupName],
    });
  }
}

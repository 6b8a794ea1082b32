import { CfnQueryDefinition } from 'aws-cdk-lib/aws-logs';
import type { Construct } from 'constructs';
import type { SharedResources } from './shared-resources';

const newest = ['sort @timestamp desc', 'limit 200'];

/** Logs Insights queries over the lines that `Journal` writes. */
export const QUERIES = {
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

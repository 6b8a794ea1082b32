import { clip } from '../../basics/error-text';
import { InputError } from '../../basics/errors';
import { quote } from '../../basics/input';
import type { ScheduledRun, ScheduleReport } from '../../client/schedule-report';
import { joinNotes } from '../../core/run';
import { readCount, requireKeysOrGroup } from '../arguments';
import { connect } from '../connect';
import { printJson, printTable, say, warn } from '../output';
import type { ReportOptions } from '../target';

interface SchedulesOptions extends ReportOptions {
  key?: string[];
  group?: string;
  bodies?: boolean;
  limit: string;
}

export async function schedules(job: string, options: SchedulesOptions): Promise<void> {
  const { key: keys, group, bodies, json } = options;
  const limit = readCount('--limit', options.limit, 1, 1_000_000);
  const chosen = (keys ?? group) === undefined ? {} : requireKeysOrGroup(options);
  const client = await connect(options);
  const found: ScheduleReport[] = [];
  for await (const { item, ...report } of client.schedules(job, chosen))
    if (found.push(bodies ? { ...report, item } : report) > limit) break;
  const hasMore = found.splice(limit).length > 0;
  const missing = keys?.find((key) => !found.some((report) => report.key === key));
  if (missing !== undefined && !hasMore)
    throw new InputError(
      `Job '${job}' knows no scheduled key ${quote(missing)}. \`onetick schedules ${job}\` lists those that are pending.`,
    );

  if (json) printJson(found);
  else if (found.length === 0) say('Nothing is scheduled.');
  else printKeys(found, bodies);
  if (keys && !json) for (const report of found) printRuns(report);
  if (hasMore) warn(`These are the first ${limit}. For more, raise --limit.`);
}

function printKeys(reports: ScheduleReport[], bodies = false): void {
  const hasGroups = reports.some(({ group }) => group !== undefined);
  printTable(
    ['KEY', ...(hasGroups ? ['GROUP'] : []), 'NEXT', 'SCHEDULE', 'LATEST', ...(bodies ? ['ITEM'] : [])],
    reports.map(({ key, group, nextAt, schedule, timezone, runs: [latest], item }) => [
      clip(key, 100),
      ...(hasGroups ? [group && clip(group, 40)] : []),
      nextAt,
      schedule && `${schedule} ${timezone}`,
      latest && describeRun(latest),
      ...(bodies ? [JSON.stringify(item)] : []),
    ]),
  );
}

function printRuns({ runs }: ScheduleReport): void {
  if (runs.length === 0) return;
  say();
  printTable(
    ['DUE', 'OUTCOME', 'ATTEMPTS', 'STARTED', 'ENDED', 'RESULT OR REASON'],
    runs.map((run) => [
      run.scheduledAt,
      describeRun(run),
      run.attempts,
      run.startedAt,
      run.endedAt,
      joinNotes(
        run.error,
        run.note,
        run.result === undefined ? undefined : clip(JSON.stringify(run.result), 200),
      ),
    ]),
  );
}

function describeRun({ outcome, retryAt, isRedo }: ScheduledRun): string {
  return retryAt ? `${outcome} at ${retryAt}` : `${outcome}${isRedo ? ' (redo)' : ''}`;
}

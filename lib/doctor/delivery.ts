// Whether ticks can reach their jobs.
import { GetAccountSettingsCommand, LambdaClient } from '@aws-sdk/client-lambda';
import {
  GetScheduleCommand,
  paginateListSchedules,
  SchedulerClient,
  type ScheduleSummary,
} from '@aws-sdk/client-scheduler';
import { floorTo, formatDuration, SECOND } from '../basics/time';
import type { Backend } from '../client/backend';
import { reportStacks } from '../client/status';
import { isOwnedBy } from '../core/ownership';
import { notesOnStack } from '../report/stack-notes';
import { NEVER } from '../schedule/format';
import type { Catalog } from '../store/catalog';
import { type Finding, type Findings, ok, problem, type Subject } from './finding';

/** Other functions share the account. A new one may have only 10. */
const MIN_CONCURRENCY = 50;

export function checkSweeper({ catalog, heartbeat }: Subject): Findings {
  const now = catalog.clock();
  const notes = reportStacks([heartbeat], now).flatMap((report) => notesOnStack(report, false));
  const remedy = `Check its schedule, and read its log: aws logs tail ${heartbeat.logGroup} --filter-pattern sweeper`;
  if (notes.length > 0) return notes.map((note) => problem(note, remedy));
  const agoMs = Math.max(SECOND, floorTo(now.at - heartbeat.sweptAt, SECOND));
  return ok(`The last sweep was ${formatDuration(agoMs)} ago.`);
}

export async function checkSchedules(subject: Subject): Promise<Findings> {
  const { backend, catalog, heartbeat, prefix: GroupName } = subject;
  const client = new SchedulerClient(backend.config);
  const schedules: ScheduleSummary[] = [];
  for await (const page of paginateListSchedules({ client }, { GroupName }))
    schedules.push(...(page.Schedules ?? []));
  const expected = catalog.entries
    .filter(isOwnedBy(heartbeat.owner))
    .filter(
      ({ removed, settings }) =>
        !removed && settings.enabled && settings.schedule && settings.runsOn !== 'command',
    )
    .map(({ functionName, settings }) => ({ functionName, who: `job '${settings.name}'` }));

  const findings: Finding[] = [];
  const sweeper = { functionName: heartbeat.functionName, who: 'the sweeper' };
  for (const { functionName, who } of [sweeper, ...expected]) {
    const own = schedules.filter(({ Target }) => Target?.Arn?.endsWith(`:${functionName}`));
    if (own.length === 0)
      findings.push(
        problem(
          `The schedule of ${who} is gone.`,
          'Finish any deploy that is under way. If the schedule was deleted by hand, make it again from the template.',
        ),
      );
    for (const { Name } of own.filter(({ State }) => State === 'DISABLED')) {
      const { ScheduleExpression } = await client.send(new GetScheduleCommand({ GroupName, Name }));
      if (ScheduleExpression !== NEVER)
        findings.push(
          problem(
            `The schedule of ${who} is off.`,
            `Enable ${Name} in the Scheduler console. To stop a job, use onetick pause.`,
          ),
        );
    }
  }
  return findings.length > 0
    ? findings
    : ok(`The schedules of the sweeper and ${expected.length} job(s) are on.`);
}

export async function checkConcurrency({ config }: Backend, { entries }: Catalog): Promise<Finding> {
  const { AccountLimit } = await new LambdaClient(config).send(new GetAccountSettingsCommand());
  const free = AccountLimit?.UnreservedConcurrentExecutions ?? 0;
  // The sweeper and the timer take one each.
  const peak = entries.reduce(
    (sum, { removed, settings }) => sum + (removed ? 0 : 1 + (settings.fanOut?.concurrency ?? 0)),
    2,
  );
  const found = `Lambda allows ${free} invocations at once, and these jobs may use ${peak}.`;
  return free >= Math.max(peak, MIN_CONCURRENCY)
    ? ok(found)
    : problem(
        `${found} Ticks and items may be late.`,
        `In Service Quotas, raise Lambda's "Concurrent executions" to ${Math.max(1000, 2 * peak)}.`,
      );
}

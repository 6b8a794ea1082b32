import { readInput } from '../../basics/input';
import { mergeTable } from '../../client/merge';
import { parseJobName } from '../../job/settings';
import { DynamoTable } from '../../store/dynamo-table';
import { splitPair } from '../arguments';
import { say } from '../output';
import { resolveTarget, type TargetOptions } from '../target';

export async function merge(former: string, options: TargetOptions & { as?: string[] }): Promise<void> {
  const renames = (options.as ?? []).map((pair) =>
    readInput('--as', pair, () => splitPair(pair).map(parseJobName) as [string, string]),
  );
  const { table, config } = await resolveTarget(options);
  const from = new DynamoTable(former.trim(), config);
  const { jobs, rows } = await mergeTable(from, table, new Map(renames));
  say(
    `Copied ${rows} row(s) of ${jobs.length} job(s) to ${table.name}. Within a minute the jobs start, and status shows them.`,
  );
  say(
    `${from.name} now refuses every call for them. Point any host or app that uses it at ${table.name}, and then delete it.`,
  );
}

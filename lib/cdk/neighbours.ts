// What synth can check between the jobs of one app, and between its `ScheduledJobs`.
import { Annotations, Stack, Stage } from 'aws-cdk-lib';
import type { ITable } from 'aws-cdk-lib/aws-dynamodb';
import type { Construct } from 'constructs';
import { InputError } from '../basics/errors';
import { quote } from '../basics/input';
import { type JobSettings, namesOf } from '../job/options';
import { topStackOf } from './names';
import { isImported } from './table';

interface Member extends Construct {
  namespace: string;
  table: ITable;
  jobs: { settings: JobSettings }[];
}

/** Two deployments in one namespace would mask each other's alarms. */
export function chooseNamespace(own: Construct, others: Member[], given: string | undefined): string {
  const stack = topStackOf(own);
  const taken = others
    .filter((other) => topStackOf(other).environment === stack.environment)
    .filter((other) => topStackOf(other) === stack || topStackOf(other).stackName !== stack.stackName)
    .map((other) => other.namespace);
  const path = own.node.path.slice(stack.node.path.length).replace(/[^\w.-]/g, '-');
  const namespace =
    given?.trim() ?? (taken.includes(stack.stackName) ? stack.stackName + path : stack.stackName);
  if (!/^[\w.-]{1,200}$/.test(namespace)) {
    throw new InputError(
      `namespace ${quote(namespace)}: use 1 to 200 letters, digits, '-', '_' or '.', known at synth.`,
    );
  }
  if (taken.includes(namespace)) {
    throw new InputError(
      `namespace ${quote(namespace)}: another ScheduledJobs in this environment has it, and their metrics would mix. Give each its own.`,
    );
  }
  return namespace;
}

/** Groups the other constructs of its stage and environment by table. The first group shares its own table, and may be empty. */
export function groupByTable(own: Member, others: Member[]): [same: Member[], ...apart: Member[][]] {
  const isNear = (other: Member): boolean =>
    Stage.of(other) === Stage.of(own) && topStackOf(other).environment === topStackOf(own).environment;
  const groups = new Map<unknown, Member[]>([[identityOf(own.table), []]]);
  for (const other of others.filter(isNear))
    groups.set(identityOf(other.table), [...(groups.get(identityOf(other.table)) ?? []), other]);
  const [same = [], ...apart] = groups.values();
  return [same, ...apart];
}

function identityOf(table: ITable): unknown {
  return isImported(table) ? JSON.stringify(Stack.of(table).resolve(table.tableName)) : table;
}

export const settingsOf = (members: Member[]): JobSettings[] =>
  members.flatMap(({ jobs }) => jobs.map(({ settings }) => settings));

export function refuseSharedNames(own: Member, same: Member[]): void {
  const names = new Set(settingsOf([own]).flatMap(namesOf));
  for (const other of same) {
    const twin = settingsOf([other]).find((job) => namesOf(job).some((name) => names.has(name)));
    if (twin)
      throw new InputError(
        `${own.node.path} and ${other.node.path} share a table, and both have a job named '${twin.name}'. ` +
          'Rename one. For staging beside production, give each a table of its own.',
      );
  }
}

/** A lock holds only within a table. If a job of one name takes it on both tables, they are taken for two stages of one service. */
export function refuseSplitLocks(own: Member, same: Member[], apart: Member[][]): void {
  const holders = (members: Member[], lock: string): string[] =>
    settingsOf(members).flatMap((job) => (job.lock === lock ? job.name : []));
  for (const { name, lock } of settingsOf([own])) {
    if (lock === undefined) continue;
    const here = holders([own, ...same], lock);
    for (const group of apart) {
      const other = group.find((member) => holders([member], lock).length > 0);
      if (!other || holders(group, lock).some((job) => here.includes(job))) continue;
      const message =
        `The lock ${quote(lock)} would not keep '${name}' in ${own.node.path} apart from '${holders([other], lock)[0]}' in ${other.node.path}, ` +
        `since they use different tables. To share one, give one ScheduledJobs the prop table: other.table. ` +
        'If they may overlap, rename one lock.';
      // An imported table may be the other one, under the name that CloudFormation gave it.
      if (isImported(own.table) === isImported(other.table)) throw new InputError(message);
      Annotations.of(own).addWarningV2(
        'onetick:splitLock',
        `${message} Ignore this if the imported table is that one.`,
      );
    }
  }
}

export function requireOwnName(job: JobSettings, others: JobSettings[]): void {
  const twin = others.find((other) => namesOf(other).some((name) => namesOf(job).includes(name)));
  if (!twin) return;
  if (twin.name.toLowerCase() === job.name.toLowerCase())
    throw new InputError('another job has that name. Rename one.');
  throw new InputError(
    `The jobs '${twin.name}' and '${job.name}' would share one window, since a formerly names the other. Only one job can carry on from a name.`,
  );
}

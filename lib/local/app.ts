import { hash } from 'node:crypto';
import type { CreateTableCommandInput } from '@aws-sdk/client-dynamodb';
import { InputError } from '../basics/errors';
import { readInput } from '../basics/input';
import { oneNamed } from '../basics/suggest';
import { SECOND } from '../basics/time';
import type { SweepMessage, TickMessage } from '../core/messages';
import type { JobSettings } from '../job/options';
import { ENV, LOCAL_SECRET, SECRET_PREFIX } from '../lambda/environment';
import { stateTable } from './engine';
import { type PolicyFinder, policiesIn, type Statement } from './policy';
import { isTable, type Json, readStacks, type Template } from './template';

/** A job's queue is named after its function. */
export const LOCAL_QUEUE_PREFIX = 'http://127.0.0.1/queue/';

export interface LocalFunction {
  name: string;
  /** `undefined` for the sweeper and the timer. */
  job?: string;
  directory: string;
  layers: string[];
  env: Record<string, string>;
  /** Variables whose values only AWS could tell. */
  unresolved: string[];
  timeoutMs: number;
  memoryMb: number;
  retries: number;
  policy: Statement[];
  /** The names by which a policy in the template refers to the function and its queue. */
  aliases: { function?: string; queue?: string };
}

export interface LocalSchedule {
  functionName: string;
  expression: string;
  timezone: string;
  enabled: boolean;
  settleMs: number;
  message: TickMessage | SweepMessage;
}

/** What a synthesised app needs in order to run here. */
export interface LocalApp {
  stack: string;
  tables: CreateTableCommandInput[];
  functions: LocalFunction[];
  schedules: LocalSchedule[];
}

export function loadApp(assembly: string, stackName?: string): LocalApp {
  const stacks = readStacks(assembly);
  const chosen = chooseStacks(stacks, stackName);
  const templates = chosen.flatMap((stack) => stack.withNested());
  // A job may use a table, or be given a policy, from another stack.
  const all = stacks.flatMap((each) => each.withNested());
  const tables = all.flatMap(tablesOf);
  const policyFor = policiesIn(all);
  const functions = templates.flatMap((template) => functionsOf(template, policyFor));
  const imported = stateTablesOf({ functions }).filter(
    (name) => !tables.some(({ TableName }) => TableName === name),
  );
  return {
    stack: chosen.map(({ name }) => name).join(', '),
    tables: [...tables, ...imported.map(stateTable)],
    functions,
    schedules: templates.flatMap(schedulesOf),
  };
}

/** Stacks that share a table run together. */
function chooseStacks(stacks: Template[], wanted: string | undefined): Template[] {
  const tablesUsedBy = (stack: Template): string[] =>
    stateTablesOf({ functions: stack.withNested().flatMap((each) => functionsOf(each)) });
  const withJobs = stacks.filter((stack) => tablesUsedBy(stack).length > 0);
  if (withJobs.length === 0)
    throw new InputError('The app has no ScheduledJobs. `onetick init` shows the lines to add to a stack.');
  const names = withJobs.map(({ name }) => name);
  const first = readInput('--stack', wanted ?? names[0], (value) =>
    oneNamed(value, withJobs, ({ name }) => name),
  );
  const tables = tablesUsedBy(first);
  const together = withJobs.filter((stack) => tablesUsedBy(stack).some((name) => tables.includes(name)));
  if (wanted === undefined && together.length < withJobs.length)
    throw new InputError(`Several stacks have jobs: ${names.join(', ')}. Choose one with --stack.`);
  return together;
}

function schedulesOf(template: Template): LocalSchedule[] {
  return [...template.resources.values()].flatMap(({ Type, Properties: schedule }) => {
    const input: unknown = Type === 'AWS::Scheduler::Schedule' && schedule.Target.Input;
    if (typeof input !== 'string' || !input.startsWith('{"onetick":')) return [];
    const target = functionOf(template, schedule.Target.Arn['Fn::GetAtt'][0]);
    return {
      functionName: target.name,
      expression: schedule.ScheduleExpression,
      timezone: schedule.ScheduleExpressionTimezone ?? 'UTC',
      enabled: schedule.State !== 'DISABLED',
      settleMs: settingsOf(target).settleMs ?? 0,
      message: JSON.parse(input),
    };
  });
}

/** Only onetick's own functions have its namespace. */
function functionsOf(template: Template, policyFor?: PolicyFinder): LocalFunction[] {
  return [...template.resources].flatMap(([id, { Type, Properties }]) =>
    Type === 'AWS::Lambda::Function' && Properties.Environment?.Variables?.[ENV.namespace]
      ? functionOf(template, id, policyFor)
      : [],
  );
}

function functionOf(template: Template, id: string, policyFor?: PolicyFinder): LocalFunction {
  const properties = template.resources.get(id)?.Properties ?? {};
  const { FunctionName, Environment, Timeout, MemorySize, Role, Layers = [] } = properties;
  const values = Object.entries(Environment.Variables).flatMap(
    ([name, value]): [string, string | undefined][] => {
      if (name.startsWith(SECRET_PREFIX))
        return [
          [name, LOCAL_SECRET],
          [name.slice(SECRET_PREFIX.length), undefined],
        ];
      // An import whose name only AWS knows, as from an SSM parameter.
      const imported = (): string => `imported-${hash('sha256', JSON.stringify(value)).slice(0, 8)}`;
      if (name === ENV.table) return [[name, template.resolve(value) ?? imported()]];
      return [[name, name === ENV.queue ? LOCAL_QUEUE_PREFIX + FunctionName : template.resolve(value)]];
    },
  );
  const job: string | undefined = JSON.parse(Environment.Variables[ENV.settings] ?? '{}').name;
  const directory = template.assetOf(id);
  if (directory === undefined)
    throw new InputError(
      `The app does not say where the code of ${FunctionName} is. Synthesise it with \`cdk synth\`, and without --no-asset-metadata.`,
    );
  return {
    name: FunctionName,
    job,
    directory,
    layers: Layers.flatMap((layer: Json) => template.assetOf(layer.Ref) ?? []),
    env: Object.fromEntries(values.flatMap(([name, value]) => (value === undefined ? [] : [[name, value]]))),
    unresolved: values.flatMap(([name, value]) => (value === undefined ? name : [])),
    timeoutMs: Timeout * SECOND,
    memoryMb: MemorySize,
    retries: job === undefined ? 0 : 2,
    policy: policyFor?.(template.identify(Role)) ?? [],
    aliases: { function: template.ref(id), queue: template.identify(Environment.Variables[ENV.queue]) },
  };
}

function tablesOf(template: Template): CreateTableCommandInput[] {
  const indexes = (list?: Json[]): Json[] | undefined =>
    list?.map(({ IndexName, KeySchema, Projection }) => ({ IndexName, KeySchema, Projection }));
  return [...template.resources]
    .filter(([, resource]) => isTable(resource))
    .map(([id, { Properties }]) => ({
      TableName: template.ref(id),
      BillingMode: 'PAY_PER_REQUEST',
      KeySchema: Properties.KeySchema,
      AttributeDefinitions: Properties.AttributeDefinitions,
      GlobalSecondaryIndexes: indexes(Properties.GlobalSecondaryIndexes),
      LocalSecondaryIndexes: indexes(Properties.LocalSecondaryIndexes),
    }));
}

/** The tables that hold onetick's own state: one for each `ScheduledJobs`, unless they share. */
export function stateTablesOf({ functions }: Pick<LocalApp, 'functions'>): string[] {
  return [...new Set(functions.flatMap(({ env }) => env[ENV.table] ?? []))];
}

/** The app with some of one job's settings changed, and with further variables for it. */
export function withJob(
  app: LocalApp,
  job: string,
  change: Partial<JobSettings>,
  env: Record<string, string> = {},
): LocalApp {
  const functions = app.functions.map((each) => {
    if (each.job !== job) return each;
    const settings: JobSettings = { ...settingsOf(each), ...change };
    return {
      ...each,
      timeoutMs: change.timeoutMs ?? each.timeoutMs,
      env: { ...each.env, ...env, [ENV.settings]: JSON.stringify(settings) },
    };
  });
  return { ...app, functions };
}

export function settingsOf({ env }: Pick<LocalFunction, 'env'>): JobSettings {
  return JSON.parse(env[ENV.settings] ?? '{}');
}

export function findFunction({ functions }: LocalApp, job: string): LocalFunction {
  const ofJobs = functions.filter((each) => each.job);
  return readInput('Job', job, () => oneNamed(job, ofJobs, (each) => each.job ?? ''));
}

import { hostname, userInfo } from 'node:os';
import { localConfig } from '../aws/local-config';
import { attempt, InputError } from '../basics/errors';
import { quote, readInput } from '../basics/input';
import { oneOf } from '../basics/suggest';
import { parseOperator } from '../client/arguments';
import { type Backend, backendOf, type ClientConfig } from '../client/backend';
import { type DevMarker, findRunningDev } from '../client/find-backend';
import { TABLE_VARIABLE } from '../store/table';

export interface TargetOptions {
  stack?: string;
  table?: string;
  dev?: boolean;
  profile?: string;
  region?: string;
  endpoint?: string;
}

/** For a command that can print JSON. */
export interface ReportOptions extends TargetOptions {
  json?: boolean;
}

/** A flag wins. Without one there must be exactly one candidate: guessing could pause production. */
export async function resolveTarget(options: TargetOptions): Promise<Backend> {
  const [stack, table, fromEnv] = [options.stack, options.table, process.env[TABLE_VARIABLE]].map((value) =>
    value?.trim(),
  );
  if (stack === '' || table === '')
    throw new InputError(`--${stack === '' ? 'stack' : 'table'} is empty. Give a name.`);
  if (stack && table && !options.dev)
    throw new InputError('--stack and --table each name a deployment. Give one.');
  const dev = findRunningDev();
  if (options.dev) {
    if (!dev) throw new InputError('No `onetick dev` is running in this folder.');
    return devTarget(dev, table);
  }

  const config = clientConfig(options);
  if (stack) {
    const { tableOfStack } = await import('../client/stack-table.js');
    return backendOf(await tableOfStack(stack, config), config);
  }
  if (dev && !table && fromEnv && !dev.tables.includes(fromEnv)) {
    throw new InputError(
      `${TABLE_VARIABLE} names ${quote(fromEnv)}, and \`onetick dev\` is running here. Choose with --table or --dev.`,
    );
  }
  const namesAws = options.profile ?? options.region ?? options.endpoint;
  if (dev && !table && !namesAws) return devTarget(dev, fromEnv || undefined);
  const name = table ?? fromEnv;
  if (!name)
    throw new InputError(
      `Which deployment? Pass --stack or --table, set ${TABLE_VARIABLE}, or start \`onetick dev\` in this folder.`,
    );
  return backendOf(name, config);
}

export function devTarget({ endpoint, tables }: Omit<DevMarker, 'pid'>, table?: string): Backend {
  if (table === undefined && tables.length > 1)
    throw new InputError(
      `\`onetick dev\` runs several ScheduledJobs. Choose with --dev --table: ${tables.join(', ')}.`,
    );
  const config = localConfig(endpoint);
  const name = readInput('--table', table ?? tables[0], (value) => oneOf(value, tables));
  return { ...backendOf(name, config), isLocal: true };
}

function clientConfig({ profile, region, endpoint }: TargetOptions): ClientConfig {
  // The AWS CLI reads AWS_DEFAULT_REGION, and the SDK does not.
  const given = {
    profile,
    endpoint,
    region: region ?? (process.env.AWS_REGION || process.env.AWS_DEFAULT_REGION),
  };
  return Object.fromEntries(
    Object.entries(given).flatMap(([key, value]) => (value ? [[key, value.trim()]] : [])),
  );
}

/** Who is at this terminal. In a container, the user may have no name. */
export function operatorName(): string {
  const user = process.env.SUDO_USER || (attempt(() => userInfo().username) ?? 'someone');
  return parseOperator(process.env.ONETICK_OPERATOR?.trim() || `${user}@${hostname()}`);
}

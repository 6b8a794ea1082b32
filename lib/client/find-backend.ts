// Which deployment a client speaks to.

import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { localConfig } from '../aws/local-config';
import { InputError } from '../basics/errors';
import type { DynamoTable } from '../store/dynamo-table';
import { TABLE_VARIABLE, type Table } from '../store/table';
import { currentKit } from '../store/test-table';
import { type Backend, backendOf } from './backend';
import type { OnetickClientOptions } from './options';

export const DEV_DIRECTORY = '.onetick';
export const DEV_MARKER = join(DEV_DIRECTORY, 'dev.json');
/** Names the folder of `onetick dev`, for a process that runs in another. */
export const DEV_VARIABLE = 'ONETICK_DEV';
const NO_TABLE = `onetick needs the table's name. Pass { table }, set ${TABLE_VARIABLE}, or start \`onetick dev\`. If that runs in another folder, set ${DEV_VARIABLE} to it.`;

export type Named<Store extends Table> = Backend<Store> & { name: string; dev?: DevMarker };

export function findBackend(options: OnetickClientOptions): () => Named<Table> {
  const deployed = findDeployed(options);
  return () => currentKit<Named<Table>>(options) ?? deployed();
}

/** With no table, it looks for `onetick dev` at every call, since that may start later or start again. */
function findDeployed({ table, clientConfig }: OnetickClientOptions): () => Named<DynamoTable> {
  const name = (table ?? process.env[TABLE_VARIABLE])?.trim();
  const project =
    clientConfig || process.env.AWS_LAMBDA_FUNCTION_NAME
      ? undefined
      : (devFolder() ?? findProject(process.cwd()));
  if (name && !(project && findRunningDev(project)?.tables.includes(name))) {
    const backend = { ...backendOf(name, clientConfig ?? {}), name };
    return () => backend;
  }
  if (name === '') throw new InputError(NO_TABLE);
  let backend: Named<DynamoTable> | undefined;
  return () => {
    const dev = project ? findRunningDev(project) : undefined;
    if (!dev) throw new InputError(name || backend ? '`onetick dev` has stopped. Start it again.' : NO_TABLE);
    if (backend?.config.endpoint !== dev.endpoint) {
      const chosen = name ?? onlyTableOf(dev);
      backend?.table.close();
      backend = { ...backendOf(chosen, localConfig(dev.endpoint)), name: chosen, dev };
    }
    return backend;
  };
}

/** The nearest folder, from this one up, that has a CDK app or a running `dev`. */
function findProject(folder: string): string | undefined {
  if (existsSync(join(folder, 'cdk.json')) || findRunningDev(folder)) return folder;
  return dirname(folder) === folder ? undefined : findProject(dirname(folder));
}

function onlyTableOf({ tables: [table = '', ...others] }: DevMarker): string {
  if (others.length === 0) return table;
  throw new InputError(
    `\`onetick dev\` runs several ScheduledJobs. Pass { table }: ${[table, ...others].join(', ')}.`,
  );
}

/** Left by `onetick dev`, so that the other commands and the client can find it. */
export interface DevMarker {
  pid: number;
  endpoint: string;
  tables: string[];
}

const devFolder = (): string | undefined => process.env[DEV_VARIABLE]?.trim() || undefined;

/** The `onetick dev` that is running in this folder. */
export function findRunningDev(folder = devFolder() ?? '.'): DevMarker | undefined {
  try {
    const marker: DevMarker = JSON.parse(readFileSync(join(folder, DEV_MARKER), 'utf8'));
    process.kill(marker.pid, 0);
    return marker;
  } catch {
    return undefined;
  }
}

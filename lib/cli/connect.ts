import type { Backend } from '../client/backend';
import { OnetickClient } from '../client/client';
import { operatorName } from './operator';
import { warn } from './output';
import { resolveTarget, type TargetOptions } from './target';
import type { TimeContext } from './times';

export function clientOf({ table, config }: Backend): OnetickClient {
  return new OnetickClient({
    table: table.name,
    clientConfig: config,
    onWarning: warn,
    operator: operatorName(),
  });
}

export async function connect(options: TargetOptions): Promise<OnetickClient> {
  return clientOf(await resolveTarget(options));
}

/** Times on the command line are in the job's zone, and by the store's clock. */
export function timeContextOf({ now, timezone }: { now: string; timezone: string }): TimeContext {
  return { now: Date.parse(now), timezone };
}

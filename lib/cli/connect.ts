import type { Backend } from '../client/backend';
import { OnetickClient } from '../client/client';
import { warn } from './output';
import { operatorName, resolveTarget, type TargetOptions } from './target';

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

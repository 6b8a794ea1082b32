import { idempotencyKeyOf } from '../core/tick';
import type { Assignment, LambdaFields } from '../executors/executor';
import { storedName } from '../job/options';
import type { Invocation } from './host';
import type { JobFunction } from './job-function';

type Call = Pick<
  Assignment,
  'tick' | 'window' | 'fence' | 'attempt' | 'progress' | 'read' | 'entry' | 'uses' | 'stopAtMs'
> & {
  attemptFence?: number;
  key?: string;
};

/** For a call of `run`, or with a `key`, of `each`. */
export function assignmentOf(
  { settings, namespace, isTest }: JobFunction,
  { lambda }: Invocation,
  { key, ...call }: Call,
): Assignment {
  const { tick, window, fence, attemptFence = fence } = call;
  const runKey = idempotencyKeyOf(namespace, storedName(settings), tick);
  return {
    ...call,
    job: settings.name,
    storedName: storedName(settings),
    deployment: isTest ? undefined : deploymentOf(namespace, lambda),
    attemptFence,
    idempotencyKey: key === undefined ? runKey : `${runKey}/${key}`,
    input: tick.input ?? settings.input,
    sharesWindow: tick.input !== undefined && (settings.schedule !== '' || window.from !== undefined),
    lambda,
  };
}

/** Two accounts or regions may have a stack of one name. */
function deploymentOf(namespace: string, { invokedFunctionArn }: LambdaFields): string {
  const [, , , region, account] = String(invokedFunctionArn).split(':');
  return `${namespace} (${account}, ${region})`;
}

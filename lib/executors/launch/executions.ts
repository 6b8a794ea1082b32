import {
  DescribeExecutionCommand,
  type DescribeExecutionOutput,
  DescribeStateMachineCommand,
  SFNClient,
  type SFNClientConfig,
  StartExecutionCommand,
  StopExecutionCommand,
} from '@aws-sdk/client-sfn';
import { attempt } from '../../basics/errors';
import { DAY, HOUR, MINUTE } from '../../basics/time';
import { MAX_RESULT_BYTES } from '../../core/limits';
import { failed } from '../../core/retry';
import type { Result } from '../../core/run-state';
import { eventOf } from './briefing';
import { EXPRESS_REFUSAL, refusalOf, type Service, SLOW_TIMEOUTS } from './service';

export interface ExecutionTarget {
  kind: 'execution';
  stateMachineArn: string;
  inputOnly?: boolean;
  /** Synth could not see whether it is a Standard workflow. */
  isImported?: boolean;
  /** Set if the machine only invokes a function, which nothing can stop before this. */
  functionTimeoutMs?: number;
}

type ExecutionRequest = Omit<ExecutionTarget, 'kind' | 'inputOnly'> & { name: string; input: string };

/** After these, Step Functions does not know whether the function is still running. */
const LOST_TOUCH =
  /^(Lambda\.(Unknown|ServiceException|AWSLambdaException|SdkClientException|ClientExecutionTimeoutException)|States\.)/;

export function executionService(config: SFNClientConfig = {}): Service<ExecutionTarget> {
  const open = (json: string): ExecutionRequest & { client: SFNClient; arn: string; machine: string } => {
    const request: ExecutionRequest = JSON.parse(json);
    // Without any version or alias.
    const parts = request.stateMachineArn.split(':').slice(0, 7);
    const client = new SFNClient({ region: parts[3], requestHandler: SLOW_TIMEOUTS, ...config });
    const arn = [...parts.with(5, 'execution'), request.name].join(':');
    return { ...request, client, arn, machine: parts.join(':') };
  };
  const read = (client: SFNClient, executionArn: string): Promise<DescribeExecutionOutput | undefined> =>
    client
      .send(new DescribeExecutionCommand({ executionArn }))
      .catch((error) => {
        // Under a customer's key that this role cannot use, the status can still be read.
        if (!/^(Kms|AccessDenied)/.test(error.name)) throw error;
        return client.send(new DescribeExecutionCommand({ executionArn, includedData: 'METADATA_ONLY' }));
      })
      .catch((error) => {
        if (error.name !== 'ExecutionDoesNotExist') throw error;
        return undefined;
      });
  return {
    // A name cannot be used again for 90 days.
    limits: { tokenMs: DAY, memoryMs: HOUR },
    requestFor: ({ kind: _, inputOnly, ...rest }, name, briefing): ExecutionRequest => ({
      ...rest,
      name,
      input: eventOf(briefing, inputOnly),
    }),
    async start(request) {
      const { client, arn, machine, stateMachineArn, name, input, isImported } = open(request);
      try {
        if (isImported && (await isExpress(client, machine))) return { refusal: EXPRESS_REFUSAL };
        await client.send(new StartExecutionCommand({ stateMachineArn, name, input }));
        return { arn };
      } catch (error) {
        return (error as Error).name === 'ExecutionAlreadyExists' ? { arn } : refusalOf(error);
      }
    },
    async find(request) {
      const { client, arn } = open(request);
      return (await read(client, arn)) && arn;
    },
    async describe(request, arn, context) {
      const { client, functionTimeoutMs } = open(request);
      const execution = await read(client, arn);
      return execution ? resultOfExecution(execution, { ...context, functionTimeoutMs }) : 'missing';
    },
    async stop(request, executionArn) {
      const { client, functionTimeoutMs } = open(request);
      // To stop the execution would only lose sight of the function.
      if (functionTimeoutMs === undefined) await client.send(new StopExecutionCommand({ executionArn }));
    },
  };
}

async function isExpress(client: SFNClient, stateMachineArn: string): Promise<boolean> {
  const command = new DescribeStateMachineCommand({ stateMachineArn, includedData: 'METADATA_ONLY' });
  return (await client.send(command)).type === 'EXPRESS';
}

export function resultOfExecution(
  { executionArn: arn = '', status, error, cause, output, startDate }: Partial<DescribeExecutionOutput>,
  { wasStopped, now, functionTimeoutMs }: { wasStopped: boolean; now: number; functionTimeoutMs?: number },
): Result | 'running' {
  if (status === 'RUNNING' || status === 'PENDING_REDRIVE') return 'running';
  const work = { arn };
  const isFunction = functionTimeoutMs !== undefined;
  const isTooLarge = isFunction && error === 'States.DataLimitExceeded';
  if (status === 'SUCCEEDED' || isTooLarge) {
    const fits = !isTooLarge && Buffer.byteLength(output ?? '') <= MAX_RESULT_BYTES;
    const value = output === 'null' ? undefined : output;
    return fits
      ? { kind: 'succeeded', value, work }
      : { kind: 'succeeded', note: `its result is over ${MAX_RESULT_BYTES} bytes, and was not kept`, work };
  }
  const mayRun = isFunction && (status !== 'FAILED' || LOST_TOUCH.test(error ?? ''));
  if (mayRun && now < Number(startDate) + functionTimeoutMs + MINUTE) return 'running';
  if (status === 'ABORTED' && wasStopped) return { kind: 'cancelled', work };

  // A function's error comes as JSON, with its stack.
  const why = (isFunction && attempt(() => JSON.parse(cause ?? '').errorMessage)) || cause;
  const message = [error, why].filter(Boolean).join(': ') || `The execution ended as ${status}.`;
  const isTimeout = status === 'TIMED_OUT' || error === 'Sandbox.Timedout';
  if (isTimeout) return { ...failed('timed-out', message), work };
  return { ...failed(status === 'ABORTED' ? 'crashed' : 'failed', message), work };
}

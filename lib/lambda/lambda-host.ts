import type { Context } from 'aws-lambda';
import { lazyInvoker } from '../aws/invoke';
import { awaitFor, monotonicMs, systemClock } from '../basics/clock';
import { rememberEnvironment } from '../basics/redact';
import { SECOND } from '../basics/time';
import { endProcess } from '../process/group';
import { logText } from '../report/serialise';
import { DynamoTable } from '../store/dynamo-table';
import type { Host, Invocation } from '../wrapper/host';
import { learnAccount } from './credentials';
import { ENV, requireEnv } from './environment';

export type Handler = (event: unknown, context: Context) => Promise<unknown>;

/** Gives `handle` the real AWS, and returns only once its log lines have left: a frozen sandbox sends none. */
export function lambdaHandler(
  handle: (event: unknown, host: Host, invocation: Invocation) => Promise<unknown>,
): Handler {
  rememberEnvironment(process.env);
  const host = lambdaHost();
  return async (event, context) => {
    learnAccount(context.invokedFunctionArn);
    const invocation = invocationOf(context);
    try {
      return await handle(event, host, invocation);
    } finally {
      await flushLog(invocation.remainingMs() - 100);
    }
  };
}

function lambdaHost(): Host {
  return {
    table: new DynamoTable(requireEnv(ENV.table)),
    clock: systemClock,
    // `console.log` adds a prefix that would break the embedded metrics.
    emit: (line) => void process.stdout.write(`${logText(line)}\n`),
    invoke: lazyInvoker(),
    exit: () => new Promise(() => void flushLog(SECOND).then(endProcess)),
  };
}

async function flushLog(withinMs: number): Promise<void> {
  if (process.stdout.writableLength === 0) return;
  await awaitFor(systemClock, withinMs, new Promise((resolve) => process.stdout.write('', resolve)));
}

/** Lambda's own count follows the wall clock, which may step during a run. */
function invocationOf(context: Context): Invocation {
  const deadlineMs = context.getRemainingTimeInMillis() + monotonicMs();
  return { lambda: { ...context }, remainingMs: () => Math.ceil(deadlineMs - monotonicMs()) };
}

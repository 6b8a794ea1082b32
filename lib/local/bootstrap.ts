// The process of one local sandbox. It takes invocations on descriptor 3, as lines of JSON.

import { readSync, writeSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { LOCAL_REGION } from '../aws/local-config';
import { monotonicMs } from '../basics/clock';
import { messageOf } from '../basics/errors';
import { endProcess } from '../process/group';
import { LOCAL_ACCOUNT } from './loopback';

export interface SandboxRequest {
  event: unknown;
  requestId: string;
  /** By the monotonic clock, which all processes share. */
  deadlineMs: number;
}

export interface SandboxReply {
  error?: string;
  value?: unknown;
  /** To try again would only repeat the error. */
  isFinal?: true;
}

const CHANNEL = 3;
const NEWLINE = 10;

/** Blocks the event loop. That is how a sandbox freezes between invocations, timers and all. */
function receive(): SandboxRequest {
  const chunks: Buffer[] = [];
  while (chunks.at(-1)?.at(-1) !== NEWLINE) {
    const chunk = Buffer.allocUnsafe(4096);
    const length = readSync(CHANNEL, chunk);
    if (length === 0) endProcess();
    chunks.push(chunk.subarray(0, length));
  }
  return JSON.parse(Buffer.concat(chunks).toString());
}

function reply(message: SandboxReply): void {
  writeSync(CHANNEL, `${JSON.stringify(message)}\n`);
}

function contextOf(awsRequestId: string, deadlineMs: number): object {
  const { env } = process;
  return {
    awsRequestId,
    functionName: env.AWS_LAMBDA_FUNCTION_NAME,
    functionVersion: env.AWS_LAMBDA_FUNCTION_VERSION,
    memoryLimitInMB: env.AWS_LAMBDA_FUNCTION_MEMORY_SIZE,
    logGroupName: env.AWS_LAMBDA_LOG_GROUP_NAME,
    logStreamName: env.AWS_LAMBDA_LOG_STREAM_NAME,
    invokedFunctionArn: `arn:aws:lambda:${LOCAL_REGION}:${LOCAL_ACCOUNT}:function:${env.AWS_LAMBDA_FUNCTION_NAME}`,
    getRemainingTimeInMillis: () => Math.floor(deadlineMs - monotonicMs()),
  };
}

async function serve(): Promise<never> {
  const { handler } = await import(pathToFileURL('index.mjs').href);
  let outcome: SandboxReply = {};
  for (;;) {
    reply(outcome);
    const { event, requestId, deadlineMs } = receive();
    outcome = await handler(event, contextOf(requestId, deadlineMs)).then(
      (value: unknown) => ({ value }),
      (error: unknown) => ({ error: messageOf(error) }),
    );
  }
}

void serve();

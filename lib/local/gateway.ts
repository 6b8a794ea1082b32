import { hash } from 'node:crypto';
import { once } from 'node:events';
import {
  createServer,
  request as httpRequest,
  type IncomingMessage,
  type Server,
  type ServerResponse,
} from 'node:http';
import type { SendMessageBatchRequest, SendMessageRequest } from '@aws-sdk/client-sqs';
import { messageOf } from '../basics/errors';
import { SECOND } from '../basics/time';
import type { Call } from './access';
import { LOCAL_QUEUE_PREFIX } from './app';
import type { LocalLambda } from './lambda';
import { hasLoopbackHost } from './loopback';

interface Backends {
  dynamoEndpoint: string;
  lambda: LocalLambda;

  /** For a call by the function of this name. */
  denialOf(caller: string, call: Call): string | undefined;
}

/** A function's endpoint has its name as a path, since an env file may give all of them the same credentials. */
export const callerPath = (functionName: string): string => `/as/${functionName}`;

const IAM_PREFIXES: Record<string, string> = { DynamoDB: 'dynamodb', AmazonSQS: 'sqs', Logs: 'logs' };

/** One endpoint for the AWS calls that work locally. Any other call is refused, and goes nowhere. */
export function createGateway(backends: Backends): Server {
  return createServer((request, response) => {
    route(backends, request, response).catch((error) =>
      response.headersSent ? response.destroy() : refuse(response, 500, 'InternalFailure', messageOf(error)),
    );
  });
}

async function route(
  { dynamoEndpoint, lambda, denialOf }: Backends,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  // A web page cannot add an Authorization header without asking first.
  if (!hasLoopbackHost(request) || !request.headers.authorization) {
    const message = 'Only signed requests to a loopback name are served.';
    return refuse(response, 403, 'AccessDeniedException', message);
  }
  const body = Buffer.concat(await request.toArray());
  const [, service = '', operation] =
    /^([a-z]+).*\.(\w+)$/i.exec(String(request.headers['x-amz-target'])) ?? [];
  const [, FunctionName] =
    /\/functions\/(?:[^/]*%3Afunction%3A)?([^/]+)\/invocations/.exec(request.url ?? '') ?? [];
  const [, caller] = /^\/as\/([^/]+)/.exec(request.url ?? '') ?? [];
  const call: Call = FunctionName
    ? { action: 'lambda:InvokeFunction', input: { FunctionName } }
    : {
        action: `${IAM_PREFIXES[service]}:${operation}`,
        input: IAM_PREFIXES[service] && JSON.parse(body.toString()),
      };

  const findServer = (): (() => unknown) | undefined => {
    if (service === 'DynamoDB') return () => forward(dynamoEndpoint, request, body, response);
    if (service === 'AmazonSQS' && call.input.QueueUrl?.startsWith(LOCAL_QUEUE_PREFIX))
      return async () => response.end(JSON.stringify(await serveQueue(lambda, call.input)));
    if (operation === 'FilterLogEvents')
      return () => response.end(JSON.stringify({ events: lambda.logs.filter(call.input) }));
    const isAsync = request.headers['x-amz-invocation-type'] === 'Event';
    if (!FunctionName || !isAsync || !lambda.definition(FunctionName)) return undefined;
    return () => {
      void lambda.invokeAsync(FunctionName, JSON.parse(body.toString() || '{}'));
      response.writeHead(202).end();
    };
  };
  const server = findServer();
  const denial = server && caller && denialOf(caller, call);
  if (denial) {
    refuse(response, 400, 'AccessDeniedException', denial);
  } else if (server) {
    await server();
  } else if (/-[\da-f]{8}[-_]/.test(FunctionName ?? '')) {
    refuse(response, 404, 'ResourceNotFoundException', `The function ${FunctionName} is not deployed.`);
  } else {
    const message =
      'onetick dev serves only DynamoDB and its own jobs. To reach another service, give its endpoint and credentials with --env-file.';
    refuse(response, 400, 'NotAvailableLocally', message, request);
  }
}

async function forward(
  to: string,
  { headers }: IncomingMessage,
  body: Buffer,
  response: ServerResponse,
): Promise<void> {
  const request = httpRequest(to, { method: 'POST', headers: { ...headers, host: new URL(to).host } });
  request.end(body);
  const [reply] = (await once(request, 'response')) as [IncomingMessage];
  const answer = Buffer.concat(await reply.toArray());
  response.writeHead(reply.statusCode ?? 500, reply.headers).end(answer);
}

/** The calls that a job's wrapper and the timer make. */
async function serveQueue(
  lambda: LocalLambda,
  request: Partial<SendMessageRequest & SendMessageBatchRequest>,
): Promise<object> {
  const { QueueUrl = '', Entries = [], MessageBody, DelaySeconds = 0 } = request;
  const name = QueueUrl.slice(LOCAL_QUEUE_PREFIX.length);
  // The SDK checks the digests.
  const receiptOf = (body = ''): object => ({
    MD5OfMessageBody: hash('md5', body),
  });
  if (MessageBody) {
    void lambda.deliverLater(name, MessageBody, DelaySeconds * SECOND);
    return receiptOf(MessageBody);
  }
  await lambda.queueOf(name).send(
    Entries.map(({ MessageGroupId: group = '', MessageBody: body = '' }) => ({
      group,
      body: JSON.parse(body),
    })),
  );
  return { Successful: Entries.map(({ Id, MessageBody: body }) => ({ Id, ...receiptOf(body) })) };
}

function refuse(
  response: ServerResponse,
  status: number,
  code: string,
  message: string,
  request?: IncomingMessage,
): void {
  // S3 and the query protocols read errors as XML.
  const service = /\/([\w-]+)\/aws4_request/.exec(request?.headers.authorization ?? '')?.[1];
  const error = `<Error><Code>${code}</Code><Message>${message}</Message></Error>`;
  const isQuery = request?.headers['content-type']?.includes('x-www-form-urlencoded');
  response.writeHead(status, { 'x-amzn-errortype': code });
  if (service === 's3') response.end(error);
  else if (isQuery) response.end(`<ErrorResponse>${error}</ErrorResponse>`);
  else response.end(JSON.stringify({ __type: code, message }));
}

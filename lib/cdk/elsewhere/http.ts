import { METHODS, validateHeaderName } from 'node:http';
import { Stack, Token } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import { attempt, InputError } from '../../basics/errors';
import { readInput } from '../../basics/input';
import { toJson } from '../../basics/json';
import { redact, redactJson } from '../../basics/redact';
import { oneOf, refuseUnknownKeys } from '../../basics/suggest';
import { MINUTE } from '../../basics/time';
import { readOwnCode } from '../../bundle/own-code';
import { type HttpTarget, isLoopback, isOwnHeader, parseUrl, type Value } from '../../executors/http/request';
import type { JobOptions, JobSettings } from '../../job/options';
import { ENV } from '../../lambda/environment';
import { networkOf } from '../network';
import type { Defaults, JobPlan } from '../plan';
import { type JobFunctionProps, NETWORK_PROPS } from '../props';
import { checkSecrets, isSecret, type Secrets, variableName, variableOfSecret } from '../secrets';
import { resolveWork, type WorkProps } from './work';

const PROP_NAMES = ['url', 'method', 'headers', 'body', 'bearer', 'localUrl', 'idempotent'];
const REFUSED = { memory: 'The endpoint does the work.' };
/** By default, an endpoint may work for this much longer than its `timeout`. */
const OVERRUN_MS = 10 * MINUTE;
/** It is kept in one of the function's variables. */
const MAX_BODY_BYTES = 2048;

/** `timeout` is the wait for the reply. `maxDuration` is the longest that the endpoint may work on one request. With `fanOut`, it takes scheduled items. */
export type HttpOptions = Omit<JobOptions, 'memory'>;

/** Text, or a secret or parameter that is read before each request. */
export type HttpValue = string | Secrets[string];

export interface HttpProps
  extends Pick<WorkProps, 'idempotent'>,
    Pick<JobFunctionProps, (typeof NETWORK_PROPS)[number]> {
  url: HttpValue;
  /** @default 'GET', or 'POST' with a body or `fanOut` */
  method?: string;
  headers?: Record<string, HttpValue>;
  /** An object or an array is sent as JSON. Up to 2 KB. */
  body?: HttpValue | object;
  /** Sent as `Authorization: Bearer …`. */
  bearer?: Secrets[string];
  /**
   * What `onetick dev` and `invoke` call. With no path, it takes the place of the origin of `url`.
   * @default none: they call `url` only if it is on this machine
   */
  localUrl?: string;
}

export function planHttp(
  scope: Construct,
  options: HttpOptions,
  props: HttpProps,
  defaults: Defaults,
): JobPlan {
  refuseUnknownKeys(props ?? {}, [...PROP_NAMES, ...NETWORK_PROPS]);
  const kind = {
    runsOn: 'url',
    noun: 'a URL',
    refused: REFUSED,
    own: { memory: 256 },
    idempotent: props?.idempotent,
  } as const;
  // The construct's defaults for these are for classes.
  const { maxDuration: _, fanOut: __, ...shared }: Partial<JobOptions> = defaults.options;
  const { settings, warnings } = resolveWork(options, kind, { ...defaults, options: shared });
  if (options.maxDuration === undefined) settings.maxDurationMs = settings.timeoutMs + OVERRUN_MS;

  const values = new Values(scope);
  const target = targetOf({ ...(settings.fanOut && { method: 'POST' }), ...props }, values);
  if (settings.fanOut) checkItemRoute(settings, target);
  const url = typeof target.url === 'string' ? parseUrl(target.url) : undefined;
  const network = networkOf({ ...defaults.functionProps, ...props });
  if (url?.protocol === 'http:' && !isLoopback(url) && !network.vpc && Object.keys(values.secrets).length > 0)
    warnings.push('its secret would cross the internet unencrypted. Use https://.');
  return {
    settings,
    warnings,
    sources: url ? [`${target.method} ${url.href}`] : [],
    code: readOwnCode('http'),
    exportName: 'Request',
    secrets: checkSecrets(values.secrets),
    functionProps: {
      ...network,
      environment: { ...values.variables, [ENV.request]: JSON.stringify(target) },
    },
  };
}

function checkItemRoute(settings: JobSettings, { method, body }: HttpTarget): void {
  const option = (['schedule', 'runOnDeploy', 'lock'] as const).find((key) => settings[key]);
  if (option)
    throw new InputError(`with fanOut it takes only scheduled items. For '${option}', add a second job.`);
  if (body !== undefined || method === 'GET' || method === 'HEAD')
    throw new InputError('with fanOut, each item is the body of a POST. Leave out body and method.');
  settings.hasNoRun = true;
}

function targetOf(
  { url, method, headers = {}, body, bearer, localUrl }: HttpProps,
  values: Values,
): HttpTarget {
  const isJson = typeof body === 'object' && !isSecret(body);
  const text = isJson
    ? readInput('body', '…', () => toJson(body, MAX_BODY_BYTES))
    : (body as HttpValue | undefined);
  const leaks = isJson ? (json: string): boolean => redactJson(json) !== json : holdsCredential;
  const target: HttpTarget = {
    url: values.add('url', url, holdsCredential),
    method: readInput('method', method ?? (body === undefined ? 'GET' : 'POST'), (value) =>
      oneOf(value, METHODS),
    ),
    headers: isJson ? { 'content-type': 'application/json' } : {},
    bearer: bearer === undefined ? bearer : values.add('bearer', bearer, () => true),
    body: text === undefined ? text : values.add('body', text, leaks),
    localUrl: localUrl === undefined ? localUrl : readInput('localUrl', localUrl, readUrl),
  };
  if (typeof target.url === 'string') target.url = readInput('url', target.url, readUrl);
  for (const [given, value] of Object.entries(headers)) {
    const name = readInput('headers', given, readHeaderName);
    if (name === 'authorization' && bearer)
      throw new InputError('bearer is the Authorization header. Give one of them.');
    const isCredential = (each: string): boolean =>
      /(^|-)(key|token|secret|pass)$/.test(name) ||
      redactJson(JSON.stringify({ [name]: each })).includes('***');
    target.headers[name] = values.add(`header ${name}`, value, isCredential);
  }
  return target;
}

function holdsCredential(text: string): boolean {
  return redact(text) !== text || /(^|[?&])(pass|pw|\w*[_-]key)=[^&]/i.test(text);
}

function readUrl(text: string): string {
  const url = parseUrl(String(text));
  if (!url) throw new InputError('give a whole URL, which starts with https:// or http://.');
  return url.href;
}

function readHeaderName(given: string): string {
  const name = given.trim().toLowerCase();
  if (!attempt(() => validateHeaderName(name) ?? true)) throw new InputError(`that is not a header's name.`);
  if (isOwnHeader(name)) throw new InputError('onetick sets it. Leave it out.');
  return name;
}

/** Sorts the parts of a request into text, secrets, and variables that CloudFormation fills in. */
class Values {
  readonly secrets: Secrets = {};
  readonly variables: Record<string, string> = {};

  constructor(private readonly scope: Construct) {}

  /** No message has the value, since it may be the credential itself. */
  add(label: string, value: HttpValue, isCredential: (text: string) => boolean): Value {
    if (isSecret(value)) return { secret: this.nameFor(value) };
    if (value === undefined) throw new InputError(`${label} is missing. Give a string, or a secret.`);
    const resolved = JSON.stringify(Stack.of(this.scope).resolve(typeof value === 'string' ? value : ''));
    const isText = typeof value === 'string' && !/\{\{resolve:(secretsmanager|ssm-secure)/.test(resolved);
    if (!isText || isCredential(value.replace(/\$\{Token\[.*?\]\}/g, 'x')))
      throw new InputError(
        `${label}: a credential must not be in the template. Store the whole value in Secrets Manager, and give Secret.fromSecretNameV2(…), not its value.`,
      );
    if (!Token.isUnresolved(value)) return value;
    const variable = variableName(`ONETICK_HTTP_${label}`);
    this.variables[variable] = value;
    return { variable };
  }

  private nameFor(secret: Secrets[string]): string {
    let name = variableOfSecret(secret);
    while ((this.secrets[name] ?? secret) !== secret) name += '_2';
    this.secrets[name] = secret;
    return name;
  }
}

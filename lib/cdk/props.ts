import { Duration as CdkDuration, type RemovalPolicy, Token } from 'aws-cdk-lib';
import type { ITable, WarmThroughput } from 'aws-cdk-lib/aws-dynamodb';
import type { FunctionOptions } from 'aws-cdk-lib/aws-lambda';
import type { ISecret } from 'aws-cdk-lib/aws-secretsmanager';
import type { ITopic } from 'aws-cdk-lib/aws-sns';
import { attempt, InputError } from '../basics/errors';
import { quote, readingAt } from '../basics/input';
import { refuseUnknownKeys } from '../basics/suggest';
import type { Duration } from '../basics/time';
import { BUNDLING_OPTION_NAMES, type BundlingOptions } from '../bundle/esbuild-options';
import type { JobOptions } from '../job/options';
import { JOB_OPTION_NAMES } from '../job/settings';
import { checkSecrets, type Secrets } from './secrets';

export const NETWORK_PROPS = [
  'vpc',
  'vpcSubnets',
  'securityGroups',
  'allowAllOutbound',
  'allowAllIpv6Outbound',
  'allowPublicSubnet',
  'ipv6AllowedForDualStack',
] as const;

/** The Lambda props that cannot undermine a lease, a log line or a retry count. */
const FUNCTION_PROP_NAMES = [
  'environment',
  'environmentEncryption',
  'architecture',
  'layers',
  'ephemeralStorageSize',
  'filesystem',
  ...NETWORK_PROPS,
  'initialPolicy',
  'tracing',
  'insightsVersion',
  'paramsAndSecrets',
  'codeSigningConfig',
  'runtimeManagementMode',
] as const satisfies (keyof FunctionOptions)[];

export type JobFunctionProps = Pick<FunctionOptions, (typeof FUNCTION_PROP_NAMES)[number]>;

type DurationOption = 'timeout' | 'settle' | 'maxDelay' | 'maxDuration' | 'jitter';

/** Job options, Lambda function props and bundling options, in one flat object. */
export interface JobProps
  extends Partial<Omit<JobOptions, 'name' | DurationOption>>,
    Partial<Record<DurationOption, Duration | CdkDuration>>,
    JobFunctionProps {
  bundling?: BundlingOptions;
  /** Variables for the job's process. They are read before each run, so the template never has their values. */
  secrets?: Secrets;
}

export interface NotifyOptions {
  /** Each address must confirm its subscription, from the e-mail that SNS sends on the first deploy. */
  email?: string[];
  topic?: ITopic;
  /** Holds the URL of an incoming webhook, of Slack or of a service that takes Slack's format. */
  webhook?: ISecret;
}

export interface ScheduledJobsProps {
  /**
   * The folder of job files, relative to where `cdk` runs.
   * @default none: jobs come only from `addHttp`, `addCommand`, `addTask` and their kin
   */
  directory?: string;
  /**
   * The path of a module whose default export is a `Middleware`. It is loaded before every job.
   * @default none
   */
  middleware?: string;
  /**
   * The table of another `ScheduledJobs`, or that table imported. Their jobs then share locks, `after`, `status` and the page.
   * @default a table of its own
   */
  table?: ITable;
  /** For every job. A job's decorator wins over these. */
  defaults?: JobProps;
  /** By job name. These win over the decorator. */
  overrides?: Record<string, JobProps>;
  /**
   * Keeps one stage's metrics and idempotency keys apart from another's.
   * @default the stack's name; for a second `ScheduledJobs` in a stack, with its id added
   */
  namespace?: string;
  /**
   * Who is told, with the cause, when a job is in trouble and when it is well again.
   * @default nobody, and synth warns unless there is an `alarmTopic`
   */
  notify?: NotifyOptions;
  /**
   * Told when any CloudWatch alarm fires or clears. It suits a pager.
   * @default none
   */
  alarmTopic?: ITopic;
  /**
   * `false` leaves the CloudWatch dashboard out.
   * @default true
   */
  dashboard?: boolean;
  /**
   * The reads and writes a second that the table is ready for from the start. AWS bills once for an increase, and allows no decrease.
   * @default DynamoDB's own: 12,000 reads and 4,000 writes
   */
  warmThroughput?: WarmThroughput;
  /**
   * For the table and the log group. `DESTROY` suits a preview stage.
   * @default they are retained, unless the first deploy fails
   */
  removalPolicy?: RemovalPolicy;
  /**
   * How long outcomes and logs are kept.
   * @default '30d'
   */
  historyRetention?: Duration | CdkDuration;
}

export const PROP_NAMES = [
  'directory',
  'table',
  'defaults',
  'overrides',
  'namespace',
  'middleware',
  'notify',
  'alarmTopic',
  'dashboard',
  'historyRetention',
  'warmThroughput',
  'removalPolicy',
] satisfies (keyof ScheduledJobsProps)[];

const OPTION_NAMES = JOB_OPTION_NAMES.filter((name) => name !== 'name');

const REFUSED = new Map([
  ['memorySize', `Use 'memory'.`],
  ['retryAttempts', `Use 'retries'.`],
  ['reservedConcurrentExecutions', 'It would queue ticks unseen. The lease already keeps runs apart.'],
  ['name', `A job's name is its identity, and only its decorator gives it.`],
]);

/** `defaults`, or one of `overrides`, sorted by what each prop is for. */
export interface Layer {
  options: object;
  functionProps: JobFunctionProps;
  bundling?: BundlingOptions;
  secrets: Secrets;
}

export function toLayer(props: JobProps): Layer {
  const entries = Object.entries(props).filter(([, value]) => value !== undefined);
  for (const [key] of entries) {
    if (REFUSED.has(key)) throw new InputError(`'${key}' cannot be set here. ${REFUSED.get(key)}`);
  }
  refuseUnknownKeys(props, [...OPTION_NAMES, ...FUNCTION_PROP_NAMES, 'bundling', 'secrets']);
  readingAt('bundling', () => refuseUnknownKeys(props.bundling ?? {}, BUNDLING_OPTION_NAMES));
  for (const key of ['externalModules', 'nodeModules', 'files'] as const) {
    const list = props.bundling?.[key] ?? [];
    if (Array.isArray(list) && list.every((entry) => typeof entry === 'string')) continue;
    throw new InputError(`bundling.${key} ${quote(list)}: give a list of strings.`);
  }
  refuseTokens(props);
  const pick = (names: readonly string[]): [string, unknown][] =>
    entries.filter(([key]) => names.includes(key));
  return {
    options: Object.fromEntries(pick(OPTION_NAMES).map(([key, value]) => [key, durationAsText(value)])),
    functionProps: Object.fromEntries(pick(FUNCTION_PROP_NAMES)),
    bundling: props.bundling,
    secrets: checkSecrets(props.secrets ?? {}),
  };
}

/** Later layers win, except that variables, Lambda layers and policy statements add up. */
export function mergeFunctionProps(layers: JobFunctionProps[]): JobFunctionProps {
  return {
    ...Object.assign({}, ...layers),
    environment: Object.assign({}, ...layers.map((layer) => layer.environment)),
    layers: [...new Set(layers.flatMap((layer) => layer.layers ?? []))],
    initialPolicy: layers.flatMap((layer) => layer.initialPolicy ?? []),
  };
}

export function durationAsText(value: unknown): unknown {
  return value instanceof CdkDuration ? `${value.toMilliseconds()}ms` : value;
}

export function refuseTokens({ input }: { input?: unknown }): void {
  if (Token.isUnresolved(attempt(() => JSON.stringify(input))))
    throw new InputError(
      'input must be known at synth. Pass a value that only CloudFormation knows in environment.',
    );
}

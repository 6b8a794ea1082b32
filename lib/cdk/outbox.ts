import type { Construct } from 'constructs';
import { InputError } from '../basics/errors';
import { readInput } from '../basics/input';
import { refuseUnknownKeys } from '../basics/suggest';
import { type Duration, HOUR, parseDuration, SECOND, within } from '../basics/time';
import { readOwnCode } from '../bundle/own-code';
import { type JobSettings, namesOf } from '../job/options';
import { resolveOptions } from '../job/settings';
import { ENV } from '../lambda/environment';
import type { RelayTarget } from '../lambda/relay';
import { localRunOf } from './local-run';
import { networkOf } from './network';
import type { Defaults, JobPlan } from './plan';
import { durationAsText, type JobFunctionProps, NETWORK_PROPS } from './props';
import { checkSecrets, isSecret, type Secrets, variableOfSecret } from './secrets';

/** Node's runtime does not load these by itself, and RDS's are among them. */
const AMAZON_CERTIFICATES = '/var/runtime/ca-cert.pem';
/** A run that takes over 80% of its interval counts as slow. */
const WORK_SHARE = 0.5;

export interface OutboxProps extends Pick<JobFunctionProps, (typeof NETWORK_PROPS)[number]> {
  /** A secret or a parameter with a PostgreSQL URL, or with the JSON that RDS stores. */
  connection: Secrets[string];
  /** The jobs that transactions may schedule items for. */
  jobs: readonly string[];
  /**
   * How often the relay looks for rows: from 5 seconds to an hour.
   * @default '5s'
   */
  every?: Duration;
  /**
   * The relay's own name, as a job.
   * @default 'outbox'
   */
  name?: string;
}

/** It takes none of the construct's default options, since one such as `pauseOnFailure` would let a bad row stop the rest. */
export function planRelay(
  scope: Construct,
  props: OutboxProps,
  jobs: JobSettings[],
  defaults: Defaults,
): JobPlan {
  refuseUnknownKeys(props, ['connection', 'jobs', 'every', 'name', ...NETWORK_PROPS]);
  const { connection, name = 'outbox', every = '5s' } = props;
  // Not the value in the message: it may be the password itself.
  if (!isSecret(connection))
    throw new InputError(
      'connection: give a Secrets Manager secret or an SSM parameter, not its value or its name.',
    );
  const everyMs = readInput('every', durationAsText(every), (value) =>
    within(parseDuration(value), 5 * SECOND, HOUR),
  );
  const options = {
    name,
    description: 'Schedules the items that transactions have left in the outbox',
    schedule: `@every ${everyMs / SECOND}s`,
    settle: '0s',
    overlap: 'latest',
    timeout: '5m',
  };
  const { settings, warnings } = resolveOptions([options], defaults.retentionMs, Date.now());
  const target: RelayTarget = {
    secret: variableOfSecret(connection),
    jobs: [...new Set(jobs.flatMap(namesOf))],
    workMs: Math.min(everyMs, settings.timeoutMs) * WORK_SHARE,
  };
  return {
    settings: { ...settings, runsOn: 'outbox' },
    warnings,
    sources: [`the outbox of ${connection.node.path}`],
    code: readOwnCode('relay'),
    exportName: 'Relay',
    secrets: checkSecrets({ [target.secret]: connection }),
    functionProps: {
      ...networkOf({ ...defaults.functionProps, ...props }),
      environment: {
        [ENV.relay]: JSON.stringify(target),
        ...(!localRunOf(scope) && { NODE_EXTRA_CA_CERTS: AMAZON_CERTIFICATES }),
      },
    },
  };
}

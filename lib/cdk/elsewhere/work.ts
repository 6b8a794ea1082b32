// What all the jobs that are not classes have in common.
import type { EventPattern } from 'aws-cdk-lib/aws-events';
import type { IGrantable } from 'aws-cdk-lib/aws-iam';
import type { Construct } from 'constructs';
import { InputError } from '../../basics/errors';
import { readInput } from '../../basics/input';
import type { LaunchTarget } from '../../executors/launch/intent';
import type { JobOptions, JobSettings } from '../../job/options';
import { parseFlag, type ResolvedOptions, resolveOptions } from '../../job/settings';
import type { Defaults } from '../plan';
import { durationAsText, refuseTokens } from '../props';

/** `@job`'s options, less those of a Lambda function. `maxDuration` is the limit on time. */
export type WorkOptions = Omit<JobOptions, 'timeout' | 'memory' | 'fanOut'>;

export interface WorkProps {
  /**
   * The work passes its window to a system that honours its idempotency key. After a failure, the next run then
   * repeats that window under that key before it does its own.
   * @default false
   */
  idempotent?: boolean;
  /**
   * A shell command that `onetick dev` and `invoke` run in the work's place, from where `cdk` runs.
   * @default none: its ticks are skipped there
   */
  localCommand?: string;
}

/** One kind of work that a job can run elsewhere. */
export interface ExternalWork extends WorkProps {
  /** The path of the construct that does the work. */
  source: string;
  runsOn: NonNullable<JobSettings['runsOn']>;
  /** What the local command gets. */
  local: { inputOnly?: boolean; environment?: Record<string, string> };
  /** Makes any resources that it needs. `mark` starts the name of all that this job starts. */
  bind(scope: Construct, mark: string): Binding;
}

export interface Binding {
  target: LaunchTarget & Record<string, unknown>;
  /** Matches the end of this job's work. */
  ended: EventPattern;
  grant(launcher: IGrantable): void;
}

/** How one kind of work takes a job's options. */
interface WorkKind {
  runsOn: NonNullable<JobSettings['runsOn']>;
  /** What messages call such work. */
  noun: string;
  /** The options that cannot apply, each with the remedy. The construct's defaults for them are left out. */
  refused: Partial<Record<keyof JobOptions, string>>;
  /** What its function is given in their place. */
  own: Partial<JobOptions>;
  idempotent?: boolean;
}

export function resolveWork(options: object, kind: WorkKind, defaults: Defaults): ResolvedOptions {
  const refused = {
    ...(kind.runsOn !== 'url' && { fanOut: 'Only a class or a URL takes items.' }),
    ...kind.refused,
  };
  for (const [key, remedy] of Object.entries(refused))
    if (key in options) throw new InputError(`'${key}' is not for ${kind.noun}. ${remedy}`);
  refuseTokens(options);
  const idempotent = readInput('idempotent', kind.idempotent ?? false, parseFlag) || undefined;
  const shared = Object.fromEntries(Object.entries(defaults.options).filter(([key]) => !(key in refused)));
  const given = Object.fromEntries(
    Object.entries(options).map(([key, value]) => [key, durationAsText(value)]),
  );
  const { settings, warnings } = resolveOptions([shared, given, kind.own], defaults.retentionMs, Date.now());
  return { settings: { ...settings, runsOn: kind.runsOn, idempotent }, warnings };
}

/** The function of a job whose work is elsewhere only starts and watches it. Under `dev`, it runs a command in the work's place. */
export function functionOptions(isStandIn: boolean): Partial<JobOptions> {
  return isStandIn ? { timeout: '15m' } : { timeout: '1m', memory: 256 };
}

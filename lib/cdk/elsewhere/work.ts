import type { EventPattern } from 'aws-cdk-lib/aws-events';
import type { IGrantable } from 'aws-cdk-lib/aws-iam';
import type { Construct } from 'constructs';
import type { LaunchTarget } from '../../executors/launch/intent';
import type { JobOptions, JobSettings } from '../../job/options';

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

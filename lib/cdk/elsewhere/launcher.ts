import { Stack } from 'aws-cdk-lib';
import { Rule, RuleTargetInput } from 'aws-cdk-lib/aws-events';
import { LambdaFunction } from 'aws-cdk-lib/aws-events-targets';
import type { Construct } from 'constructs';
import { readOwnCode } from '../../bundle/own-code';
import { type WakeMessage, wakeMessage } from '../../core/messages';
import { markPrefix } from '../../executors/launch/intent';
import { storedName } from '../../job/options';
import { ENV } from '../../lambda/environment';
import type { StandInTarget } from '../../lambda/stand-in';
import { localRunOf } from '../local-run';
import type { Defaults, JobPlan } from '../plan';
import type { ScheduledJob } from '../scheduled-job';
import { acknowledge, type SharedResources } from '../shared-resources';
import { type ExternalWork, functionOptions, resolveWork, type WorkOptions } from './work';

const REFUSED = { timeout: 'Use maxDuration.', memory: 'Set it on the task or the function.' };

export function planLauncher(
  scope: Construct,
  options: WorkOptions,
  work: ExternalWork,
  defaults: Defaults,
): JobPlan {
  const isLocal = localRunOf(scope) !== undefined;
  const { runsOn, idempotent } = work;
  const noun = 'work that runs elsewhere';
  const kind = { runsOn, idempotent, noun, refused: REFUSED, own: functionOptions(isLocal) };
  return {
    ...resolveWork(options, kind, defaults),
    sources: [work.source],
    code: readOwnCode(isLocal ? 'standIn' : 'launcher'),
    exportName: 'StandIn',
    functionProps: isLocal ? { environment: work.local.environment } : {},
  };
}

/** Tells the job's function what to start, grants it that, and adds a rule that wakes it when the work ends. */
export function connectLauncher(job: ScheduledJob, shared: SharedResources, work: ExternalWork): void {
  const name = storedName(job.settings);
  const scope = job.node.scope as Construct;
  const { target, ended, grant } = work.bind(scope, markPrefix(shared.names.job(name)));
  const standIn: StandInTarget = {
    command: work.localCommand,
    cwd: process.cwd(),
    inputOnly: work.local.inputOnly,
  };
  job.addEnvironment(ENV.target, Stack.of(job).toJsonString(localRunOf(job) ? standIn : target));
  grant(job);
  acknowledge(job.role as Construct, {
    id: 'AwsSolutions-IAM5',
    reason: `The names of tasks and executions are made at run time. The wildcard covers one cluster's, or this job's.`,
  });
  const message: WakeMessage = { ...wakeMessage(name, 0), workEnded: true };
  new Rule(scope, 'Ended', {
    eventPattern: ended,
    targets: [new LambdaFunction(job, { event: RuleTargetInput.fromObject(message) })],
  });
}

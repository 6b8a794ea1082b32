import { type IRuleTarget, Rule } from 'aws-cdk-lib/aws-events';
import type { Construct } from 'constructs';
import { InputError } from '../basics/errors';
import { readInput } from '../basics/input';
import { oneNamed, oneOf, refuseUnknownKeys } from '../basics/suggest';
import { OUTCOMES, type OutcomeKind } from '../core/outcome';
import type { JobSettings } from '../job/options';
import { OUTCOME_EVENT } from '../lambda/environment';

export interface OnOutcomeOptions {
  /**
   * By name.
   * @default every job
   */
  jobs?: string[];
  /** @default every outcome */
  outcomes?: OutcomeKind[];
  /** @default none: add one with `rule.addTarget` */
  target?: IRuleTarget;
}

/** `subscribe` has a job publish what the rule matches. It is for later, when all the jobs are known. */
export function addOutcomeRule(
  scope: Construct,
  id: string,
  namespace: string,
  all: JobSettings[],
  options: OnOutcomeOptions,
): { rule: Rule; subscribe(settings: JobSettings): void } {
  refuseUnknownKeys(options, ['jobs', 'outcomes', 'target']);
  const jobs = readList('jobs', options.jobs, (job) => oneNamed(job, all, ({ name }) => name));
  const outcomes = readList('outcomes', options.outcomes, (outcome) => oneOf(outcome, OUTCOMES));
  const subscribe = (settings: JobSettings): void => {
    if (jobs && !jobs.includes(settings)) return;
    settings.publishes = OUTCOMES.filter(
      (kind) => (outcomes ?? OUTCOMES).includes(kind) || settings.publishes?.includes(kind),
    );
  };
  const rule = new Rule(scope, id, {
    eventPattern: {
      source: [OUTCOME_EVENT.source],
      detailType: [OUTCOME_EVENT.detailType],
      detail: { namespace: [namespace], job: jobs?.map(({ name }) => name), outcome: outcomes },
    },
    targets: options.target && [options.target],
  });
  return { rule, subscribe };
}

function readList<Entry>(
  label: string,
  list: string[] | undefined,
  parse: (value: string) => Entry,
): Entry[] | undefined {
  if (list?.length === 0)
    throw new InputError(`${label} is empty, so nothing would match. Leave it out to match all.`);
  return list && [list].flat().map((value) => readInput(label, value, parse));
}

import { CfnResource, Stack } from 'aws-cdk-lib';
import type { Construct } from 'constructs';

const MAX_RESOURCES = 500;

function countResources(scope: Construct, stack: Stack): number {
  return scope.node.findAll().filter((child) => CfnResource.isCfnResource(child) && child.stack === stack)
    .length;
}

/** CDK has the same check, but cannot say how many jobs would fit. */
export function checkStackLimit(scope: Construct, jobs: Construct[]): string[] {
  const stack = Stack.of(scope);
  const total = countResources(stack, stack);
  if (total <= MAX_RESOURCES) return [];
  const each = jobs.reduce((sum, job) => sum + countResources(job, stack), 0) / jobs.length;
  const fit = Math.max(0, jobs.length - Math.ceil((total - MAX_RESOURCES) / each));
  return [
    `${jobs.length} jobs bring this stack to ${total} resources, and CloudFormation allows ${MAX_RESOURCES}. ` +
      `At most ${fit} of them fit. Move the rest to another directory, with a ScheduledJobs in another stack that has table: jobs.table.`,
  ];
}

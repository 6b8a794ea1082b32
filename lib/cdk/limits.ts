// AWS's limits, which would otherwise be met halfway through a deploy.
import { statSync } from 'node:fs';
import { CfnResource, Stack, Token } from 'aws-cdk-lib';
import type { WarmThroughput } from 'aws-cdk-lib/aws-dynamodb';
import type { CfnFunction, Function as LambdaFunction } from 'aws-cdk-lib/aws-lambda';
import type { Construct } from 'constructs';
import { InputError } from '../basics/errors';
import { quote } from '../basics/input';
import { refuseUnknownKeys } from '../basics/suggest';
import { type Files, isCopy } from '../bundle/own-code';

const MB = 1024 * 1024;
const MAX_CODE_BYTES = 250 * MB;
const MAX_ENVIRONMENT_BYTES = 4096;
const MAX_RESOURCES = 500;
const MAX_TEMPLATE_BYTES = 1_000_000;

export function checkCodeSize(job: string, files: Files): void {
  const sizes = Object.entries(files).map(([path, file]): Size => {
    const bytes = isCopy(file) ? statSync(file.copy).size : Buffer.byteLength(file);
    return [/^node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(path)?.[1] ?? path, bytes];
  });
  const { total, largest } = sum(sizes, (bytes) => `${Math.round(bytes / MB)} MB`);
  if (total <= MAX_CODE_BYTES) return;
  throw new InputError(
    `Job '${job}' has ${Math.ceil(total / MB)} MB of code, and Lambda allows 250 MB with its layers. The largest parts: ${largest}. Leave some out, or keep data in S3.`,
  );
}

/** A value that only CloudFormation knows counts as empty. */
export function checkEnvironment(fn: LambdaFunction, job: string): string[] {
  const { variables = {} } = Stack.of(fn).resolve((fn.node.defaultChild as CfnFunction).environment) ?? {};
  const known = Object.entries(variables).map(
    ([name, value]) => [name, typeof value === 'string' ? value : ''] as const,
  );
  const total = Buffer.byteLength(JSON.stringify(Object.fromEntries(known)));
  if (total <= MAX_ENVIRONMENT_BYTES) return [];
  const { largest } = sum(
    known.map(([name, value]) => [name, Buffer.byteLength(value)]),
    (bytes) => `${bytes} bytes`,
  );
  return [
    `Job '${job}' has ${total} bytes of environment variables, and Lambda allows ${MAX_ENVIRONMENT_BYTES}. The largest: ${largest}. Move one to bundling.files, or to a secret.`,
  ];
}

type Size = [name: string, bytes: number];

function sum(sizes: Size[], format: (bytes: number) => string): { total: number; largest: string } {
  const byName = new Map<string, number>();
  for (const [name, bytes] of sizes) byName.set(name, (byName.get(name) ?? 0) + bytes);
  const largest = [...byName].sort(([, a], [, b]) => b - a).slice(0, 3);
  return {
    total: sizes.reduce((all, [, bytes]) => all + bytes, 0),
    largest: largest.map(([name, bytes]) => `${name} (${format(bytes)})`).join(', '),
  };
}

/** DynamoDB refuses less than a new table has. */
export function checkWarmThroughput(given: WarmThroughput): void {
  const least = { readUnitsPerSecond: 12_000, writeUnitsPerSecond: 4000 };
  if (typeof given !== 'object')
    throw new InputError('give an object, such as { writeUnitsPerSecond: 10_000 }.');
  refuseUnknownKeys(given, Object.keys(least));
  for (const key of ['readUnitsPerSecond', 'writeUnitsPerSecond'] as const) {
    const { [key]: units = least[key] } = given;
    if (!Token.isUnresolved(units) && !(Number.isInteger(units) && units >= least[key]))
      throw new InputError(`${key} ${quote(units)}: give a whole number from ${least[key]} up.`);
  }
}

function countResources(scope: Construct, stack: Stack): number {
  return scope.node.findAll().filter((child) => CfnResource.isCfnResource(child) && child.stack === stack)
    .length;
}

/** CDK has the same check, but cannot say how many jobs would fit. */
export function checkStackLimit(scope: Construct, jobs: Construct[]): string[] {
  const stack = Stack.of(scope);
  const total = countResources(stack, stack);
  if (total <= MAX_RESOURCES) return total > MAX_RESOURCES / 2 ? checkTemplateSize(stack) : [];
  const each =
    jobs.reduce((sum, job) => sum + countResources(job.node.scope as Construct, stack), 0) / jobs.length;
  const fit = Math.max(0, jobs.length - Math.ceil((total - MAX_RESOURCES) / each));
  return [
    `${jobs.length} jobs bring this stack to ${total} resources, and CloudFormation allows ${MAX_RESOURCES}. ` +
      `At most ${fit} of them fit. Move the rest to another directory, with a ScheduledJobs in another stack that has table: jobs.table.`,
  ];
}

/** CDK only warns. It has no public way to read a template before it is written. */
function checkTemplateSize(stack: Stack): string[] {
  const inner = stack as unknown as { _toCloudFormation(): object; _suppressTemplateIndentation?: boolean };
  const isIndented = !inner._suppressTemplateIndentation;
  const bytes = Buffer.byteLength(JSON.stringify(inner._toCloudFormation(), undefined, Number(isIndented)));
  if (bytes <= MAX_TEMPLATE_BYTES) return [];
  const remedy = isIndented
    ? 'Give the stack suppressTemplateIndentation: true, which saves a third or more'
    : 'Move some jobs to another stack, with a ScheduledJobs that has table: jobs.table';
  return [
    `This stack's template has ${bytes} bytes, and CloudFormation allows ${MAX_TEMPLATE_BYTES}. ${remedy}.`,
  ];
}

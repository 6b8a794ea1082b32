import { createHash } from 'node:crypto';
import { Stack } from 'aws-cdk-lib';
import type { Construct } from 'constructs';

const MAX_NAME_LENGTH = 64;
/** An IAM pattern that matches the sweeper of any deployment. */
export const EVERY_SWEEPER = '*-????????_sweeper';

export function digest(...parts: (string | Uint8Array)[]): string {
  const hash = createHash('sha256');
  for (const part of parts) hash.update(part).update('\0');
  return hash.digest('hex');
}

/** A nested stack has no name until it is deployed. */
export function topStackOf(scope: Construct): Stack {
  const stack = Stack.of(scope);
  return stack.nestedStackParent ? topStackOf(stack.nestedStackParent) : stack;
}

/**
 * Physical names, known at synth. So a function may invoke itself with no circular reference,
 * and one wildcard covers a deployment's functions however many there are.
 */
export class Names {
  readonly prefix: string;

  constructor(scope: Construct) {
    const { stackName, node } = topStackOf(scope);
    this.prefix = `${stackName.slice(0, 22)}-${digest(stackName, scope.node.path.slice(node.path.length)).slice(0, 8)}`;
  }

  /** For a job's function and schedule. */
  job(name: string): string {
    const plain = `${this.prefix}-${name}`;
    if (plain.length <= MAX_NAME_LENGTH && !name.includes('.')) return plain;
    return `${plain.replaceAll('.', '_').slice(0, MAX_NAME_LENGTH - 9)}-${digest(name).slice(0, 8)}`;
  }

  /** The underscore keeps it clear of every job's name, and of their wildcard. */
  own(name: string): string {
    return `${this.prefix}_${name}`;
  }

  get sweeper(): string {
    return this.own('sweeper');
  }

  get timer(): string {
    return this.own('timer');
  }

  get everyJob(): string {
    return `${this.prefix}-*`;
  }
}

import { inspect } from 'node:util';
import { InputError, messageOf, StoreError } from '../basics/errors';

export interface Explanation {
  /** Whose fault it is: the user's, their permissions', AWS's, or onetick's own. */
  kind: 'input' | 'denied' | 'unreachable' | 'bug';
  message: string;
}

const NO_CREDENTIALS =
  /^(CredentialsProviderError|TokenProviderError|ExpiredToken|UnrecognizedClient|InvalidClientTokenId|InvalidSignature)/;

/** Faults of AWS get a remedy. An error of no known kind is a bug, and keeps its stack. */
export function explain(error: unknown): Explanation {
  for (let cause = error; cause instanceof Error; cause = cause.cause) {
    const detail = messageOf(cause);
    if (NO_CREDENTIALS.test(cause.name)) {
      return {
        kind: 'denied',
        message: `No valid AWS credentials (${detail}). Log in, or choose a profile with --profile or AWS_PROFILE.`,
      };
    }
    if (cause.name.startsWith('AccessDenied')) {
      return {
        kind: 'denied',
        message: `AWS denied access (${detail}). In the stack, call jobs.grantRead, grantOperate, grantCommand or grantLocks on this role.`,
      };
    }
    if (/^Region (is missing|not accepted: region="")/.test(detail)) {
      return { kind: 'input', message: 'No AWS region is set. Pass --region, or set AWS_REGION.' };
    }
    if (cause.name === 'ResourceNotFoundException') {
      return {
        kind: 'unreachable',
        message: `Not found in this account and region (${detail}). Check --table, --region and --profile.`,
      };
    }
    if ('$metadata' in cause) return { kind: 'unreachable', message: `The request to AWS failed: ${detail}` };
  }
  if (error instanceof InputError) return { kind: 'input', message: error.message };
  if (error instanceof StoreError) return { kind: 'unreachable', message: error.message };
  // Node's own message names the file or address that the system refused.
  if (error instanceof Error && 'syscall' in error) return { kind: 'unreachable', message: error.message };
  return { kind: 'bug', message: `This is a bug in onetick. Please report it.\n${inspect(error)}` };
}

import { messageOf } from '../job/input';
import { StoreError } from '../store/revised-item';

/** From sysexits.h where it has a code, as flock(1) does. */
export const EXIT = {
  ok: 0,
  /** The command worked, and what it found or waited for is bad. */
  unhealthy: 1,
  usage: 64,
  cannotStart: 69,
  lockLost: 70,
  unreachable: 74,
  denied: 77,
  maxRuntime: 124,
} as const;

export interface Explanation {
  message: string;
  code: number;
}

const NO_CREDENTIALS =
  /^(CredentialsProviderError|TokenProviderError|ExpiredToken|UnrecognizedClient|InvalidClientTokenId|InvalidSignature)/;

/** Faults of AWS get a remedy and a code of their own. Any other error is about what the user gave. */
export function explain(error: unknown): Explanation {
  for (let cause = error; cause instanceof Error; cause = cause.cause) {
    const detail = messageOf(cause);
    if (NO_CREDENTIALS.test(cause.name)) {
      return {
        code: EXIT.denied,
        message: `No valid AWS credentials (${detail}). Log in, or choose a profile with --profile or AWS_PROFILE.`,
      };
    }
    if (cause.name.startsWith('AccessDenied')) {
      return {
        code: EXIT.denied,
        message: `AWS denied access (${detail}). In the stack, call jobs.grantRead, grantOperate or grantLocks on this role.`,
      };
    }
    if (/^Region (is missing|not accepted: region="")/.test(detail)) {
      return { code: EXIT.usage, message: 'No AWS region is set. Pass --region, or set AWS_REGION.' };
    }
    if (cause.name === 'ResourceNotFoundException') {
      return {
        code: EXIT.unreachable,
        message: `Not found in this account and region (${detail}). Check --table, --region and --profile.`,
      };
    }
    if ('$metadata' in cause)
      return { code: EXIT.unreachable, message: `The request to AWS failed: ${detail}` };
  }
  return { code: error instanceof StoreError ? EXIT.unreachable : EXIT.usage, message: messageOf(error) };
}

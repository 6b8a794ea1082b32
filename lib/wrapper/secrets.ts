import { messageOf } from '../basics/errors';
import { failed } from '../core/retry';
import type { Result } from '../core/state';
import type { Assignment } from '../executors/executor';
import type { JobFunction } from './job-function';

/** The assignment with the job's secrets, or the failure to read one. */
export async function withSecrets(
  job: JobFunction,
  assignment: Assignment,
  maxAgeMs: number,
): Promise<Assignment | Result> {
  try {
    return { ...assignment, secrets: await job.readSecrets?.(maxAgeMs) };
  } catch (error) {
    return failed('failed', messageOf(error));
  }
}

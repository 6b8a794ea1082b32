import type { JobContext } from './context';

// A registered symbol, since a job's bundle and its process each have their own copy of this module.
export const ATTEMPT: unique symbol = Symbol.for('onetick.attempt');

/** What onetick's own helpers may know of the attempt, through the job's context. */
export interface Attempt {
  /** The job's first name, which its claims keep. */
  storedName: string;
  /** The stack, account and region. `undefined` in the test kit. */
  deployment?: string;
  /** The fence of its first invocation. */
  firstFence: number;
  /** It has input of its own, and so may do only part of its window's work. */
  isPartial: boolean;
  /** An operator has asked for time that is covered already. */
  isRerun: boolean;
  /** For an item of a fan-out: its key, in a form that is safe in any store. */
  item?: string;
  /** To read these does not count as the job's use of them. */
  untracked: Pick<JobContext, 'window' | 'idempotencyKey'>;
  /** For a rerun whose period the database has already. */
  noteAppliedNothing(why: string): void;
  /** The error for a partial run that would do work which the next regular run does again. */
  refuseInput(does: string, remedy?: string): Error;
}

/** `undefined` for a context that was made by hand. */
export function attemptOf(context: object): Attempt | undefined {
  return (context as { [ATTEMPT]?: Attempt })[ATTEMPT];
}

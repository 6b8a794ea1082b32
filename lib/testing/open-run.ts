import type { JobContext } from '../job/context';
import type { Harness } from './harness';
import type { HeldCall } from './job-calls';
import type { TestOutcome } from './test-outcome';

/** A run that keeps its lease until the test says how it ends. Each ending resolves to the tick's outcome. */
export interface OpenRun {
  readonly context: JobContext;
  /** Delivers another tick meanwhile: the next one, or an extra one if this run would time out before that. */
  overlap(): Promise<TestOutcome | undefined>;
  finish(): Promise<TestOutcome | undefined>;
  timeOut(): Promise<TestOutcome | undefined>;
  cancel(): Promise<TestOutcome | undefined>;
  /** Lets `run` do all its work, then kills the process before the outcome is recorded. */
  crash(): Promise<TestOutcome | undefined>;
}

export function endingsOf(
  harness: Harness,
  { process, context, returned, release }: HeldCall,
  tick: string,
  outcome: () => Promise<TestOutcome | undefined>,
): Omit<OpenRun, 'overlap'> {
  const ending = (end: () => unknown) => async (): Promise<TestOutcome | undefined> => {
    await end();
    return outcome();
  };
  const untilAborted = async (): Promise<void> => {
    while (process.isAlive && !context.signal.aborted)
      await harness.advanceTo(harness.time.nextTimerAt ?? process.deadline);
  };
  return {
    context,
    finish: ending(release),
    timeOut: ending(untilAborted),
    cancel: ending(() => harness.apply({ type: 'cancel', ticks: [tick] }).then(untilAborted)),
    crash: ending(() => returned().then(() => process.end(new Error('Crashed')))),
  };
}

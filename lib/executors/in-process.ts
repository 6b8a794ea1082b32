import type { Clock } from '../basics/clock';
import type { Result } from '../core/run-state';
import type { Job } from '../job/context';
import type { Executor, Work } from './executor';
import { CLOSE_MS, JobCall, worseOf } from './job-call';

/** Calls a job in this process, so that a test's fakes work. It can kill nothing. */
export function inProcessExecutor(load: () => Promise<Job>, clock: Clock): Executor {
  return {
    prepare() {},
    start(assignment, services, log): Work {
      const call = new JobCall(assignment, services, log, () => clock.monotonicMs());
      let result: Result | undefined;
      const finished = call.run(load).then((ending) => {
        result = ending;
        call.abort();
        return CLOSE_MS;
      });
      const isKept = (): boolean =>
        assignment.mode === 'keep' && result !== undefined && result.kind !== 'failed' && !call.wasStopped;
      const quiet = finished.then(async () => {
        if (isKept()) return;
        const failure = await call.close();
        if (failure) result = worseOf(result, failure);
      });
      return {
        finished,
        quiet,
        stop: (reason) => call.stop(reason),
        end: async () => ({ result, killed: [], survivors: [], isKept: isKept() }),
      };
    },
  };
}

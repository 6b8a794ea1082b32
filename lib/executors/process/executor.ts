import { SECOND } from '../../basics/time';
import { failed } from '../../core/retry';
import type { Assignment, Executor, JobLine, Services, Work, WorkEnd } from '../executor';
import { JobProcess } from './job-process';
import { ProcessWork } from './process-work';

/** Runs job code in a child process, which is kept for a worker's next item, and for the next run if nothing is left in it. */
export class ProcessExecutor implements Executor {
  private child?: JobProcess;

  /** The script calls `serveJob`. */
  constructor(
    private readonly script: string,
    private readonly flags: string[] = [],
  ) {}

  prepare(): JobProcess {
    const { child } = this;
    if (child && !child.tree.exit) return child;
    // It died between two runs, so it has not been cleared away.
    this.discard();
    this.child = new JobProcess(this.script, this.flags);
    return this.child;
  }

  start(assignment: Assignment, services: Services, log: (line: JobLine) => void): Work {
    const hasDied = assignment.mode === 'close' && (!this.child || this.child.tree.exit !== undefined);
    if (hasDied) return this.clearAway();
    const secrets = JSON.stringify(assignment.secrets ?? {});
    // A module may have read the old value as it loaded, as to make a pool.
    if ((this.child?.secrets ?? secrets) !== secrets) this.discard();
    const child = this.prepare();
    child.secrets = secrets;
    return new ProcessWork(child, assignment, services, log);
  }

  /** For a process that was kept, and has died since. Its instance is gone, but not what it started. */
  private clearAway(): Work {
    const { child } = this;
    this.child = undefined;
    const end = async (withinMs: number): Promise<WorkEnd> => {
      const survivors = (await child?.tree.kill(withinMs)) ?? [];
      child?.close();
      const result = failed('crashed', `The job's process ended before it could be closed.`);
      return { result, killed: [], survivors: survivors.map(({ name }) => name) };
    };
    return { finished: Promise.resolve(0), quiet: Promise.resolve(), stop() {}, end };
  }

  private discard(): void {
    const { child } = this;
    this.child = undefined;
    if (child && !child.isClosed) void child.tree.kill(SECOND).then(() => child.close());
  }
}

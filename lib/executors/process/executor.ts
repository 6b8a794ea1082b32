import { SECOND } from '../../basics/time';
import type { Assignment, Executor, JobLine, Services, Work } from '../executor';
import { JobProcess } from './job-process';
import { ProcessWork } from './process-work';

/** Runs job code in a child process, which is kept for the next run only if the last left nothing in it. */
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
    const secrets = JSON.stringify(assignment.secrets ?? {});
    // A module may have read the old value as it loaded, as to make a pool.
    if ((this.child?.secrets ?? secrets) !== secrets) this.discard();
    const child = this.prepare();
    child.secrets = secrets;
    return new ProcessWork(child, assignment, services, log);
  }

  private discard(): void {
    const { child } = this;
    this.child = undefined;
    if (child && !child.isClosed) void child.tree.kill(SECOND).then(() => child.close());
  }
}

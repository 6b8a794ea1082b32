import { inProcessExecutor } from '../../lib/executors/in-process';

/** A child process in virtual time. Killing it takes a while, and fails if the job has made it `unkillable`. */
export function simulatedExecutor(world, process, run) {
  return {
    prepare() {},
    start(assignment, services, log) {
      let die: (value?: unknown) => void;
      const dead = new Promise((resolve) => {
        die = resolve;
      });
      const child = {
        dead,
        die() {
          child.isDead = true;
          die();
        },
        isDead: false,
        unkillable: false,
        blocked: undefined,
      };
      // A real process blocks until the wrapper has stored this.
      const noteUsage = async (usage, isNew) => {
        child.blocked = Promise.all([child.blocked, services.noteUsage?.(usage, isNew)]).catch(child.die);
      };
      const job = {
        run: (context) => run(context, child),
        each: (item, context) => run(context, child, item),
      };
      const work = inProcessExecutor(async () => job, process.clock).start(
        assignment,
        { ...services, noteUsage },
        log,
      );
      return {
        ...work,
        finished: Promise.race([work.finished, dead.then(() => 0)]),
        quiet: Promise.race([work.quiet, dead]),
        async end(withinMs) {
          const remains = await work.end(withinMs);
          if (remains.isKept && !child.unkillable && !child.isDead) return remains;
          await process.clock.sleep(
            child.unkillable ? withinMs : Math.min(withinMs, world.dice.between(0, 40)),
          );
          if (child.unkillable) return { ...remains, survivors: ['a stuck process'] };
          child.die();
          return { ...remains, isKept: false };
        },
      };
    },
  };
}

import { MINUTE } from '../../lib/basics/time';
import { START, World } from '../simulation/world';

/** One job, named `job`, deployed into a calm world and seen by the sweeper. No tick has fired yet. */
export async function worldWith(options, code = async (_context, _process) => {}, now = START, seed = 1) {
  const world = new World(seed, now - MINUTE);
  const calls = [];
  const run = (context, process, child) => {
    calls.push({ ...context, at: world.time.now });
    return code(context, process, child);
  };
  const jobWith = (change = {}) => ({
    options: { name: 'job', schedule: '* * * * *', ...options, ...change },
    run,
  });
  await world.deploy([jobWith()]);
  world.sweep();
  const schedules = world.schedules;
  world.schedules = new Map();
  await world.advance(MINUTE);
  world.schedules = schedules;
  // The tick of that first minute was due, so only what follows it is judged.
  const entry = world.table.peek({ pk: 'catalog', sk: 'job#job' });
  await world.table.putMany([{ ...entry, checkedThrough: now }]);

  return {
    world,
    calls,
    jobWith,
    /** Oldest first. */
    outcomes: async () => (await world.history('job')).map(({ outcome, reason }) => reason ?? outcome),
    /** Scheduler delivers nothing for this long. */
    async lose(ms) {
      world.faults.lostTick = 1;
      await world.advance(ms);
      world.faults.lostTick = 0;
    },
    /** The next tick fires, and no more. */
    async once() {
      await world.advance(MINUTE);
      await world.deploy([jobWith({ schedule: '0 0 29 2 *' })]);
    },
  };
}

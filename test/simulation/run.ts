// Drives the production wrapper, sweeper and client on a virtual clock, with a checker for each promise.
// The faults: duplicate, late, reordered and lost deliveries; a crash before or after any request; lost replies; requests
// applied minutes late; throttling and outages; skewed clocks; sandboxes that thaw after their lease; jobs that cannot be
// killed; refused alerts; a lagging index; tasks that are slow to appear or to stop; operators and deploys.
// The ledger check's table of claims is a model. e2e/rows has the real one, on PostgreSQL.
// npm run simulate [-- [--ledger | --scheduled | --fleet] --ticks N | --seed N]
import { parseArgs } from 'node:util';
import { EXAMPLES } from './ledger/examples';
import { simulate, simulateFleet, simulateLedger, simulateScheduled } from './simulate';

const { values } = parseArgs({
  options: {
    ledger: { type: 'boolean' },
    scheduled: { type: 'boolean' },
    fleet: { type: 'boolean' },
    seed: { type: 'string' },
    from: { type: 'string', default: '1' },
    ticks: { type: 'string', default: '1000000' },
  },
});

const play = (seed) =>
  values.ledger
    ? simulateLedger(seed, EXAMPLES)
    : values.scheduled
      ? simulateScheduled(seed)
      : values.fleet
        ? simulateFleet(seed)
        : simulate(seed);

async function replay(seed) {
  const { trace, broken, report } = await play(seed);
  console.log(trace.options, trace.changes);
  for (const { time, job = 'sweeper', tick = '', key = '', message, level } of trace.world.lines)
    if (level !== 'debug') console.log(time, job, tick, key, message);
  console.log(broken.length > 0 ? report : `Seed ${seed} kept every promise.`);
  return broken.length === 0;
}

async function soak(first, wanted) {
  const outcomes = {};
  let [seed, ticks] = [first, 0];
  for (; ticks < wanted; seed++) {
    const { trace, broken, report } = await play(seed);
    if (broken.length > 0) {
      console.error(report);
      return false;
    }
    ticks += trace.world.fired.length;
    for (const { outcome, reason } of trace.world.lines.filter(({ event }) => event === 'outcome'))
      outcomes[reason ?? outcome] = (outcomes[reason ?? outcome] ?? 0) + 1;
  }
  console.log(`${ticks} ticks over seeds ${first} to ${seed - 1} kept every promise.`, outcomes);
  return true;
}

(values.seed ? replay(Number(values.seed)) : soak(Number(values.from), Number(values.ticks))).then((ok) => {
  process.exitCode = ok ? 0 : 1;
});

import { CHECKERS } from './checkers';
import { FLEET_CHECKERS, playFleet } from './fleet';
import { LEDGER_CHECKERS } from './ledger/checkers';
import { playLedger } from './ledger/scenario';
import { playScenario } from './scenario';
import { playScheduled, SCHEDULED_CHECKERS } from './scheduled';

/** The soak plays at least these seeds of each check, and a mutant must be caught within them. */
export const SOAKED_SEEDS = 100;

/** Plays one seed, and lists the promises that it broke. */
export async function simulate(seed: number, prepare = undefined) {
  return judge(await playScenario(seed, prepare), CHECKERS, `--seed ${seed}`);
}

/** The same, for the ledger check. */
export async function simulateLedger(seed: number, examples: string[]) {
  return judge(await playLedger(seed, examples), LEDGER_CHECKERS, `--ledger --seed ${seed}`);
}

/** The same, for scheduled items. */
export async function simulateScheduled(seed: number, prepare = undefined) {
  return judge(await playScheduled(seed, prepare), SCHEDULED_CHECKERS, `--scheduled --seed ${seed}`);
}

/** The same, for URLs, commands and stacks that share a table. */
export async function simulateFleet(seed: number) {
  return judge(await playFleet(seed), FLEET_CHECKERS, `--fleet --seed ${seed}`);
}

function judge(trace, checkers, flags) {
  const broken = Object.entries(checkers).flatMap(([promise, check]) => {
    try {
      check(trace);
      return [];
    } catch (error) {
      return [`${promise}: ${error.message.split('\n')[0]}`];
    }
  });
  return { trace, broken, report: `${broken.join('\n')}\nReplay it: npm run simulate -- ${flags}` };
}

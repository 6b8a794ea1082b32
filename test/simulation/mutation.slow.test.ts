import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from '../support/project';
import { bundleSimulator } from './bundle';
import { EXAMPLES } from './ledger/examples';

/** The seed that last caught each mutant is tried first, to save a search. SAVE_SEEDS=1 updates them. */
const SEEDS_FILE = join(__dirname, 'mutant-seeds.json');
const SEEDS = JSON.parse(readFileSync(SEEDS_FILE, 'utf8'));
const unmutated = await bundleSimulator();
const { SOAKED_SEEDS } = unmutated;

/** The simulator, built on production code from which one safeguard has been cut. */
async function mutant(file, pattern, replacement) {
  const path = join(ROOT, 'lib', file);
  const source = readFileSync(path, 'utf8');
  const contents = source.replace(pattern, replacement);
  expect(contents, `the safeguard is no longer in ${file}`).not.toBe(source);
  return bundleSimulator({ path, contents });
}

test.each([
  [
    'the write condition',
    'store/revised-row.ts',
    `base ? { equals: ['revision', base] } : { absent: true }`,
    `{ absent: true, equals: ['pk', item.pk] }`,
    '1 no overlap',
  ],
  ['the history look-up', 'store/job-store.ts', 'ticksToLookUp(stored, event)', '[]', '2 once per tick'],
  [
    'store time',
    'store/clock.ts',
    'const receivedMs =',
    'dateMs = wallMs(); const receivedMs =',
    '1 no overlap',
  ],
  [
    'the owner check on release',
    'core/decide.ts',
    'runHeldBy(state, grant);',
    'state.run;',
    '6 fences only rise',
  ],
  ['the wake-up by the sweeper', 'core/due.ts', ': inMs === 0', ': false', 'everything settles'],
  ['the claim on an item', 'core/items/batch.ts', '!claimed.has(position)', 'true', '12 each item once'],
  [
    'counting the attempts of a dead worker',
    'core/items/batch.ts',
    'if (lost)',
    'if (false)',
    '12 each item once',
  ],
  ['the spacing of items', 'core/items/lane.ts', 'RATE_MARGIN * perMs', 'perMs / 2', 'a rate bounds starts'],
  ['the timer', 'wrapper/job-scope.ts', /return host.invoke\(job.timerName.*/, 'return;', '16 on time'],
  ['planning ticks ahead', 'core/planned.ts', '3 * MINUTE', 'MINUTE / 2', '16 on time'],
  ['the lifetime of a token', 'core/launch.ts', 'isSafe && ', '', 'work that runs elsewhere'],
  [
    'killing what a run left',
    'wrapper/supervise.ts',
    /await work.end\(.*\);/,
    `{ result: { kind: 'succeeded' }, killed: [], survivors: [] };`,
    '10 a run ends whole',
  ],
  ['keeping the lease of a survivor', 'core/decide.ts', 'if (survived)', 'if (false)', '10 a run ends whole'],
  [
    'the check for a held lock',
    'core/lock.ts',
    '!holding || holding.owner === request.owner',
    'true',
    'a lock has one holder',
  ],
  ['the line for a lock', 'core/lock.ts', ' ?? line[0]', '', '11 no starvation'],
  ['storing an alert with its cause', 'core/decide.ts', '  announce(draft);', '', '13 trouble is told'],
  [
    'keeping a fault through a pause',
    'core/health.ts',
    '  const earlier = earlierOf(state, newFault);',
    'if (isStopped(subject)) return; const earlier = earlierOf(state, newFault);',
    '13 trouble is told',
  ],
  ['masking', 'basics/redact.ts', 'return HINT.test(masked)', 'return false', '17 no secret is repeated'],
  [
    'keeping an alert until it is delivered',
    'sweeper/alert-sender.ts',
    'all.every(',
    'all.some(',
    '13 trouble is told',
  ],
  [
    'keeping an outcome until it is published',
    'core/record.ts',
    '!ids.includes(id)',
    'false',
    'an outcome that a rule asks for',
  ],
  ['waiting for other jobs', 'core/after.ts', 'unmet.length === 0', 'true', 'a tick runs only after'],
  ['keeping the window from a partial run', 'core/tick.ts', 'input === undefined && ', '', '5 windows tile'],
  [
    `a lane's lease`,
    'core/items/lane.ts',
    'hasWorker(lane, now) && lane.lease?.owner',
    'false && lane.lease?.owner',
    '12 each item once',
  ],
  [
    'waiting for items to stop',
    'wrapper/items/coordinator.ts',
    /if \((this.unfinished.length > 0 \|\| .*)\) \{/,
    `if (($1) && this.run.phase.name !== 'stopping') {`,
    '12 each item once',
  ],
  [
    `a key's own window`,
    'core/items/attempt.ts',
    'const { from } = next ?? window',
    'const { from } = window',
    '12 each item once',
  ],
  [
    'waiting out a request in flight',
    'core/launch.ts',
    'now - givenUp.at >= IN_FLIGHT_MS',
    'true',
    'work that runs elsewhere',
  ],
  ['waiting for work to stop', 'core/run.ts', ' && !run.away', '', 'work that runs elsewhere'],
  ['settling', 'core/tick.ts', 'settleMs === 0', 'true', 'a run starts only once'],
  [
    'the fence in a wake-up',
    'core/decide.ts',
    'event.fence === state.fence',
    'true',
    'an event runs job code once at most',
  ],
  [
    'the search for missed ticks',
    'sweeper/sweeper.ts',
    'isDeployed && message.compareSchedules !== false',
    'false',
    '3 nothing silent',
  ],
  [
    'keeping what waits',
    'core/run.ts',
    'state.waiting.filter((waiting) => waiting !== tick)',
    '[]',
    '4 rescheduled means run',
  ],
  ['the window end', 'core/window.ts', 'Math.max(window.to, covered?.end ?? 0)', 'tick.at', '5 windows tile'],
  [
    'letting a lease lapse',
    'core/lease.ts',
    'lifetimeMs + LEASE_MARGIN_MS',
    '1000 * lifetimeMs',
    '7 no wedge',
  ],
  ['the margin on a lease', 'core/lease.ts', 'lifetimeMs + LEASE_MARGIN_MS', 'lifetimeMs', '8 store time'],
  [
    'failing closed',
    'store/revised-row.ts',
    /(?<=\}\s+\} catch \(error\) \{\s+)fault = error;/,
    'return { result, snapshot: { ...snapshot, state: write }, now: snapshot.clock() };',
    '9 fail closed',
  ],
  [
    'ending a window where the other job has got to',
    'core/window.ts',
    'tick.until ?? tick.at',
    'tick.at',
    '14 each row once',
  ],
  [
    'stopping a window before an open item',
    'core/dependency.ts',
    'end, openFrom, ',
    'end, ',
    '14 each row once',
  ],
  [
    `moving a fan-out's window past its open items`,
    'core/run.ts',
    ` || run.away?.kind === 'items'`,
    '',
    '14 each row once',
  ],
  [
    'leaving covered time out of a backfill',
    'client/backfill.ts',
    'covered || rerun ?',
    'true ?',
    '14 each row once',
  ],
  ['holding a renamed job', 'core/rename.ts', 'formerly !== undefined &&', 'false &&', '14 each row once'],
  [
    'counting open items against health',
    'core/health.ts',
    '...(open ?',
    '...(false ?',
    '14 a job that owes rows',
  ],
  [
    'repeating a window under its key',
    'core/window.ts',
    '!tried ||',
    'true ||',
    '15 a key stands for one window',
  ],
  [
    `repeating a key's window`,
    'core/items/attempt.ts',
    `usage === 'both'`,
    'false',
    '15 a key stands for one window',
  ],
  [
    'storing what a job reads before it goes on',
    'core/elapsed.ts',
    'state.uses?.run',
    'undefined',
    '15 a key stands for one window',
  ],
  [
    'stopping a window before a skipped key',
    'core/dependency.ts',
    ', skipped?.from]',
    ']',
    '14 each row once',
  ],
  [
    `a scheduled key's lease`,
    'core/items/decide-key.ts',
    'if (hasLapsed(held.lease, now))',
    'if (true)',
    'scheduled: ',
  ],
  [
    'reading the claims of a listing',
    'wrapper/items/due-feed.ts',
    '.filter(claims.has)',
    '.filter(() => false)',
    'scheduled: a key never overlaps',
  ],
  [
    'leaving a leased key to its item',
    'core/items/decide-key.ts',
    'else if (scheduled?.current?.lease)',
    'else if (false)',
    'scheduled: a key never overlaps',
  ],
  [
    'telling who won a race',
    'core/items/plan.ts',
    '(current.lease || current.result || current.isPromised)',
    'false',
    'scheduled: 18 nothing of an earlier call',
  ],
  [
    'ending the retries of a replaced item',
    'core/items/plan.ts',
    '=== id ? undefined : true',
    '=== id ? undefined : undefined',
    'scheduled: 18 nothing of an earlier call',
  ],
  [
    'closing the open item of an earlier call',
    'core/items/plan.ts',
    'if (closes) {',
    'if (false) {',
    'scheduled: 18 nothing of an earlier call',
  ],
  ['an idempotency key', 'core/items/plan.ts', 'if (earlier) {', 'if (false) {', 'scheduled: 18'],
  [
    'opening a scheduled item',
    'wrapper/items/keys.ts',
    'if (batch) await',
    'if (false) await',
    'scheduled: 18 the last call is done',
  ],
  [
    `a group's slots`,
    'core/items/group.ts',
    'slots.length < limit',
    'true',
    'scheduled: 19 groupConcurrency',
  ],
  [
    'telling a group of its keys',
    'store/key-store.ts',
    'if (change.write && isNews',
    'if (false && isNews',
    'scheduled: 18 the last call is done',
  ],
  [
    'the id of the last row',
    'core/items/plan.ts',
    'relayed?.id === id',
    'false',
    'scheduled: an item is never early',
  ],
  ['the age of a row', 'core/items/plan.ts', 'rivalAt > madeAt', 'false', 'scheduled: 18 nothing'],
  ['waiting for an endpoint', 'core/request.ts', '!mayBeRunning ||', 'true ||', 'fleet: no overlap'],
  [
    'waiting for an endpoint after a crash',
    'core/elapsed.ts',
    `runsOn === 'url'`,
    `runsOn === ''`,
    'fleet: no overlap',
  ],
  [
    'one holder of a command',
    'core/command.ts',
    '!away.holder && run.phase',
    'run.phase',
    'fleet: no overlap',
  ],
  [
    `a moved job's namespace`,
    'core/ownership.ts',
    'state.namespace ??= takeover.namespace',
    '',
    'fleet: a key stands',
  ],
  [
    `a moved job's due times`,
    'core/ownership.ts',
    'if (hasSameTicks(entry, from))',
    'if (false)',
    'fleet: nothing silent',
  ],
])('without %s, the simulator fails', async (name, file, pattern, replacement, promise) => {
  const mutated = await mutant(file, pattern, replacement);
  const play = (simulator, seed) =>
    /^1[45] /.test(promise)
      ? simulator.simulateLedger(seed, EXAMPLES)
      : promise.startsWith('scheduled')
        ? simulator.simulateScheduled(seed)
        : promise.startsWith('fleet')
          ? simulator.simulateFleet(seed)
          : simulator.simulate(seed);
  const catches = async (seed) => (await play(mutated, seed)).broken.some((text) => text.startsWith(promise));
  let seed = SEEDS[name] ?? 1;
  if (!(await catches(seed))) for (seed = 1; seed <= SOAKED_SEEDS && !(await catches(seed)); ) seed++;
  expect(seed, 'no seed of the soak catches it. Give a scenario a focus on it').toBeLessThanOrEqual(
    SOAKED_SEEDS,
  );
  // Or else the seed would count as a catch of any mutant.
  const { broken, report } = await play(unmutated, seed);
  expect(broken, report).toEqual([]);
  SEEDS[name] = seed;
  if (process.env.SAVE_SEEDS) writeFileSync(SEEDS_FILE, `${JSON.stringify(SEEDS, null, 2)}\n`);
});

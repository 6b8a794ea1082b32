// An application schedules, moves and unschedules items under faults, while the job may fan out over the same keys.
import assert from 'node:assert/strict';
import { MINUTE, SECOND } from '../../lib/basics/time';
import { untracked } from '../../lib/executors/usage';
import { collect } from '../support/wait';
import { FAULTS } from './scenario';
import { World } from './world';

const FAULTY_MS = 8 * MINUTE;
const KEYS = ['a', 'b', 'c', 'd', 'e', 'ü ✓'];

export async function playScheduled(seed) {
  const world = new World(seed);
  const { dice, time } = world;
  const [runs, calls] = [[], []];
  const options = {
    name: 'job',
    ...(dice.chance(0.4) && { schedule: '*/2 * * * *' }),
    timeout: dice.pick(['5s', '60s']),
    retries: dice.pick([0, 1, 2]),
    fanOut: { concurrency: dice.pick([1, 2, 5]), rate: dice.pick([undefined, undefined, '4/s']) },
  };
  const each = async (item, context, process, child) => {
    const { key, fence, attempt, idempotencyKey, scheduledAt } = untracked(context);
    const run = { item, key, fence, attempt, idempotencyKey, scheduledAt, from: time.now };
    runs.push(run);
    const end = () => (run.to ??= time.now);
    void Promise.race([process.ended, child.dead]).then(end);
    const manner = world.happens('badJob') && dice.pick(['throw', 'die', 'lose', 'hang']);
    await process.clock.sleep(manner === 'hang' ? 5 * MINUTE : dice.pick([1, 1, 50, 2000]));
    if (manner === 'die') child.die();
    if (manner === 'lose') process.end(new Error('Lost'));
    if (child.isDead || !process.isAlive) await new Promise(() => {});
    end();
    if (manner === 'throw') throw new Error('unlucky');
    run.hasSucceeded = true;
  };
  const run = (context) =>
    context.fanOut(
      KEYS.slice(0, 4).map((key) => ({ key })),
      { key: ({ key }) => key },
    );
  const deploy = (stepMs) => world.deploy([{ options, run, each }], stepMs);
  await deploy();
  await world.advance(MINUTE);
  for (const [fault, probability] of Object.entries({ ...FAULTS, staleIndex: 0.5 }))
    if (dice.chance(0.4)) world.faults[fault] = probability * (0.3 + dice.next());

  // Like an application, it makes one call at a time for a key, and repeats a call until it resolves.
  const application = async (key) => {
    for (const end = time.now + FAULTY_MS; time.now < end; ) {
      await time.sleep(dice.pick([100, 3000, 30_000, 90_000]) * dice.next());
      const at = dice.pick([undefined, new Date(time.now + dice.between(-5, 40) * SECOND)]);
      const call = { key, item: dice.chance(0.8) ? calls.length : undefined, at, tries: 0 };
      calls.push(call);
      while (!call.result) {
        const client = world.client();
        call.tries++;
        const asking =
          call.item === undefined
            ? client.unschedule('job', key)
            : client.schedule('job', { key, item: call.item, at });
        call.result = await Promise.race([asking.catch(() => {}), time.sleep(3 * MINUTE).then(() => {})]);
      }
      // A request that was stranded may still arrive.
      if (call.tries > 1) await time.sleep(2 * MINUTE);
      call.resolvedAt = time.now;
    }
  };
  for (const key of KEYS) void application(key);
  const sometime = (work) => time.after(dice.between(0, FAULTY_MS), work);
  if (dice.chance(0.3))
    sometime(() =>
      world
        .client()
        .pause('job', { for: '1m' })
        .catch(() => {}),
    );
  if (dice.chance(0.3))
    sometime(() =>
      world
        .client()
        .cancel('job', { waiting: dice.chance(0.5) })
        .catch(() => {}),
    );
  if (dice.chance(0.3))
    sometime(() => Object.assign(options, { name: 'new', formerly: 'job' }) && deploy(10 * SECOND));
  await world.advance(FAULTY_MS);
  world.faults = {};
  await world.advance(20 * MINUTE);

  const client = world.client();
  const reading = Promise.all([client.job('job'), collect(client.items('job'))]);
  await world.advance(SECOND);
  const [status, open] = await reading;
  world.fired.push(...calls);
  return { world, options, runs, calls, status, open };
}

const nextCall = (calls, call) => calls.slice(calls.indexOf(call) + 1).find(({ key }) => key === call.key);

export const SCHEDULED_CHECKERS = {
  'scheduled: a key never overlaps itself, and its fence rises'({ runs }) {
    for (const key of KEYS) {
      const own = runs.filter((run) => run.key === key);
      for (const [index, run] of own.slice(1).entries())
        assert(
          run.from >= own[index].to && run.fence > own[index].fence,
          `${key} at ${new Date(run.from).toISOString()}`,
        );
    }
  },

  'scheduled: concurrency is never exceeded'({ runs, options }) {
    for (const { from } of runs)
      assert(
        runs.filter((run) => run.from <= from && from < run.to).length <= options.fanOut.concurrency,
        `at ${from}`,
      );
  },

  'scheduled: an item runs once for each attempt, and never early'({ runs, calls, options, world }) {
    for (const { item, at = 0 } of calls.filter(({ item }) => item !== undefined)) {
      const attempts = runs.filter((run) => run.item === item).map(({ attempt }) => attempt);
      assert(
        new Set(attempts).size === attempts.length && attempts.every((n) => n <= options.retries + 1),
        `item ${item} had the attempts ${attempts}`,
      );
      // Two of DynamoDB's nodes may disagree on the time.
      assert(
        runs.every((run) => run.item !== item || run.from >= at - 3 * SECOND),
        `item ${item} ran early`,
      );
    }
    assert.deepEqual(world.failedAssertions, []);
  },

  'scheduled: an item that was replaced never starts'({ runs, calls }) {
    for (const call of calls.filter(({ item }) => item !== undefined)) {
      const next = nextCall(calls, call);
      if (next?.tries === 1 && next.result.earlier === 'replaced')
        assert(!runs.some(({ item }) => item === call.item), `item ${call.item} ran`);
    }
  },

  'scheduled: an item succeeds, or is open and told'({ world, runs, calls, status, open }) {
    for (const call of calls.filter(({ item }) => item !== undefined)) {
      const { item, key } = call;
      const next = nextCall(calls, call);
      const isUnscheduled = calls
        .slice(calls.indexOf(call))
        .some((each) => each.key === key && each.item === undefined);
      // One that a worker has claimed and given back can still be replaced by a later call.
      if (isUnscheduled || (next && !runs.some((run) => run.item === item))) continue;
      assert(
        runs.some((run) => run.item === item && run.hasSucceeded) || open.some((each) => each.item === item),
        `item ${item} was lost`,
      );
    }
    assert.equal(status.scheduled, undefined, 'items are still pending');
    assert.equal(status.openItems?.count ?? 0, open.length, 'status miscounts the open items');
    if (open.length > 0)
      assert(
        world.posted.topic.some(({ subject }) => subject.includes('unhealthy')),
        'nobody was told',
      );
  },
};

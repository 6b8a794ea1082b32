// Two stacks on one table, with a URL, a command on three hosts and a class. They share a lock, and one job moves.
import assert from 'node:assert/strict';
import { floorTo, MINUTE, SECOND } from '../../lib/basics/time';
import { openTicks } from '../../lib/core/state';
import { tickKey, tickTime } from '../../lib/core/tick';
import { focusOf } from './dice';
import { startHost } from './hosts';
import { FAULTS } from './scenario';
import { World } from './world';

const FAULTY_MINUTES = 14;

export async function playFleet(seed) {
  const world = new World(seed);
  const other = world.addStack('other');
  const { dice, time, faults } = world;
  const focus = focusOf(seed, ['a crash in the middle of a request', 'a move']);
  const losesCallers = focus === 'a crash in the middle of a request';
  const runs = [];
  const optionsOf = (name) => ({
    name,
    schedule: '* * * * *',
    overlap: dice.pick(['skip', 'skip', 'reschedule', 'latest', 'replace']),
    settle: dice.pick(['0s', '10s']),
    retries: dice.pick([0, 0, 1]),
    maxDelay: '4m',
    lock: dice.chance(0.6) ? 'shared' : undefined,
  });
  const idempotent = dice.chance(0.5) || undefined;
  const url = {
    options: { ...optionsOf('url'), timeout: '20s', maxDuration: '90s' },
    asked: { runsOn: 'url', idempotent },
  };
  const command = {
    options: { ...optionsOf('command'), maxDuration: '3m' },
    asked: { runsOn: 'command', idempotent },
  };
  const moving = {
    options: { ...optionsOf('moving'), timeout: '30s', after: dice.chance(0.3) ? ['command'] : [] },
    async run({ job, fence, window: { from, to }, idempotencyKey, signal, scheduledAt }, process, child) {
      await child.blocked;
      const window = { from: from?.toISOString() ?? null, to: to.toISOString() };
      const run = { job, fence, window, idempotencyKey, tick: scheduledAt.toISOString(), from: time.now };
      runs.push(run);
      const end = () => {
        run.to ??= time.now;
      };
      void Promise.race([process.ended, child.dead]).then(end);
      await process.clock.sleep(dice.between(0, 5 * SECOND), signal);
      end();
      if (world.happens('badJob')) throw new Error('It failed.');
      run.isDone = true;
    },
  };
  world.endpoint.behave = () => {
    if (world.happens('lostCaller')) return { ms: 85 * SECOND, crashesCaller: true };
    if (!world.happens('badJob')) return { ms: dice.between(0, 5 * SECOND) };
    const ms = dice.between(SECOND, 80 * SECOND);
    return dice.pick([
      { ms },
      { ms, breaksAfterMs: 500 },
      { ms, status: 504, answersAfterMs: SECOND },
      { ms: 100, status: 429, headers: { 'retry-after': '70' } },
      { ms: undefined },
    ]);
  };
  await world.deploy([url, moving]);
  await other.deploy([command]);
  await world.advance(MINUTE);

  let isCronOn = true;
  const cron = () => {
    if (!isCronOn || world.happens('lostTick')) return;
    for (const host of ['web-1', 'web-2', 'web-3'])
      time.after(dice.between(0, 3 * SECOND), () => {
        const ms = world.happens('badJob') ? dice.between(0, 4 * MINUTE) : 2 * SECOND;
        const process = startHost(other, 'command', runs, {
          host,
          ms,
          exitCode: Number(world.happens('badJob')),
        });
        if (world.happens('zombie')) time.after(dice.between(0, 20 * SECOND), () => process.end('killed'));
      });
  };
  world.everyMinute(0, cron);
  const watchedFrom = time.now;
  for (const [fault, probability] of Object.entries(FAULTS))
    if (dice.chance(0.5)) faults[fault] = probability * (0.3 + dice.next());
  if (losesCallers) faults.lostCaller = 0.4;
  const sometime = (work) => time.after(dice.between(0, 8 * MINUTE), work);
  const moves = focus === 'a move' || dice.chance(0.6);
  if (moves) {
    sometime(() => world.deploy([url], dice.between(SECOND, 30 * SECOND)));
    sometime(() => other.deploy([command, moving], dice.between(SECOND, 30 * SECOND)));
  }
  for (const [stack, name] of [
    [world, 'url'],
    [other, 'command'],
  ])
    if (dice.chance(0.3))
      sometime(() => {
        const { run } = world.state(name);
        stack.operate(name, { type: 'cancel', ticks: run ? [tickKey(run.tick)] : [] }).catch(() => {});
      });
  await world.advance(FAULTY_MINUTES * MINUTE);

  for (const fault of Object.keys(faults)) faults[fault] = 0;
  const watchedUntil = time.now;
  await world.advance(20 * MINUTE);
  isCronOn = false;
  const calmUntil = floorTo(time.now, MINUTE);
  for (const stack of [world, other]) stack.schedules.clear();
  await world.advance(3 * MINUTE);

  const options = new Map([url, command, moving].map((job) => [job.options.name, job.options]));
  const histories = new Map();
  for (const name of options.keys()) histories.set(name, await world.history(name));
  const work = [...runs, ...world.endpoint.calls].sort((a, b) => a.from - b.from || a.to - b.to);
  return {
    world,
    options,
    histories,
    work,
    idempotent,
    watchedFrom,
    watchedUntil,
    calmUntil,
    changes: { moves },
  };
}

function* pairsBy(list, keyOf) {
  const last = new Map();
  for (const entry of list) {
    if (last.has(keyOf(entry))) yield [last.get(keyOf(entry)), entry];
    last.set(keyOf(entry), entry);
  }
}

const spanOf = ({ window }) => [window.from && Date.parse(window.from), Date.parse(window.to)];

export const FLEET_CHECKERS = {
  'fleet: no overlap'({ work, options }) {
    for (const [a, b] of pairsBy(work, ({ job }) => options.get(job).lock ?? job))
      assert(
        a.to <= b.from,
        `${b.job} (fence ${b.fence}) started while ${a.job} (fence ${a.fence}) was at work`,
      );
    for (const [a, b] of pairsBy(work, ({ job }) => job))
      assert(a.fence < b.fence, `${a.job}: fence ${b.fence} follows ${a.fence}`);
  },

  'fleet: once per tick'({ work, options, idempotent }) {
    for (const { job, idempotencyKey } of idempotent ? [] : work.filter((each) => each.job !== 'moving')) {
      const attempts = work.filter((each) => each.idempotencyKey === idempotencyKey).length;
      assert(attempts <= 1 + options.get(job).retries, `${idempotencyKey} had ${attempts} attempts`);
    }
  },

  'fleet: nothing silent'({ histories, work, watchedFrom, watchedUntil, changes }) {
    for (const [job, history] of histories) {
      // Neither sweeper compares schedules during its deploy, and the new one starts where the old one stopped.
      for (let at = floorTo(watchedFrom, MINUTE) + MINUTE; at < watchedUntil; at += MINUTE)
        assert(
          history.some(({ tick }) => tickTime(tick) === at),
          `${job}: tick ${tickKey({ at })} has no outcome (moved: ${changes.moves})`,
        );
      for (const { tick, outcome, fence } of history.filter((each) => each.outcome === 'succeeded'))
        assert(
          work.some((each) => each.job === job && each.fence === fence && each.isDone),
          `${job}: ${tick} is ${outcome}, and its work was not done`,
        );
    }
  },

  'fleet: windows tile'({ histories }) {
    for (const [job, history] of histories) {
      const windows = history
        .flatMap(({ outcome, window, repeated }) => [repeated?.window, outcome === 'succeeded' && window])
        .filter(Boolean);
      let end = 0;
      for (const { from = 0, to } of windows.sort((a, b) => a.to - b.to || (a.from ?? 0) - (b.from ?? 0))) {
        assert.equal(from, end, `${job}: a window does not start where the last ended`);
        end = to;
      }
    }
  },

  'fleet: a key stands for one window'({ work, idempotent }) {
    const keyed = work.filter(({ job }) => idempotent || job === 'moving');
    for (const [a, b] of pairsBy(keyed, ({ job }) => job)) {
      const [[, end], [start, to]] = [spanOf(a), spanOf(b)];
      if (a.idempotencyKey === b.idempotencyKey)
        assert.deepEqual(a.window, b.window, `${a.idempotencyKey} changed its window`);
      else
        assert((start ?? 0) >= end || to === 0, `${b.idempotencyKey} has time that ${a.idempotencyKey} had`);
    }
  },

  'fleet: no wedge'({ world, histories, calmUntil }) {
    for (const [job, history] of histories) {
      assert.deepEqual(openTicks(world.state(job)), [], `${job} is still busy`);
      const last = history.find(({ tick }) => tickTime(tick) === calmUntil);
      assert.equal(last?.outcome, 'succeeded', `${job} did not run once the faults had stopped`);
    }
  },

  'fleet: trouble is told'({ world, histories }) {
    for (const job of ['url', 'command']) {
      const isBad = histories
        .get(job)
        .some(({ outcome }) => ['failed', 'timed-out', 'crashed'].includes(outcome));
      const isTold = world.posted.topic.some(({ text }) =>
        new RegExp(`${job} is unhealthy|Also.*\\b${job}\\b`).test(text),
      );
      assert(!isBad || isTold || world.state(job).health.alerts, `${job} failed, and nobody was told`);
    }
  },
};

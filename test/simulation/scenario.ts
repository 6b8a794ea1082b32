import { floorTo, isoTime, MINUTE, SECOND } from '../../lib/basics/time';
import { tickMessage } from '../../lib/core/messages';
import { OUTCOMES } from '../../lib/core/outcome';
import { openTicks } from '../../lib/core/state';
import { jobKey } from '../../lib/store/format';
import { jobStateOf } from '../../lib/store/job-store';
import { focusOf } from './dice';
import { hostCode, itemCode, jobCode } from './job-code';
import { World } from './world';

export const FAULTS = {
  duplicate: 0.3,
  late: 0.2,
  slowScheduler: 0.7,
  lostTick: 0.1,
  lostWake: 0.4,
  refusedWake: 0.2,
  crash: 0.02,
  lostReply: 0.1,
  strandedRequest: 0.02,
  throttle: 0.15,
  slowStore: 0.05,
  skew: 0.6,
  zombie: 0.15,
  badJob: 0.35,
  withLock: 0.3,
  refusedPost: 0.4,
  noCapacity: 0.15,
  strandedStart: 0.4,
  keyed: 1,
};
/** As by `onOutcome` and the `metric…` helpers. */
const ASKED = { publishes: OUTCOMES, metrics: ['Ticks', 'IntervalUsed', 'Backlog', 'Unhealthy'] };
/** The faults that are no excuse for work to be late. */
const HARMLESS = ['duplicate', 'slowScheduler', 'badJob', 'refusedPost', 'keyed'];
const FAULTY_MS = 12 * MINUTE;
const SCHEDULES = ['* * * * *', '* * * * *', '*/2 * * * *', 'rate(1 minute)', 'rate(2 minutes)'];

/** Runs one seed: random jobs under random faults, then calm. Returns all that the checkers need. */
export async function playScenario(seed, prepare = (_world) => {}) {
  const world = new World(seed);
  prepare(world);
  const { dice, time } = world;
  const focus = focusOf(seed, ['a start that arrives late', 'a failure in a pause', 'a clock that is off']);
  const executions = [];
  const items = [];
  /** When `ctx.withLock` or a host held the shared lock. */
  const holdings = [];
  /** When the ticks of a job stopped being what they were. */
  const changes = [];

  /** If not, a key that succeeds has no record. */
  const readsWindow = seed % 3 > 0;
  let jobs = ['a', 'b'].slice(0, dice.pick([1, 1, 2])).map((name) => ({
    options: randomOptions(dice, name),
    run: jobCode(world, executions, holdings),
    each: itemCode(world, items, { readsWindow, isQuick: seed % 4 < 2 }),
    asked: seed % 2 ? ASKED : {},
  }));
  addFeatures(
    dice,
    jobs.map(({ options }) => options),
  );
  const isLaunch = focus === 'a start that arrives late';
  if (isLaunch) jobs.at(-1).options.fanOut = undefined;
  if (isLaunch || (!jobs.at(-1).options.fanOut && dice.chance(0.25)))
    Object.assign(jobs.at(-1), { run: undefined, options: { ...jobs.at(-1).options, timeout: '1m' } });
  if (focus === 'a clock that is off') jobs[0].options.timeout = '100s';
  if (dice.chance(isLaunch ? 0.8 : 0.3)) world.ecs.tokenMs = 0;
  world.ecs.onStart = (task) => executions.push(executionOf(world, task));
  const everyJob = jobs;
  await world.deploy(jobs);
  await world.advance(MINUTE);
  const watchedFrom = time.now;

  // Each seed has only some of the faults, so that rare sequences are not drowned by common ones.
  const isPunctual = !world.released && seed % 5 === 0 && !focus;
  for (const [fault, probability] of Object.entries(FAULTS))
    if ((!isPunctual || HARMLESS.includes(fault)) && dice.chance(0.5))
      world.faults[fault] = probability * (0.3 + dice.next());
  const sometime = (work) => time.after(dice.between(0, FAULTY_MS - 4 * MINUTE), work);
  if (isLaunch) world.faults.strandedStart = 0.6;
  if (focus === 'a clock that is off') Object.assign(world.faults, { skew: 0.6, badJob: 0.6 });
  if (focus === 'a failure in a pause') void failInPause(world);
  const outages = isPunctual
    ? [dice.pick(['sweeperDown', 'sweeperDown', 'timerDown'])]
    : ['sweeperDown', 'storeDown', 'timerDown'].filter(() => dice.chance(0.25));
  for (const outage of outages) {
    sometime(async () => {
      world.faults[outage] = 1;
      await time.sleep(dice.between(10 * SECOND, 4 * MINUTE));
      world.faults[outage] = 0;
    });
  }
  for (let count = dice.pick([0, 0, 1, 3]); count > 0; count--)
    sometime(() => operate(world, dice.pick(jobs).options.name));
  for (let count = dice.pick([0, 0, 2, 5]); count > 0; count--) sometime(() => hostCode(world, holdings));
  if (dice.chance(0.3)) {
    sometime(() => {
      const [first, ...rest] = jobs;
      const change =
        dice.pick([
          { schedule: '1-59/2 * * * *' },
          { enabled: false },
          { overlap: 'latest' },
          rest.length > 0 && 'remove',
        ]) || {};
      jobs =
        change === 'remove'
          ? rest.map((job) => ({ ...job, options: { ...job.options, after: [] } }))
          : [{ ...first, options: { ...first.options, ...change } }, ...rest];
      changes.push({ job: first.options.name, at: time.now, change });
      void world.deploy(jobs, dice.between(SECOND, 50 * SECOND));
    });
  }
  await world.advance(FAULTY_MS);

  // A resume that fails shows as a wedge.
  const resumeAll = () =>
    Promise.allSettled(jobs.map(({ options }) => world.operate(options.name, { type: 'resume' })));
  // The schedules stop too, so that no later tick can do the sweeper's work for it.
  world.faults = {};
  await world.advance(MINUTE);
  for (const _ of ['after an operator', 'after a late failure']) {
    void resumeAll();
    await world.advance(3 * MINUTE);
  }
  const watchedUntil = time.now - 6 * MINUTE;
  world.disabledAt = time.now;
  await world.deploy(jobs.map((job) => ({ ...job, options: { ...job.options, enabled: false } })));
  const isBusy = ({ options: { name } }) => openTicks(jobStateOf(world.table.peek(jobKey(name)))).length > 0;
  await world.advance(6 * MINUTE);
  for (let minute = 0; minute < 45 && everyJob.some(isBusy); minute++) {
    // Work elsewhere may fail later still, and so pause its job again.
    if (jobs.some(({ options }) => world.state(options.name).pause)) void resumeAll();
    await world.advance(MINUTE);
  }
  const unsettled = everyJob.filter(isBusy).map(({ options }) => options.name);

  const probe = floorTo(time.now, MINUTE);
  void resumeAll();
  await world.advance(SECOND);
  for (const { options } of jobs)
    void world.send(options.name, tickMessage(options.name, isoTime(probe), 'rate'));
  await world.advance(4 * MINUTE);
  // News that repeats another job's may wait for half an hour.
  const hasAlerts = ({ options }) => world.state(options.name).health?.alerts;
  for (let minute = 0; minute < 31 && everyJob.some(hasAlerts); minute++) await world.advance(MINUTE);

  const histories = new Map();
  for (const { options } of everyJob) histories.set(options.name, await world.history(options.name));
  const options = new Map(everyJob.map((job) => [job.options.name, job.options]));
  return {
    world,
    executions,
    items,
    readsWindow,
    holdings,
    changes,
    histories,
    options,
    live: jobs.map((job) => job.options.name),
    unsettled,
    /** How late work may be, if nothing in this seed excuses it. */
    allowedDelayMs:
      isPunctual && changes.length === 0 ? (outages[0] === 'timerDown' ? 62 : 2) * SECOND : undefined,
    probe,
    watchedFrom,
    watchedUntil,
  };
}

/** At the start, since only a job that is healthy shows whether the failure counts. */
async function failInPause(world) {
  const { time, faults } = world;
  const ask = (event) => world.operate('a', event).catch(() => {});
  const { badJob } = faults;
  await ask({ type: 'pause', forMs: 3 * MINUTE });
  faults.badJob = 1;
  const ticks = [1, 2, 3].map(() => ({ at: time.now - 2 * SECOND, trigger: 'manual', id: time.token() }));
  await ask({ type: 'request', ticks });
  await time.sleep(3 * MINUTE);
  faults.badJob = badJob;
}

function randomOptions(dice, name) {
  const overlap = dice.pick(['skip', 'reschedule', 'reschedule', 'latest', 'replace']);
  const schedule = dice.pick(SCHEDULES);
  return {
    name,
    schedule,
    overlap,
    timeout: dice.pick(['5s', '30s', '100s']),
    settle: dice.pick(['0s', '10s', '10s', '70s']),
    retries: dice.pick([0, 0, 1, 2]),
    maxWaiting: dice.pick([2, 100]),
    maxDelay: dice.pick(['4m', '24h', '24h']),
    maxDuration: dice.pick(['2m', '6h']),
    catchUp: !schedule.startsWith('rate') && ['reschedule', 'latest'].includes(overlap) && dice.chance(0.5),
    lock: dice.chance(0.4) ? 'shared' : undefined,
  };
}

function addFeatures(dice, [first, second]) {
  const roll = dice.next();
  if (roll < 0.15) first.schedule = ['*/2 * * * *', '*/3 * * * *'];
  else if (roll < 0.3) Object.assign(first, { schedule: 'rate(7 minutes)', startAt: '2026-12-31T23:57Z' });
  else if (roll < 0.4) (second ?? first).schedule = dice.pick(['*/20 * * * * *', '@every 25s']);
  first.pauseOnFailure = dice.chance(0.1);
  if (dice.chance(0.25))
    first.fanOut = {
      concurrency: dice.pick([1, 2, 3]),
      rate: dice.pick([undefined, undefined, '4/s', '5/20s']),
    };
  const isKnown = first.startAt || !String(first.schedule).startsWith('rate');
  if (second && isKnown && dice.chance(0.6)) Object.assign(second, { after: [first.name], maxDelay: '4m' });
}

/** A task's record, in the form that job code keeps. */
function executionOf(world, task) {
  const { from, to } = task.window;
  return {
    ...task,
    task,
    window: { from: from ? new Date(from) : undefined, to: new Date(to) },
    stored: world.state(task.job),
    upstream: world.state('a'),
    get to() {
      return task.to;
    },
    get returned() {
      return task.result?.kind === 'succeeded' ? 'done' : undefined;
    },
  };
}

function operate(world, name) {
  const { dice, time } = world;
  if (!world.functions.has(name)) return;
  const { run, waiting } = world.state(name);
  const minute = floorTo(time.now, MINUTE);
  const keyOf = ({ at, id }) => new Date(at).toISOString() + (id ? `#${id}` : '');
  if (world.functions.get(name).settings.fanOut && dice.chance(0.4)) {
    const client = world.client();
    (dice.chance(0.7) ? client.run(name, { failed: true }) : client.dismiss(name, { all: true })).catch(
      () => {},
    );
    return;
  }
  const event = dice.pick([
    { type: 'pause', forMs: dice.pick([undefined, 2 * MINUTE]) },
    {
      type: 'request',
      ticks: [
        {
          at: time.now - 2 * SECOND,
          trigger: 'manual',
          id: time.token(),
          input: dice.pick([undefined, '42']),
        },
      ],
    },
    {
      type: 'request',
      ticks: [{ at: minute - MINUTE, from: minute - 2 * MINUTE, trigger: 'backfill', id: time.token() }],
    },
    { type: 'cancel', ticks: run ? [keyOf(run.tick)] : [] },
    { type: 'cancel', ticks: waiting.map(keyOf) },
  ]);
  world.operate(name, event).catch(() => {});
}

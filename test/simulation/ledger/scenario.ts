import { MINUTE, SECOND } from '../../../lib/basics/time';
import { focusOf } from '../dice';
import { FAULTS } from '../scenario';
import { World } from '../world';
import { Ledger, makeRows, TENANTS } from './outside';

const FAULTY_MS = 14 * MINUTE;
const OUTSIDE_FAULTS = {
  badJob: 0.04,
  slowCall: 0.15,
  refusedCall: 0.15,
  lostAnswer: 0.25,
  poison: 1,
  skip: 0.3,
};
const SCHEDULES = ['* * * * *', '*/2 * * * *', '1-59/2 * * * *', '*/3 * * * *', '2-59/4 * * * *'];

const MEETINGS = {
  'a backfill of covered time': { first: ['usage'], faults: { lostTick: 0.4 }, backfills: 3 },
  'a sandbox that is lost after a charge': { first: ['usage'], faults: { badJob: 0.25 } },
  'a skipped key before a dependent job': { first: ['invoices'], faults: { skip: 0.5 } },
};

/** Runs one seed: a chain of the docs' jobs under faults, deploys and operators. Then calm, and what the alerts ask for. */
export async function playLedger(seed, examples) {
  const world = new World(seed);
  const { dice, time } = world;
  const rows = makeRows(world, FAULTY_MS + 2 * MINUTE);
  const focus = focusOf(seed, Object.keys(MEETINGS));
  const { first = [], faults, backfills = 0 } = MEETINGS[focus] ?? {};
  const others = dice.shuffled(
    ['usage', 'dump', 'etl', 'invoices', 'receipts'].filter((name) => !first.includes(name)),
  );
  const jobs = [];
  for (const name of [...first, ...others].slice(0, dice.between(focus ? 2 : 1, 3))) {
    const ledger = new Ledger(world, rows, jobs.at(-1)?.ledger);
    const job = ledger.load(examples, name);
    jobs.push({ ...job, ledger, options: { ...job.options, ...randomOptions(dice, job.options) } });
  }
  const chain = jobs.length;
  if (seed % 2 === 0) {
    const ledger = new Ledger(world, rows);
    const job = ledger.load(examples, 'metering');
    const { timeout, retries, fanOut } = randomOptions(dice, job.options);
    jobs.push({
      ...job,
      ledger,
      asked: { hasNoRun: true },
      options: { ...job.options, timeout, retries, fanOut },
    });
  }
  const deploy = (stepMs) =>
    world.deploy(
      jobs.map((job, index) => ({
        ...job,
        options: { ...job.options, after: index > 0 && index < chain ? [jobs[index - 1].options.name] : [] },
      })),
      stepMs,
    );
  await deploy();
  await world.advance(MINUTE);
  const scheduled =
    seed % 2 === 0
      ? jobs.map(({ options }) => options.name).filter((name) => /metering|invoices/.test(name))
      : [];
  for (const id of scheduled.length > 0 ? TENANTS : []) schedule(world, 'metering', id);
  await world.advance(SECOND);

  for (const [fault, probability] of Object.entries({ ...FAULTS, ...OUTSIDE_FAULTS, staleIndex: 0.5 }))
    if (dice.chance(0.4)) world.faults[fault] = probability * (0.3 + dice.next());
  Object.assign(world.faults, faults);
  const sometime = (work) => time.after(dice.between(0, FAULTY_MS - 4 * MINUTE), work);
  const acts = [];
  for (let count = dice.pick([0, 2, 6]); count > 0; count--)
    sometime(() => acts.push(operate(world, dice.pick(jobs))));
  for (let count = backfills; count > 0; count--)
    sometime(() => acts.push(operate(world, dice.pick(jobs.slice(0, chain)), 'backfill')));
  for (const name of scheduled)
    for (let count = dice.pick([1, 4, 10]); count > 0; count--)
      sometime(() => acts.push(schedule(world, name, dice.pick(TENANTS))));
  if (dice.chance(0.5))
    sometime(() => {
      const { options } = dice.pick(jobs);
      const change = dice.pick([
        options.schedule ? { schedule: dice.pick(SCHEDULES) } : {},
        { name: `new-${options.name}`, formerly: options.name },
        { name: `new-${options.name}` },
      ]);
      acts.push(`deploy ${JSON.stringify(change)}`);
      Object.assign(options, change);
      void deploy(dice.between(SECOND, 40 * SECOND));
    });
  await world.advance(FAULTY_MS);

  world.faults = {};
  const calmAt = time.now;
  await world.advance(22 * MINUTE);
  const status = world.client().status();
  await world.advance(SECOND);
  const shown = (await status).jobs;
  const owed = jobs.map(({ options, ledger }) => ({
    job: options.name,
    health: shown.find(({ job }) => job === options.name).health,
    rows: ledger.source(calmAt).filter((row) => ledger.owes(row)),
  }));

  const isOwing = ({ ledger }) => rows.some((row) => ledger.owes(row));
  for (let round = 0; round < 5 && jobs.some(isOwing); round++) {
    await followAlerts(world, jobs);
    await deploy();
    await world.advance(12 * MINUTE);
  }
  return { world, jobs, rows, owed, options: jobs.map(({ options }) => options), changes: acts };
}

/** Does what the alerts have said, under either of a job's names. A command that has nothing to do is refused. */
async function followAlerts(world, jobs) {
  const paragraphs = world.posted.topic.flatMap(({ text }) => text.split('\n\n'));
  for (const { options } of jobs) {
    const about = (name) => paragraphs.filter((text) => text.startsWith(`${name} `)).join();
    const formerly = /formerly: '(.*?)'/.exec(about(options.name))?.[1];
    for (const name of [options.name, options.formerly])
      if (about(name).includes(`onetick run ${name} --failed`))
        world
          .client()
          .run(name, { failed: true })
          .catch(() => {});
    options.formerly ??= formerly;
  }
  await world.advance(SECOND);
}

function randomOptions(dice, { fanOut }) {
  return {
    schedule: dice.pick(SCHEDULES),
    overlap: dice.pick(['skip', 'skip', 'reschedule', 'latest', 'replace']),
    timeout: dice.pick(['10s', '60s']),
    retries: dice.pick([0, 0, 1]),
    maxDuration: dice.pick(['90s', '6h']),
    maxDelay: dice.pick(['4m', '24h']),
    lock: dice.chance(0.15) ? 'shared' : undefined,
    fanOut: fanOut && { concurrency: dice.pick([1, 2]) },
  };
}

/** The application changes a tenant's schedule. For a job that lists its tenants too, it may ask for one now. */
function schedule(world, job, id) {
  const { dice, time } = world;
  const repeats = {
    schedule: dice.pick([...SCHEDULES, '@every 40s']),
    timezone: dice.pick(['UTC', 'Asia/Kathmandu']),
  };
  const when = job === 'invoices' && dice.chance(0.6) ? { at: new Date(time.now) } : repeats;
  world
    .client()
    .schedule(job, { key: id, item: { id }, ...when })
    .catch(() => {});
  return `${new Date(time.now).toISOString()} schedule ${job} ${id} ${JSON.stringify(when)}`;
}

/** Anything short of `--rerun` and `--covered`. */
function operate(world, { options: { name: job }, ledger }, only = undefined) {
  const { dice, time } = world;
  const client = world.client();
  const from = new Date(time.now - dice.between(1, 8) * MINUTE);
  const acts = [
    ['run', {}],
    ['run', { input: 1 }],
    ['run', { failed: true }],
    ['run', { keys: ['cedar'] }],
    ['backfill', { from, to: new Date(+from + dice.between(0, 8) * MINUTE) }],
    ['backfill', { from, to: new Date(time.now) }],
    ['cancel', {}],
    ['cancel', { waiting: true }],
    ['pause', { for: '3m' }],
    ['dismiss', dice.pick([{ all: true }, { keys: ['cedar'] }, { skipped: true }])],
  ];
  const [call, options] = dice.pick(acts.filter(([name]) => name === (only ?? name)));
  const asking = client[call](job, options);
  asking.catch(() => {});
  if (call === 'dismiss') {
    const before = ledger.dismissedThrough;
    const giveUp = (dismissedThrough) => Object.assign(ledger, { dismissedThrough });
    // It may wait for a run, in which an open item can come to stand for more time.
    giveUp(Number.POSITIVE_INFINITY);
    asking.then(
      () => giveUp(time.now),
      (error) => error.name === 'InputError' && giveUp(before),
    );
  }
  return `${new Date(time.now).toISOString()} ${call} ${job} ${JSON.stringify(options)}`;
}

// The model check. An application, operators and deploys act on a job under faults, while it may fan out over the same keys.
import assert from 'node:assert/strict';
import { MINUTE, SECOND } from '../../lib/basics/time';
import { untracked } from '../../lib/executors/usage';
import { RetryAfterError } from '../../lib/job/errors';
import { collect } from '../support/wait';
import { focusOf } from './dice';
import { Model } from './model';
import { SimulatedOutbox } from './outbox';
import { FAULTS } from './scenario';
import { World } from './world';

const FAULTY_MS = 8 * MINUTE;
const KEYS = ['a', 'b', 'c', 'd', 'e', 'ü ✓'];
const GROUPS = [undefined, 'acme', 'acme', 'Zoë & co'];

/** `prepare` may set the world up further, as for an upgrade. */
export async function playScheduled(seed, prepare = (_world) => {}) {
  const world = new World(seed);
  const { dice, time } = world;
  const [model, runs, acts] = [new Model(), [], []];
  const options = {
    name: 'job',
    ...(dice.chance(0.5) && { schedule: dice.pick(['* * * * *', '*/2 * * * *']) }),
    timeout: dice.pick(['5s', '60s']),
    retries: dice.pick([0, 1, 2]),
    fanOut: { concurrency: dice.pick([1, 2, 5]), rate: dice.pick([undefined, undefined, '4/s']) },
  };
  const run = (context) => context.fanOut(KEYS.slice(0, 4), { key: (key) => key });
  const deploy = (stepMs) => world.deploy([{ options, run, each: itemCode(world, runs) }], stepMs);
  prepare(world);
  // The last release has no groups.
  const focus = world.released
    ? undefined
    : focusOf(seed, ['a crowd in one group', 'a call just after a claim']);
  const isCrowded = focus === 'a crowd in one group';
  const groups = world.released || (seed % 3 === 0 && !isCrowded) ? [undefined] : GROUPS;
  if (groups.length > 1) options.fanOut.groupConcurrency = dice.pick([undefined, 1, 2]);
  if (isCrowded) options.fanOut = { concurrency: 5, groupConcurrency: dice.pick([1, 2]) };
  await deploy();
  await world.advance(MINUTE);
  for (const [fault, probability] of Object.entries({ ...FAULTS, staleIndex: 0.5 }))
    if (dice.chance(fault === 'badJob' ? 0.8 : 0.3)) world.faults[fault] = probability * (0.3 + dice.next());

  const outbox = !world.released && seed % 2 === 0 ? new SimulatedOutbox(world) : undefined;
  void outbox?.relayForEver();
  const claims = focus === 'a call just after a claim' ? stallClaims(world) : undefined;
  for (const key of KEYS) void application(world, model, key, groups, outbox, claims);
  // Only a crowd brings several lanes to one group.
  if (isCrowded) {
    const at = new Date(time.now + dice.between(MINUTE, FAULTY_MS));
    for (let count = 0; count < 30; count++) {
      const given = { key: `crowd ${count}`, item: `pro ${at.toISOString()}`, group: 'acme', at };
      const call = { ...given, madeAt: time.now, tries: 0 };
      model.take(call);
      void persist(world, call, (client) => client.schedule('job', given));
    }
  }
  const sometime = (work) => time.after(dice.between(0, FAULTY_MS), work);
  for (let count = dice.pick([0, 3, 10]); count > 0; count--) sometime(() => acts.push(operate(world)));
  if (dice.chance(0.3))
    sometime(() => Object.assign(options, { name: 'new', formerly: 'job' }) && deploy(10 * SECOND));
  await world.advance(FAULTY_MS);
  const lags = world.faults.staleIndex !== undefined;
  world.faults = {};
  await world.advance(12 * MINUTE);
  const calmAt = time.now;
  await world.advance(8 * MINUTE);

  const look = async () => {
    const client = world.client();
    const reading = Promise.all([
      client.job('job'),
      collect(client.items('job')),
      collect(client.schedules('job')),
    ]);
    await world.advance(SECOND);
    const [status, open, pending] = await reading;
    return { status, open, pending };
  };
  const before = await look();
  // As the alert says. A key may have an open item of each feed, and a redo takes one.
  for (const _ of before.open.length > 0 ? [1, 2] : []) {
    acts.push(operate(world, ['run', { failed: true }]));
    await world.advance(2 * MINUTE);
  }
  world.fired.push(...[...model.calls.values()].flat());
  return { world, options, model, runs, changes: acts, calmAt, lags, before, after: await look() };
}

function itemCode(world, runs) {
  const { dice, time } = world;
  return async (item, context, process, child) => {
    const { key, group, fence, attempt, idempotencyKey, scheduledAt } = untracked(context);
    const run = {
      item,
      key,
      group,
      fence,
      attempt,
      idempotencyKey,
      scheduledAt,
      from: time.now,
      isListed: item === key,
    };
    runs.push(run);
    const end = () => (run.to ??= time.now);
    void Promise.race([process.ended, child.dead]).then(end);
    const manner = world.happens('badJob') && dice.pick(['throw', 'throw', 'hold', 'die', 'lose', 'hang']);
    await process.clock.sleep(manner === 'hang' ? 5 * MINUTE : dice.pick([1, 1, 50, 2000]));
    if (manner === 'die') child.die();
    if (manner === 'lose') process.end(new Error('Lost'));
    if (child.isDead || !process.isAlive) await new Promise(() => {});
    end();
    if (manner === 'hold' && !world.released) throw new RetryAfterError('429', '20s');
    if (manner === 'throw') throw new Error('unlucky');
    run.hasSucceeded = true;
    void process.ended.then(
      (error) => (run.isRecorded = !error && context.signal.reason?.message === 'The call has ended.'),
    );
  };
}

/** A worker that has leased a key stalls before it starts the item, and the key's caller may act in that time. */
function stallClaims(world) {
  const waiting = new Map();
  world.onClaim = ({ scheduled }, process) => {
    const [key] = JSON.parse(scheduled.current.entry);
    if (!waiting.has(key)) return;
    process.frozenUntil = world.time.now + SECOND;
    waiting.get(key)();
    waiting.delete(key);
  };
  return { next: (key) => new Promise((resolve) => waiting.set(key, resolve)) };
}

/** It makes one call at a time for its key. There are few items and times, so that calls often come round again. */
async function application(world, model, key, groups, outbox, claims) {
  const { dice, time } = world;
  const times = [1, 2].map(() => new Date(time.now + dice.between(0, FAULTY_MS)));
  const made = [];
  let wasRow = outbox && false;
  // Only this caller uses its own group, so removing that group is a call for its key.
  const own = groups.length > 1 && dice.chance(0.4) ? `only ${key}` : undefined;
  for (const end = time.now + FAULTY_MS * dice.next() ** 0.3; time.now < end; ) {
    const gap = time.sleep(dice.pick([100, 3000, 30_000, 90_000]) * dice.next());
    await (claims && made.at(-1)?.schedule ? Promise.race([claims.next(key), time.sleep(90 * SECOND)]) : gap);
    const when = dice.pick([
      {},
      {},
      ...times.map((at) => ({ at })),
      { schedule: dice.pick(['@every 40s', '* * * * *']) },
    ]);
    const item = `${dice.pick(['pro', 'free'])} ${when.schedule ? 'repeating' : (when.at?.toISOString() ?? 'now')}`;
    const idempotencyKey = dice.chance(0.3) && !world.released ? `call-${made.length}` : undefined;
    const again = dice.chance(0.15) && made.findLast((each) => each.idempotencyKey);
    const given =
      again ||
      (dice.chance(0.8)
        ? { key, item, group: own ?? dice.pick(groups), ...when, ...(idempotencyKey && { idempotencyKey }) }
        : { key });
    const isRow = outbox && !given.idempotencyKey && dice.chance(0.5);
    // A row and a direct call are ordered by the store's clock, which may be seconds off under these faults.
    if (isRow !== wasRow) await time.sleep(8 * SECOND);
    wasRow = isRow;
    const isWhole = own && !given.item && !isRow;
    const call = { ...given, madeAt: time.now, tries: 0, isWhole, isRow };
    made.push(given);
    model.take(call);
    if (isRow) outbox.commit(call);
    else
      await persist(world, call, (client) =>
        given.item ? client.schedule('job', given) : client.unschedule('job', isWhole ? { group: own } : key),
      );
  }
}

/** Repeats a call until it has an answer. */
async function persist(world, call, ask) {
  const { time } = world;
  while (!call.result) {
    const client = world.client();
    call.tries++;
    const asking = ask(client);
    const gaveUp = time.sleep(3 * MINUTE).then(() => client.stop());
    call.result = await Promise.race([asking.catch(() => time.sleep(SECOND).then(() => {})), gaveUp]);
  }
  call.resolvedAt = time.now;
}

function operate(world, chosen = undefined) {
  const { dice, time } = world;
  const keys = [dice.pick(KEYS)];
  const [call, options] =
    chosen ??
    dice.pick([
      ['pause', { for: '1m' }],
      ['resume'],
      ['cancel', {}],
      ['cancel', { waiting: true }],
      ['run', { whilePaused: true }],
      ['run', { failed: true }],
      ['run', { failed: true }],
      ['run', { keys }],
      ['dismiss', { keys }],
      ['dismiss', { all: true }],
    ]);
  const client = world.client();
  client[call]('job', options).catch(() => {});
  return { at: time.now, call, ...options };
}

const runsOf = (runs, key) => runs.filter((run) => run.key === key && !run.isListed);
const describe = ({ key, item, from }) => `${key}: '${item}' at ${new Date(from).toISOString()}`;

export const SCHEDULED_CHECKERS = {
  'scheduled: a key never overlaps itself, and its fence rises'({ runs }) {
    for (const key of KEYS) {
      const own = runs.filter((run) => run.key === key);
      for (const [index, run] of own.slice(1).entries())
        assert(run.from >= own[index].to && run.fence > own[index].fence, describe(run));
    }
  },

  'scheduled: concurrency is never exceeded'({ runs, options }) {
    for (const { from } of runs)
      assert(
        runs.filter((run) => run.from <= from && from < run.to).length <= options.fanOut.concurrency,
        `at ${from}`,
      );
  },

  'scheduled: 19 groupConcurrency is never exceeded'({ runs, options }) {
    const { groupConcurrency = Infinity } = options.fanOut;
    for (const { from, group } of runs.filter((run) => run.group))
      assert(
        runs.filter((run) => run.group === group && run.from <= from && from < run.to).length <=
          groupConcurrency,
        `${group} at ${from}`,
      );
  },

  'scheduled: an item is never early, and does not run again once it has succeeded'({ runs, model }) {
    for (const [key, calls] of model.calls) {
      const own = runsOf(runs, key);
      for (const [index, run] of own.entries()) {
        // Two of DynamoDB's nodes may disagree on the time.
        assert(run.from >= run.scheduledAt - 3 * SECOND, `${describe(run)} is early`);
        const isSame = (each) => each.idempotencyKey === run.idempotencyKey;
        assert(
          !own.slice(0, index).some((each) => isSame(each) && each.isRecorded),
          `${describe(run)} again`,
        );
      }
      const isForNow = ({ item }) => item?.endsWith('now');
      const asked = calls
        .filter(isForNow)
        .reduce((sum, call) => sum + (call.idempotencyKey || call.isRow ? 1 : call.tries), 0);
      const ran = new Set(own.filter(isForNow).map(({ idempotencyKey }) => idempotencyKey));
      assert(ran.size <= asked, `${key} ran ${ran.size} times for ${asked} calls`);
    }
  },

  'scheduled: 18 nothing of an earlier call starts, or stays open'({ runs, model, before, lags }) {
    for (const [key, calls] of model.calls) {
      const own = runsOf(runs, key);
      for (const [index, run] of own.entries())
        assert(model.mayStart(run, own.slice(0, index)), describe(run));
      // A key that the index did not show is void, and is tidied only when its time or a redo comes.
      if (lags && calls.at(-1).isWhole) continue;
      for (const { item } of [...before.open, ...before.pending].filter((each) => each.key === key))
        assert(item === key || item === calls.at(-1).item, `${key} still has '${item}'`);
    }
  },

  'scheduled: 18 the last call is done, or is open and told'(trace) {
    const { world, model, runs, changes, calmAt, before, after } = trace;
    for (const [key, calls] of model.calls) {
      const last = calls.at(-1);
      // A timed call is the same call each time that it is made.
      const since = last.at ? 0 : last.madeAt;
      const isDismissed = changes.some(
        ({ call, at, keys = [key] }) => call === 'dismiss' && keys.includes(key) && at > since - 10 * MINUTE,
      );
      assert(
        model.isDone(key, runsOf(runs, key), calmAt) || (isDismissed && !last.schedule),
        `${key} never ran '${last.item}'`,
      );
      assert.equal(
        after.pending.some((each) => each.key === key),
        last.schedule !== undefined,
        `${key} is pending`,
      );
    }
    for (const { status, open, pending } of [before, after]) {
      assert.equal(status.openItems?.count ?? 0, open.length, 'status miscounts the open items');
      assert.equal(status.scheduled?.pending ?? 0, pending.length, 'status miscounts the pending keys');
    }
    assert.deepEqual([after.open, world.failedAssertions], [[], []], 'a redo left items open');
    if (before.open.length > 0)
      assert(
        world.posted.topic.some(({ subject }) => subject.includes('unhealthy')),
        'nobody was told',
      );
  },
};

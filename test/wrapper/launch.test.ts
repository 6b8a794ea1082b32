import { expect, test } from 'vitest';
import { HOUR, MINUTE, SECOND } from '../../lib/basics/time';
import { readStatus } from '../../lib/client/status';
import { tickKey } from '../../lib/core/tick';
import { resultOfExecution } from '../../lib/executors/launch/executions';
import { resultOfTask } from '../../lib/executors/launch/tasks';
import { World } from '../simulation/world';

async function worldOf(ms, options = {}, exitCode = 0) {
  const world = new World();
  world.ecs.behave = () => [ms, exitCode];
  await world.deploy([{ options: { name: 'job', schedule: '1 0 * * *', timeout: '1m', ...options } }]);
  const cancel = (force) =>
    void world.operate('job', { type: 'cancel', ticks: [tickKey(world.state('job').run.tick)], force });
  return {
    world,
    tasks: world.ecs.tasks,
    cancel,
    status: async () => (await readStatus(world.table)).jobs[0],
  };
}

test('a two-hour task keeps its job busy and its lock, with no Lambda waiting, and its end is seen within seconds', async () => {
  const { world, tasks, status } = await worldOf(2 * HOUR, {
    schedule: '*/30 * * * *',
    lock: 'db',
    input: { a: 1 },
  });
  await world.advance(2 * HOUR);
  expect([(await status()).run, world.lockWrites.at(-1).after.holding.party.job]).toMatchObject([
    { state: 'running elsewhere', note: tasks[0].arn },
    'job',
  ]);
  expect(world.invocations.filter(({ process }) => process.isAlive)).toEqual([]);
  await world.advance(40 * MINUTE);
  const [{ outcome, endedAt, work }] = await world.history('job');
  expect([
    outcome,
    work.arn,
    endedAt - tasks[0].to < 5 * SECOND,
    world.lockWrites.at(-1).after.holding,
  ]).toEqual(['succeeded', tasks[0].arn, true, undefined]);
  expect(tasks).toMatchObject([
    {
      tick: '2027-01-01T00:30:00Z',
      window: { from: null },
      attempt: 1,
      input: { a: 1 },
      idempotencyKey: 'sim/job/2027-01-01T00:30:00Z',
    },
  ]);
});

test('if the event is lost, the sweeper sees the end, and each retry has a token of its own', async () => {
  const { world, tasks } = await worldOf(MINUTE, { retries: 1 }, 3);
  world.ecs.end = (
    (end) =>
    (...args) => {
      world.faults.lostWake = 1;
      end(...args);
      world.faults = {};
    }
  )(world.ecs.end.bind(world.ecs));
  await world.advance(6 * MINUTE);
  expect([new Set(tasks.map(({ name }) => name)).size, await world.history('job')]).toMatchObject([
    2,
    [{ outcome: 'failed', attempts: 2 }],
  ]);
});

test.each([
  ['cancel', {}, 'cancelled'],
  ['replace', { schedule: '1,4 0 * * *', overlap: 'replace' }, 'cancelled'],
  ['maxDuration', { maxDuration: '2m' }, 'timed-out'],
])('%s asks it to stop, and waits', async (how, options, outcome) => {
  const { world, tasks, cancel } = await worldOf(HOUR, options);
  await world.advance(2 * MINUTE);
  if (how === 'cancel') cancel();
  await world.advance(4 * MINUTE);
  const [first] = await world.history('job');
  expect([first.outcome, first.endedAt >= tasks[0].to]).toEqual([outcome, true]);
});

test('no capacity fails the attempt, once no other request can take effect', async () => {
  const { world, status } = await worldOf(MINUTE);
  world.faults.noCapacity = 1;
  await world.advance(2 * MINUTE);
  expect((await status()).run.note).toContain('RESOURCE:MEMORY');
  await world.advance(6 * MINUTE);
  expect(await world.history('job')).toMatchObject([
    { outcome: 'failed', error: expect.stringContaining('RESOURCE:MEMORY') },
  ]);
});

test.each([
  ['is still running', 5 * HOUR, 'succeeded'],
  ['has been forgotten', MINUTE, 'crashed'],
])('after three hours with no reply, a task that %s is not started again', async (_, ms, outcome) => {
  const { world, tasks } = await worldOf(ms);
  world.faults.ecsMute = 1;
  await world.advance(3 * HOUR);
  world.faults = {};
  await world.advance(2.1 * HOUR);
  expect([tasks.length, await world.history('job')]).toMatchObject([1, [{ outcome }]]);
});

test('while its state cannot be learnt the job stays busy and says so, and force frees it only then', async () => {
  const { world, cancel, status } = await worldOf(10 * HOUR, { lock: 'db' });
  await world.advance(2 * MINUTE);
  world.faults.ecsDown = 1;
  await world.advance(2 * HOUR);
  cancel();
  await world.advance(5 * MINUTE);
  expect([await status(), world.posted.topic[0].text]).toMatchObject([
    { health: 'unhealthy', run: { note: expect.stringContaining('stays busy') } },
    expect.stringContaining('the state of its work is unknown: Throttled'),
  ]);
  cancel(true);
  await world.advance(MINUTE);
  expect([await world.history('job'), world.lockWrites.at(-1).after.holding]).toMatchObject([
    [{ outcome: 'cancelled', note: expect.stringContaining('by force') }],
    undefined,
  ]);
});

const EXITED = 'EssentialContainerExited';
test.each([
  ['exit 0, and its sidecar stopped', EXITED, { exitCode: 0 }, { exitCode: 143 }, 'succeeded'],
  [
    'exit 2',
    EXITED,
    { exitCode: 2 },
    { exitCode: 0 },
    /^failed Container main exited with code 2. EssentialContainerExited: why/,
  ],
  [
    'a sidecar that died first',
    EXITED,
    { exitCode: 0 },
    { exitCode: 1 },
    /^failed .*Container proxy exited with code 1/,
  ],
  [
    'too little memory',
    EXITED,
    { exitCode: 137, reason: 'OutOfMemoryError: killed' },
    {},
    /^crashed .*OutOfMemory/,
  ],
  [
    'a failed pull',
    'TaskFailedToStart',
    { reason: 'CannotPullContainerError' },
    {},
    /^failed Container main did not run \(CannotPull/,
  ],
  [
    'a Spot interruption that it took well',
    'SpotInterruption',
    { exitCode: 0 },
    {},
    /^crashed .*SpotInterruption/,
  ],
  ['a stop from the console', 'UserInitiated', { exitCode: 0 }, {}, /^crashed .*UserInitiated/],
])('a task with %s', (_, stopCode, main, proxy, expected) => {
  const task = {
    taskArn: 'arn',
    stopCode,
    stoppedReason: 'why',
    containers: [
      { name: 'proxy', ...proxy },
      { name: 'main', ...main },
      { name: 'logs', exitCode: 1 },
    ],
  };
  const { kind, failure, work } = resultOfTask(
    task,
    { container: 'main', essentialSidecars: ['proxy'] },
    false,
  );
  expect(failure ? `${failure.outcome} ${failure.error}` : kind).toMatch(expected);
  expect(work).toEqual({ arn: 'arn', exitCode: main.exitCode });
});

test.each([
  [
    { status: 'FAILED', error: 'ValueError', cause: '{"errorMessage":"bad","stackTrace":[]}' },
    1,
    { failure: { outcome: 'failed', error: 'ValueError: bad' } },
  ],
  [{ status: 'FAILED', error: 'Sandbox.Timedout' }, 15, { failure: { outcome: 'timed-out' } }],
  [{ status: 'FAILED', error: 'States.DataLimitExceeded' }, 1, { kind: 'succeeded' }],
  [{ status: 'FAILED', error: 'Lambda.SdkClientException' }, 15, 'running'],
  [{ status: 'ABORTED' }, 15, 'running'],
  [{ status: 'ABORTED' }, 16, { failure: { outcome: 'crashed' } }],
])(`a function's execution that is %j after %i minutes`, (execution, minutes, expected) => {
  const context = { wasStopped: false, now: minutes * MINUTE, functionTimeoutMs: 15 * MINUTE };
  expect([resultOfExecution({ ...execution, startDate: new Date(0) }, context)]).toMatchObject([expected]);
});

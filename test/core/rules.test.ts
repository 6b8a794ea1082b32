// One table for each rule that decide.test.ts, due.test.ts and health.test.ts do not have.

import { expect, test } from 'vitest';
import { HOUR, MINUTE } from '../../lib/basics/time';
import { takeVerdicts } from '../../lib/core/after';
import { alarmDataOf, judgeService } from '../../lib/core/alarm';
import { canRetire, needsWaking, reconcile } from '../../lib/core/catalog';
import { standingOf } from '../../lib/core/dependency';
import { applyElapsed } from '../../lib/core/elapsed';
import { expectationOf } from '../../lib/core/expectation';
import { claimItems, claimOf, newBatch } from '../../lib/core/items/batch';
import { laneCountOf } from '../../lib/core/items/lane';
import { nextLaunchStep, observeLaunch } from '../../lib/core/launch';
import { acquireLock, emptyLock, releaseLock } from '../../lib/core/lock';
import { operate } from '../../lib/core/operate';
import { nextInLine, skipIfStale } from '../../lib/core/queue';
import { markUnpublished } from '../../lib/core/record';
import { findRenames } from '../../lib/core/rename';
import { backoffMs, failed } from '../../lib/core/retry';
import { takeResult } from '../../lib/core/run';
import { noteNudge } from '../../lib/core/run-lock';
import { sweep } from '../../lib/core/sweep';
import { tickKey } from '../../lib/core/tick';
import { findUnfinished } from '../../lib/core/upgrade';
import { planRun } from '../../lib/core/window';
import { at, draftOf, EXECUTING, lease, manual, now, run, secondsOf, tick } from './draft';

const covered = (seconds) => ({ tick: tickKey(tick(seconds)), end: at(seconds) });
const ended = ({ state }) => state.outbox.map(({ outcome, reason }) => reason ?? outcome);
const entryOf = (options = {}, more = {}) => ({
  settings: draftOf({}, options).settings,
  changedAt: 0,
  checkedThrough: 0,
  ...more,
});
const stopping = (request) => ({ name: 'stopping', request: { note: 'stop', ...request } });
const NO = failed('failed', 'no');

test.each([
  ['a success', EXECUTING, { kind: 'succeeded' }, 'succeeded'],
  ['a failure', EXECUTING, NO, 'retry'],
  ['a final failure', EXECUTING, { ...NO, retryable: false }, 'failed'],
  ['a skip', EXECUTING, { kind: 'declined' }, 'declined'],
  ['a continuation', EXECUTING, { kind: 'continued', progress: '1' }, 'continue'],
  ['a held lock', EXECUTING, { kind: 'blocked' }, 'lock'],
  ['a failure once it is cancelled', stopping(), NO, 'failed'],
  ['a continuation once it is cancelled', stopping(), { kind: 'continued' }, 'cancelled'],
  // One watcher has released the lock of a task that failed, and another has found the lock gone.
  ['a failure once its attempt is to end', stopping({ failure: NO.failure }), NO, 'retry'],
])('takeResult: %s', (_, phase, result, expected) => {
  const draft = draftOf({ run: run(phase) }, { retries: 1 });
  takeResult(draft, draft.state.run, result);
  expect(draft.state.run?.phase.step ?? ended(draft)[0]).toBe(expected);
});

test.each([
  [1, 0, 10],
  [1, 1, 20],
  [3, 1, 80],
  [20, 1, 900],
])('backoffMs: attempt %i with jitter %i', (attempt, random, seconds) =>
  expect(backoffMs(attempt, random)).toBe(seconds * 1000),
);

test.each([
  ['a live lease', { run: run(EXECUTING) }, []],
  ['a lapsed one', { run: run({ ...EXECUTING, lease: lease(0) }) }, ['crashed']],
  ['a cancelled tick', { waiting: [tick(-20, { cancelled: {} })] }, ['cancelled']],
  ['a tick that settles beside a run', { run: run(EXECUTING), settling: [tick(-10), tick(-9)] }, ['overlap']],
  [
    'a continuation past maxDuration',
    { run: run({ name: 'waiting', step: 'continue' }, { attemptStartedAt: 0 }) },
    ['timed-out'],
  ],
])('applyElapsed: %s', (_, state, expected) => {
  const draft = draftOf(state);
  applyElapsed(draft);
  expect(ended(draft)).toEqual(expected);
});

test.each([
  ['a fresh tick', {}, tick(-20), []],
  ['one past maxDelay', {}, tick(-131), ['expired']],
  ['one that a run has covered', { covered: covered(-15) }, tick(-20), ['superseded']],
  ['an old backfill', {}, tick(-999, { trigger: 'backfill' }), []],
  [`the application's run in a pause`, { pause: { since: 0 } }, manual(-999, { byApp: true }), []],
])('skipIfStale: %s', (_, state, given, expected) => {
  const draft = draftOf(state, { maxDelay: '2m' });
  skipIfStale(draft, given);
  expect(ended(draft)).toEqual(expected);
});

test.each([
  ['the first that has settled', { waiting: [manual(-5), tick(-60, { trigger: 'backfill' })] }, -60],
  [`only an operator's in a pause`, { waiting: [tick(-60), manual(-30)], pause: { since: 0 } }, -30],
  ['none while the job is suspended', { waiting: [manual(-30)], hold: { since: 0 } }, undefined],
])('nextInLine: %s', (_, state, expected) =>
  expect(secondsOf(nextInLine(draftOf(state))?.at)).toBe(expected),
);

test.each([
  ['a first run', {}, tick(0), [undefined, 0]],
  ['a later one', { covered: covered(-60) }, tick(0), [-60, 0]],
  ['one whose other jobs are behind', { covered: covered(-60) }, tick(0, { until: at(-30) }), [-60, -30]],
  ['an older tick', { covered: covered(-60) }, tick(-120), [-60, -60]],
  [
    'after a window was tried under a key',
    { covered: covered(-60), tried: { tick: tick(-30), to: at(-30) } },
    tick(0),
    [-60, -30],
  ],
  [
    'a backfill of covered time',
    { covered: covered(-60) },
    tick(-120, { trigger: 'backfill', from: at(-180) }),
    [-180, -120],
  ],
])('planRun: %s', (_, state, given, expected) => {
  const { from, to } = planRun(draftOf(state).state, given).window;
  expect([from, to].map(secondsOf)).toEqual(expected);
});

const outcome = (kind, reason = undefined) => [{ tick: tickKey(tick(-60)), outcome: kind, reason }];
test.each([
  ['it has succeeded', { covered: covered(-60) }, [], 'done'],
  ['it is running', { run: run(EXECUTING) }, [], 'pending'],
  ['it has failed', {}, outcome('failed'), 'stuck'],
  ['it was busy', {}, outcome('skipped', 'overlap'), 'pending'],
  ['it has declined', {}, outcome('skipped', 'declined'), 'declined'],
  ['it is paused', { pause: { since: 0 } }, [], 'stuck'],
  ['it has open items', { covered: covered(-60), open: { from: at(-120), count: 1 } }, [], 'open'],
])('standingOf: %s', (_, state, outcomes, expected) => {
  const upstream = { entry: entryOf(), state: draftOf({ newest: at(-60), ...state }).state, outcomes };
  expect(standingOf(upstream, at(-30), now).is).toBe(expected);
});

test.each([
  ['done', { is: 'done', doneUntil: at(-90) }, [-90], []],
  ['pending', { is: 'pending' }, [undefined], []],
  ['declined, with no new time', { is: 'declined', doneUntil: at(-120) }, [], ['declined']],
  ['declined, with new time', { is: 'declined', doneUntil: at(-90) }, [-90], []],
])('takeVerdicts: %s', (_, dependency, until, outcomes) => {
  const draft = draftOf({ waiting: [tick(-60)], covered: covered(-120) }, { after: ['a'] });
  takeVerdicts(draft, {
    verdicts: [{ tick: tickKey(tick(-60)), dependencies: [{ job: 'a', ...dependency }] }],
  });
  expect([draft.state.waiting.map((each) => secondsOf(each.until)), ended(draft)]).toEqual([until, outcomes]);
});

const launch = (seconds, more = {}) => ({ kind: 'launch', since: at(seconds), ...more });
test.each([
  ['the first look', launch(0), { tokenMs: 0, isFirst: true }, 'send'],
  ['a later one, with no token', launch(0), { tokenMs: 0 }, 'give-up'],
  [
    'a token of five minutes, which a request in flight may outlast',
    launch(-60),
    { tokenMs: 5 * MINUTE },
    'give-up',
  ],
  ['a token of an hour', launch(-50 * 60), { tokenMs: HOUR }, 'send'],
  ['one that is nearly over', launch(-55 * 60), { tokenMs: HOUR }, 'give-up'],
  ['a run that is stopping', launch(0), { tokenMs: HOUR, isStopping: true }, 'give-up'],
  ['one that was given up', launch(0, { givenUp: { at: 0 } }), { tokenMs: HOUR }, 'wait'],
])('nextLaunchStep: %s', (_, away, facts, expected) =>
  expect(nextLaunchStep(away, { now: at(0), ...facts })).toBe(expected),
);

const missing = { arn: 'arn', state: 'missing' };
test.each([
  ['it runs', launch(-9), { arn: 'arn', state: 'running' }, { away: { seenAt: at(0) } }],
  ['it is not visible yet', launch(-9), missing, { away: { arn: 'arn' } }],
  ['it is still not visible', launch(-400), missing, { fault: 'AWS does not know of arn.' }],
  ['an operator frees it', launch(-400, { abandoned: true }), missing, { result: { kind: 'cancelled' } }],
  ['it is forgotten', launch(-4000), missing, { result: { failure: { outcome: 'crashed' } } }],
  ['it was refused', launch(-400, { givenUp: { at: at(-400), error: 'no' } }), undefined, { result: NO }],
])('observeLaunch: %s', (_, away, found, expected) =>
  expect(observeLaunch(away, found, { now: at(0), memoryMs: HOUR })).toMatchObject(expected),
);

test.each([
  [
    'waits for its lock',
    run({ name: 'waiting', at: at(50) }, { lock: { inLine: true } }),
    { phase: { at: at(0) } },
  ],
  ['waits to retry', run({ name: 'waiting', at: at(50) }, { lock: {} }), { phase: { at: at(50) } }],
  ['is asking for its lock', run(EXECUTING), { lock: { nudged: true } }],
])('noteNudge: a run that %s', (_, given, expected) => {
  const draft = draftOf({ run: given }, { lock: 'db' });
  noteNudge(draft);
  expect(draft.state.run).toMatchObject(expected);
});

test.each([
  ['free', {}, 'granted'],
  ['held', { holding: lease(9) }, 'held'],
  ['lapsed', { holding: lease(0) }, 'granted'],
  ['free, with another first in line', { line: [lease(9)] }, 'held'],
  ['free, with the caller first in line', { line: [{ ...lease(9), owner: 'me' }, lease(9)] }, 'granted'],
])('acquireLock: %s', (_, state, expected) =>
  expect(acquireLock({ ...emptyLock(), ...state }, now, { owner: 'me', lifetimeMs: 0 }).verdict.kind).toBe(
    expected,
  ),
);

test.each([
  [7, true],
  [6, false],
])('releaseLock: under fence %i', (fence, writes) => {
  const { state } = releaseLock({ ...emptyLock(), fence: 7, holding: lease(9) }, now, {
    owner: 'holder',
    fence,
  });
  expect(state !== undefined).toBe(writes);
});

test.each([
  ['pause, resume', [{ type: 'pause' }, { type: 'resume' }], false],
  [
    'pause, then all jobs paused and resumed',
    [{ type: 'pause' }, { type: 'pause', all: true }, { type: 'resume', all: true }],
    true,
  ],
  [
    'all jobs paused and resumed',
    [
      { type: 'pause', all: true },
      { type: 'resume', all: true },
    ],
    false,
  ],
])('operate: %s', (_, events, isPaused) => {
  const draft = draftOf();
  for (const event of events) operate(draft, event);
  expect(draft.state.pause !== undefined).toBe(isPaused);
});

test.each([
  ['an absent tick', {}, { absent: [tick(-600)] }, ['missed'], 0],
  ['one to catch up', {}, { absent: [tick(-600, { trigger: 'catch-up' })] }, [], 1],
  ['one that is planned', { planned: { at: at(-700), through: at(0) } }, { absent: [tick(-600)] }, [], 0],
  ['a new version', {}, { deployed: 'v2' }, [], 1],
  ['the same version', { deployed: 'v2' }, { deployed: 'v2' }, [], 0],
  ['a removed job', { waiting: [tick(-60)] }, { removed: true }, ['cancelled'], 0],
])('sweep: %s', (_, state, event, outcomes, waiting) => {
  const draft = draftOf(state);
  sweep(draft, { absent: [], ...event });
  expect([ended(draft), draft.state.waiting.length]).toEqual([outcomes, waiting]);
});

test.each([
  ['a cron', {}, [-360, -300]],
  ['jitter', { jitter: '1m' }, [-360]],
  ['seconds', { schedule: '@every 30s' }, [-390, -360, -330, -300]],
  ['a rate, whose times are unknown', { schedule: 'rate(1 minute)' }, []],
])('expectationOf: %s', (_, options, expected) => {
  const { due } = expectationOf(entryOf(options, { checkedThrough: at(-400) }), draftOf().state, at(0));
  expect(due.map((each) => secondsOf(each.at))).toEqual(expected);
});

test.each([
  ['no change', {}, -99],
  ['another option', { retries: 1 }, -99],
  ['another schedule', { schedule: '@hourly' }, 0],
  ['a schedule of seconds', { schedule: '@every 10s' }, 180],
])('reconcile: after %s, ticks are expected from', (_, options, expected) => {
  const [entry] = reconcile([entryOf({}, { checkedThrough: at(-99) })], { jobs: [entryOf(options)] }, at(0));
  expect(secondsOf(entry.checkedThrough)).toBe(expected);
});

test.each([
  ['removed long ago', { removed: true }, {}, true, true],
  ['just removed', { removed: true, changedAt: at(-9) }, {}, false, false],
  ['removed, with a tick left', { removed: true }, { waiting: [tick(0)] }, false, true],
  ['in use', {}, { fence: at(-9) }, false, false],
])('canRetire and needsWaking: %s', (_, entry, given, ...expected) => {
  const { state } = draftOf(given);
  expect([canRetire, needsWaking].map((rule) => rule(entryOf({}, entry), state, at(0)))).toEqual(expected);
});

test.each([
  ['the same file', ['a.ts'], {}, 1],
  ['another file, and the same schedule', ['b.ts'], {}, 1],
  ['another file and schedule', ['b.ts'], { schedule: '7 7 * * *' }, 0],
  ['the same file, with formerly', ['a.ts'], { formerly: 'job' }, 0],
])('findRenames: %s', (_, sources, options, count) =>
  expect(
    findRenames([entryOf({}, { sources: ['a.ts'] })], [entryOf({ name: 'new', ...options }, { sources })]),
  ).toHaveLength(count),
);

const FAILING = { health: { faults: [{ kind: 'failed', level: 'unhealthy', at: at(-9), needs: 1 }] } };
test.each([
  ['a job that is well', {}, {}, {}, undefined],
  ['one that is not', {}, {}, FAILING, 1],
  ['one with no alarm', { alarm: false }, {}, FAILING, undefined],
  ['one that has just recovered', {}, {}, { health: { recoveredAt: at(-9) } }, 0],
  [
    'one whose alarm has cleared',
    {},
    { clearedAt: at(-1000) },
    { health: { recoveredAt: at(-1001) } },
    undefined,
  ],
])('alarmDataOf: %s', (_, options, entry, state, expected) =>
  expect(alarmDataOf(entryOf(options, entry), draftOf(state).state, now).metrics.Unhealthy).toBe(expected),
);

test.each([
  ['one fault', ['no'], []],
  ['two', ['no', 'no'], ['unhealthy']],
  ['two, and then none', ['no', 'no', ...Array(4).fill(undefined)], ['unhealthy', 'recovered']],
])('judgeService: %s', (_, faults, expected) => {
  const entry = entryOf();
  for (const [minute, fault] of faults.entries())
    entry.health = judgeService(entry, { ...now, at: at(60 * minute) }, { fault });
  expect(entry.health.alerts?.map(({ type }) => type) ?? []).toEqual(expected);
});

test.each([
  [3, 3],
  [100, 21],
])('markUnpublished: %i outcomes take %i ranges', (count, ranges) => {
  const draft = draftOf();
  draft.settings.publishes = ['failed'];
  for (let index = 0; index < count; index++)
    markUnpublished(draft, { ...outcome('failed')[0], endedAt: index });
  expect(draft.state.unpublished).toHaveLength(ranges);
});

test.each([
  ['it failed', 'failed', {}, 1],
  ['it succeeded', 'succeeded', {}, 0],
  ['a later run has covered it', 'failed', { covered: covered(0) }, 0],
])('findUnfinished: %s', (_, kind, state, count) =>
  expect(
    findUnfinished(draftOf(state).state, [{ ...outcome(kind)[0], trigger: 'schedule', items: {} }]),
  ).toHaveLength(count),
);

const claim = (more) => ({ ...lease(9), items: [0, 1], fence: 5, purpose: 'run', ...more });
test.each([
  ['a new batch', {}, 'run', { items: [0, 1], purpose: 'run' }],
  ['one with a live claim', { claims: [claim()] }, 'run', { items: [2] }],
  [
    'one with a dead claim',
    { claims: [claim(lease(0))] },
    'run',
    { items: [0, 1], fence: 5, purpose: 'lost' },
  ],
  [
    'one whose marker died',
    { claims: [claim({ ...lease(0), purpose: 'mark' })] },
    'mark',
    { purpose: 'mark' },
  ],
  [
    'a retry that is not due',
    { marks: 's..', results: { 1: { outcome: 'retrying', retryAt: at(9) } } },
    'run',
    { items: [2] },
  ],
  [
    'the same, to cancel it',
    { marks: 's..', results: { 1: { outcome: 'retrying', retryAt: at(9) } } },
    'mark',
    { items: [1, 2] },
  ],
])('claimItems: %s', (_, state, purpose, expected) => {
  const request = { lease: { ...lease(9), owner: 'me' }, count: 2, hashes: [7, 8, 9], purpose, fence: 0 };
  expect(claimOf(claimItems({ ...newBatch(3), ...state }, request, now), 'me')).toMatchObject(expected);
});

test.each([
  [{ concurrency: 50 }, undefined, 50],
  [{ concurrency: 500 }, 1000, 500],
  [{ concurrency: 50 }, 10, 5],
  [{ concurrency: 50, stackConcurrency: 100 }, 10, 2],
  [{ concurrency: 50, rate: { count: 3 } }, 1000, 3],
])('laneCountOf: %j in an account of %s', (fanOut, limit, lanes) =>
  expect(laneCountOf(fanOut, limit)).toBe(lanes),
);

import { expect, test } from 'vitest';
import { planWatch } from '../../lib/core/away';
import { dueAt, planWake } from '../../lib/core/due';
import { deliverPlanned, planTicks } from '../../lib/core/planned';
import { at, draftOf, EXECUTING, lease, manual, run, secondsOf, tick } from './draft';

const away = (watchAt) => run({ name: 'awaiting' }, { away: { kind: 'launch', watchAt } });

test.each([
  ['an idle job', {}, undefined],
  ['a settling tick', { settling: [tick(0)] }, 10],
  ['a settling tick beside a run', { settling: [tick(0)], run: run(EXECUTING) }, 10],
  ['a planned tick', { planned: { at: at(20), through: at(99) } }, 30],
  ['a waiting tick', { waiting: [tick(-60)] }, -50],
  ['a tick behind a run', { waiting: [tick(-60)], run: run(EXECUTING) }, undefined],
  ['a cancelled tick behind a run', { waiting: [tick(-9, { cancelled: {} })], run: run(EXECUTING) }, 0],
  ['a retry', { run: run({ name: 'waiting', step: 'retry', at: at(40.7) }) }, 40],
  ['a run that is stopping, with a holder', { run: run({ name: 'stopping', lease: lease(9) }) }, undefined],
  ['a run that is stopping, with none', { run: run({ name: 'stopping' }) }, 0],
  ['work that is away', { run: away(at(60)) }, 60],
  ['a tick in a pause', { waiting: [tick(-60)], pause: { since: 0 } }, undefined],
  ['a tick in a pause that ends', { waiting: [tick(-60)], pause: { until: at(300) } }, 300],
  [`an operator's run in a pause`, { waiting: [manual(0)], pause: { since: 0 } }, 10],
  [
    `the application's run in a pause`,
    { waiting: [manual(0, { byApp: true })], pause: { since: 0 } },
    undefined,
  ],
  ['a held job', { waiting: [tick(-60)], hold: { since: 0 } }, undefined],
  ['a job that has used up its burst', { waiting: [tick(-60)], pacedUntil: at(1) }, 1],
  ['a tick that waits for other jobs', { waiting: [tick(-60)] }, undefined, { after: ['a'] }],
  ['a tick whose other jobs are done', { waiting: [tick(-60, { until: 1 })] }, -50, { after: ['a'] }],
  ['a fan-out from format 2', { needsAdoption: true }, 0, { fanOut: { concurrency: 1 } }],
])('dueAt: %s', (_, given, expected, options = {}) => {
  const { state, settings } = draftOf(given, options);
  expect(secondsOf(dueAt(state, settings))).toBe(expected);
});

const SOON = { settling: [tick(0)] };
const OVERDUE = { waiting: [tick(-60)] };
const wake = (seconds, more = {}) => ({ type: 'wake', at: at(seconds), fence: 7, offer: {}, ...more });

test.each([
  ['the due time has moved', SOON, { type: 'tick' }, undefined, [10]],
  ['it has not', SOON, { type: 'sweep' }, 10, []],
  ['it has passed', OVERDUE, { type: 'sweep' }, -50, [0]],
  ['its wake-up is early', SOON, wake(10), 10, [10]],
  ['a wake-up is for another time', SOON, wake(0), 10, []],
  ['its wake-up has an old fence', OVERDUE, wake(-50, { fence: 6 }), -50, [0]],
  ['its wake-up had too little time left', OVERDUE, wake(-50, { offer: undefined }), -50, [0]],
  ['its wake-up could start nothing', OVERDUE, wake(-50), -50, []],
  [
    'the lease has lapsed',
    { run: run({ ...EXECUTING, lease: lease(-1) }) },
    { type: 'request' },
    undefined,
    [0],
  ],
])('planWake: %s', (_, state, event, before, expected) => {
  const draft = draftOf(state);
  planWake(draft, event, before && at(before));
  expect(draft.effects.map(({ inMs }) => inMs / 1000)).toEqual(expected);
});

test.each([
  ['it has just been stored', undefined, { type: 'finish' }, [true], 60],
  ['its time has come', at(0), wake(0), [false], 60],
  ['a timer is stale', at(30), wake(0), [], 30],
  ['it may have ended', at(30), wake(0, { at: undefined }), [false], 30],
  ['only the sweeper sees it', at(0), { type: 'sweep' }, [], 0],
  ['its job was removed', at(0), { type: 'sweep', removed: true }, [false], 0],
])('planWatch: %s', (_, watchAt, event, isFirst, next) => {
  const draft = draftOf({ run: away(watchAt) });
  planWatch(draft, event);
  expect([draft.effects.map((effect) => effect.isFirst), secondsOf(draft.state.run.away.watchAt)]).toEqual([
    isFirst,
    next,
  ]);
});

const TEN = { schedule: '*/10 * * * * *' };
const range = (from, through) => ({ at: at(from), through: at(through) });

test.each([
  ['the first delivery', undefined, TEN, range(10, 180)],
  ['a later one', range(0, 120), TEN, range(0, 180)],
  ['no tick is near', undefined, { schedule: '30 0 9 * * *' }, undefined],
  ['the job is disabled', undefined, { ...TEN, enabled: false }, undefined],
])('planTicks: %s', (_, planned, options, expected) => {
  const draft = draftOf({ planned }, options);
  planTicks(draft);
  expect(draft.state.planned).toEqual(expected);
});

test.each([
  ['none has settled', range(0, 60), TEN, [], range(0, 60)],
  ['two have', range(-20, 60), TEN, [-20, -10], range(0, 60)],
  ['the plan runs out', range(-20, -15), TEN, [-20], undefined],
  ['a deploy has changed the seconds', range(-20, 60), { schedule: '45 * * * * *' }, [-15], range(45, 60)],
  ['a deploy has taken them away', range(-20, 60), {}, [], undefined],
])('deliverPlanned: %s', (_, planned, options, arrived, left) => {
  const draft = draftOf({ planned }, options);
  deliverPlanned(draft);
  expect([draft.state.settling, draft.state.planned]).toEqual([arrived.map((each) => tick(each)), left]);
});

import { describe, expect, test } from 'vitest';
import { DAY, MINUTE, SECOND } from '../../lib/basics/time';
import { decide, reasonToStop, ticksToLookUp } from '../../lib/core/decide';
import { emptyState } from '../../lib/core/state';
import { tickKey } from '../../lib/core/tick';
import { NOW, settingsFor } from '../support/settings';

const at = (minute) => NOW + minute * MINUTE;
const key = (minute) => tickKey({ at: at(minute) });
const tick = (minute, owner = `owner${minute}`) => ({
  type: 'tick',
  tick: { at: at(minute), trigger: 'schedule' },
  offer: { owner, lifetimeMs: 5 * MINUTE },
});
/** The grant of the tick that started in this minute. */
const grant = (minute) => ({ owner: `owner${minute}`, fence: at(minute) });
const finish = (minute, result = { kind: 'succeeded' }, more = {}) => ({
  type: 'finish',
  grant: grant(minute),
  result,
  ...more,
});
const FAILED = { kind: 'failed', failure: { outcome: 'failed', error: 'no' }, retryable: true };

/** Each step is the minute on the store's clock, and an event. */
function play(options, steps, history = new Map()) {
  let decision = { state: emptyState() };
  for (const [minute, event] of steps) {
    const now = { earliest: at(minute), at: at(minute), latest: at(minute) + SECOND };
    const before = structuredClone(decision.state);
    const input = decision.state;
    decision = decide(input, event, { settings: settingsFor(options), now, random: 0, history });
    expect(input).toEqual(before);
  }
  const { run, waiting, outbox } = decision.state;
  const minuteOf = (tick) => (Date.parse(tick) - NOW) / MINUTE;
  const ended = outbox.map(
    ({ tick, outcome, reason, holder }) =>
      `${minuteOf(tick)} ${reason ?? outcome}${holder ? ` by ${minuteOf(holder.tick)}` : ''}`,
  );
  return {
    ...decision,
    run: run && (run.tick.at - NOW) / MINUTE,
    waiting: waiting.map((each) => (each.at - NOW) / MINUTE),
    ended,
  };
}

describe('policy by state', () => {
  const busy = [
    [0, tick(0)],
    [1, tick(1)],
    [2, tick(2)],
  ];
  const olderWhileBusy = [
    [0, tick(0)],
    [1, tick(-1)],
  ];
  const inFinishedWindow = [
    [0, tick(0)],
    [0, finish(0)],
    [1, tick(-1)],
  ];
  test.each([
    ['skip', 'busy', busy, { run: 0, waiting: [], ended: ['1 overlap by 0', '2 overlap by 0'] }],
    ['reschedule', 'busy', busy, { run: 0, waiting: [1, 2], ended: [] }],
    ['latest', 'busy', busy, { run: 0, waiting: [2], ended: ['1 superseded by 2'] }],
    [
      'replace',
      'busy',
      busy,
      { run: 0, waiting: [2], state: { run: { phase: { name: 'stopping', request: { by: key(1) } } } } },
    ],
    ['skip', 'older', olderWhileBusy, { ended: ['-1 overlap by 0'] }],
    ['reschedule', 'older', olderWhileBusy, { waiting: [-1] }],
    ['latest', 'older', olderWhileBusy, { ended: ['-1 superseded by 0'] }],
    [
      'replace',
      'older',
      olderWhileBusy,
      {
        ended: ['-1 superseded by 0'],
        state: { run: { phase: { name: 'executing' } } },
      },
    ],
    ['skip', 'covered', inFinishedWindow, { ended: ['0 succeeded', '-1 superseded by 0'] }],
    ['latest', 'covered', inFinishedWindow, { ended: ['0 succeeded', '-1 superseded by 0'] }],
    [
      'reschedule',
      'covered',
      inFinishedWindow,
      { run: -1, state: { run: { window: { from: at(0), to: at(0) } } } },
    ],
  ])('%s, %s', (overlap, _, steps, expected) => expect(play({ overlap }, steps)).toMatchObject(expected));
});

test('waiting ticks run in time order, whatever their arrival', () => {
  const steps = [
    [0, tick(0)],
    [3, tick(3)],
    [3, tick(1)],
    [3, tick(2)],
    [3, finish(0)],
  ];
  const { state } = play({ overlap: 'reschedule' }, steps);
  const wake = { type: 'wake', fence: state.fence, offer: { owner: 'next', lifetimeMs: MINUTE } };
  expect(play({ overlap: 'reschedule' }, [...steps, [3, wake]])).toMatchObject({
    run: 1,
    waiting: [2, 3],
    state: { run: { window: { from: at(0), to: at(1) } } },
  });
  expect(play({ overlap: 'reschedule' }, [...steps, [3, { ...wake, fence: 0 }]])).toMatchObject({
    run: undefined,
    changed: false,
  });
});

test('maxWaiting and maxDelay', () => {
  const options = { overlap: 'reschedule', maxWaiting: 1, maxDelay: '2m' };
  expect(
    play(options, [
      [0, tick(0)],
      [1, tick(1)],
      [2, tick(2)],
      [4, finish(0)],
    ]).ended,
  ).toEqual(['2 backlog-full by 0', '0 succeeded', '1 expired by 0']);
  expect(play(options, [[0, tick(-3)]]).ended).toEqual(['-3 expired']);
});

test('a duplicate changes nothing, wherever its tick is', () => {
  const steps = [
    [0, tick(0)],
    [0, finish(0)],
    [1, tick(1)],
    [2, tick(2)],
  ];
  for (const minute of [-5, 0, 1, 2]) {
    const decision = play(
      { overlap: 'reschedule' },
      [...steps, [60, tick(minute, 'again')]],
      new Map([[key(-5), 'failed']]),
    );
    expect(decision).toMatchObject({
      changed: false,
      effects: expect.arrayContaining([{ type: 'notify', notice: { type: 'duplicate', tick: key(minute) } }]),
    });
  }
});

test('only an older tick that the item does not know needs its history row', () => {
  const { state } = play({}, [[0, tick(0)]]);
  expect([1, 0, -1].map((minute) => ticksToLookUp(state, tick(minute)).length)).toEqual([0, 0, 1]);
});

test('the lease is taken over only once the earliest store time is past it', () => {
  const expiry = (5 * MINUTE + 11 * SECOND) / MINUTE;
  expect(
    play({}, [
      [0, tick(0)],
      [expiry - 0.001, tick(5)],
    ]).ended,
  ).toEqual(['5 overlap by 0']);
  expect(
    play({}, [
      [0, tick(0)],
      [expiry + 0.001, tick(5)],
    ]),
  ).toMatchObject({ run: 5, ended: ['0 crashed'] });
});

test('a stale holder can neither finish nor save', () => {
  for (const event of [
    finish(0),
    { type: 'save', grant: grant(0), progress: '1' },
    finish(0, FAILED, { survived: true }),
  ]) {
    expect(
      play({}, [
        [0, tick(0)],
        [6, tick(6)],
        [7, event],
      ]).changed,
    ).toBe(false);
  }
});

describe('effects', () => {
  const busy = [
    [0, tick(0)],
    [1, tick(1)],
  ];
  const continued = { kind: 'continued', progress: '1' };
  test.each([
    ['a tick starts its run', {}, [[0, tick(0)]], [{ type: 'start', grant: grant(0), resumed: false }]],
    ['a tick that waits leaves waking to the holder', { overlap: 'latest' }, busy, []],
    [
      'a failure frees the lease at once',
      { overlap: 'latest' },
      [...busy, [1, finish(0, FAILED)]],
      [
        { type: 'release', continues: false },
        { type: 'wake', inMs: 0, message: { fence: at(0) } },
      ],
    ],
    [
      'a retry is waited for',
      { retries: 1 },
      [...busy, [1, finish(0, FAILED)]],
      [{ type: 'release' }, { type: 'wake', inMs: 10 * SECOND }],
    ],
    [
      'a continuation is due at once',
      {},
      [...busy, [1, finish(0, continued)]],
      [
        { type: 'release', continues: true },
        { type: 'wake', inMs: 0 },
      ],
    ],
    [
      'a survivor lets go of nothing',
      { overlap: 'latest' },
      [...busy, [1, finish(0, FAILED, { survived: true })]],
      [],
    ],
  ])('%s', (_, options, steps, expected) => {
    expect(play(options, steps).effects.filter(({ type }) => type !== 'notify')).toMatchObject(expected);
  });
});

test('a holder is told to stop when it is replaced, or has lost its lease', () => {
  const stopsAfter = (overlap, minute) =>
    reasonToStop(
      play({ overlap }, [
        [0, tick(0)],
        [minute, tick(minute)],
      ]).state,
      grant(0),
    );
  expect([stopsAfter('skip', 1), stopsAfter('replace', 1), stopsAfter('skip', 6)]).toEqual([
    undefined,
    'replaced by a newer tick',
    'it no longer holds the lease',
  ]);
});

test('a run with a survivor keeps its lease, and gets its own outcome when that lapses', () => {
  const steps = [
    [0, tick(0)],
    [0, finish(0, { kind: 'succeeded' }, { survived: true })],
    [1, tick(1)],
    [6, tick(6)],
  ];
  expect(play({}, steps)).toMatchObject({ run: 6, ended: ['1 overlap by 0', '0 succeeded'] });
});

test('a failed run leaves its window to the next', () => {
  const { state } = play({}, [
    [0, tick(0)],
    [0, finish(0)],
    [1, tick(1)],
    [1, finish(1, FAILED)],
    [9, tick(9)],
  ]);
  expect(state.run.window).toEqual({ from: at(0), to: at(9) });
});

test('the fence follows the store clock, so it rises in a new table too', () => {
  expect(play({}, [[DAY / MINUTE, tick(DAY / MINUTE)]]).state.fence).toBeGreaterThan(
    play({}, [
      [0, tick(0)],
      [0, finish(0)],
      [1, tick(1)],
    ]).state.fence,
  );
});

test('a tick from the future is refused', () => {
  expect(() => play({}, [[0, tick(2)]])).toThrow(/Job 'job' refused the tick 2027-01-01T12:02:00Z/);
});

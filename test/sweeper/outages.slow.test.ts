import { describe, expect, test } from 'vitest';
import { HOUR, MINUTE } from '../../lib/basics/time';
import { START } from '../simulation/world';
import { worldWith } from '../support/world';

describe('after an outage, 180 shuffled ticks', () => {
  async function flood(overlap, seed, spreadMs) {
    const { world, lose, calls } = await worldWith(
      { overlap, schedule: '* 0-2 * * *' },
      (_, process) => process.clock.sleep(2000),
      START - MINUTE,
      seed,
    );
    await lose(180 * MINUTE);
    const ticks = world.fired.map(({ at }) => at);
    for (const at of world.dice.shuffled(ticks))
      world.time.after(world.dice.between(0, spreadMs), () => world.deliver('job', at));
    await world.advance(HOUR);
    const history = await world.history('job');
    expect(history).toHaveLength(180);
    return { ran: calls.map(({ scheduledAt }) => +scheduledAt), newest: ticks.at(-1), history };
  }
  const cases = [
    [1, 0],
    [2, 3000],
    [3, 20_000],
    [4, 90_000],
  ];

  test.each(['skip', 'latest'])('under %s, a handful run, and the newest among them', async (overlap) => {
    for (const [seed, spreadMs] of cases) {
      const { ran, newest } = await flood(overlap, seed, spreadMs);
      expect(ran.length).toBeLessThanOrEqual(10);
      expect(ran).toContain(newest);
    }
  });

  test('under reschedule, each runs once or has its reason', async () => {
    for (const [seed, spreadMs] of cases) {
      const { ran, history } = await flood('reschedule', seed, spreadMs);
      expect(new Set(ran).size).toBe(ran.length);
      expect(history.filter(({ outcome }) => outcome === 'succeeded')).toHaveLength(ran.length);
      expect(history.filter(({ reason }) => reason === 'backlog-full')).toHaveLength(180 - ran.length);
    }
  });
});

test.each([
  ['paused', {}, (world) => world.operate('job', { type: 'pause' })],
  ['stuck', { overlap: 'reschedule', maxDuration: '7d', timeout: '15m' }, () => {}],
])('a job that is %s for 72 hours keeps a bounded item, and then just works', async (_, options, stop) => {
  const end = START + 72 * HOUR;
  const { world, outcomes } = await worldWith(options, async (context, process) => {
    if (world.time.now >= end) return;
    await process.clock.sleep(10 * MINUTE);
    return context.continue(1);
  });
  void stop(world);
  await world.advance(72 * HOUR);
  expect(Math.max(...world.writes.map(({ after }) => JSON.stringify(after).length))).toBeLessThan(12_000);
  void world.operate('job', { type: 'resume' });
  await world.advance(30 * MINUTE);
  const all = await outcomes();
  expect([all.length, all.at(-1), world.state('job').health.faults]).toEqual([
    72 * 60 + 30,
    'succeeded',
    undefined,
  ]);
});

import { expect, test } from 'vitest';
import { HOUR, MINUTE, SECOND } from '../../lib/basics/time';
import { OnetickClient } from '../../lib/client/client';
import { Tracks } from '../../lib/page/tracks';
import { World } from '../simulation/world';

async function tracksOf(limits) {
  const world = new World();
  const run = ({ scheduledAt }) => {
    if (scheduledAt.getUTCMinutes() === 7) throw new Error('no');
  };
  await world.deploy(['a', 'b'].map((name) => ({ options: { name, schedule: '* * * * *' }, run })));
  await world.advance(HOUR);
  const table = Object.create(world.table);
  let reads = 0;
  table.query = (pk, range) => {
    reads += Number(pk !== 'catalog');
    return world.table.query(pk, range);
  };
  const client = new OnetickClient({ table: 'sim' }, { table, clock: world.time, config: {} });
  const tracks = new Tracks(client, limits);
  const look = async (name, spanMs = HOUR) => {
    const [job] = (await client.status(name)).jobs;
    reads = 0;
    return { cells: await tracks.cellsIn(job, { spanMs }, world.time.now), hasRead: reads > 0 };
  };
  return { world, tracks, look };
}

test('a track is read once, and the one that was looked at longest ago makes room', async () => {
  const { world, look } = await tracksOf({ cells: 130, marks: 100 });
  const reads = async (...args) => (await look(...args)).hasRead;
  expect([await reads('a'), await reads('b')]).toEqual([true, true]);
  await world.advance(3 * SECOND);
  expect([await reads('a'), await reads('b')]).toEqual([false, false]);
  expect([await reads('b', 30 * MINUTE), await reads('b'), await reads('a')]).toEqual([true, false, true]);
});

test('a page that stays open keeps no more as time passes', async () => {
  const { world, tracks, look } = await tracksOf();
  for (let minute = 0; minute < 90; minute += 3) {
    await world.advance(3 * MINUTE);
    await look('a');
  }
  expect([(await look('a')).cells.length, tracks.size]).toEqual([60, 61]);
});

test('a crowded track folds its successes, and still counts each tick once and has each failure', async () => {
  const { world, look } = await tracksOf({ cells: 1000, marks: 10 });
  for (let minute = 0; minute < 20; minute++) {
    await world.advance(MINUTE);
    const { cells } = await look('a', 100 * HOUR);
    expect([cells.reduce((sum, { count }) => sum + count, 0), cells.length < 20]).toEqual([
      61 + minute,
      true,
    ]);
    expect(cells.filter(({ kind }) => kind === 'failed').map(({ count }) => count)).toEqual(
      minute < 6 ? [1] : [1, 1],
    );
  }
});

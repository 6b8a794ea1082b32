import { afterAll, beforeEach, describe, expect, test } from 'vitest';
import { systemClock } from '../../lib/basics/clock';
import { DAY, MINUTE } from '../../lib/basics/time';
import { emptyState } from '../../lib/core/state';
import { tickKey } from '../../lib/core/tick';
import { createTables, stateTable } from '../../lib/local/engine';
import { DueIndex, dueAttributes } from '../../lib/store/due-index';
import { DynamoTable } from '../../lib/store/dynamo-table';
import { historyKey } from '../../lib/store/format';
import { readHistory, writeRow } from '../../lib/store/history';
import type { Table } from '../../lib/store/table';
import { MemoryTable } from '../../lib/testing/memory-table';
import { openEngine } from '../support/engine';
import { NOW } from '../support/settings';
import { collect, until } from '../support/wait';

const engine = await openEngine();
afterAll(engine.close);

const key = { pk: 'p', sk: 's' };
const outcome = (minute, kind) => ({
  tick: tickKey({ at: NOW + minute * MINUTE }),
  trigger: 'schedule',
  outcome: kind,
  endedAt: NOW,
});

describe.each([
  ['a DynamoDB engine', () => engine.newTable()],
  ['the table in memory', () => new MemoryTable(systemClock, Date.now)],
])('%s', (_, open) => {
  let table: Table;
  beforeEach(async () => {
    table = await open();
  });

  test('gives one winner among racing writes, to create and to replace', async () => {
    for (const condition of [{ absent: true }, { equals: ['revision', 'first'] }]) {
      const revision = condition.absent ? 'first' : 'second';
      const wins = await Promise.all(
        Array.from({ length: 40 }, (_, writer) => table.put({ ...key, revision, writer }, condition)),
      );
      expect(wins.filter(Boolean)).toHaveLength(1);
      expect((await table.get(key)).item.writer).toBe(wins.indexOf(true));
    }
  });

  test('makes or replaces an item if there is no condition', async () => {
    for (const writer of [1, 2]) expect(await table.put({ ...key, writer })).toBe(true);
    expect((await table.get(key)).item.writer).toBe(2);
  });

  test('does not bring back a deleted item for a writer that read it', async () => {
    expect(await table.put({ ...key }, { equals: ['revision', 'old'] })).toBe(false);
  });

  test('keeps nested values, and drops undefined ones', async () => {
    await table.put(
      { ...key, run: { list: [{ at: NOW, id: undefined }], text: '', on: true } },
      { absent: true },
    );
    expect((await table.get(key)).item).toStrictEqual({
      ...key,
      run: { list: [{ at: NOW }], text: '', on: true },
    });
  });

  test('brackets its own time', async () => {
    const { earliest, at, latest } = (await table.get(key)).clock();
    expect(earliest).toBeLessThanOrEqual(Date.now());
    expect(earliest <= at && at <= latest && latest - earliest >= 1000).toBe(true);
  });

  test('reads and writes more than a batch or a page', async () => {
    const items = Array.from({ length: 260 }, (_, index) => ({
      pk: 'p',
      sk: String(index).padStart(3, '0'),
    }));
    await table.putMany([...items, { pk: 'p2', sk: '000' }]);
    expect(await table.getMany([key, ...items])).toEqual([undefined, ...items]);
    expect(await collect(table.query('p'))).toEqual(items);
    expect(await collect(table.query('p', { from: '010', to: '200', descending: true }))).toEqual(
      items.slice(10, 201).reverse(),
    );
  });

  test('has rows in its index for as long as they are due, and counts them', async () => {
    const due = (pk, dueTime) => ({ pk, sk: 'key', dueShard: 'shard', dueTime, other: 1 });
    await table.putMany([due('c', '1'), due('b', '2'), due('a', '3'), due('d', '4')]);
    await table.putMany([due('c', '5'), { pk: 'b', sk: 'key' }]);
    const rows = await collect(table.queryDue('shard', 2));
    expect(rows.map(({ pk, dueTime, other }) => [pk, dueTime, other].join())).toEqual([
      'a,3,',
      'd,4,',
      'c,5,',
    ]);
    expect([await table.countDue('shard', 10, 'a'), await table.countDue('shard', 1, 'c')]).toEqual([1, 1]);
  });

  test('finds every key that is due at one time', async () => {
    // dynalite hashes these two alike.
    const ids = ['12358', '21688'];
    const scheduled = { history: [], plan: { at: NOW, madeAt: NOW } };
    await table.putMany(
      ids.map((id) => ({ pk: `job#job#key#${id}`, sk: 'key', ...dueAttributes('job', id, { scheduled }) })),
    );
    const { keys } = await new DueIndex(table, 'job').first(5);
    expect(keys).toMatchObject(ids.sort().map((id) => ({ id, at: NOW, isLeased: false })));
  });

  test('a history row has a TTL in seconds, and only `missed` is ever replaced', async () => {
    for (const kind of ['missed', 'succeeded', 'missed', 'failed'])
      await writeRow(table, 'job', outcome(0, kind), DAY);
    const { item } = await table.get(historyKey('job', outcome(0).tick));
    expect(item).toMatchObject({ outcome: 'succeeded', format: 3, ttl: (NOW + DAY) / 1000 });
  });

  test('history merges rows with the item, newest first', async () => {
    for (const row of [
      outcome(1, 'succeeded'),
      outcome(2, 'missed'),
      outcome(4, 'missed'),
      outcome(5, 'failed'),
    ])
      await writeRow(table, 'job', row, DAY);
    const outbox = [
      outcome(6, 'skipped'),
      outcome(0, 'skipped'),
      outcome(2, 'succeeded'),
      outcome(3, 'crashed'),
      outcome(5, 'failed'),
    ];
    const state = { ...emptyState(), outbox, waiting: [{ at: NOW + 4 * MINUTE, trigger: 'schedule' }] };
    const read = async (range) =>
      (await collect(readHistory(table, 'job', state, range))).map(
        (row) => `${row.tick.slice(15, 16)} ${row.outcome}`,
      );
    expect(await read()).toEqual([
      '6 skipped',
      '5 failed',
      '3 crashed',
      '2 succeeded',
      '1 succeeded',
      '0 skipped',
    ]);
    expect(await read({ from: NOW + MINUTE, to: NOW + 3 * MINUTE })).toEqual([
      '3 crashed',
      '2 succeeded',
      '1 succeeded',
    ]);
  });
});

test.runIf(process.env.ONETICK_TEST_ENDPOINT)(
  'a table of an earlier release gains the index, and keeps its rows',
  async () => {
    const wanted = stateTable(`earlier-${Date.now()}`);
    const AttributeDefinitions = wanted.AttributeDefinitions.slice(0, 2);
    await createTables(engine.url, [{ ...wanted, AttributeDefinitions, GlobalSecondaryIndexes: undefined }]);
    const table = new DynamoTable(wanted.TableName, { endpoint: engine.url });
    await table.putMany([{ ...key, dueShard: 'shard', dueTime: '1' }]);
    await createTables(engine.url, [wanted], true);
    expect(
      await until(async () => (await collect(table.queryDue('shard', 1)).catch(() => []))[0], 20_000),
    ).toMatchObject(key);
  },
);

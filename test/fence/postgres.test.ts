import { PGlite } from '@electric-sql/pglite';
import { claimWindow, job, StaleFenceError } from 'onetick';
import { testJob } from 'onetick/testing';
import { afterAll, beforeEach, expect, test } from 'vitest';
import { ATTEMPT } from '../../lib/job/attempt';

const db = await PGlite.create();
afterAll(() => db.close());
beforeEach(() => db.exec('DROP TABLE IF EXISTS onetick_fences'));

const hour = (n) => (n === undefined ? undefined : new Date(Date.UTC(2026, 0, 1, n, 0, 0, 123)));
const context = (fence, from, to, trigger = 'schedule') => ({
  job: `it's a job`,
  fence,
  trigger,
  window: { from: hour(from), to: hour(to) },
  remainingMs: () => 5000,
});
const claim = (...args) => db.transaction((tx) => claimWindow(tx, context(...args)));

test('fence 7 is refused after fence 8', async () => {
  await claim(8, undefined, 2);
  await expect(claim(7, 2, 3)).rejects.toBeInstanceOf(StaleFenceError);
});

test('only the part of a window that is not yet applied is handed over', async () => {
  expect(await claim(1, undefined, 1)).toEqual({ from: undefined, to: hour(1) });
  expect(await claim(2, undefined, 1)).toBeUndefined();
  expect(await claim(3, undefined, 3)).toEqual({ from: hour(1), to: hour(3) });
  expect(await claim(4, 3, 3)).toBeUndefined();
  // As after a restore of the database: it has less than the job's window says.
  expect(await claim(5, 4, 6)).toEqual({ from: hour(3), to: hour(6) });
});

test('a transaction that rolls back has claimed nothing', async () => {
  await claim(1, undefined, 1);
  await db.transaction((tx) => claimWindow(tx, context(2, 1, 2)).then(() => tx.rollback()));
  expect(await claim(3, 1, 2)).toEqual({ from: hour(1), to: hour(2) });
});

test('a backfill neither repeats a period nor jumps a gap', async () => {
  await claim(1, undefined, 2);
  expect(await claim(2, 1, 2, 'backfill')).toBeUndefined();
  expect(await claim(3, 3, 4, 'backfill')).toBeUndefined();
  expect(await claim(4, 2, 3, 'backfill')).toEqual({ from: hour(2), to: hour(3) });
  expect(await claim(5, 2, 5)).toEqual({ from: hour(3), to: hour(5) });
});

test('statements are bounded for this transaction only', async () => {
  const show = async (client) => (await client.query('SHOW statement_timeout')).rows[0].statement_timeout;
  expect(await db.transaction((tx) => claimWindow(tx, context(1, 0, 1)).then(() => show(tx)))).toBe('5s');
  expect(await show(db)).toBe('0');
});

test('outside a transaction it refuses', async () => {
  await expect(claimWindow(db, context(1, 0, 1))).rejects.toThrow(/outside a transaction/);
});

test('a crash after commit, a retry and a forced run apply nothing twice', async () => {
  await db.exec(`
    CREATE TABLE sales AS SELECT generate_series('2027-01-01T00:00Z'::timestamptz, '2027-01-01T02:00Z', '1 minute') AS at;
    CREATE TABLE balance AS SELECT 0 AS total`);

  @job({ name: 'rollup', schedule: '*/10 * * * *', timeout: '1m', retries: 1 })
  class Rollup {
    run(ctx) {
      return db.transaction(async (tx) => {
        const window = await claimWindow(tx, ctx);
        if (!window) return;
        await tx.query(
          'UPDATE balance SET total = total + (SELECT count(*) FROM sales WHERE at >= $1 AND at < $2)',
          [window.from ?? new Date(0), window.to],
        );
      });
    }
  }
  const kit = testJob(Rollup, { patience: '60s' });
  await (await kit.start()).crash();
  await kit.runNow();
  await kit.tick();
  await (await kit.start()).timeOut();
  await kit.tick('2027-01-01T01:00:00Z');
  expect((await db.query('SELECT total FROM balance')).rows).toEqual([{ total: 60 }]);
});

test.each([
  ['is refused', undefined, /claims its window in PostgreSQL.*\{ resource \}/, ['undefined-1', '1-3']],
  ['may claim a resource of its own', 'usage/42', undefined, ['undefined-1', '1-2', '2-3']],
])('a run with input %s, and no time is applied twice', async (_, resource, error, expected) => {
  const claimed = [];
  @job({ name: 'invoices', schedule: '@hourly', retries: 1 })
  class Invoices {
    async run(ctx) {
      const window = await db.transaction((tx) => claimWindow(tx, ctx, { resource }));
      claimed.push(`${window.from?.getUTCHours()}-${window.to.getUTCHours()}`);
    }
  }
  const kit = testJob(Invoices, { now: '2026-01-01T00:30Z' });
  await kit.tick();
  await kit.advance('65m');
  const outcome = await kit.runNow({ input: { tenant: 42 } });
  await kit.tick();
  expect([outcome.error, outcome.attempts, claimed]).toEqual([
    error && expect.stringMatching(error),
    1,
    expected,
  ]);
});

test('a second deployment is refused the same row, even if it commits, and the first carries on', async () => {
  const as = async (deployment, fence, to, options) => {
    await db.exec('BEGIN');
    const claimant = { ...context(fence, undefined, to), [ATTEMPT]: { deployment } };
    return claimWindow(db, claimant, options)
      .catch((error) => error.message)
      .finally(() => db.exec('COMMIT'));
  };
  // A row from before there were owners.
  await claim(1, undefined, 1);
  expect(await as('Prod', 2, 2)).toEqual({ from: hour(1), to: hour(2) });
  for (const fence of [3, 4])
    expect(await as('Staging', fence, 3)).toMatch(
      /of Staging cannot claim .*: Prod claims it.*\{ resource \}/,
    );
  expect(await as('Staging', 5, 3, { resource: 'staging' })).toEqual({ from: undefined, to: hour(3) });
  expect(await as('Prod', 6, 3)).toEqual({ from: hour(2), to: hour(3) });

  await db.exec(/DELETE.*/.exec(await as('Staging', 7, 4))[0]);
  expect(await as('Staging', 8, 4)).toEqual({ from: hour(3), to: hour(4) });
});

test('one wrongly billed tenant is billed again after the rewind that its rerun prints', async () => {
  const claimed = [];
  @job({ name: 'billing', formerly: 'invoices', schedule: '@hourly', fanOut: { concurrency: 1 } })
  class Invoices {
    run(ctx) {
      return ctx.fanOut(['acme', 'Birch & Co'], { key: (key) => key });
    }

    async each(key, ctx) {
      const window = await db.transaction((tx) => claimWindow(tx, ctx));
      if (window) claimed.push(`${key} ${window.from?.getUTCHours()}-${window.to.getUTCHours()}`);
    }
  }
  const kit = testJob(Invoices, { now: '2026-01-01T00:30Z' });
  for (const _ of [1, 2]) await kit.tick();
  claimed.length = 0;
  const { note } = await kit.runNow({ keys: ['Birch & Co'], rerun: true });
  expect([note, claimed]).toEqual([expect.stringMatching(/^applied nothing.*resource = 'invoices\/~/), []]);
  await db.exec(/UPDATE.*/.exec(note)[0]);
  await db.exec(
    `UPDATE onetick_fences SET window_end = '2026-01-01T01:00Z' WHERE resource = 'invoices/acme'`,
  );
  await kit.runNow({ keys: ['acme', 'Birch & Co'], rerun: true });
  await kit.tick();
  expect(claimed).toEqual(['acme 1-2', 'Birch & Co 1-2', 'acme 2-3', 'Birch & Co 2-3']);
});

test('an older period is applied again alone, and once', async () => {
  const claimed = [];
  @job({ name: 'older', schedule: '@hourly', fanOut: { concurrency: 1 } })
  class Invoices {
    run(ctx) {
      return ctx.fanOut(['acme'], { key: (key) => key });
    }

    async each(_, ctx) {
      const window = await db.transaction((tx) => claimWindow(tx, ctx));
      if (window) claimed.push(`${window.from?.getUTCHours()}-${window.to.getUTCHours()}`);
    }
  }
  const kit = testJob(Invoices, { now: '2026-01-01T00:30Z' });
  for (const _ of [1, 2, 3]) await kit.tick();
  const rerun = () => kit.runNow({ keys: ['acme'], rerun: true, tick: '2026-01-01T02:00:00Z' });
  await db.exec(/UPDATE.*/.exec((await rerun()).note)[0]);
  await kit.tick();
  await rerun();
  await rerun();
  await kit.tick();
  expect(claimed.slice(1)).toEqual(['1-2', '2-3', '3-4', '1-2', '4-5']);
});

test('each key of a fan-out has a row of its own', async () => {
  const claimed = [];
  @job({ name: 'invoices', schedule: '@hourly', retries: 1, fanOut: { concurrency: 1 } })
  class Invoices {
    run(ctx) {
      return ctx.fanOut(['a', 'b\0'], { key: (key) => key });
    }

    async each(key, ctx) {
      if (await db.transaction((tx) => claimWindow(tx, ctx))) claimed.push(key);
      if (ctx.attempt === 1) throw new Error('after the commit');
    }
  }
  expect([(await testJob(Invoices, { now: '2026-01-01T00:30Z' }).tick()).outcome, claimed]).toEqual([
    'succeeded',
    ['a', 'b\0'],
  ]);
});

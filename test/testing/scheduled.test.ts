import { job } from 'onetick';
import { testJob } from 'onetick/testing';
import { expect, test } from 'vitest';

@job({ name: 'digest', retries: 1, timezone: 'Europe/Berlin', fanOut: {} })
class Digest {
  calls = [];
  client;

  async each(item, { key, scheduledAt }) {
    this.calls.push(`${key} ${scheduledAt.toISOString().slice(8, 16)}`);
    if (item === 'bad') throw new Error('no address');
    if (item > 0)
      await this.client.schedule('digest', { key, item: item - 1, at: new Date(+scheduledAt + 3_600_000) });
  }
}

test(`items run on the manual clock, in the job's zone, and a job can schedule its own`, async () => {
  const digest = new Digest();
  const kit = testJob(digest);
  digest.client = kit.client;
  await kit.schedule({ key: 'daily', schedule: '0 9 * * *' });
  await kit.schedule({ key: 'gone', at: '2027-01-01 12:00' });
  expect(await kit.schedule({ key: 'chain', item: 2 })).toMatchObject({ runs: [{ outcome: 'succeeded' }] });
  expect((await kit.unschedule('gone')).earlier).toBe('replaced');
  await kit.advance('2d');
  expect(digest.calls).toEqual([
    'chain 01T00:00',
    'chain 01T01:00',
    'chain 01T02:00',
    'daily 01T08:00',
    'daily 02T08:00',
  ]);
  expect(await kit.schedules()).toMatchObject([{ key: 'daily', nextAt: '2027-01-03T08:00:00Z' }]);
});

test('an item that is due is followed through its retries, to an alert', async () => {
  const kit = testJob(new Digest());
  expect((await kit.schedule({ key: 'a', item: 'bad' })).runs).toMatchObject([
    { outcome: 'failed', attempts: 2 },
  ]);
  expect([kit.health, kit.alerts.length, await kit.openItems()]).toMatchObject([
    'unhealthy',
    1,
    [{ key: 'a' }],
  ]);
  await kit.dismiss({ all: true });
  expect(kit.health).toBe('healthy');
});

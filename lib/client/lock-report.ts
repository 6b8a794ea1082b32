import { isoTime } from '../basics/time';
import { liveHolding, liveLine } from '../core/lock';
import type { LockParty } from '../job/context';
import { describeParty } from '../report/wording';
import { lockKey } from '../store/format';
import { readLocks } from '../store/lock-store';
import type { Table } from '../store/table';

export interface LockReport {
  lock: string;
  fence: number;
  holder?: LockParty & { who: string; since: string; expiresAt: string };
  /** In order of arrival. */
  waiting: (LockParty & { who: string; since: string })[];
  turnedAway: (LockParty & { who: string; at: string; why: string })[];
}

export async function readLockReports(table: Table): Promise<{ now: string; locks: LockReport[] }> {
  // Any read tells the store's time. This key is one that a role with only `grantLocks` may read.
  const [{ clock }, items] = await Promise.all([table.get(lockKey('.')), readLocks(table)]);
  const now = clock();
  const locks = items.map(({ name, state }): LockReport => {
    const holding = liveHolding(state, now);
    return {
      lock: name,
      fence: state.fence,
      holder: holding && {
        ...holding.party,
        who: describeParty(holding.party),
        since: isoTime(holding.since),
        expiresAt: isoTime(holding.expiresAt),
      },
      waiting: liveLine(state.line, now).map(({ party, since }) => ({
        ...party,
        who: describeParty(party),
        since: isoTime(since),
      })),
      turnedAway: state.turnedAway.map(({ party, at, why }) => ({
        ...party,
        who: describeParty(party),
        at: isoTime(at),
        why,
      })),
    };
  });
  return { now: isoTime(now.at), locks };
}

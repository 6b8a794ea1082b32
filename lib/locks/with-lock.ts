import type { DynamoDBClientConfig } from '@aws-sdk/client-dynamodb';
import { type Invoke, lazyInvoker } from '../aws/invoke';
import { InputError } from '../basics/errors';
import { hostClock } from '../basics/host-clock';
import { quote, readInput } from '../basics/input';
import type { Duration } from '../basics/time';
import { acquireLock, type Held } from '../core/lock';
import type { HeldLock, LockOptions, LockResult } from '../job/context';
import { parseLockName } from '../job/lock-name';
import { DynamoTable } from '../store/dynamo-table';
import { LockStore } from '../store/lock-store';
import { TABLE_VARIABLE, type Table } from '../store/table';
import { currentKit } from '../store/test-table';
import { holderFrom, waitMsOf } from './lock-wait';
import { DEFAULT_LEASE, parseLease, RenewedLock } from './renewed-lock';

export interface WithLockOptions extends LockOptions {
  /**
   * The table of a `ScheduledJobs`.
   * @default process.env.ONETICK_TABLE
   */
  table?: string;
  /**
   * How long the lock outlives a dead holder, less a 10 s margin. It is renewed every sixth of this.
   * @default '30s'
   */
  lease?: Duration;
  /** Ends the wait, and is passed on to the work. */
  signal?: AbortSignal;
  /** Region, endpoint, credentials and so on. */
  clientConfig?: DynamoDBClientConfig;
}

/**
 * Runs `work` under a named lock, from any Node process, or says who holds the lock.
 * Rejects if DynamoDB cannot be reached, and with `LockLostError` if the lock was lost meanwhile.
 */
export async function withLock<Value>(
  name: string,
  work: (lock: HeldLock) => Value | Promise<Value>,
  options: WithLockOptions = {},
): Promise<LockResult<Value>> {
  const { lease = DEFAULT_LEASE, signal, clientConfig } = options;
  const { table: tableName = process.env[TABLE_VARIABLE] } = options;
  const lockName = readInput('Lock', name, parseLockName);
  const { region, credentials, profile, endpoint } = clientConfig ?? {};
  const kit = currentKit<{ table: Table; invoke: Invoke }>(options);
  const invoke = kit?.invoke ?? lazyInvoker({ region, credentials, profile, endpoint });
  const leaseMs = readInput('lease', lease, parseLease);
  const timing = { leaseMs, waitMs: waitMsOf(options), signal, invoke };
  if (!kit && !tableName?.trim())
    throw new InputError(`Lock ${quote(name)} has no table. Pass { table }, or set ${TABLE_VARIABLE}.`);

  const table = kit?.table ?? new DynamoTable(String(tableName).trim(), clientConfig, hostClock);
  try {
    const store = new LockStore(table, hostClock, lockName);
    const lock = await RenewedLock.acquire<Held>(store, timing, acquireLock);
    if (lock instanceof RenewedLock) return { acquired: true, value: await hold(lock, work, signal) };
    return { acquired: false, holder: holderFrom(lock) };
  } finally {
    if (table instanceof DynamoTable) table.close();
  }
}

async function hold<Value>(
  lock: RenewedLock,
  work: (lock: HeldLock) => Value | Promise<Value>,
  outer?: AbortSignal,
): Promise<Value> {
  const released = new AbortController();
  const signal = AbortSignal.any([lock.signal, released.signal, ...(outer ? [outer] : [])]);
  const attempt = async (): Promise<Value> => {
    signal.throwIfAborted();
    return work({ fence: lock.fence, signal });
  };
  const result = attempt();
  await result.catch(() => {});
  released.abort(new Error('The lock was released.'));
  await lock.release();
  lock.signal.throwIfAborted();
  return result;
}

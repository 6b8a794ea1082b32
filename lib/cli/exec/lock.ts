// `onetick exec` with the name of a lock.

import { hash } from 'node:crypto';
import { lazyInvoker } from '../../aws/invoke';
import { InputError } from '../../basics/errors';
import { hostClock } from '../../basics/host-clock';
import { quote } from '../../basics/input';
import { isoTime, SECOND } from '../../basics/time';
import { EARLY_MS } from '../../core/limits';
import { acquireLock, type Claimed, claimTick, type Held, type TickClaim } from '../../core/lock';
import { RenewedLock } from '../../locks/renewed-lock';
import { describeParty } from '../../report/wording';
import { formatSchedule } from '../../schedule/format';
import type { Cron } from '../../schedule/schedule';
import { previousTick } from '../../schedule/ticks';
import { DynamoTable } from '../../store/dynamo-table';
import { LockStore } from '../../store/lock-store';
import { EXIT } from '../exit';
import { warn } from '../output';
import { resolveTarget } from '../target';
import type { ExecFlags, ExecOptions } from './options';
import type { Launch } from './protocol';
import { runGuarded } from './supervise';

export async function execLocked(
  options: ExecOptions,
  launch: Omit<Launch, 'env'>,
  flags: ExecFlags,
  interrupt: AbortSignal,
): Promise<number> {
  const { argv, busyCode, maxRuntimeMs, cron } = options;
  const tell = (text: string): void => (flags.verbose ? warn(`onetick: ${text}`) : undefined);
  const target = await resolveTarget(flags);
  const table = new DynamoTable(target.table.name, target.config, hostClock);
  const stores = options.names.map((name) => new LockStore(table, hostClock, name));
  const now = cron && (await stores[0]?.now());
  const claim = cron && now && { ...claimFor(cron, flags.id, argv, now.latest), path: options.spelling };

  const invoke = lazyInvoker(target.config);
  const locks: RenewedLock[] = [];
  const askedMs = hostClock.monotonicMs();
  const tookMs = (): number => hostClock.monotonicMs() - askedMs;
  try {
    for (const store of stores) {
      const timing = { ...options, waitMs: options.waitMs - tookMs(), signal: interrupt, invoke };
      const lock = await RenewedLock.acquire<Held | Claimed>(store, timing, (state, at, request) =>
        claim && locks.length === 0 ? claimTick(state, at, request, claim) : acquireLock(state, at, request),
      );
      if (lock instanceof RenewedLock) {
        locks.push(lock);
        continue;
      }
      const refusal = describeRefusal(store.name, lock);
      tell(refusal);
      if (lock.kind === 'held') return busyCode;
      if (lock.claim.command !== claim?.command) {
        warn(
          `onetick: not run: ${refusal}, for another command. If both are to run, give each its own --id.`,
        );
      }
      return EXIT.ok;
    }
    interrupt.throwIfAborted();

    const fence = String(locks[0]?.fence);
    tell(`getting lock took ${(tookMs() / SECOND).toFixed(3)} seconds; its fence is ${fence}`);
    tell(`executing ${argv[0]}`);
    const env = { ...process.env, ONETICK_FENCE: fence, ONETICK_TICK: claim && isoTime(claim.at) };
    const { code, complaint } = await runGuarded(locks, { ...launch, env }, { maxRuntimeMs });
    if (complaint) warn(`onetick: ${complaint}`);
    return code;
  } finally {
    await Promise.all(locks.map((lock) => lock.release()));
  }
}

function claimFor(cron: Cron, id: string | undefined, argv: string[], now: number): TickClaim {
  const digest = (...parts: unknown[]): string => hash('sha256', JSON.stringify(parts)).slice(0, 12);
  const at = previousTick(cron, now + EARLY_MS);
  if (at === undefined) throw new InputError(`--schedule ${formatSchedule(cron)} has had no tick yet.`);
  return { at, line: digest(formatSchedule(cron), id?.trim().toLowerCase()), command: digest(argv) };
}

function describeRefusal(name: string, verdict: Held | Claimed): string {
  if (verdict.kind === 'claimed')
    return `tick ${isoTime(verdict.claim.at)} of lock ${quote(name)} was taken by ${describeParty(verdict.claim.party)}`;
  const { party, since } = verdict.holding;
  return `failed to get lock ${quote(name)}: held by ${describeParty(party)} since ${isoTime(since)}`;
}

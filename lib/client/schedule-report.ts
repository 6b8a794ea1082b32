// What the client, the commands and the page report of a scheduled key. Times are ISO 8601.

import { fromJson } from '../basics/json';
import { isoTime, isoTimeOf } from '../basics/time';
import { nameOf } from '../core/items/group';
import { type ItemResult, PENDING } from '../core/items/item-result';
import type { Ended, Retried, ScheduledKey } from '../core/items/key';
import { idOfGiven, idOfKey, parseEntry } from '../core/items/listing';
import { tickKey, tickTime } from '../core/tick';
import { storedName } from '../job/options';
import { BadRecord, KeyStore } from '../store/key-store';
import { OpenItemStore } from '../store/open-items';
import type { RemoteJob } from './remote-job';

/** One due time of a key, or a later redo or closing of it. */
export interface ScheduledRun<Result = unknown>
  extends Pick<Ended, 'outcome' | 'attempts' | 'error' | 'note' | 'isRedo'> {
  tick: string;
  scheduledAt: string;
  retryAt?: string;
  /** When its latest attempt really began. */
  startedAt?: string;
  endedAt?: string;
  /** The attempts before that, oldest first: up to five. */
  earlierAttempts?: { startedAt?: string; error?: string }[];
  /** What `each` returned. */
  result?: Result;
}

export interface ScheduleReport<Item = unknown, Result = unknown> {
  key: string;
  group?: string;
  /** What it is to run next, or else what it is running. */
  item?: Item;
  schedule?: string;
  timezone?: string;
  startAt?: string;
  /** Its next due time that has not been started. */
  nextAt?: string;
  /** Its URL gave no final answer, so nothing of it starts before this. */
  busyUntil?: string;
  /** The latest ten that have ended, newest first, after any that is under way. */
  runs: ScheduledRun<Result>[];
}

export function reportKey(
  key: string,
  { plan, current, history, group, busyUntil }: ScheduledKey,
): ScheduleReport {
  const { entry } = plan ?? current ?? {};
  const hasBegun = current && (current.lease ?? current.result);
  const runs = history.map(reportEnded);
  if (hasBegun) {
    const { tick, lease, startedAt, result: { outcome, attempts, error, retryAt } = PENDING } = current;
    const standing = lease
      ? ({ outcome: 'running', attempts: attempts + 1 } as const)
      : { outcome, attempts, retryAt: isoTimeOf(retryAt) };
    runs.unshift({
      tick: tickKey(tick),
      scheduledAt: isoTime(tick.at),
      startedAt: isoTimeOf(startedAt),
      error,
      earlierAttempts: reportRetried(current.retried, startedAt),
      ...standing,
    });
  }
  return {
    key,
    group: group && nameOf(group),
    item: entry && parseEntry(entry).item,
    schedule: plan?.repeats?.schedule,
    timezone: (plan?.repeats ?? plan)?.timezone,
    startAt: isoTimeOf(plan?.repeats?.startAt),
    nextAt: isoTimeOf(current && !hasBegun ? current.tick.at : plan?.at),
    busyUntil: isoTimeOf(busyUntil),
    runs,
  };
}

function reportEnded({ startedAt, endedAt, result, retried, ...ended }: Ended): ScheduledRun {
  return {
    ...ended,
    scheduledAt: isoTime(tickTime(ended.tick)),
    startedAt: isoTimeOf(startedAt),
    endedAt: isoTime(endedAt),
    result: fromJson(result),
    earlierAttempts: reportRetried(retried, startedAt),
  };
}

function reportRetried(
  retried: Retried[] = [],
  latestAt: number | undefined,
): ScheduledRun['earlierAttempts'] {
  const earlier = retried.filter(({ startedAt }) => startedAt !== latestAt);
  return earlier.length > 0
    ? earlier.map(({ startedAt, error }) => ({ startedAt: isoTimeOf(startedAt), error }))
    : undefined;
}

/** All that is known of one key, for the page. */
export interface KeyReport extends ScheduleReport {
  id: string;
  /** It was asked for by its id, and nothing that is stored has its text. */
  isUnnamed?: true;
  /** When the application last called. An operator's change may depend on it. */
  calledAt?: number;
  /** Of the attempt that is under way. */
  fence?: number;
  open?: Pick<ItemResult, 'outcome' | 'error'>;
  /** How it stands in the latest run that listed it, if that left a record. */
  listed?: Pick<ItemResult, 'outcome' | 'error'>;
}

/** `given` is the key or its id. `undefined` if it has no record. */
export async function readKeyReport(
  { backend, settings, catalog }: RemoteJob,
  given: string,
): Promise<KeyReport | undefined> {
  const id = idOfGiven(given);
  const [row] = await new KeyStore(backend.table, backend.clock, settings).read([id], catalog.clock);
  if (row instanceof BadRecord) throw row;
  const { scheduled = { since: 0, history: [] }, open: refs = {}, last, fence } = row?.state ?? {};
  const { plan, current, history, calledAt } = scheduled;
  if (!(plan ?? current ?? history[0] ?? last ?? calledAt)) return undefined;

  const store = new OpenItemStore(backend.table, backend.clock, storedName(settings));
  const batches = await Promise.all(Object.values(refs).map(({ batch }) => store.read(batch)));
  const open = batches
    .flatMap((batch) => batch?.items ?? [])
    .find(({ entry }) => idOfKey(parseEntry(entry).key) === id);
  const { entry } = plan ?? current ?? open ?? {};
  const key = entry === undefined ? given : parseEntry(entry).key;
  return {
    ...reportKey(key, scheduled),
    id,
    item: entry && parseEntry(entry).item,
    isUnnamed: idOfKey(key) !== id || undefined,
    calledAt,
    fence: current?.lease && fence,
    open: open && { outcome: open.result.outcome, error: open.result.error },
    listed: last && { outcome: last.outcome, error: last.error },
  };
}

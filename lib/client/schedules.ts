// Schedules items for a job. It writes only their keys, so an application needs no access to the job's state.

import { InputError, messageOf, StoreError } from '../basics/errors';
import { blameInput, quote, readingAt } from '../basics/input';
import { chunksOf, inParallel } from '../basics/parallel';
import { type Group, indexedBy, nameOf } from '../core/items/group';
import type { ScheduledKey } from '../core/items/key';
import type { Answer, KeyEvent } from '../core/items/key-events';
import { idOfKey, shortName } from '../core/items/listing';
import { heartbeatOf } from '../store/catalog';
import { DueIndex, shardOfGroup, WAITING_GROUPS } from '../store/due-index';
import { readForgotten } from '../store/forgotten';
import { BadRecord, KEYS_A_READ } from '../store/key-store';
import { DueNotifier } from './due-notifier';
import { refuseIfSuspended } from './operations';
import type { RemoteJob } from './remote-job';
import {
  type ItemKey,
  readGroup,
  readKeys,
  readRequests,
  requestReader,
  type ScheduleFields,
} from './schedule-input';
import { reportKey, type ScheduleReport } from './schedule-report';

/** A key as the call has left it. */
export interface ScheduleResult<Item = unknown, Result = unknown>
  extends ScheduleReport<Item, Result>,
    Answer {}

/** A row of the outbox. `key` and `options` are JSON, and with no options it unschedules. */
export interface RelayedCall {
  id: string;
  key: string;
  options?: string;
  /** In monotonic time. */
  madeAtMs: number;
}

export interface GroupRemoval {
  group: string;
  /** How many keys had something pending or open. */
  keys: number;
}

interface Call {
  key: string;
  event: KeyEvent & { type: 'schedule' | 'unschedule' };
  /** With this, a bad record fails only its own call. */
  onBadRecord?(error: BadRecord): void;
}

export async function schedule(
  job: RemoteJob,
  given: ScheduleFields[],
  signal?: AbortSignal,
): Promise<ScheduleResult[]> {
  const { settings, place } = job;
  requireItems(job);
  const requests = readingAt(place, () => readRequests(given, readerFor(job)));
  const heartbeat = heartbeatOf(job.catalog, settings);
  // Its functions would take a group's keys for those of no group, or never find them.
  if (given.some(({ group }) => group !== undefined) && heartbeat && !heartbeat.timerName)
    throw new InputError(
      `${place} is deployed with a onetick that has no groups. Deploy it with this one first.`,
    );
  for (const options of given) job.backend.onCall?.({ job: settings.name, call: 'schedule', ...options });
  const calls = [...requests].map(([key, request]): Call => ({ key, event: { type: 'schedule', request } }));
  return makeCalls(job, 'schedule', calls, signal);
}

export function unschedule(
  job: RemoteJob,
  given: ItemKey[],
  signal?: AbortSignal,
  ifCalledAt?: number,
): Promise<ScheduleResult[]> {
  const keys = readingAt(job.place, () => readKeys(given));
  for (const key of given) job.backend.onCall?.({ job: job.settings.name, call: 'unschedule', key });
  const calls = keys.map((key): Call => ({ key, event: { type: 'unschedule', ifCalledAt } }));
  return makeCalls(job, 'unschedule', calls, signal);
}

/** Resolves to the errors of the rows that are bad, by their id. They delay no other. */
export async function relay(
  job: RemoteJob,
  rows: RelayedCall[],
  name: string,
): Promise<Map<string, unknown>> {
  const { backend, catalog } = job;
  if (rows.some(({ options }) => options !== undefined)) requireItems(job);
  const errors = new Map<string, unknown>();
  const read = readerFor(job);
  const callOf = ({ id, key: json, options, madeAtMs }: RelayedCall): Call => {
    const [key = ''] = readKeys([blameInput(() => JSON.parse(json))]);
    const relayed = { id, name, madeAt: catalog.clock().at - (backend.clock.monotonicMs() - madeAtMs) };
    const request =
      options === undefined ? undefined : read(key, Object(blameInput(() => JSON.parse(options))));
    return {
      key,
      event: request ? { type: 'schedule', request, relayed } : { type: 'unschedule', relayed },
      onBadRecord: (error) => errors.set(id, error),
    };
  };
  const calls: Call[] = [];
  for (const row of rows) {
    try {
      calls.push(readingAt(job.place, () => callOf(row)));
    } catch (error) {
      errors.set(row.id, error);
    }
  }
  await makeCalls(job, 'schedule', await withoutForgotten(job, calls));
  return errors;
}

/** The write to the group's record voids its keys, even any that the index does not show. The rest only tidies up. */
export async function unscheduleGroup(
  job: RemoteJob,
  given: ItemKey,
  signal?: AbortSignal,
): Promise<GroupRemoval> {
  const { settings, backend, catalog } = job;
  const group = readingAt(job.place, () => readGroup(given));
  backend.onCall?.({ job: settings.name, call: 'unschedule', group: given });
  refuseIfSuspended(settings.name, job.entry.renamedFrom);
  const [store, notifier] = [job.newKeyStore(), DueNotifier.of(job)];
  await store.groups.read([group.id], catalog.clock);
  const before = store.groups.stateOf(group.id);
  const { clearedAt } = await store.groups.apply(group, { type: 'clear' }, { signal });
  const event = { type: 'clear', group: { ...group, clearedAt } } as const;
  const lagMs = (before ? indexedBy(before) : 0) - catalog.clock().at;
  if (lagMs > 0) await job.wait(lagMs, signal);

  const shards = [shardOfGroup(group.id, 'pending'), shardOfGroup(group.id, 'open')];
  let keys = 0;
  for await (const ids of new DueIndex(backend.table, job.storedName, shards).ids(KEYS_A_READ)) {
    signal?.throwIfAborted();
    const clearing = store.forEach(ids, catalog.clock, async (id, from) => {
      const { key, answer, row } = await store.apply(id, event, from, { outlastsRaces: true, signal });
      if (answer) keys++;
      notifier.note(id, key.scheduled, row.clock());
    });
    await clearing.finally(() => notifier.send(job));
  }
  await job.record('unschedule', `the group ${shortName(nameOf(group))}`);
  return { group: nameOf(group), keys };
}

/** Those that `RetryAfterError`s have asked for. */
export async function endGroupDelays(job: RemoteJob): Promise<void> {
  const { backend, catalog } = job;
  const [{ groups }, notifier] = [job.newKeyStore(), DueNotifier.of(job)];
  for await (const ids of DueIndex.ofGroups(backend.table, job.storedName, [WAITING_GROUPS]).ids(
    KEYS_A_READ,
  )) {
    await groups.read(ids, catalog.clock);
    await inParallel(ids, async (id) => {
      const { name, heldUntil } = groups.stateOf(id) ?? {};
      if (name && heldUntil) await groups.apply({ id, name }, { type: 'end-delay' });
    });
    notifier.noteGroups(catalog.clock());
  }
  await notifier.send(job);
}

async function makeCalls(
  job: RemoteJob,
  action: Call['event']['type'],
  calls: Call[],
  signal?: AbortSignal,
): Promise<ScheduleResult[]> {
  refuseIfSuspended(job.settings.name, job.entry.renamedFrom);
  const results = new Map<string, ScheduleResult>();
  try {
    for (const chunk of chunksOf(calls, KEYS_A_READ)) {
      signal?.throwIfAborted();
      await makeChunk(job, chunk, results, signal).finally(() => DueNotifier.of(job).send(job));
    }
  } catch (cause) {
    if (calls.length === 1) throw cause;
    const Kind = cause instanceof InputError ? InputError : StoreError;
    throw new Kind(
      `${job.place}: only ${results.size} of ${calls.length} keys are known to be done. Make the call again. ${messageOf(cause)}`,
      { cause },
    );
  }
  const keys = calls.map(({ key }) => key);
  await job.record(action, keys.slice(0, 100).join(', '));
  return keys.map((key) => results.get(key) as ScheduleResult);
}

async function makeChunk(
  job: RemoteJob,
  calls: Call[],
  results: Map<string, ScheduleResult>,
  signal?: AbortSignal,
): Promise<void> {
  const store = job.newKeyStore();
  const byId = new Map(calls.map((call) => [idOfKey(call.key), call]));
  const groups = calls.flatMap((call) => groupOf(call) ?? []);
  // A key keeps the time at which its group was last cleared, so that only a later clearing voids it.
  const dating = store.groups
    .read(
      groups.map(({ id }) => id),
      job.catalog.clock,
    )
    .then(() => {
      for (const group of groups) group.clearedAt = store.groups.stateOf(group.id)?.clearedAt;
    });
  const writing = store.forEach([...byId.keys()], undefined, async (id, from) => {
    const { key, event, onBadRecord } = byId.get(id) as Call;
    if (onBadRecord && from instanceof BadRecord) return onBadRecord(from);
    await dating;
    const applied = await store.apply(id, event, from, { outlastsRaces: true, signal }).catch((error) => {
      throw error instanceof InputError
        ? new InputError(`${job.place}: key ${quote(key)}: ${error.message}`)
        : error;
    });
    const scheduled = applied.key.scheduled as ScheduledKey;
    results.set(key, { ...reportKey(key, scheduled), ...(applied.answer as Answer) });
    // For a repeat too, in case the first caller died before it could.
    DueNotifier.of(job).note(id, scheduled, applied.row.clock());
  });
  await Promise.all([dating, writing]);
}

function groupOf({ event }: Call): Group | undefined {
  return event.type === 'schedule' ? event.request.group : undefined;
}

/** Leaves out the rows that were made before their key or group was forgotten. */
async function withoutForgotten(
  { backend: { table }, storedName }: RemoteJob,
  calls: Call[],
): Promise<Call[]> {
  const keyIds = calls.map(({ key }) => idOfKey(key));
  const groupIds = calls.flatMap((call) => groupOf(call)?.id ?? []);
  const [keys, groups] = await Promise.all([
    readForgotten(table, storedName, 'key', keyIds),
    readForgotten(table, storedName, 'group', groupIds),
  ]);
  return calls.filter((call) => {
    const forgottenAt = Math.max(keys.get(idOfKey(call.key)) ?? 0, groups.get(groupOf(call)?.id ?? '') ?? 0);
    return (call.event.relayed?.madeAt ?? 0) > forgottenAt;
  });
}

function readerFor({ settings, catalog, backend }: RemoteJob): ReturnType<typeof requestReader> {
  return requestReader(settings, catalog.clock().at, backend.clock.token());
}

function requireItems(job: RemoteJob): void {
  const { settings, place } = job;
  job.requireDeployed();
  if (!settings.fanOut)
    throw new InputError(
      `${place} takes no items. Give it an each method, and fanOut: {} if it has run too, and deploy it.`,
    );
  if (settings.lock !== undefined)
    throw new InputError(
      `${place} has a lock, which only its runs hold. Take the option out, and call ctx.withLock() in each().`,
    );
}

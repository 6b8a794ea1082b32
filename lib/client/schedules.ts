// Schedules items for a job. It writes only their keys, so an application needs no access to the job's state.
import { InputError, messageOf, StoreError } from '../basics/errors';
import { readingAt } from '../basics/input';
import { chunksOf, inParallel } from '../basics/parallel';
import { idOfKey, parseEntry } from '../core/fan-out/listing';
import { type PlanChange, schedule, unschedule } from '../core/scheduled/plan';
import type { ScheduledKey } from '../core/scheduled/state';
import { storedName } from '../job/options';
import { KeyStore } from '../store/key-store';
import type { DueNotifier } from './due-notifier';
import { refuseIfHeld } from './operations';
import type { RemoteJob } from './remote-job';
import { type ItemKey, readKeys, readRequests, type ScheduleOptions } from './schedule-input';
import { reportKey, type ScheduleReport } from './schedule-report';

const KEYS_A_READ = 500;
const WRITES_AT_ONCE = 32;

/** A key as the call has left it. */
export interface ScheduleResult extends ScheduleReport, Pick<PlanChange, 'isRepeat' | 'earlier'> {}

export class Schedules {
  private readonly store: KeyStore;
  private readonly place: string;

  constructor(
    private readonly job: RemoteJob,
    private readonly notifier: DueNotifier,
  ) {
    const { backend, settings } = job;
    this.store = new KeyStore(backend.table, backend.clock, storedName(settings));
    this.place = `Job '${settings.name}'`;
  }

  async schedule(given: ScheduleOptions[]): Promise<ScheduleResult[]> {
    const { job, place } = this;
    const { settings } = job;
    job.requireDeployed();
    if (!settings.fanOut)
      throw new InputError(`${place} takes no items. Give it fanOut: {} and an each method, and deploy it.`);
    if (settings.lock !== undefined)
      throw new InputError(
        `${place} has a lock, which only its runs hold. Take the option out, and call ctx.withLock() in each().`,
      );
    const requests = readingAt(place, () => readRequests(given, settings, job.catalog.clock().at));
    return this.change('schedule', [...requests], (stored, request, now) => schedule(stored, request, now));
  }

  unschedule(given: ItemKey[]): Promise<ScheduleResult[]> {
    const keys = readingAt(this.place, () => readKeys(given));
    return this.change(
      'unschedule',
      keys.map((key) => [key, undefined]),
      (stored, _, now) => unschedule(stored, now),
    );
  }

  /** Those of the keys that it knows, whether or not they are pending. */
  async *find(given: ItemKey[]): AsyncIterable<ScheduleReport> {
    for (const keys of chunksOf(
      readingAt(this.place, () => readKeys(given)),
      KEYS_A_READ,
    )) {
      const rows = await this.store.read(keys.map(idOfKey), this.job.catalog.clock);
      yield* keys.flatMap((key, index) => {
        const stored = rows[index]?.state?.scheduled;
        return stored ? reportKey(key, stored) : [];
      });
    }
  }

  /** Earliest first. */
  async *pending(): AsyncIterable<ScheduleReport> {
    const ids: string[] = [];
    for await (const { id } of this.store.index.all())
      if (ids.push(id) === 100) yield* await this.readPending(ids.splice(0));
    yield* await this.readPending(ids);
  }

  private async readPending(ids: string[]): Promise<ScheduleReport[]> {
    // A key that moves meanwhile may be in the index twice.
    return (await this.store.read([...new Set(ids)], this.job.catalog.clock)).flatMap(({ state }) => {
      const { entry } = state?.scheduled?.plan ?? state?.scheduled?.current ?? {};
      return entry && state?.scheduled ? reportKey(parseEntry(entry).key, state.scheduled) : [];
    });
  }

  private async change<Request>(
    action: 'schedule' | 'unschedule',
    requests: [key: string, request: Request][],
    rule: (stored: ScheduledKey | undefined, request: Request, now: number) => PlanChange,
  ): Promise<ScheduleResult[]> {
    const { store, job, notifier } = this;
    refuseIfHeld(job.settings.name, job.entry.renamedFrom);
    const results: ScheduleResult[] = [];
    try {
      for (const chunk of chunksOf([...requests.entries()], KEYS_A_READ)) {
        const ids = chunk.map(([, [key]]) => idOfKey(key));
        // The first is read by itself, since only such a reply tells the store's time.
        const first = await store.row(ids[0] as string).read();
        const rows = [first, ...(await store.read(ids.slice(1), first.clock))];
        const changeOne = async ([at, [index, [key, request]]]: [
          number,
          (typeof chunk)[number],
        ]): Promise<void> => {
          const id = ids[at] as string;
          const { result } = await store.change(
            id,
            (state, now) => {
              const { key: scheduled, ...change } = rule(state.scheduled, request, now.at);
              return {
                write: scheduled && { ...state, scheduled },
                result: { ...change, after: scheduled ?? state.scheduled },
              };
            },
            { from: rows[at], outlastsRaces: true, retentionMs: job.settings.historyRetentionMs },
          );
          const { after, isRepeat, earlier } = result;
          results[index] = { ...(after ? reportKey(key, after) : { key, runs: [] }), isRepeat, earlier };
          // For a repeat too, in case the first caller died before it could.
          notifier.note(id, after, first.clock());
        };
        await inParallel([...chunk.entries()], changeOne, WRITES_AT_ONCE).finally(() =>
          Promise.all([notifier.send(job), store.storeCount().catch(() => {})]),
        );
      }
    } catch (cause) {
      if (requests.length === 1) throw cause;
      const done = results.filter(Boolean).length;
      throw new StoreError(
        `${this.place}: only ${done} of ${requests.length} keys are known to be done. It is safe to repeat the call. ${messageOf(cause)}`,
        { cause },
      );
    }
    await job.record(
      action,
      requests
        .slice(0, 100)
        .map(([key]) => key)
        .join(', '),
    );
    return results;
  }
}

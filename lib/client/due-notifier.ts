import { DISPATCH_EVERY_MS, EXPECTS_MS } from '../core/items/dispatch';
import { indexTimeOf, type ScheduledKey, TO_FILE } from '../core/items/key';
import type { StoreTime } from '../core/lease';
import { dueMessage, timerMessage } from '../core/messages';
import { heartbeatOf } from '../store/catalog';
import type { Table } from '../store/table';
import type { RemoteJob } from './remote-job';

/** Calls that come faster than this share a message, so that a loop of them does not start a sandbox each. */
const GAP_MS = 100;
const MAX_IDS = 10;

const notifiers = new WeakMap<Table, Map<string, DueNotifier>>();

/** Tells one job's function of its new items. If a message is lost, the sweep finds them. */
export class DueNotifier {
  private news?: { at: number; ids: string[]; groups?: string[] };
  private sentAtMs = Number.NEGATIVE_INFINITY;
  private isWaiting = false;
  /** The job keeps looking for items until then, so it need not hear of those that are far off. */
  private expectedUntil = 0;

  /** It outlasts a call, and each table has its own. */
  static of({ backend: { table }, settings: { name } }: RemoteJob): DueNotifier {
    const byJob = notifiers.get(table) ?? new Map<string, DueNotifier>();
    const notifier = byJob.get(name) ?? new DueNotifier();
    notifiers.set(table, byJob.set(name, notifier));
    return notifier;
  }

  note(id: string, key: ScheduledKey | undefined, now: StoreTime): void {
    const at = indexTimeOf(key);
    // A worker that holds the key tells of what follows.
    if (at === undefined || key?.current?.lease) return;
    if (at > now.latest + DISPATCH_EVERY_MS && now.latest < this.expectedUntil) return;
    this.expectedUntil = Math.max(this.expectedUntil, now.earliest + EXPECTS_MS);
    this.news ??= { at, ids: [] };
    this.news.at = Math.min(this.news.at, at);
    const group = at === TO_FILE ? undefined : key?.group;
    if (group) this.news.groups ??= [];
    const named = (group && this.news.groups) || this.news.ids;
    if (at <= now.latest && named.length < MAX_IDS && !named.includes(group?.id ?? id))
      named.push(group?.id ?? id);
  }

  /** A group is no longer delayed. */
  noteGroups(now: StoreTime): void {
    this.news = { ids: [], groups: [], ...this.news, at: now.at };
  }

  /** It does not wait for a message that is put off. The job looks again soon after the one before it. */
  async send(job: RemoteJob): Promise<void> {
    const { clock, invoke } = job.backend;
    const { news } = this;
    if (!news) return;
    const waitMs = this.sentAtMs + GAP_MS - clock.monotonicMs();
    if (waitMs > 0) {
      if (!this.isWaiting)
        void clock.sleep(waitMs).then(() => {
          this.isWaiting = false;
          return this.send(job);
        });
      this.isWaiting = true;
      return;
    }
    this.news = undefined;
    if (news.ids.length > 0 || news.groups?.length) this.sentAtMs = clock.monotonicMs();
    const { functionName } = job.entry;
    const message = dueMessage(job.storedName, news.at, news.ids, news.groups);
    // Whoever may invoke a job's function can make it run any tick. The timer of 0.3.0 has no name here.
    const { timerName } = heartbeatOf(job.catalog, job.settings) ?? {};
    const sending = timerName
      ? invoke(timerName, timerMessage(functionName, 0, message))
      : invoke(functionName, message);
    await sending.catch((error) => {
      this.expectedUntil = 0;
      job.warn('wake the job', error);
    });
  }
}

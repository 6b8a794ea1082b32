import { messageOf } from '../basics/errors';
import { markSent } from '../core/alerts';
import type { CatalogEntry } from '../core/catalog';
import { canRetire, needsWaking } from '../core/catalog';
import { effectOf } from '../core/effects';
import type { SweepEvent } from '../core/events';
import type { Expectation } from '../core/expectation';
import { expectationOf } from '../core/expectation';
import type { HealthRecord } from '../core/health-record';
import { storedText } from '../core/limits';
import { wakeMessage } from '../core/messages';
import type { JobState } from '../core/state';
import { emptyState, findInItem } from '../core/state';
import type { Tick } from '../core/tick';
import { tickKey } from '../core/tick';
import { judgeService } from '../core/unserved';
import { storedName } from '../job/options';
import { leaveLock } from '../locks/job-locks';
import { nudgeBy } from '../locks/lock-wait';
import type { Journal } from '../report/journal';
import { faultEntry } from '../report/journal';
import type { StoreClock } from '../store/clock';
import { historyKey, jobKey } from '../store/format';
import { JOB_CODEC } from '../store/job-format';
import type { Applied } from '../store/job-item';
import { JobItem } from '../store/job-item';
import type { Snapshot } from '../store/revised-item';
import { toSnapshot } from '../store/revised-item';
import type { Item } from '../store/table';
import type { Host, Invocation } from '../wrapper/host';
import { setTimer } from '../wrapper/timer';
import { reportHealth } from './alarm-data';
import { readVerdicts } from './dependencies';
import type { Deployment } from './deployment';
import type { Post } from './post';
import { watchRemovedWork } from './removed-work';

/** Absent ticks are recorded this many to a write, to keep the item small. */
const TICKS_PER_WRITE = 25;

export interface Visit extends Expectation {
  entry: CatalogEntry;
  snapshot: Snapshot<JobState>;
}

interface SweepProps {
  host: Host;
  invocation: Invocation;
  journal: Journal;
  clock: StoreClock;
  post: Post;
  deployment: Deployment;
  entries: CatalogEntry[];
}

/** What one sweep does for each job. */
export class Sweep {
  /** The new form of each entry that this sweep has changed. */
  readonly updated = new Map<CatalogEntry, CatalogEntry>();
  private readonly timers = new Set<number>();

  private readonly host: Host;
  private readonly journal: Journal;
  private readonly clock: StoreClock;
  private readonly post: Post;
  private readonly deployment: Deployment;

  constructor(private readonly props: SweepProps) {
    ({
      host: this.host,
      journal: this.journal,
      clock: this.clock,
      post: this.post,
      deployment: this.deployment,
    } = props);
  }

  /** Reads every item, then every history row in question: in that order, as the duplicate check does. */
  async plan(compares: boolean): Promise<Visit[]> {
    const { entries } = this.props;
    const items = await this.host.table.getMany(entries.map(({ settings }) => jobKey(storedName(settings))));
    const visits = entries.flatMap((entry, index) => this.visitFor(entry, items[index], compares) ?? []);
    const asked = visits.flatMap(({ entry, due }) =>
      due.map((tick) => ({ tick, job: storedName(entry.settings) })),
    );
    const rows = await this.host.table.getMany(asked.map(({ job, tick }) => historyKey(job, tickKey(tick))));
    const absent = new Set<Tick>(asked.filter((_, index) => !rows[index]).map(({ tick }) => tick));
    return visits.map((visit) => ({ ...visit, due: visit.due.filter((tick) => absent.has(tick)) }));
  }

  /** One job's fault must not keep the sweeper from the rest. */
  async serve({ entry, snapshot, due, expectedSince, checkedThrough }: Visit): Promise<void> {
    const { settings, removed, version } = entry;
    const served = removed ? { ...settings, enabled: false } : settings;
    const item = new JobItem(this.host.table, this.host.clock, served);
    const deployed = settings.enabled && !removed ? version : undefined;
    try {
      let applied: Applied | undefined;
      do {
        const event: SweepEvent = {
          type: 'sweep',
          absent: due.splice(0, TICKS_PER_WRITE),
          expectedSince,
          deployed,
          removed,
          renamedFrom: entry.renamedFrom,
        };
        applied = await item.apply(() => event, applied ? undefined : snapshot);
        this.journal.report(settings, applied);
        const leave = effectOf(applied.effects, 'leave');
        if (leave) {
          await leaveLock(this.host, storedName(settings), leave, nudgeBy(this.host.invoke, 0));
        }
      } while (due.length > 0);
      const watched = await watchRemovedWork(this.props, settings, item, applied);
      if (watched) this.journal.report(settings, watched);
      applied = watched ?? applied;
      const verdicts = await readVerdicts(this.host.table, this.props.entries, settings, applied);
      if (verdicts) {
        const judged = await item.apply(() => ({ type: 'after', verdicts, hops: 0 }));
        this.journal.report(settings, judged);
        applied = { ...judged, effects: [...judged.effects, ...applied.effects] };
      }
      this.post.collect(served, applied.state);
      if (canRetire(entry, applied.state, applied.now.at)) this.update(entry, { retiredAt: applied.now.at });
      if (removed) return;

      await this.wake(entry, applied);
      this.update(entry, { checkedThrough, clearedAt: reportHealth(this.journal, entry, applied) });
      this.judgeService(entry, { isTold: applied.state.health.told !== undefined });
    } catch (error) {
      this.reportFault(entry, error);
    } finally {
      await item.idle();
    }
  }

  /** Only a full sweep that delivered everything counts for the sweeper's alarm. */
  sign({
    served,
    due,
    isDeployed,
    undelivered,
  }: {
    served: number;
    due: number;
    isDeployed: boolean;
    undelivered?: string;
  }): void {
    const isShort = served < due;
    const count = isShort
      ? `ran out of time after ${served} of ${due} jobs; the next sweep starts with the rest`
      : `swept ${due} jobs`;
    const message = isDeployed ? count : `${count}, and compared no schedule: a deploy is under way`;
    this.journal.write(
      this.clock().at,
      { level: isShort ? 'warn' : 'debug', event: 'sweep', message },
      { Sweeps: isDeployed && !isShort && !undelivered ? 1 : undefined },
    );
  }

  private visitFor(entry: CatalogEntry, item: Item | undefined, compares: boolean): Visit | undefined {
    try {
      const snapshot = toSnapshot(item, this.clock, JOB_CODEC);
      const state = snapshot.state ?? emptyState();
      if (!compares || entry.removed || !entry.settings.enabled) {
        return { entry, snapshot, due: [], checkedThrough: entry.checkedThrough };
      }
      const expectation = expectationOf(entry, state, this.clock().earliest);
      return {
        ...expectation,
        entry,
        snapshot,
        due: expectation.due.filter((tick) => !findInItem(state, tick)),
      };
    } catch (error) {
      this.reportFault(entry, error);
      return undefined;
    }
  }

  private update(entry: CatalogEntry, change: Partial<CatalogEntry>): void {
    const current = this.updated.get(entry) ?? entry;
    const differs = Object.entries(change).some(
      ([key, value]) => current[key as keyof CatalogEntry] !== value,
    );
    if (differs) this.updated.set(entry, { ...current, ...change });
  }

  private async wake(entry: CatalogEntry, { state, effects, now }: Applied): Promise<void> {
    const { settings, functionName } = entry;
    const wake = effectOf(effects, 'wake');
    const timer = effectOf(effects, 'timer')?.message;
    if (wake) await this.host.invoke(functionName, wake.message);
    const nudge = effectOf(effects, 'nudge');
    if (nudge) await this.host.invoke(this.deployment.functionName, nudge.message);
    if (timer && !this.timers.has(timer.at)) {
      this.timers.add(timer.at);
      await setTimer(this.host, this.deployment.functionName, timer);
    }
    if (!needsWaking(entry, state, now.at)) return;
    await this.host.invoke(functionName, wakeMessage(storedName(settings), state.fence)).then(
      () => this.update(entry, { wokenAt: now.at }),
      (error) =>
        this.journal.write(now.at, { ...faultEntry('keep the function active', error), job: settings.name }),
    );
  }

  private reportFault(entry: CatalogEntry, error: unknown): void {
    const { settings, removed } = entry;
    const fault = storedText(messageOf(error));
    const health = this.judgeService(entry, { fault });
    const pages = settings.alarm && settings.enabled && !removed && health?.told !== undefined;
    this.journal.write(
      this.clock().at,
      {
        level: 'error',
        event: 'fault',
        job: settings.name,
        message: `The sweeper could not serve this job: ${fault}`,
      },
      { Unhealthy: pages ? 1 : undefined },
    );
  }

  private judgeService(
    entry: CatalogEntry,
    sign: Parameters<typeof judgeService>[2],
  ): HealthRecord | undefined {
    const health = judgeService(entry, this.clock(), sign);
    if (JSON.stringify(health) !== JSON.stringify(entry.health)) this.update(entry, { health });
    if (health?.alerts)
      this.post.add(entry.settings.name, health.alerts, (progress) => {
        markSent(health, progress);
        this.update(entry, { health });
      });
    return health;
  }
}

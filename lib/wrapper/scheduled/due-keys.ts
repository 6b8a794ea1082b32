import { inParallel } from '../../basics/parallel';
import { SECOND } from '../../basics/time';
import { hasFailed, isUnfinished } from '../../core/fan-out/item-result';
import type { KeyState } from '../../core/fan-out/key';
import { parseEntry } from '../../core/fan-out/listing';
import type { Lease } from '../../core/lease';
import { DISPATCH_EVERY_MS } from '../../core/scheduled/dispatch';
import {
  claimKey,
  endAttempt,
  isAbandoned,
  isHeldBy,
  isToFile,
  itemOf,
  type KeyFacts,
  release,
  type Taken,
} from '../../core/scheduled/occurrence';
import { dueTimeOf } from '../../core/scheduled/state';
import type { JobState } from '../../core/state';
import { storedName } from '../../job/options';
import type { StoreClock } from '../../store/clock';
import type { DueIndex } from '../../store/due-index';
import { KeyStore } from '../../store/key-store';
import { OpenItemStore } from '../../store/open-items';
import type { Snapshot } from '../../store/revised-row';
import type { CallEnd } from '../call-code';
import type { Worker } from '../fan-out/worker';
import type { JobScope } from '../job-scope';
import type { DueCheck } from './due-check';

const WRITES_AT_ONCE = 25;
const REPORT_EVERY_MS = SECOND;

export interface HeldKey {
  id: string;
  state: Taken;
  row: Snapshot<KeyState>;
  hasStarted?: true;
  isGivenBack?: true;
}

/** The scheduled keys that one worker holds. Each is written once before an attempt, and once after it. */
export class DueKeys {
  readonly index: DueIndex;
  private readonly store: KeyStore;
  private held: HeldKey[] = [];
  /** What the job's state has yet to hear. */
  private news: { nextAt?: number; warning?: string } = {};
  private reportedAt: number;

  constructor(
    private readonly scope: JobScope,
    private readonly check: DueCheck,
    private readonly worker: Worker,
    private readonly lease: Lease,
    private readonly storeClock: StoreClock,
  ) {
    this.store = new KeyStore(scope.host.table, scope.host.clock, storedName(scope.job.settings));
    this.index = this.store.index;
    this.reportedAt = storeClock().at;
  }

  facts(): KeyFacts {
    const { job, host } = this.scope;
    return {
      job: this.check.state,
      settings: job.settings,
      now: this.storeClock(),
      random: host.clock.random(),
    };
  }

  async sleep(ms: number): Promise<void> {
    if (ms > 0) await this.scope.host.clock.sleep(ms);
  }

  /** Resolves to the keys that are to run, in the order of `ids`. */
  async claim(ids: string[]): Promise<{ held: HeldKey[]; hasWritten: boolean }> {
    const rows = await this.store.read(ids, this.storeClock);
    const isLost = rows.map(({ state }) => isAbandoned(state, this.storeClock()));
    if (isLost.includes(true)) await this.check.refresh();
    let hasWritten = false;
    const claimOne = async ([index, id]: [number, string]): Promise<void> => {
      const { written, row } = await this.update(id, rows[index], (state) =>
        claimKey(state, this.lease, this.facts()),
      );
      hasWritten ||= written !== undefined;
      if (!written) return;
      if (isHeldBy(written, this.lease.owner) && !isToFile(written))
        this.held.push({ id, state: written, row });
      else if (isLost[index] || isHeldBy(written, this.lease.owner)) await this.conclude(id, written, row);
    };
    await inParallel([...ids.entries()], claimOne, WRITES_AT_ONCE);
    return { held: this.held.sort((a, b) => ids.indexOf(a.id) - ids.indexOf(b.id)), hasWritten };
  }

  /** `job` is as it was when the attempt began. A key whose process could not be killed stays held until its lease lapses. */
  async end({ id, row, state: before }: HeldKey, ending: CallEnd, job: JobState): Promise<void> {
    // Any other ending is left for the lapse to count, as a crash.
    if (ending.survived && ending.result.kind !== 'succeeded') return;
    this.news.warning ??= ending.result.warning;
    const after = await this.update(id, row, (state) =>
      isHeldBy(state, this.lease.owner) && !isToFile(state)
        ? endAttempt(state, ending, { ...this.facts(), job })
        : undefined,
    );
    const state = after.written ?? after.row.state;
    if (state && !ending.survived) await this.conclude(id, state, after.row, before);
  }

  /** Those that have not started. */
  async giveBack(): Promise<void> {
    const unstarted = this.held.splice(0).filter(({ hasStarted }) => !hasStarted);
    for (const key of unstarted) key.isGivenBack = true;
    await inParallel(unstarted, ({ id, row }) => this.release(id, row), WRITES_AT_ONCE);
  }

  noteDue(at: number): void {
    if (at < this.storeClock().at + DISPATCH_EVERY_MS)
      this.news.nextAt = Math.min(this.news.nextAt ?? at, at);
  }

  /** Now and then, unless the worker is about to wait or to end. If it fails, the sweep finds what is due. */
  async report({
    warning = this.news.warning,
    isLast,
  }: {
    warning?: string;
    isLast?: boolean;
  } = {}): Promise<void> {
    const { at } = this.storeClock();
    if (!isLast && at - this.reportedAt < REPORT_EVERY_MS) return;
    const { nextAt } = this.news;
    this.news = {};
    this.reportedAt = at;
    await Promise.all([
      this.store.storeCount(),
      (nextAt !== undefined || warning) && this.check.apply({ type: 'worked', nextAt, warning }),
    ]).catch((error) => this.scope.reportFault('report on scheduled items', error));
  }

  /** Logs how an attempt ended. The key is let go only once the open items show that, and the job knows to count them. */
  private async conclude(
    id: string,
    state: KeyState,
    row: Snapshot<KeyState>,
    before?: Taken,
  ): Promise<void> {
    const { host, job } = this.scope;
    const { current, history: [ended] = [] } = state.scheduled ?? {};
    const { entry, tick } = current ?? before?.scheduled.current ?? {};
    const result = current?.result ?? ended;
    if (entry && result) this.worker.runner.log(parseEntry(entry).key, result, tick);
    if (!isHeldBy(state, this.lease.owner) || !isToFile(state)) return;

    const item = itemOf(state);
    const { closes, error } = item.result;
    const open = new OpenItemStore(host.table, host.clock, storedName(job.settings));
    const origin = { tick: state.scheduled.current.tick, window: state.scheduled.current.window };
    if (isUnfinished(item.result) && state.openIn)
      await open.add(state.openIn, { origin, items: [{ entry: item.entry, result: item.result }] });
    if (closes) await open.close(closes, [item.key]);
    await this.check.apply({
      type: 'worked',
      hasFiled: true,
      error: hasFailed(item.result) ? error : undefined,
    });
    await this.release(id, row);
  }

  private async release(id: string, row: Snapshot<KeyState>): Promise<void> {
    await this.update(id, row, (state) =>
      isHeldBy(state, this.lease.owner) ? release(state, this.facts()) : undefined,
    );
  }

  private async update(
    id: string,
    from: Snapshot<KeyState> | undefined,
    rule: (state: KeyState) => KeyState | undefined,
  ): Promise<{ written?: KeyState; row: Snapshot<KeyState> }> {
    const { result: written, snapshot: row } = await this.store.change(
      id,
      (state) => {
        const write = rule(state);
        return { write, result: write };
      },
      {
        from,
        patient: true,
        retentionMs: this.scope.job.settings.historyRetentionMs,
        onFault: () => this.worker.pacer.backOff(),
      },
    );
    const dueAt = dueTimeOf(written?.scheduled);
    if (dueAt !== undefined && !written?.scheduled?.current?.lease) this.noteDue(dueAt);
    return { written, row };
  }
}

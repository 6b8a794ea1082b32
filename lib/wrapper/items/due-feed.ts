import { inParallel } from '../../basics/parallel';
import { MINUTE, SECOND } from '../../basics/time';
import { cancelledBy } from '../../core/elapsed';
import type { Look, WorkedEvent } from '../../core/events';
import { areItemsStopped, DISPATCH_EVERY_MS } from '../../core/items/dispatch';
import { hasFailed, isFinal, type Listed, tallyOf } from '../../core/items/item-result';
import { dueTimeOf } from '../../core/items/key';
import type { ItemAttempt, KeyDecision, KeyEvent } from '../../core/items/key-events';
import { parseEntry } from '../../core/items/listing';
import { storedText } from '../../core/limits';
import { settledAt } from '../../core/tick';
import { BadRecord } from '../../store/key-store';
import type { ClaimedItem, ItemFeed, Picker } from './feed';
import type { Keys } from './keys';
import { AFTER_FAULT_MS, type Worker } from './worker';

const WRITES_AT_ONCE = 25;
/** A bad record is met again before the fault that tells of it has lapsed. */
const SET_ASIDE_MS = 10 * MINUTE;
/** All workers together add to the job's tally five times a second at most, since its row holds the lease too. */
const TALLY_MS_A_LANE = 200;

/** Feeds a worker with scheduled items. Each key is written once before an attempt, and once after it. */
export class DueFeed implements ItemFeed {
  private readonly keys: Keys;
  /** The keys that it has leased, and has yet to start. */
  private readonly leased = new Map<string, ItemAttempt>();
  private cancels?: number;
  /** What the job's state has yet to hear. */
  private news: Omit<WorkedEvent, 'type'>;
  private ended: Pick<Listed, 'key' | 'result'>[] = [];
  private reportedAt: number;
  private talliedAt: number;

  constructor(
    private readonly worker: Worker,
    private readonly picker: Picker,
    /** What the dispatch has found, if the worker is to tell the job. */
    look?: Look,
  ) {
    this.keys = worker.newKeys();
    this.news = { look };
    this.reportedAt = this.now;
    this.talliedAt = this.now;
  }

  get reasonToStop(): string | undefined {
    return this.worker.check.state.scheduled?.cancels === this.cancels ? undefined : cancelledBy();
  }

  get mayStart(): boolean {
    const { check, scope, lane } = this.worker;
    return !this.reasonToStop && !areItemsStopped(check.state, scope.job.settings, lane.clock());
  }

  get waitMs(): number {
    return this.picker.waitMs;
  }

  async step(): Promise<void> {
    const { worker, leased } = this;
    this.cancels = worker.check.state.scheduled?.cancels;
    try {
      const ids = await this.picker.take(worker.claimSize);
      await this.claim(ids);
      const items = ids.flatMap((id) =>
        leased.has(id) ? this.claimed(id, leased.get(id) as ItemAttempt) : [],
      );
      if (items.length > 0) await worker.runClaim(this, items);
    } catch (error) {
      this.noteDue(this.now + AFTER_FAULT_MS);
      throw error;
    } finally {
      await this.giveBack();
      await this.endTurns();
    }
    if (this.now - this.reportedAt >= SECOND) await this.report();
  }

  /** The other feed's item may be slow, and the job must know of what is due meanwhile. */
  rest(): Promise<void> {
    return this.report();
  }

  /** If this fails, the sweep finds what is due. */
  async report(isLast = false): Promise<void> {
    const { check, scope, laneCount } = this.worker;
    if (isLast && this.picker.hasLeftSome) this.noteDue(this.now + SECOND);
    const { news, ended, now } = this;
    this.news = {};
    this.reportedAt = now;
    const isTallyDue = now - this.talliedAt >= Math.max(2 * SECOND, laneCount * TALLY_MS_A_LANE);
    // No error stays in memory for long, to be stored after its key was forgotten.
    if (ended.length > 0 && (isLast || isTallyDue || ended.some(({ result }) => hasFailed(result)))) {
      news.tally = { ...tallyOf(ended), total: ended.length };
      this.ended = [];
      this.talliedAt = now;
    }
    if (Object.values(news).some((value) => value !== undefined))
      await check
        .apply({ type: 'worked', ...news })
        .catch((error) => scope.reportFault('report on scheduled items', error));
  }

  private get now(): number {
    return this.worker.lane.clock().at;
  }

  /** It leases the keys, and then reads the claims of any listing. The listed feed goes the other way round. */
  private async claim(ids: string[]): Promise<void> {
    const { check, lane } = this.worker;
    const { keys, leased } = this;
    const lease = (list: string[], fence?: number): Promise<void> =>
      inParallel(
        list,
        (id) => this.lease(id, { type: 'claim', lease: lane.lease, fence, group: this.picker.groupOf?.(id) }),
        WRITES_AT_ONCE,
      );
    await keys.read(ids);
    const before = check.state;
    const lost = ids.filter(
      (id) => this.now >= (keys.stateOf(id)?.scheduled?.current?.lease?.expiresAt ?? Infinity) - SECOND,
    );
    // Their worker may have read its window since this one last looked, or may have died before it saw a claim.
    const busy = lost.length > 0 ? lost.filter((await this.readClaims()).has) : [];
    if (busy.length > 0) this.noteDue(this.now + AFTER_FAULT_MS);
    await lease(ids.filter((id) => !busy.includes(id)));
    if (leased.size === 0) return;

    const claims = await this.readClaims();
    const { run, fence } = check.state;
    if (!before.run && !run && fence === before.fence) return;
    await this.giveBack([...leased.keys()].filter(claims.has), true);
    // A listed item may have ended since the lease was taken, and moved the key's window.
    await keys.read([...leased.keys()]);
    await lease([...leased.keys()], claims.fence);
  }

  private async readClaims(): Promise<{ has(id: string): boolean; fence: number }> {
    const { check, lane } = this.worker;
    await check.refresh();
    const { run, itemFence = 0 } = check.state;
    return run?.away?.kind === 'items'
      ? lane.store.readClaims(run.away.listing)
      : { has: () => false, fence: itemFence };
  }

  private async lease(id: string, event: KeyEvent): Promise<void> {
    try {
      const { call } = await this.apply(id, event);
      if (call) this.leased.set(id, call);
      else this.leased.delete(id);
    } catch (error) {
      if (!(error instanceof BadRecord)) throw error;
      this.news.badRecord = storedText(error.message);
      await this.keys.store.setAside(id, this.now + SET_ASIDE_MS);
      this.picker.noteKey(id, { hasChanged: false, hasEnded: false });
    }
  }

  private claimed(id: string, call: ItemAttempt): ClaimedItem {
    const { check, lane, scope, groups } = this.worker;
    const { settings } = scope.job;
    // The item before it may have shown that `each` reads the window, or may have delayed their group.
    const mustWait = (): boolean =>
      Boolean(
        (check.uses && this.now < settledAt(call.tick, settings)) ||
          (call.group && groups.isDelayed(call.group)),
      );
    return {
      begin: async () => (!mustWait() && this.leased.delete(id) ? call : undefined),
      settled: () => scope.host.clock.sleep(Math.max(0, settledAt(call.tick, settings) - this.now)),
      end: async (ending) => {
        this.news.warning ??= ending.result.warning;
        await this.apply(id, { type: 'end', owner: lane.lease.owner, ending });
      },
      keepAlone: async (calling) => {
        await this.giveBack();
        if (calling) await this.keys.apply(id, { type: 'slow', owner: lane.lease.owner });
        await this.endTurns(id);
        if (this.picker.hasLeftSome && !check.state.scheduled?.hasDue) this.noteDue(this.now);
        await this.report();
      },
    };
  }

  private async giveBack(ids = [...this.leased.keys()], isListed = false): Promise<void> {
    const event = { type: 'release', owner: this.worker.lane.lease.owner, isListed } as const;
    for (const id of ids) this.leased.delete(id);
    await inParallel(ids, async (id) => void (await this.apply(id, event)), WRITES_AT_ONCE);
  }

  private async endTurns(exceptKey?: string): Promise<void> {
    const { nextAt, behind } = (await this.picker.endTurns?.(exceptKey)) ?? {};
    this.noteDue(nextAt);
    this.news.behind ??= behind;
  }

  private async apply(id: string, event: KeyEvent): Promise<KeyDecision> {
    const before = this.keys.stateOf(id);
    const decision = await this.keys.apply(id, event);
    const {
      key: { scheduled },
      ended,
    } = decision;
    const state = this.keys.stateOf(id);
    this.picker.noteKey(id, { state, hasChanged: state !== before, hasEnded: ended !== undefined });
    if (!scheduled?.current?.lease) this.noteDue(dueTimeOf(scheduled));
    if (!ended) return decision;
    const item = { key: parseEntry(ended.entry).key, result: ended.result };
    this.worker.runner.log(item.key, item.result, ended.origin.tick);
    if (isFinal(item.result)) this.ended.push(item);
    return decision;
  }

  private noteDue(at = Infinity): void {
    if (at < this.now + DISPATCH_EVERY_MS) this.news.nextAt = Math.min(this.news.nextAt ?? at, at);
  }
}

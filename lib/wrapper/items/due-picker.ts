import { SECOND } from '../../basics/time';
import type { Look } from '../../core/events';
import { takenThrough } from '../../core/items/dispatch';
import { hashOf } from '../../core/items/listing';
import { type DueIndex, type DueKey, type DueKeys, SHARDS } from '../../store/due-index';
import type { KeyNews, Picker } from './feed';
import type { Worker } from './worker';

/** With this many lanes, every shard has several workers of its own, and they read no other while it has work. */
const MANY_LANES = 32;
const CLAIMS_A_READ = 4;
const FRESH_MS = SECOND;
/** The index may still show keys that others have taken. After this many reads that gave no work, a later dispatch sees to them. */
const MAX_MISSES = 4;

/**
 * Chooses a worker's next keys, earliest first. Each key is one lane's own, so that workers seldom race for it.
 * A worker takes another's if that has fallen behind, or if it has none left.
 */
export class DuePicker implements Picker {
  private keys: Pick<DueKey, 'id' | 'at'>[];
  /** What it has read and not taken, with other lanes' keys and later ones. */
  private page: DueKeys = { keys: [], knownUntil: Infinity };
  readAt: number;
  /** More may be due than it has picked. */
  private hasMore: boolean;
  /** Reads since it last found work. */
  private misses = 1;

  constructor(
    private readonly worker: Worker,
    private readonly index: DueIndex,
    { keys = [], hasMore = false }: DueStart,
    /** How many workers may be reading this index. */
    private readonly readers = worker.laneCount,
  ) {
    this.keys = keys;
    this.hasMore = hasMore;
    this.readAt = keys.length > 0 || hasMore ? this.now : 0;
  }

  get hasLeftSome(): boolean {
    return this.keys.length > 0 || this.hasMore;
  }

  /** As far as it has read, no key that it has not taken is due before this. */
  get leftAt(): number {
    return Math.min(this.page.keys[0]?.at ?? Infinity, this.page.knownUntil);
  }

  get waitMs(): number {
    const { now, through } = this;
    const times = this.keys.map(({ at }) => at).filter((at) => at < through);
    if (times.length > 0) return Math.max(0, Math.min(...times) - now);
    const isAsked =
      this.worker.check.state.scheduled?.hasDue && (this.misses === 0 || now - this.readAt > FRESH_MS);
    return isAsked || (this.hasMore && this.misses <= MAX_MISSES) ? 0 : Infinity;
  }

  async take(count: number): Promise<string[]> {
    const isStale = this.hasMore && this.now - this.readAt > FRESH_MS;
    if (isStale || !this.keys.some(({ at }) => at < this.through)) await this.read(count);
    const through = Math.min(this.now + 1, this.through);
    const taken = new Set(this.keys.filter(({ at }) => at < through).slice(0, count));
    this.keys = this.keys.filter((key) => !taken.has(key));
    const ids = new Set([...taken].map(({ id }) => id));
    this.page.keys = this.page.keys.filter(({ id }) => !ids.has(id));
    return [...ids];
  }

  noteKey(_id: string, { hasChanged }: KeyNews): void {
    if (hasChanged) this.misses = 0;
  }

  private get now(): number {
    return this.worker.lane.clock().at;
  }

  private get through(): number {
    const { check, scope, lane } = this.worker;
    return takenThrough(check.state, scope.job.settings, lane.clock());
  }

  private async read(count: number): Promise<void> {
    const { scope, lane } = this.worker;
    const { through, index, readers, now } = this;
    const wanted = (CLAIMS_A_READ * count * readers) / index.shards.length;
    // Other workers' claims may be larger than its own, and fill a short page.
    const perShard = Math.min(Math.ceil(Math.max(4, wanted)) * 4 ** Math.max(0, this.misses - 1), 1000);
    const isDue = ({ at }: DueKey): boolean => at < through;
    const isMany = index.shards === SHARDS && readers >= MANY_LANES && this.misses < 2;
    const near = isMany ? await index.first(perShard, [lane.index % SHARDS.length]) : undefined;
    const isNear = near?.keys.some(isDue) === true;
    const { keys, knownUntil } = near && isNear ? near : await index.first(perShard);
    const due = keys.filter(isDue);
    const [sharers, place] = [readers, lane.index].map((n) =>
      isNear ? Math.floor(n / SHARDS.length) : n,
    ) as [number, number];
    const own = due.filter(({ id }) => Math.floor(hashOf(id) / SHARDS.length) % sharers === place % sharers);
    const ownAt = this.misses < 2 ? own[0]?.at : undefined;
    const behind = due
      .filter((key) => key.at < (ownAt ?? Infinity) - SECOND && !own.includes(key))
      .map((key) => ({ key, order: scope.host.clock.random() }))
      .sort((a, b) => a.order - b.order)
      .map(({ key }) => key);
    this.keys = [...behind.slice(0, CLAIMS_A_READ * count * (this.misses + 1)), ...own];
    this.hasMore = isNear || knownUntil < through || this.keys.length < due.length;
    this.page = { keys, knownUntil };
    this.readAt = now;
    this.misses++;
  }
}

/** What a worker knows of the due index when it starts. */
export interface DueStart {
  /** The index may not show them yet. */
  keys?: Pick<DueKey, 'id' | 'at'>[];
  /** Likewise. */
  groups?: string[];
  hasMore?: boolean;
  /** What the dispatch has found, if the worker is to tell the job. */
  look?: Look;
}

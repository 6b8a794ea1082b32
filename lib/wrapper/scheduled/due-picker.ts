import type { Clock } from '../../basics/clock';
import { clamp, SECOND } from '../../basics/time';
import { dueThrough } from '../../core/scheduled/dispatch';
import type { StoreClock } from '../../store/clock';
import { type DueIndex, type DueKey, hashOf, SHARDS } from '../../store/due-index';

/** With this many lanes, every shard has several workers of its own, and they read no other while it has work. */
const MANY_LANES = 32;
const CLAIMS_A_READ = 4;
const FRESH_MS = SECOND;

/**
 * Chooses a worker's next keys, earliest first. Each key is one lane's own, so that workers seldom race for it.
 * A worker takes another's if that has fallen behind, or if it has none left.
 */
export class DuePicker {
  private keys: Pick<DueKey, 'id' | 'at'>[];
  private readAtMs: number;

  constructor(
    private readonly index: DueIndex,
    private readonly clock: Clock,
    private readonly storeClock: StoreClock,
    private readonly lane: { index: number; count: number },
    ids: string[],
  ) {
    this.keys = ids.map((id) => ({ id, at: 0 }));
    this.readAtMs = clock.monotonicMs();
  }

  /** Up to `count` keys that are due. If there are none, `waitMs` is the time until one is, unless that is far off. */
  async next(count: number): Promise<{ ids: string[]; waitMs?: number }> {
    if (this.keys.length === 0 || this.clock.monotonicMs() - this.readAtMs > FRESH_MS) await this.read(count);
    const { at: now } = this.storeClock();
    const due = this.keys.filter(({ at }) => at <= now).slice(0, count);
    const taken = new Set(due);
    this.keys = this.keys.filter((key) => !taken.has(key));
    if (due.length > 0 || this.keys.length === 0) return { ids: due.map(({ id }) => id) };
    return { ids: [], waitMs: Math.min(...this.keys.map(({ at }) => at)) - now };
  }

  private async read(count: number): Promise<void> {
    const { index, count: lanes } = this.lane;
    const through = dueThrough(this.storeClock());
    const perShard = clamp(Math.ceil((CLAIMS_A_READ * count * lanes) / SHARDS.length), 4, 1000);
    const readDue = async (shards: number[]): Promise<DueKey[]> =>
      (await this.index.first(perShard, shards)).keys.filter(({ at }) => at < through);
    const near = lanes >= MANY_LANES ? await readDue([index % SHARDS.length]) : [];
    const keys = near.length > 0 ? near : await readDue(SHARDS);
    const [sharers, place] =
      near.length > 0
        ? [Math.floor(lanes / SHARDS.length), Math.floor(index / SHARDS.length)]
        : [lanes, index];
    const own = keys.filter(({ id }) => Math.floor(hashOf(id) / SHARDS.length) % sharers === place % sharers);
    const behind = keys.filter(({ at }) => at < (own[0]?.at ?? Number.POSITIVE_INFINITY) - SECOND);
    const shuffled = behind
      .map((key) => ({ key, order: this.clock.random() }))
      .sort((a, b) => a.order - b.order)
      .map(({ key }) => key);
    this.keys = [...shuffled.slice(0, CLAIMS_A_READ * count), ...own];
    this.readAtMs = this.clock.monotonicMs();
  }
}

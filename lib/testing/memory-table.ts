import type { Clock } from '../basics/clock';
import { floorTo, SECOND } from '../basics/time';
import { clockFromReply, type StoreClock } from '../store/clock';
import {
  type Condition,
  type IndexRow,
  type Key,
  keyText,
  type Range,
  type Row,
  type Table,
} from '../store/table';

/** A table in memory. It passes the same contract tests as the DynamoDB engines. */
export class MemoryTable implements Table {
  /** As JSON, so that no caller shares an object with the store. */
  private readonly items = new Map<string, string>();
  private readonly index = new Map<string, Row>();

  constructor(
    private readonly clock: Clock,
    private readonly now: () => number,
  ) {}

  peek(key: Key): Row | undefined {
    const json = this.items.get(keyText(key));
    return json === undefined ? undefined : JSON.parse(json);
  }

  async get(key: Key): Promise<{ item?: Row; clock: StoreClock }> {
    const clock = clockFromReply(floorTo(this.now(), SECOND), this.clock.monotonicMs(), this.clock, this.now);
    return { item: this.peek(key), clock };
  }

  async getMany(keys: Key[]): Promise<(Row | undefined)[]> {
    return keys.map((key) => this.peek(key));
  }

  async put(item: Row, condition?: Condition): Promise<boolean> {
    const { absent, equals } = condition ?? {};
    const stored = condition && this.peek(item);
    const holds = stored ? equals !== undefined && stored[equals[0]] === equals[1] : absent === true;
    if (condition && !holds) return false;
    this.set(item);
    return true;
  }

  async putMany(items: Row[]): Promise<void> {
    for (const item of items) this.set(item);
  }

  async delete(key: Key, equals?: Condition['equals']): Promise<void> {
    if (equals && this.peek(key)?.[equals[0]] !== equals[1]) return;
    this.items.delete(keyText(key));
    this.index.delete(keyText(key));
  }

  async *scan(): AsyncIterable<Row[]> {
    yield [...this.items.values()].map((json) => JSON.parse(json));
  }

  async *query(pk: string, { from = '', to = '\uffff', descending }: Range = {}): AsyncIterable<Row> {
    const [first, last] = [keyText({ pk, sk: from }), keyText({ pk, sk: to })];
    const keys = [...this.items.keys()].filter((key) => key >= first && key <= last).sort();
    for (const key of descending ? keys.reverse() : keys) yield JSON.parse(this.items.get(key) as string);
  }

  async *queryDue(shard: string): AsyncIterable<IndexRow> {
    yield* this.peekDue()
      .filter(({ dueShard }) => dueShard === shard)
      .sort((a, b) => Number(a.dueTime > b.dueTime) - Number(a.dueTime < b.dueTime));
  }

  peekDue(): (Row & IndexRow)[] {
    return [...this.index.values()] as (Row & IndexRow)[];
  }

  async countDue(shard: string, limit: number, prefix: string): Promise<number> {
    return Math.min(
      limit,
      this.peekDue().filter(({ pk, dueShard }) => dueShard === shard && pk.startsWith(prefix)).length,
    );
  }

  private set(item: Row): void {
    const { pk, sk, dueShard, dueTime } = item;
    this.items.set(keyText(item), JSON.stringify(item));
    if (dueShard) this.index.set(keyText(item), { pk, sk, dueShard, dueTime });
    else this.index.delete(keyText(item));
  }
}

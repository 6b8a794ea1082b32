import type { StoreClock } from './clock';

/** The environment variable that names the table. */
export const TABLE_VARIABLE = 'ONETICK_TABLE';

/** The description of the stack's output that names it. */
export const TABLE_OUTPUT = `For onetick --table, or ${TABLE_VARIABLE}`;

export interface Key {
  pk: string;
  sk: string;
}

export type Row = Key & Record<string, unknown>;

/** A write goes ahead if either part holds. */
export interface Condition {
  absent?: boolean;
  equals?: [attribute: string, value: string];
}

export interface Range {
  from?: string;
  to?: string;
  descending?: boolean;
}

/** The table's one index has the rows with both of these attributes, and only their keys. */
export const DUE_INDEX = { name: 'due', partitionKey: 'dueShard', sortKey: 'dueTime' } as const;

export type IndexRow = Key & { dueTime: string };

/** The little of DynamoDB that onetick uses. Every read is consistent, but for the index. */
export interface Table {
  get(key: Key): Promise<{ item?: Row; clock: StoreClock }>;
  /** Finds those that exist, in the order of `keys`. */
  getMany(keys: Key[]): Promise<(Row | undefined)[]>;
  /** `false`: the condition did not hold. Even then the write may be this caller's, resent by the SDK. */
  put(item: Row, condition?: Condition): Promise<boolean>;
  putMany(items: Row[]): Promise<void>;
  /** It does nothing unless the attribute has that value. */
  delete(key: Key, equals?: Condition['equals']): Promise<void>;
  /** Every row, a page at a time. */
  scan(): AsyncIterable<Row[]>;
  /** The range is inclusive. */
  query(pk: string, range?: Range): AsyncIterable<Row>;
  /** Earliest first. It may lag behind the table. */
  queryDue(shard: string, firstPageSize: number): AsyncIterable<IndexRow>;
  /** Of the rows whose partition key starts so, up to `limit`. */
  countDue(shard: string, limit: number, prefix: string): Promise<number>;
}

export function keyText({ pk, sk }: Key): string {
  return `${pk} ${sk}`;
}

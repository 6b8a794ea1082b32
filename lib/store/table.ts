import type { StoreClock } from './clock';

/** The environment variable that names the table. */
export const TABLE_VARIABLE = 'ONETICK_TABLE';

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

/** The little of DynamoDB that onetick uses. Every read is consistent. */
export interface Table {
  get(key: Key): Promise<{ item?: Row; clock: StoreClock }>;
  /** Finds those that exist, in the order of `keys`. */
  getMany(keys: Key[]): Promise<(Row | undefined)[]>;
  /** `false`: the condition did not hold. Even then the write may be this caller's, resent by the SDK. */
  put(item: Row, condition: Condition): Promise<boolean>;
  putMany(items: Row[]): Promise<void>;
  /** The range is inclusive. */
  query(pk: string, range?: Range): AsyncIterable<Row>;
}

export function keyText({ pk, sk }: Key): string {
  return `${pk} ${sk}`;
}

import {
  type AttributeValue,
  BatchGetItemCommand,
  BatchWriteItemCommand,
  DeleteItemCommand,
  DynamoDBClient,
  type DynamoDBClientConfig,
  GetItemCommand,
  ListTablesCommand,
  PutItemCommand,
  paginateScan,
  QueryCommand,
  type QueryCommandInput,
  type QueryCommandOutput,
} from '@aws-sdk/client-dynamodb';
import { marshall, unmarshall } from '@aws-sdk/util-dynamodb';
import { Connections } from '../aws/connections';
import { type Clock, systemClock } from '../basics/clock';
import { messageOf, StoreError } from '../basics/errors';
import { chunksOf, inParallel } from '../basics/parallel';
import { clockFromReply, type StoreClock } from './clock';
import {
  type Condition,
  DUE_INDEX,
  type IndexRow,
  type Key,
  keyText,
  type Range,
  type Row,
  type Table,
} from './table';

const BATCH_GET_SIZE = 100;
const BATCH_WRITE_SIZE = 25;
/** Most readers want only the newest rows. Later pages grow. */
const FIRST_PAGE_SIZE = 100;
const MAX_PAGE_SIZE = 10_000;
const MAX_BATCH_ROUNDS = 10;

interface Dated {
  $date?: string;
}

type Packed = Record<string, AttributeValue>;

const pack = (value: object): Packed => marshall(value, { removeUndefinedValues: true });
const unpack = (packed: Packed): Row => unmarshall(packed) as Row;

export class DynamoTable implements Table {
  readonly #client: DynamoDBClient;

  constructor(
    readonly name: string,
    config: DynamoDBClientConfig = {},
    private readonly clock: Clock = systemClock,
  ) {
    const connections = new Connections();
    this.#client = new DynamoDBClient({
      // Saves CPU time on every request. The document client cannot do this.
      cacheMiddleware: true,
      maxAttempts: 3,
      requestHandler: connections.requestHandler,
      ...config,
    });
    connections.watch(this.#client.middlewareStack);
    this.#client.middlewareStack.add(
      (next) => async (args) => {
        const result = await next(args);
        (result.output as Dated).$date = (
          result.response as { headers: Record<string, string> }
        ).headers.date;
        return result;
      },
      { step: 'build' },
    );
  }

  async get(key: Key): Promise<{ item?: Row; clock: StoreClock }> {
    const sentMs = this.clock.monotonicMs();
    const reply = await this.#client.send(
      new GetItemCommand({ TableName: this.name, Key: pack(key), ConsistentRead: true }),
    );
    const dateMs = Date.parse((reply as Dated).$date ?? '');
    if (Number.isNaN(dateMs)) throw new StoreError('DynamoDB sent no Date header, so no lease can be timed.');
    return {
      item: reply.Item && unpack(reply.Item),
      clock: clockFromReply(dateMs, sentMs, this.clock, Date.now),
    };
  }

  async getMany(keys: Key[]): Promise<(Row | undefined)[]> {
    const found = new Map<string, Row>();
    await inBatches(keys.map(pack), BATCH_GET_SIZE, async (Keys) => {
      const RequestItems = { [this.name]: { Keys, ConsistentRead: true } };
      const reply = await this.#client.send(new BatchGetItemCommand({ RequestItems }));
      for (const item of (reply.Responses?.[this.name] ?? []).map(unpack)) found.set(keyText(item), item);
      return reply.UnprocessedKeys?.[this.name]?.Keys;
    });
    return keys.map((key) => found.get(keyText(key)));
  }

  put(item: Row, condition?: Condition): Promise<boolean> {
    const input = { TableName: this.name, Item: pack(item), ...(condition && expressionOf(condition)) };
    return isApplied(this.#client.send(new PutItemCommand(input)));
  }

  async delete({ pk, sk }: Key, equals?: Condition['equals']): Promise<void> {
    const input = { TableName: this.name, Key: pack({ pk, sk }), ...(equals && expressionOf({ equals })) };
    await isApplied(this.#client.send(new DeleteItemCommand(input)));
  }

  async putMany(items: Row[]): Promise<void> {
    await inBatches<Packed | undefined>(items.map(pack), BATCH_WRITE_SIZE, async (batch) => {
      const RequestItems = { [this.name]: batch.map((Item) => ({ PutRequest: { Item } })) };
      const reply = await this.#client.send(new BatchWriteItemCommand({ RequestItems }));
      return reply.UnprocessedItems?.[this.name]?.map((request) => request.PutRequest?.Item);
    });
  }

  async *query(
    pk: string,
    { from = '\u0000', to = '\u{10ffff}', descending }: Range = {},
  ): AsyncIterable<Row> {
    const pages = this.pages(FIRST_PAGE_SIZE, {
      KeyConditionExpression: 'pk = :pk AND sk BETWEEN :from AND :to',
      ExpressionAttributeValues: pack({ ':pk': pk, ':from': from, ':to': to }),
      ScanIndexForward: !descending,
      ConsistentRead: true,
    });
    for await (const { Items = [] } of pages) yield* Items.map(unpack);
  }

  async *queryDue(shard: string, firstPageSize: number): AsyncIterable<IndexRow> {
    for await (const { Items = [] } of this.duePages(shard, firstPageSize))
      yield* Items.map((item) => unmarshall(item) as IndexRow);
  }

  async countDue(shard: string, limit: number, prefix: string): Promise<number> {
    let count = 0;
    for await (const { Count = 0 } of this.duePages(shard, Math.min(limit, MAX_PAGE_SIZE), prefix)) {
      count += Count;
      if (count >= limit) return limit;
    }
    return count;
  }

  async *scan(): AsyncIterable<Row[]> {
    for await (const page of paginateScan(
      { client: this.#client },
      { TableName: this.name, ConsistentRead: true },
    ))
      yield (page.Items ?? []).map(unpack);
  }

  /** The other tables of this account and region whose names start so. */
  async listOthers(prefix: string): Promise<string[]> {
    const command = new ListTablesCommand({ ExclusiveStartTableName: prefix.slice(0, -1) });
    const { TableNames = [] } = await this.#client.send(command);
    return TableNames.filter((name) => name.startsWith(prefix) && name !== this.name);
  }

  close(): void {
    this.#client.destroy();
  }

  private async *duePages(
    shard: string,
    firstSize: number,
    countedPrefix?: string,
  ): AsyncIterable<QueryCommandOutput> {
    try {
      yield* this.pages(firstSize, {
        IndexName: DUE_INDEX.name,
        KeyConditionExpression: `${DUE_INDEX.partitionKey} = :shard`,
        ExpressionAttributeValues: pack({ ':shard': shard, ':prefix': countedPrefix }),
        ...(countedPrefix && { Select: 'COUNT', FilterExpression: 'begins_with(pk, :prefix)' }),
      });
    } catch (error) {
      // CloudFormation does not wait for a new index to be built, and DynamoDB has two errors for that time.
      if (!/backfilling global secondary index|not have the specified index/i.test(messageOf(error)))
        throw error;
    }
  }

  private async *pages(
    firstSize: number,
    input: Omit<QueryCommandInput, 'TableName'>,
  ): AsyncIterable<QueryCommandOutput> {
    let start: Packed | undefined;
    let limit = firstSize;
    do {
      const page = await this.#client.send(
        new QueryCommand({ ...input, TableName: this.name, ExclusiveStartKey: start, Limit: limit }),
      );
      yield page;
      start = page.LastEvaluatedKey;
      limit = Math.min(limit * 4, MAX_PAGE_SIZE);
    } while (start);
  }
}

function expressionOf({ absent, equals }: Condition): object {
  return {
    ConditionExpression: [absent && 'attribute_not_exists(pk)', equals && '#a = :v']
      .filter(Boolean)
      .join(' OR '),
    ExpressionAttributeNames: equals && { '#a': equals[0] },
    ExpressionAttributeValues: equals && { ':v': { S: equals[1] } },
  };
}

async function isApplied(write: Promise<unknown>): Promise<boolean> {
  try {
    await write;
    return true;
  } catch (error) {
    if ((error as Error).name === 'ConditionalCheckFailedException') return false;
    throw error;
  }
}

/** `send` returns what DynamoDB left unprocessed. */
async function inBatches<Value>(
  entries: Value[],
  size: number,
  send: (batch: Value[]) => Promise<Value[] | undefined>,
): Promise<void> {
  await inParallel(chunksOf(entries, size), async (batch) => {
    let left = await send(batch);
    for (let round = 1; left?.length; round++) {
      if (round === MAX_BATCH_ROUNDS) throw new StoreError('DynamoDB keeps throttling a batch request.');
      await systemClock.sleep(systemClock.random() * 10 * 2 ** round);
      left = await send(left);
    }
  });
}

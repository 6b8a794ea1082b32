import { DescribeTableCommand } from '@aws-sdk/client-dynamodb';
import {
  type DynamoDBDocumentClient,
  GetCommand,
  PutCommand,
  type PutCommandInput,
  type PutCommandOutput,
  UpdateCommand,
  type UpdateCommandInput,
  type UpdateCommandOutput,
} from '@aws-sdk/lib-dynamodb';
import { checkFence, StaleFenceError } from '../job/errors';

type WriteInput = PutCommandInput | UpdateCommandInput;

export interface TombstoneInput extends Omit<PutCommandInput, 'Item'> {
  Key: UpdateCommandInput['Key'];
  /** Attributes for the tombstone to have, such as the table's TTL attribute. */
  Item?: PutCommandInput['Item'];
}

export interface FencedWriter {
  put(input: PutCommandInput): Promise<PutCommandOutput>;
  update(input: UpdateCommandInput): Promise<UpdateCommandOutput>;
  /**
   * Replaces an item with its key, its fence and `onetickDeleted: true`. A real delete would take the
   * fence with it, and let a stale holder put the item back. A later `put` or `update` revives the item.
   */
  tombstone(input: TombstoneInput): Promise<PutCommandOutput>;
}

export interface FencedOptions {
  /**
   * The attribute that holds an item's fence.
   * @default 'onetickFence'
   */
  attribute?: string;
}

const DELETED = 'onetickDeleted';
const NAME = '#onetickFence';
const VALUE = ':onetickFence';
const NOT_STALE = `(attribute_not_exists(${NAME}) OR ${NAME} <= ${VALUE})`;

/**
 * Writes that are refused, with `StaleFenceError`, once a higher fence has written the item.
 * A condition of your own still applies, and fails with DynamoDB's usual error.
 */
export function fenced(
  client: DynamoDBDocumentClient,
  fence: number,
  options: FencedOptions = {},
): FencedWriter {
  const { attribute = 'onetickFence' } = options;
  checkFence(fence);

  async function write<Input extends WriteInput, Output>(
    input: Input,
    send: (input: Input) => Promise<Output>,
  ): Promise<Output> {
    const own = input.ConditionExpression?.trim();
    try {
      return await send({
        ...input,
        ConditionExpression: own ? `${NOT_STALE} AND ${enclose(own)}` : NOT_STALE,
        ExpressionAttributeNames: { ...input.ExpressionAttributeNames, [NAME]: attribute },
        ExpressionAttributeValues: { ...input.ExpressionAttributeValues, [VALUE]: fence },
      });
    } catch (cause) {
      if ((cause as Error).name !== 'ConditionalCheckFailedException') throw cause;
      // DynamoDB does not say which part of a condition failed.
      if (own && !(Number((await readItem(client, input))?.[attribute]) > fence)) throw cause;
      throw new StaleFenceError(fence, `this item of table '${input.TableName}'`, { cause });
    }
  }

  const put: FencedWriter['put'] = (input) =>
    write({ ...input, Item: { ...input.Item, [attribute]: fence } }, (fencedInput) =>
      client.send(new PutCommand(fencedInput)),
    );
  return {
    put,
    update: (input) => {
      const UpdateExpression = withAction(
        withAction(input.UpdateExpression ?? '', 'REMOVE', DELETED),
        'SET',
        `${NAME} = ${VALUE}`,
      );
      return write({ ...input, UpdateExpression }, (update) => client.send(new UpdateCommand(update)));
    },
    tombstone: ({ Key, Item, ...input }) => put({ ...input, Item: { ...Item, ...Key, [DELETED]: true } }),
  };
}

/** DynamoDB refuses redundant parentheses, so a condition that is already enclosed is left so. */
function enclose(condition: string): string {
  let depth = 0;
  const closesAt = [...condition].findIndex((char) => {
    depth += Number(char === '(') - Number(char === ')');
    return depth === 0;
  });
  return condition.startsWith('(') && closesAt === condition.length - 1 ? condition : `(${condition})`;
}

/** An update may have only one clause of a kind. Their names are reserved words, so no attribute is spelt that way. */
function withAction(expression: string, kind: 'SET' | 'REMOVE', action: string): string {
  const clause = new RegExp(`(?<![\\w#:.])${kind}\\b`, 'i');
  return clause.test(expression)
    ? expression.replace(clause, `${kind} ${action},`)
    : `${kind} ${action} ${expression}`.trim();
}

async function readItem(
  client: DynamoDBDocumentClient,
  input: WriteInput,
): Promise<Record<string, unknown> | undefined> {
  const { TableName } = input;
  const Key = 'Key' in input ? input.Key : await keyOf(client, input);
  return (await client.send(new GetCommand({ TableName, Key, ConsistentRead: true }))).Item;
}

async function keyOf(
  client: DynamoDBDocumentClient,
  { TableName, Item }: PutCommandInput,
): Promise<Record<string, unknown>> {
  const { Table } = await client.send(new DescribeTableCommand({ TableName }));
  return Object.fromEntries(
    (Table?.KeySchema ?? []).map(({ AttributeName = '' }) => [AttributeName, Item?.[AttributeName]]),
  );
}

// Runs in the job's process, for `ctx.fanOut`.
import { messageOf } from '../basics/errors';
import { quote } from '../basics/input';
import { toJson } from '../basics/json';
import { type ItemEntry, keyFilter, MAX_ITEM_BYTES, MAX_ITEMS } from '../core/items/listing';
import { NonRetryableError } from '../job/errors';

const CHUNK_BYTES = 256 * 1024;
const CHUNK_LENGTH = 2000;

/** Checks the items, and hands them on in chunks. It holds one chunk at a time. */
export async function listItems<Item>(
  job: string,
  items: Iterable<Item> | AsyncIterable<Item>,
  keyOf: (item: Item) => unknown,
  send: (entries: ItemEntry[]) => Promise<void>,
): Promise<void> {
  const refuse = (why: string): Error =>
    new NonRetryableError(`Job '${job}' cannot fan out, and no item has run: ${why}`);
  const isList =
    typeof items === 'object' &&
    items !== null &&
    (Symbol.iterator in items || Symbol.asyncIterator in items);
  if (!isList || typeof keyOf !== 'function')
    throw refuse('write `return ctx.fanOut(await list(), { key: (item) => item.id })`.');
  const tooMany = (): Error =>
    refuse(`it has over ${MAX_ITEMS.toLocaleString('en')} items. Make each item a group, or split the job.`);
  if (Array.isArray(items) && items.length > MAX_ITEMS) throw tooMany();
  const isNew = keyFilter();
  let [chunk, bytes, count] = [[] as ItemEntry[], 0, 0];
  for await (const item of items) {
    if (++count > MAX_ITEMS) throw tooMany();
    const given = keyOf(item);
    if (typeof given !== 'string' && typeof given !== 'bigint' && !Number.isFinite(given))
      throw refuse(`the key of item ${count} is ${quote(given)}. Give a string or a number.`);
    const key = String(given);
    if (!isNew(key)) throw refuse(`two items have the key ${quote(key)}. Give each a key of its own.`);
    try {
      chunk.push(toJson([key, item], MAX_ITEM_BYTES));
    } catch (error) {
      throw refuse(
        `the item ${quote(key)} cannot be stored, as ${messageOf(error)}. List only its id, and load the rest in each().`,
      );
    }
    bytes += chunk.at(-1)?.length ?? 0;
    if (bytes < CHUNK_BYTES && chunk.length < CHUNK_LENGTH) continue;
    await send(chunk);
    [chunk, bytes] = [[], 0];
  }
  await send(chunk);
}

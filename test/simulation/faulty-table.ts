import { floorTo, MINUTE, SECOND } from '../../lib/basics/time';
import { leaseOf } from '../../lib/core/state';
import { clockFromReply } from '../../lib/store/clock';
import { jobStateOf } from '../../lib/store/job-store';
import { collect } from '../support/wait';

/** A job's state in any format, with its lease at hand. */
export function stateIn(item) {
  const state = jobStateOf(item);
  return { ...state, lease: item?.lease ?? leaseOf(state) };
}

/** One process's view of DynamoDB, across a network that misbehaves as the world's faults say. */
export function faultyTable(world, process) {
  const { time, dice, table } = world;
  const skewMs = world.happens('skew') ? dice.pick([-3, 3]) * MINUTE : 0;
  const latencyMs = () => (world.happens('slowStore') ? dice.between(200, 2500) : dice.between(1, 8));
  const crashPoint = () => world.happens('crash') && process.end(new Error('Crashed'));

  async function request(work) {
    world.requests++;
    if (process.frozenUntil > time.now) await time.sleep(process.frozenUntil - time.now);
    crashPoint();
    // A dead process sends nothing, but what it has sent still arrives.
    await process.whileAlive(Promise.resolve());
    if (world.happens('strandedRequest')) {
      time.after(dice.between(SECOND, 2 * MINUTE), work);
      await process.clock.sleep(3 * SECOND);
      throw new Error('The request timed out');
    }
    await time.sleep(latencyMs());
    const refused = world.faults.storeDown || world.happens('throttle');
    const reply = refused ? undefined : await work();
    crashPoint();
    await process.clock.sleep(latencyMs());
    if (refused) throw new Error('Throttled');
    if (!world.happens('lostReply')) return reply;
    // The SDK resends, and the caller sees only the second answer.
    if (dice.chance(0.5)) return request(work);
    throw new Error('The connection was reset');
  }

  async function put(item, condition) {
    if (world.writesASecond && !world.mayWrite()) throw new Error('Throttled');
    const before = table.peek(item);
    const applied = table.put(item, condition);
    if ((await applied) && item.sk === 'state') {
      world.writes.push({
        job: item.pk.slice('job#'.length),
        before: before && stateIn(before),
        after: stateIn(item),
        process,
        at: time.now,
      });
    }
    if ((await applied) && item.sk === 'key') world.keyWrites.push(item);
    if ((await applied) && item.scheduled?.current?.lease) world.onClaim?.(item, process);
    if ((await applied) && item.pk === 'locks')
      world.lockWrites.push({ before, after: item, process, at: time.now });
    return applied;
  }

  return {
    async get(key) {
      const sentMs = time.now;
      const nodeSkewMs = world.happens('skew') ? dice.between(-1500, 1500) : 0;
      const { item, dateMs } = await request(() => ({
        item: table.peek(key),
        dateMs: floorTo(time.now + nodeSkewMs, SECOND),
      }));
      return { item, clock: clockFromReply(dateMs, sentMs, process.clock, () => time.now + skewMs) };
    },
    getMany: async (keys) => (keys.length === 0 ? [] : request(() => table.getMany(keys))),
    put: (item, condition) => request(() => put(item, condition)),
    putMany: async (items) => items.length > 0 && request(() => table.putMany(items)),
    delete: (...args) => request(() => table.delete(...args)),
    async *scan() {
      yield* await request(() => collect(table.scan()));
    },
    // The last release keeps a count, which nothing reads any more.
    add: async () => {},
    countDue: (...args) => request(() => table.countDue(...args)),
    async *queryDue(shard) {
      const read = () => collect(table.queryDue(shard));
      // An index that lags shows what it had a while ago.
      const known = world.happens('staleIndex') && world.dueShards.get(shard);
      const rows = await request(async () => known || read());
      world.dueShards.set(shard, rows);
      yield* rows;
    },
    async *query(pk, range) {
      yield* await request(async () => {
        const items = [];
        for await (const item of table.query(pk, range)) items.push(item);
        return items;
      });
    },
  };
}

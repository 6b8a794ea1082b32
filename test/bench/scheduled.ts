// Scheduled items, beside pg-boss. DUE=100000 and PENDING=1000000 set the sizes.
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import dynalite from 'dynalite';
import { DAY, SECOND } from '../../lib/basics/time';
import { backendOf } from '../../lib/client/backend';
import { OnetickClient } from '../../lib/client/client';
import { schedule } from '../../lib/core/scheduled/plan';
import { stateTablesOf } from '../../lib/local/app';
import { LocalCloud } from '../../lib/local/cloud';
import { listen } from '../../lib/local/loopback';
import { parseLine } from '../../lib/report/log-lines';
import { DueIndex, dueAttributes } from '../../lib/store/due-index';
import { keyPartition, toRow } from '../../lib/store/format';
import { numbers } from '../support/fan-out';
import { startPostgres } from '../support/postgres';
import { project, ROOT, tempDir } from '../support/project';
import { synthForHere } from '../support/synth';
import { until } from '../support/wait';
import { interleaved, median, report, timed } from './measure';

const CONCURRENCY = 4;
const JOB = `import { job } from 'onetick';
  @job({ name: 'items', settle: '0s', fanOut: { concurrency: ${CONCURRENCY} } })
  export class Items {
    run(ctx) { return ctx.fanOut(Array.from({ length: ctx.input }, (_, index) => 'listed-' + index), { key: (key) => key }); }
    async each(item, { log }) {
      if (typeof item === 'number') log.info(String(Date.now() - item));
      if (process.env.WORK_MS) await new Promise((done) => setTimeout(done, Number(process.env.WORK_MS)));
    }
  }`;

/** Each contender has `add(items)`, and notes how late each item starts. */
async function startOnetick(stack, env = {}) {
  const server = dynalite({ createTableMs: 0 });
  const engine = await listen(server);
  const cloud = await LocalCloud.start({ workDir: tempDir(), dynamoEndpoint: engine.url });
  await cloud.deploy(stack.local, env);
  const sweeper = stack.local.schedules.find(({ message }) => message.type === 'sweep');
  const sweep = () => cloud.lambda.invoke(sweeper.functionName, sweeper.message);
  await sweep();
  const table = stateTablesOf(stack.local)[0];
  // As on AWS, the client reaches DynamoDB and Lambda each at its own address.
  const { invoke } = backendOf(table, { endpoint: cloud.endpoint });
  const client = new OnetickClient({ table }, { ...backendOf(table, { endpoint: engine.url }), invoke });
  const contender = {
    client,
    sweep,
    lateMs: [],
    ended: 0,
    requests: 0,
    stop: () => cloud.stop().then(engine.close),
  };
  server.on('request', () => contender.requests++);
  cloud.lambda.on('line', ({ text }) => {
    const { event, message } = parseLine(text) ?? {};
    if (event === 'log') contender.lateMs.push(Number(message));
    if (event === 'item') contender.ended++;
  });
  return Object.assign(contender, { add: (items) => client.schedule('items', items) });
}

/** With its defaults, it polls every 2 s for one job. `options` are those of `work`. */
async function startPgBoss(postgres, name, options) {
  const entry = createRequire(join(ROOT, 'test/libraries/index.js')).resolve('pg-boss');
  const { PgBoss } = await import(pathToFileURL(entry).href);
  const boss = new PgBoss(postgres.urlFor());
  await boss.start();
  await boss.createQueue(name);
  const contender = { lateMs: [], ended: 0, stop: () => boss.stop({ graceful: false }) };
  await boss.work(name, { localConcurrency: CONCURRENCY, ...options }, async (jobs) => {
    for (const { data } of jobs) if (data.item) contender.lateMs.push(Date.now() - data.item);
    contender.ended += jobs.length;
  });
  const add = (items) =>
    boss.insert(
      name,
      items.map(({ item, at }) => ({ data: { item }, startAfter: at?.toISOString() })),
    );
  return Object.assign(contender, { add });
}

async function lateness(contender, count, work) {
  contender.lateMs = [];
  await work();
  await until(() => contender.lateMs.length === count, 600 * SECOND);
  const sorted = contender.lateMs.toSorted((a, b) => a - b);
  return { 'median ms': median(sorted), '99th percentile ms': sorted[Math.ceil(0.99 * count) - 1] };
}

/** 100 items, a little under a second apart, so that pg-boss keeps up with its defaults. */
const onTime = (contender) =>
  lateness(contender, 100, () => {
    const times = numbers(100).map((index) => Date.now() + 3 * SECOND + 730 * index);
    return contender.add(times.map((at) => ({ key: `later-${at}`, item: at, at: new Date(at) })));
  });

const dueNow = (contender) =>
  lateness(contender, 100, async () => {
    for (const index of numbers(100))
      await contender.add([{ key: `now-${index}`, item: Date.now() }]).then(() => setTimeout(730));
  });

async function drain(contender, count, leadMs, limitMs = Number.POSITIVE_INFINITY) {
  const at = new Date(Date.now() + leadMs);
  const adding = await timed(() => contender.add(numbers(count).map((key) => ({ key, at }))));
  if (Date.now() > +at) throw new Error('The items took too long to add.');
  await setTimeout(+at - Date.now() - 2 * SECOND);
  await contender.sweep?.();
  Object.assign(contender, { ended: 0, requests: 0 });
  await until(() => contender.ended >= count || Date.now() - at > limitMs, 3600 * SECOND);
  return {
    'added a second': (count * SECOND) / adding.ms,
    'run a second': (contender.ended * SECOND) / (Date.now() - at),
    ...(contender.requests && { 'requests an item': contender.requests / count }),
  };
}

export async function benchScheduled() {
  const stack = synthForHere(project({ 'lambdas/items.ts': JOB }));
  const postgres = await startPostgres();
  const [onetick, boss] = [await startOnetick(stack), await startPgBoss(postgres, 'defaults', {})];
  report('From its time to the start of an item', {
    'onetick, for a later time': await onTime(onetick),
    'pg-boss, for a later time': await onTime(boss),
    'onetick, for now': await dueNow(onetick),
    'pg-boss, for now': await dueNow(boss),
  });
  await Promise.all([onetick.stop(), boss.stop()]);
  await postgres.stop();
}

export async function benchDrain() {
  const stack = synthForHere(project({ 'lambdas/items.ts': JOB }));
  const count = Number(process.env.DUE ?? 100_000);
  const rows = {};
  for (const [label, size, env] of [
    ['empty', count, {}],
    ['20 ms', count / 10, { WORK_MS: '20' }],
  ]) {
    const scheduled = await startOnetick(stack, env);
    rows[`onetick, ${size} of ${label}`] = await drain(scheduled, size, 5 * SECOND + 1.1 * size).finally(
      scheduled.stop,
    );
    const listed = await startOnetick(stack, env);
    const { ms } = await timed(() => listed.client.run('items', { input: size, wait: true })).finally(
      listed.stop,
    );
    rows[`a fan-out, ${size} of ${label}`] = { 'run a second': (size * SECOND) / ms };
  }
  const postgres = await startPostgres();
  for (const [name, options] of Object.entries({
    defaults: {},
    batches: { batchSize: 1000, pollingIntervalSeconds: 0.5 },
  })) {
    const boss = await startPgBoss(postgres, name, options);
    rows[`pg-boss, ${name}`] = await drain(boss, count, 5 * SECOND + count / 10, 20 * SECOND).finally(
      boss.stop,
    );
  }
  await postgres.stop();
  report('Items that are due in one second', rows);
}

export async function benchPending() {
  const stack = synthForHere(project({ 'lambdas/items.ts': JOB }));
  const count = Number(process.env.PENDING ?? 1_000_000);
  const [none, many] = [await startOnetick(stack), await startOnetick(stack)];
  // As the client would store them, but in batches, which is several times as quick.
  const { table } = many.client.backend;
  for (let first = 0; first < count; first += 10_000)
    await table.putMany(
      numbers(10_000).map((index) => {
        const id = String(first + index);
        const request = { entry: JSON.stringify([id, null]), id: 'item-0', at: Date.now() + DAY + index };
        const { key: scheduled } = schedule(undefined, request, Date.now());
        const state = {
          fence: 0,
          scheduled,
          revision: id,
          trail: [],
          ...dueAttributes('items', id, scheduled),
        };
        return toRow({ pk: keyPartition('items', id), sk: 'key' }, state);
      }),
    );
  await new DueIndex(table, 'items').addToCount(count, 0);
  const sample =
    ({ sweep, client }) =>
    async () => ({
      'sweep ms': (await timed(sweep)).ms,
      'status ms': (await timed(() => client.status())).ms,
    });
  const rows = await interleaved(21, { none: sample(none), [count]: sample(many) });
  report(
    `A sweep and status, which counts ${(await many.client.job('items')).scheduled.pending} pending`,
    rows,
    'none',
  );
  await Promise.all([none.stop(), many.stop()]);
}

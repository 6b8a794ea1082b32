// npm run chaos [-- --ticks N --seed N]: real bundles in real processes, under SIGKILL and a faulty proxy.
import '../support/offline';
import assert from 'node:assert/strict';
import { setTimeout } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { isoTime } from '../../lib/basics/time';
import { OnetickClient } from '../../lib/client/client';
import { tickMessage } from '../../lib/core/messages';
import { tickKey } from '../../lib/core/tick';
import { dice } from '../simulation/dice';
import { deploy, tracedJobs } from '../support/deployment';
import { project, removeScratch } from '../support/project';
import { synth } from '../support/synth';
import { collect, until } from '../support/wait';

const { values } = parseArgs({
  options: { ticks: { type: 'string', default: '1200' }, seed: { type: 'string', default: '1' } },
});
const random = dice(Number(values.seed));
const TICK_GAP_MS = 130;
const MAX_BUSY = 14;

const WORK = `
  if (Math.random() < 0.05) setInterval(() => trace('remnant'), 20);
  if (Math.random() < 0.01) sleep(100).then(() => { throw new Error('stray') });
  await sleep(Math.random() * 400);
  if (Math.random() < 0.01) process.kill(process.pid, 'SIGKILL');
  if (Math.random() < 0.01) throw new Error('unlucky')`;
const JOBS = Object.fromEntries(
  ['skip', 'reschedule', 'latest', 'replace'].flatMap((overlap) =>
    [0, 1].map((retries) => [
      `${overlap}-${retries}`,
      [{ overlap, retries, timeout: '4s', maxWaiting: 500 }, WORK],
    ]),
  ),
);

const FAN_OUT = { overlap: 'latest', retries: 1, timeout: '4s', fanOut: { concurrency: 2 } };
const EACH = `
  async each(item, { job, key, group, fence, window, idempotencyKey, scheduledAt }) {
    const trace = (event) => appendFileSync(process.env.TRACE, JSON.stringify({ job, event, item: key, group, body: item, fence, window, key: idempotencyKey, tick: +scheduledAt }) + '\\n');
    trace('each');
    ${WORK};
    trace('each ended');
  }`;
const FANNING = { 'fan-out': [FAN_OUT, `return ctx.fanOut([1, 2, 3, 4], { key: (key) => key })`, EACH] };
const SCHEDULED = {
  scheduled: [{ ...FAN_OUT, schedule: undefined, fanOut: { concurrency: 3, groupConcurrency: 1 } }, '', EACH],
};
const NAMES = [...Object.keys(JOBS), 'fan-out'];

async function play(aws) {
  const { lambda } = aws.cloud;
  const run = { sent: [], kills: 0, faults: 0, deadLetters: [], calls: [] };
  const client = new OnetickClient({ table: aws.table.name, clientConfig: { endpoint: aws.proxy.url } });
  const queues = new Map();
  lambda.on(
    'failure',
    ({ isDeadLetter, function: { name }, event }) => isDeadLetter && run.deadLetters.push([name, event]),
  );
  aws.proxy.rules.add(async () => {
    if (random.chance(0.02)) await setTimeout(random.between(50, 1500));
    return (
      random.chance(0.06) && ++run.faults && random.pick(['drop-reply', 'drop-reply', 'refuse', 'throttle'])
    );
  });
  const sweeps = setInterval(() => aws.sweep({ compareSchedules: false }), 2000);

  const deliveries = [];
  for (let count = 0; count < Number(values.ticks); count++) {
    await setTimeout(TICK_GAP_MS);
    // Past this, a small machine does nothing but start processes and time them out.
    await until(() => lambda.busy.size + lambda.waiting.length < MAX_BUSY, 600_000);
    const tick = { job: random.pick(NAMES), at: Date.now() };
    const deliver = (delayMs) =>
      setTimeout(delayMs).then(() =>
        lambda.invokeAsync(aws.nameOf(tick.job), tickMessage(tick.job, isoTime(tick.at), 'rate')),
      );
    if (run.sent.push(tick) % 250 === 0)
      console.log(`${run.sent.length} ticks sent, ${lambda.busy.size} invocations under way`);
    deliveries.push(deliver(random.chance(0.1) ? random.between(0, 5000) : 0));
    if (random.chance(0.15)) deliveries.push(deliver(random.between(0, 20_000)));
    if (count % 3 === 0) {
      // One call at a time for a key. It is repeated until it resolves.
      const options = {
        key: `key-${random.between(0, 60)}`,
        group: random.pick([undefined, 'a', 'a', 'b']),
        item: count,
        at: new Date(Date.now() + random.between(-1000, 4000)),
      };
      const call = async (tries = 1) => {
        const result = await client.schedule('scheduled', options).catch(() => undefined);
        return result ? run.calls.push({ ...options, tries, earlier: result.earlier }) : call(tries + 1);
      };
      queues.set(
        options.key,
        Promise.resolve(queues.get(options.key)).then(() => call()),
      );
    }
    const victim = random.chance(0.025) && random.pick([...lambda.busy]);
    if (victim && ++run.kills) victim.kill();
  }

  aws.proxy.rules.clear();
  await Promise.all([...deliveries, ...queues.values()]);
  // As an operator would redrive the queue.
  for (const [name, event] of [...run.deadLetters]) await lambda.invokeAsync(name, event);
  const isIdle = async (job) => aws.state(job).then((state) => !state.run && state.waiting.length === 0);
  for (const job of NAMES) await until(() => isIdle(job), 600_000);
  await until(async () => !(await client.job('scheduled')).scheduled, 600_000);
  clearInterval(sweeps);
  return { ...run, open: await collect(client.items('scheduled')) };
}

/** From the jobs' own trace. History is only asked whether it agrees. */
async function judge(aws, job, { sent }) {
  const starts = aws.trace(job, 'start').sort((a, b) => a.ms - b.ms);
  const ends = new Map(aws.trace(job, 'end').map(({ fence, ms }) => [fence, ms]));
  // The trace is in order of time, so any line under an older fence is an overlap, or a remnant that lived on.
  const trace = aws.trace(job);
  for (const [index, { fence, event }] of trace.slice(1).entries())
    assert(
      fence >= trace[index].fence,
      `${job}: ${event} of fence ${fence} came after ${trace[index].fence} began`,
    );
  for (const [index, next] of starts.slice(1).entries()) {
    const { fence } = starts[index];
    assert(next.fence > fence, `${job}: the fence fell to ${next.fence}`);
  }
  for (const { key } of starts)
    assert(
      starts.filter((start) => start.key === key).length <= 1 + JOBS[job][0].retries,
      `${key} ran too often`,
    );

  const history = await aws.history(job);
  assert.deepEqual(
    history.map(({ tick }) => tick),
    sent.filter((tick) => tick.job === job).map(tickKey),
    `${job}: a tick is unaccounted for`,
  );
  for (const { fence, endedAt, tick } of history.filter(({ fence }) => fence)) {
    const last = trace.findLast((entry) => entry.fence === fence);
    assert(!last || last.at <= endedAt, `${job}: the run ${tick} went on after its outcome`);
  }
  let end: string | undefined;
  for (const { fence, tick } of history
    .filter(({ outcome }) => outcome === 'succeeded')
    .sort((a, b) => a.fence - b.fence)) {
    const { window } = starts.find((start) => start.fence === fence);
    assert(
      ends.has(fence) && window.from === end,
      `${job}: ${tick} did not finish, or its window does not tile`,
    );
    end = window.to;
  }
  const counts = { runs: starts.length };
  for (const { outcome } of history) counts[outcome] = (counts[outcome] ?? 0) + 1;
  return counts;
}

async function judgeItems(aws, { sent }) {
  const trace = aws.trace('fan-out');
  const history = await aws.history('fan-out');
  assert.deepEqual(
    history.map(({ tick }) => tick),
    sent.filter(({ job }) => job === 'fan-out').map(tickKey),
  );
  // An item's lines all come before the next run's. Its tick does not tell its run, since it may repeat an earlier window.
  let runs = 0;
  for (const line of trace) line.run = line.event === 'start' ? ++runs : runs;
  const starts = trace.filter(({ event }) => event === 'each');
  for (const [index, { item, key, fence, window, run }] of starts.entries()) {
    assert(
      trace.every((line) => line.item !== item || line.fence !== fence || line.run === run),
      `${key} ran on into the next run`,
    );
    assert(
      starts.filter((start) => start.key === key && start.run === run).length <= 1 + FAN_OUT.retries,
      `${key} ran too often`,
    );
    const before = starts.slice(0, index).findLast((start) => start.item === item);
    if (!before) continue;
    const hasEnded = trace.some(
      (line) => line.event === 'each ended' && line.item === item && line.fence === before.fence,
    );
    const tiles = window.from === before.window.from || (hasEnded && window.from === before.window.to);
    assert(fence > before.fence && tiles, `${key}: its fence fell, or its window does not tile`);
  }
  return {
    runs,
    items: starts.length,
    succeeded: history.filter(({ outcome }) => outcome === 'succeeded').length,
  };
}

function judgeScheduled(aws, { calls, open }) {
  const trace = aws.trace('scheduled').filter(({ event }) => event !== 'remnant');
  const count = (item, event) => trace.filter((line) => line.body === item && line.event === event).length;
  for (const [index, { key, item }] of calls.entries()) {
    const next = calls.slice(index + 1).find((call) => call.key === key);
    if (next?.tries === 1 && next.earlier === 'replaced')
      assert.equal(count(item, 'each'), 0, `${item} was replaced, and ran`);
    if (!next)
      assert(count(item, 'each ended') > 0 || open.some((each) => each.item === item), `${item} was lost`);
  }
  // Attempts are counted by tick, since a window that is owed is repeated with the key's newest item.
  const byTick = new Map();
  for (const line of trace.filter(({ event }) => event === 'each')) {
    const id = `${line.item} ${line.tick}`;
    byTick.set(id, [...(byTick.get(id) ?? []), line]);
  }
  for (const attempts of byTick.values()) {
    const [{ item: key, tick }] = attempts;
    const ofKey = calls.filter((call) => call.key === key);
    const first = ofKey.findIndex(({ at }) => +at === tick);
    const last = ofKey.findIndex(({ item }) => item === attempts.at(-1).body);
    assert(
      first >= 0 && attempts.length <= (1 + FAN_OUT.retries) * (1 + last - first),
      `${key} ran too often for ${tick}: ${JSON.stringify({ calls: ofKey, attempts })}`,
    );
  }
  for (const [index, { item, group, fence, event, window }] of trace.entries()) {
    const latest = trace.slice(0, index).findLast((line) => line.group === group && line.event === 'each');
    if (group && event === 'each ended')
      assert(latest.item === item && latest.fence === fence, `two items of ${group} ran at once`);
    const before = trace.slice(0, index).findLast((line) => line.item === item);
    if (!before) continue;
    assert(fence >= before.fence, `${item} overlapped itself`);
    const tiles =
      window.from === before.window.from ||
      (before.event === 'each ended' && window.from === before.window.to);
    assert(event !== 'each' || tiles, `${item}: its window does not tile`);
  }
  return { items: trace.filter(({ event }) => event === 'each').length, failed: open.length };
}

async function main() {
  const aws = await deploy(
    synth(project({ 'lambdas/jobs.ts': tracedJobs({ ...JOBS, ...FANNING, ...SCHEDULED }) })).local,
    {
      everyMs: 2000,
    },
  );
  try {
    await aws.sweep({ compareSchedules: false });
    const run = await play(aws);
    const table = {};
    for (const job of Object.keys(JOBS)) table[job] = await judge(aws, job, run);
    table['fan-out'] = await judgeItems(aws, run);
    table.scheduled = judgeScheduled(aws, run);
    console.table(table);
    console.log(
      `${run.sent.length} ticks, ${run.kills} SIGKILLs, ${run.faults} proxy faults, ${run.deadLetters.length} dead letters redriven.`,
    );
    console.log('No overlap, no double run, nothing left running, no tick unaccounted for.');
  } finally {
    await aws.stop();
    removeScratch();
  }
}

void main();

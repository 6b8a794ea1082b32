// What ordinary jobs do to their process. Each case runs under `onetick dev`'s Lambda, and under AWS's runtime client.

import { statSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { afterAll, describe, expect, test } from 'vitest';
import { tickKey } from '../../lib/core/tick';
import { JOB_FLAGS, LAMBDA_FLAGS } from '../../lib/lambda/runtime';
import { listen } from '../../lib/local/loopback';
import { lockKey } from '../../lib/store/format';
import { isRunning } from '../support/cli';
import { deploy, minutesAgo, tracedJobs } from '../support/deployment';
import { startPostgres } from '../support/postgres';
import { project } from '../support/project';
import { synth } from '../support/synth';
import { freePort, until } from '../support/wait';

const IMPORTS = `
  import { execFileSync, spawn } from 'node:child_process';
  import { pbkdf2 } from 'node:crypto';
  import { get } from 'node:http';
  import { readFile } from 'node:fs/promises';
  const { env } = process;
  const beat = (name) => \`while :; do echo >> "\${env.GATES}/\${name}"; sleep 0.02; done\`;
  const stick = (name) => { execFileSync('mkfifo', [env.GATES + '/' + name]); readFile(env.GATES + '/' + name); };`;
const LIBRARIES = `
  import { Logger } from '@aws-lambda-powertools/logger';
  import { DynamoDBClient, ListTablesCommand } from '@aws-sdk/client-dynamodb';
  import pg from 'pg';
  const pool = new pg.Pool({ connectionString: process.env.DATABASE });
  const client = new DynamoDBClient();
  const logger = new Logger();
  class Old {
    @logger.injectLambdaContext()
    async handler(event, context) { logger.info('old', { left: context.getRemainingTimeInMillis() }); }
  }`;

const LEFT = 'killed what it left running: ';
/** By job: the code of its first run, and that run's outcome. Its second run does nothing wrong. */
const ENDINGS = {
  rejection: [
    `Promise.reject(new Error('stray')); await sleep(60_000)`,
    { outcome: 'failed', error: 'Unhandled rejection: Error: stray' },
  ],
  timer: [
    `setTimeout(() => { throw new Error('stray') }); await sleep(60_000)`,
    { outcome: 'failed', error: 'Uncaught exception: Error: stray' },
  ],
  exit: [
    'process.exit(0)',
    { outcome: 'crashed', error: 'The job called process.exit(0) before run() had returned.' },
  ],
  'exit-stuck': [`stick('exit'); await sleep(50); process.exit(0)`, { outcome: 'crashed' }],
  segfault: [
    `process.kill(process.pid, 'SIGSEGV'); await sleep(1000)`,
    { outcome: 'crashed', error: `The job's process was ended by SIGSEGV.` },
  ],
  heap: [
    'for (const all = []; ; ) all.push(Array(1e5).fill({}))',
    { outcome: 'crashed', error: /ran out of memory.*from 128 MB/ },
  ],
  'oom-killer': [`process.kill(process.pid, 'SIGKILL')`, { outcome: 'crashed', error: /out of memory/ }],
  pair: [
    `const a = sleep(10).then(() => { throw new Error('a') }), b = sleep(60_000, 0, { signal: ctx.signal }); await a; await b`,
    { outcome: 'failed', error: 'Error: a', note: undefined },
  ],
  prefetch: [
    `sleep(60_000, 0, { signal: ctx.signal }).catch(() => { throw new Error('renamed') }); await sleep(100); ctx.save(1)`,
    { outcome: 'succeeded', attempts: 1 },
  ],
  'rejects-soon': [
    `sleep(50).then(() => { throw new Error('late') })`,
    { outcome: 'failed', error: 'Unhandled rejection: Error: late' },
  ],
  transaction: [
    `sleep(50).then(() => { throw { name: 'TransactionCanceledException' } })`,
    { outcome: 'failed' },
  ],
  'rejects-later': [
    `sleep(1500).then(() => { throw new Error('late') })`,
    { outcome: 'failed', error: 'Unhandled rejection: Error: late' },
  ],
  'throws-unseen': [`setTimeout(() => { throw new Error('late') }, 400).unref()`, { outcome: 'succeeded' }],
  request: ['fetch(env.SILENT)', { outcome: 'timed-out', note: /without awaiting a request to 127.0.0.1/ }],
  'request-continues': ['fetch(env.SILENT); return ctx.continue(1)', { outcome: 'timed-out' }],
  'unread-body': [`await fetch(env.SLOW + '/large')`, { outcome: 'succeeded', note: undefined }],
  'time-limit': [
    `await Promise.race([sleep(10), sleep(600_000)])`,
    { outcome: 'succeeded', note: `${LEFT}a timer` },
  ],
  'long-timer': [`setTimeout(() => {}, 600_000)`, { outcome: 'succeeded', note: `${LEFT}a timer` }],
  hashing: [
    `pbkdf2('a', 'b', 1e9, 8, 'sha1', () => {})`,
    { outcome: 'succeeded', note: `${LEFT}background work` },
  ],
  spinning: [
    'setTimeout(() => { for (;;); }, 20)',
    { outcome: 'timed-out', note: `${LEFT}a blocked event loop` },
  ],
  cause: [
    `await fetch(env.CLOSED)`,
    { outcome: 'failed', error: /^TypeError: fetch failed; caused by Error: connect ECONNREFUSED/ },
  ],
  aggregate: [
    `throw new AggregateError([new Error('one'), new RangeError('two')])`,
    { outcome: 'failed', error: 'AggregateError; caused by Error: one; caused by RangeError: two' },
  ],
  huge: [
    `throw new Error('x'.repeat(5e6), { cause: 'the root' })`,
    { outcome: 'failed', error: /^Error: x{300,}…; caused by the root$/ },
  ],
  getter: [
    `throw { name: 'Odd', get message() { throw new Error('no') } }`,
    { outcome: 'failed', error: 'Odd' },
  ],
  'pool-error': [
    `const { rows } = await pool.query('SELECT pg_backend_pid() AS pid');
     await new pg.Pool({ connectionString: env.DATABASE }).query('SELECT pg_terminate_backend($1)', [rows[0].pid]); await sleep(60_000)`,
    { outcome: 'failed', error: /^Uncaught exception: error: terminating connection/ },
  ],
  'pool-idle': [`await pool.query('SELECT 1')`, { outcome: 'succeeded', note: undefined }],
};
/** Each is started three times and not awaited, and takes 800 ms or more. */
const UNAWAITED = {
  fetch: 'await (await fetch(env.SLOW, { signal: ctx.signal })).text()',
  http: `await new Promise((done) => get(env.SLOW, (reply) => reply.resume().on('end', done)))`,
  sleep: 'await sleep(800, 0, { signal: ctx.signal })',
  callback: 'await new Promise((resolve) => setTimeout(() => resolve(), 3500))',
  file: `await sleep(800); await readFile(process.execPath)`,
  process: `await new Promise((done) => spawn('sleep', ['0.8']).on('exit', done))`,
  'pool-query': `await pool.query('SELECT pg_sleep(3.5)')`,
  'pool-steps': `await pool.query('SELECT pg_sleep(0.4)'); await new Promise((done) => pbkdf2('a', 'b', 3e5, 8, 'sha1', done)); await pool.query('SELECT 1')`,
};
/** Each leaves something that keeps writing to a file named after the job. */
const WRITERS = {
  loop: `setInterval(() => appendFileSync(env.GATES + '/loop', '.'), 20)`,
  'unref-loop': `setInterval(() => appendFileSync(env.GATES + '/unref-loop', '.'), 20).unref()`,
  child: `spawn('sh', ['-c', beat('child')])`,
  detached: `spawn('sh', ['-c', beat('detached')], { detached: true, stdio: 'ignore' }).unref()`,
  daemon: `execFileSync('sh', ['-c', 'setsid env -i sh -c "$0" &', beat('daemon')], { stdio: 'ignore' })`,
  stuck: `spawn('sh', ['-c', beat('stuck')]); stick('fifo'); await sleep(200); throw new Error('no')`,
};
const onFirstRun = (code) =>
  `if (window.from === undefined && !existsSync(env.GATES + '/' + job + '.open')) { ${code}; }`;
const JOBS = {
  ...Object.fromEntries(
    Object.entries(ENDINGS).map(([name, [code]]) => [
      name,
      [
        {
          memory: 128,
          retries: Number(name === 'prefetch'),
          timeout: /^(request|spinning)/.test(name) ? '8s' : '5m',
        },
        `${onFirstRun(code)} else await sleep(600)`,
      ],
    ]),
  ),
  ...Object.fromEntries(
    Object.entries(WRITERS).map(([name, code]) => [name, [{}, `${code}; await sleep(200)`]]),
  ),
  ...Object.fromEntries(
    Object.entries(UNAWAITED).map(([name, code]) => [
      name,
      [
        {},
        `[1, 2, 3].forEach(async () => { ${code}; trace('finished'); })`,
        name === 'pool-steps' ? 'close() { return pool.end(); }' : '',
      ],
    ]),
  ),
  chatty: [
    {},
    `for (let line = 0; line < 2000; line++) (line % 2 ? console.log : (text) => process.stdout.write(text + '\\n'))(line + ' ' + 'x'.repeat(500)); throw new Error('no')`,
  ],
  output: [
    {},
    `console.error('two\\nlines'); console.log('{"_aws":{},"job":"mine","id":12345678901234567890}'); execFileSync('printf', ['no line end'], { stdio: 'inherit' })`,
  ],
  // The wrapper keeps a thirtieth of the timeout for the outcome, and a busy machine needs a second.
  blocked: [{ timeout: '30s' }, 'Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0)'],
  replaced: [{ overlap: 'replace' }, onFirstRun('await sleep(60_000, 0, { signal: ctx.signal })')],
  'replaced-blocked': [{ overlap: 'replace' }, onFirstRun('for (;;);')],
  orphan: [{}, `spawn('sh', ['-c', beat('orphan')], { detached: true, stdio: 'ignore' }); for (;;);`],
  locking: [{}, `ctx.withLock('forgotten', () => new Promise(() => trace('locked'))); await sleep(500)`],
  inherits: [
    {},
    `trace('saw', [process.execArgv, env._X_AMZN_TRACE_ID, ctx.lambda.awsRequestId, (await readFile('/proc/self/oom_score_adj', 'utf8')).trim()])`,
  ],
  'pool-closed': [{}, `await pool.query('SELECT 1')`, 'close() { return pool.end(); }'],
  'close-throws': [{}, '', `close() { throw new Error('not flushed'); }`],
  'close-hangs': [{}, '', 'close() { return new Promise(() => {}); }'],
  'library-sdk': [{}, 'await client.send(new ListTablesCommand())'],
  'library-logger': [{}, 'await new Old().handler({}, ctx.lambda)'],
};
const fileOf = (isWanted, imports) =>
  tracedJobs(Object.fromEntries(Object.entries(JOBS).filter(([name]) => isWanted(name))), imports);
const usesLibrary = (name) => /^(pool|library)-/.test(name);
const files = {
  'tsconfig.json': '{ "compilerOptions": { "experimentalDecorators": true } }',
  'lambdas/plain.ts': fileOf((name) => !usesLibrary(name), IMPORTS),
  'lambdas/libraries.ts': fileOf(usesLibrary, IMPORTS + LIBRARIES),
};
const { local } = synth(project(files, 'project', ['pg', '@aws-lambda-powertools']));
const answerSlowly = async ({ url }, reply) => {
  if (url === '/large') return reply.end(Buffer.alloc(2e7));
  reply.write('first');
  reply.end(await setTimeout(800, 'last'));
};
const [postgres, silent, slow] = await Promise.all([
  startPostgres(),
  listen(createServer()),
  listen(createServer(answerSlowly)),
]);
const env = {
  DATABASE: postgres.urlFor(),
  SILENT: silent.url,
  SLOW: slow.url,
  CLOSED: `http://127.0.0.1:${await freePort()}`,
};
afterAll(() => Promise.all([postgres.stop(), silent.close(), slow.close()]));

describe.each([
  ['the local Lambda', false],
  [`AWS's runtime client`, true],
])('under %s', async (_, runtimeClient) => {
  const aws = await deploy(local, { envFor: () => env, runtimeClient });
  afterAll(aws.stop);
  const twice = async (job) => {
    const replies = [await aws.tick(job, minutesAgo(2))];
    aws.open(job);
    replies.push(await aws.tick(job, minutesAgo(1)));
    // The runtime lives on, so Lambda has nothing to deliver again.
    expect(replies).toEqual([{}, {}]);
    return aws.history(job);
  };
  const pidsOf = (job, key = 'pid') => new Set(aws.trace(job, 'start').map((entry) => entry[key])).size;
  const expectStill = async (name) => {
    const { size } = statSync(join(aws.workDir, name));
    await setTimeout(300);
    expect([size > 0, statSync(join(aws.workDir, name)).size]).toEqual([true, size]);
  };

  test.each(Object.keys(ENDINGS))(
    '%s has its outcome at once, and leaves the next run untouched',
    async (job) => {
      const [first, second] = await twice(job);
      for (const [key, value] of Object.entries(ENDINGS[job][1])) {
        expect(first[key], key).toEqual(value instanceof RegExp ? expect.stringMatching(value) : value);
      }
      expect([second.outcome, second.note, pidsOf(job, 'sandbox')]).toEqual(['succeeded', undefined, 1]);
      await until(() => aws.lines(job).filter(({ Ticks }) => Ticks).length === 2);
      expect(Math.max(...aws.output.map(({ length }) => length))).toBeLessThan(100_000);
    },
  );

  test.each(Object.keys(WRITERS))('%s ends with the run', async (job) => {
    expect(await aws.tick(job, minutesAgo(1))).toEqual({});
    await expectStill(job);
    expect([isRunning(aws.trace(job)[0].pid), await aws.outcomes(job)]).toEqual([
      false,
      [job === 'stuck' ? 'failed' : 'succeeded'],
    ]);
    const isProcess = ['child', 'detached', 'daemon'].includes(job);
    expect((await aws.state(job)).health.faults?.find(({ kind }) => kind === 'leftover')?.detail).toEqual(
      isProcess ? expect.stringMatching(/was killed.*close\(\)/) : undefined,
    );
  });

  test.each(Object.keys(UNAWAITED))('%s gets to finish, though it was not awaited', async (job) => {
    await aws.tick(job, minutesAgo(1));
    const [{ outcome, note }] = await aws.history(job);
    expect([aws.trace(job, 'finished').length, outcome, note]).toEqual([
      3,
      'succeeded',
      job === 'callback' ? expect.stringContaining('still going on') : undefined,
    ]);
  });

  test('a job does not outlive its wrapper, even with its event loop blocked', async () => {
    const reply = aws.tick('orphan', minutesAgo(1));
    await until(() => statSync(join(aws.workDir, 'orphan'), { throwIfNoEntry: false }));
    const [{ pid, sandbox }] = aws.trace('orphan');
    process.kill(sandbox, 'SIGKILL');
    await Promise.all([reply, until(() => !isRunning(pid))]);
    await expect.poll(() => expectStill('orphan').then(() => true), { timeout: 10_000 }).toBe(true);
  });

  test('every line reaches a slow log, the outcome and its metric too', async () => {
    const reply = aws.tick('chatty', minutesAgo(1));
    const { stdout } = await until(
      () => [...aws.cloud.lambda.busy].find(({ definition }) => definition.job === 'chatty')?.tree?.root,
    );
    stdout.pause();
    await until(async () => (await aws.outcomes('chatty')).length > 0);
    await setTimeout(500);
    stdout.resume();
    await reply;
    await until(() => aws.lines('chatty').some(({ outcome, Ticks }) => outcome === 'failed' && Ticks));
    const numbers = aws
      .lines('chatty')
      .flatMap(({ event, message }) => (event === 'output' ? Number.parseInt(message, 10) : []));
    expect(numbers.sort((a, b) => a - b)).toEqual([...Array(2000).keys()]);
  });

  test('output gets the job and tick, and JSON stays as it was', async () => {
    await aws.tick('output', minutesAgo(1));
    await until(() => aws.lines('output').some(({ outcome }) => outcome));
    const tick = tickKey({ at: minutesAgo(1) });
    expect(aws.lines('output').filter(({ event }) => event === 'output')).toMatchObject([
      { tick, level: 'error', message: 'two\nlines' },
      { tick, level: 'info', message: 'no line end' },
    ]);
    expect(aws.output).toContain(`{"tick":"${tick}","_aws":{},"job":"mine","id":12345678901234567890}`);
  });

  test('a blocked event loop is timed out', async () => {
    expect([await aws.tick('blocked', minutesAgo(1)), await aws.outcomes('blocked')]).toEqual([
      {},
      ['timed-out'],
    ]);
  });

  test.each(['replaced', 'replaced-blocked'])('%s hands over with no sweep', async (job) => {
    void aws.tick(job, minutesAgo(2));
    await until(() => aws.trace(job).length);
    await setTimeout(100);
    aws.open(job);
    await aws.tick(job, minutesAgo(1));
    await until(async () => (await aws.outcomes(job)).length === 2);
    expect([await aws.outcomes(job), isRunning(aws.trace(job)[0].pid)]).toEqual([
      ['cancelled', 'succeeded'],
      false,
    ]);
  });

  test('a lock that a run forgot is let go', async () => {
    await aws.tick('locking', minutesAgo(1));
    expect([
      aws.trace('locking', 'locked').length,
      (await aws.table.get(lockKey('forgotten'))).item.holding,
    ]).toEqual([1, undefined]);
  });

  test(`the job's process has Lambda's heap size and each invocation's trace header, and is first to be killed`, async () => {
    await twice('inherits');
    const seen = aws.trace('inherits', 'saw').map(({ data }) => data);
    expect(seen).toEqual(
      seen.map(([, , id]) => [
        [...LAMBDA_FLAGS, '--max-old-space-size=460', ...JOB_FLAGS],
        runtimeClient ? `Root=${id}` : null,
        id,
        '1000',
      ]),
    );
    expect([new Set(seen.map(([, , id]) => id)).size, pidsOf('inherits')]).toEqual([2, 1]);
  });

  test.each([
    ['pool-closed', 2, { outcome: 'succeeded' }],
    ['library-sdk', 1, { outcome: 'succeeded' }],
    ['close-throws', 2, { outcome: 'failed', error: 'In close(): Error: not flushed' }],
    ['close-hangs', 2, { outcome: 'succeeded', note: `${LEFT}close()` }],
  ])('two runs of %s take %i process(es)', async (job, processes, expected) => {
    const outcomes = (await twice(job)).map(({ outcome, error, note }) => ({ outcome, error, note }));
    expect([outcomes, pidsOf(job)]).toEqual([[expected, expected], processes]);
  });

  test(`an old handler and Powertools' logger work with ctx.lambda`, async () => {
    await aws.tick('library-logger', minutesAgo(1));
    const line = JSON.parse(await until(() => aws.output.find((text) => text.includes('"message":"old"'))));
    expect(line).toMatchObject({
      job: 'library-logger',
      cold_start: true,
      function_name: aws.nameOf('library-logger'),
      function_memory_size: '512',
      function_request_id: aws.lines('library-logger')[0].requestId,
    });
    expect(line.left > 200_000 && line.left <= 290_000).toBe(true);
  });
});

import { availableParallelism } from 'node:os';
import { expect, onTestFinished, test } from 'vitest';
import { LocalLambda } from '../../lib/local/lambda';
import { tempDir, writeFiles } from '../support/project';
import { until } from '../support/wait';

function lambdaWith(body, timeoutMs = 1500) {
  const directory = tempDir();
  writeFiles(directory, { 'index.mjs': `export async function handler(event, context) { ${body} }` });
  const lambda = new LocalLambda(directory, 10);
  lambda.deploy(
    ['f', 'g'].map((name) => ({ name, directory, env: {}, timeoutMs, memoryMb: 128, retries: 2 })),
  );
  const [lines, failures] = [[], []];
  lambda.on('line', ({ text }) => lines.push(text)).on('failure', (failure) => failures.push(failure));
  onTestFinished(() => lambda.stop());
  return { lambda, lines, failures };
}

test('a sandbox freezes between invocations, and its timers resume in the next', async () => {
  const { lambda, lines } = lambdaWith(`
    console.log(event);
    if (event === 'first') setTimeout(() => console.log('timer'), 1);
    else await new Promise((resolve) => setTimeout(resolve, 20));`);
  await lambda.invoke('f', 'first');
  await new Promise((resolve) => setTimeout(resolve, 200));
  await lambda.invoke('f', 'second');
  await until(() => lines.length === 3);
  expect(lines).toEqual(['first', 'second', 'timer']);
});

test('a blocked sandbox is killed at the timeout', async () => {
  expect(await lambdaWith('for (;;);').lambda.invoke('f', {})).toEqual({
    error: 'Task timed out after 1.5s.',
  });
});

test('an asynchronous event is retried twice under one request id, then is a dead letter', async () => {
  const { lambda, failures } = lambdaWith('throw new Error(context.awsRequestId)');
  await lambda.invokeAsync('f', {});
  expect(failures.map(({ isDeadLetter }) => isDeadLetter)).toEqual([false, false, true]);
  expect(new Set(failures.map(({ error }) => error)).size).toBe(1);
});

test('a burst of events for two functions leaves a core free while their sandboxes start, and all are served', async () => {
  const { lambda } = lambdaWith('return event', 60_000);
  const events = [...Array(40).keys()];
  const replies = Promise.all(events.map((event) => lambda.invoke(event % 2 ? 'f' : 'g', event)));
  expect(lambda.busy.size).toBeLessThan(Math.max(2, availableParallelism()));
  expect((await replies).map(({ value }) => value)).toEqual(events);
});

test('events that do not end still run side by side, and a stop answers those that wait', async () => {
  const { lambda, lines } = lambdaWith(
    `console.log('up'); await new Promise((end) => setTimeout(end, 60_000))`,
    60_000,
  );
  const count = Math.min(availableParallelism() + 2, 50);
  const burst = () => Array.from({ length: count }, () => lambda.invoke('f', {}));
  const running = burst();
  await until(() => lines.length === count);
  const waiting = burst();
  await lambda.stop();
  for (const reply of await Promise.all([...running, ...waiting])) expect(reply).toHaveProperty('error');
});

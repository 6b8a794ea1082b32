import { createServer } from 'node:http';
import { setTimeout } from 'node:timers/promises';
import { listen } from '../../lib/local/loopback';

/** Polls until the probe gives something truthy, and returns that. */
export async function until(probe, limitMs = 120_000) {
  for (const end = Date.now() + limitMs; Date.now() < end; ) {
    const askedAt = Date.now();
    const value = await probe();
    if (value) return value;
    // A costly probe leaves time for the work that it waits for, which uses the same database.
    await setTimeout(25 + Math.min(250, 3 * (Date.now() - askedAt)));
  }
  throw new Error(`Gave up waiting for ${probe}`);
}

export async function collect(iterable) {
  const list = [];
  for await (const entry of iterable) list.push(entry);
  return list;
}

export async function freePort() {
  const { url, close } = await listen(createServer());
  await close();
  return new URL(url).port;
}

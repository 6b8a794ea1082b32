import { useEffect, useRef, useState } from 'preact/hooks';
import { SECOND } from '../../basics/time';
import { ACTION_HEADER, type ActionReply, type ActionRequest } from '../action';
import type { Replies } from '../api';

export type Query = Record<string, string | number | undefined>;

const RETRY_MS = 3 * SECOND;
const CHANGED = 'onetick:changed';

/** It throws only errors that a person can read, whatever the browser or a proxy has said. */
async function request<Reply>(query: Query, init: RequestInit): Promise<Reply> {
  const pairs = Object.entries(query).flatMap(([key, value]) =>
    value === undefined ? [] : [[key, String(value)]],
  );
  const address = `?${new URLSearchParams(pairs)}`;
  const response = await fetch(address, { ...init, redirect: 'manual' }).catch(() => undefined);
  if (!response) throw new Error('The server does not answer.');
  const reply = await response.json().catch(() => undefined);
  if (response.ok && reply) return reply;
  if (typeof reply?.error === 'string' && response.status !== 401) throw new Error(reply.error);
  throw new Error(
    response.status >= 429
      ? `The server answered ${response.status}.`
      : 'You seem to be signed out. Reload the page.',
  );
}

export async function send(action: ActionRequest): Promise<ActionReply> {
  const headers = { [ACTION_HEADER]: encodeURIComponent(JSON.stringify(action)) };
  try {
    return await request({}, { method: 'POST', headers, signal: AbortSignal.timeout(40 * SECOND) });
  } finally {
    dispatchEvent(new Event(CHANGED));
  }
}

/** Rises whenever this page has asked for a change. */
export function useChanges(): number {
  const [count, setCount] = useState(0);
  useEffect(() => {
    const rise = (): void => setCount((before) => before + 1);
    addEventListener(CHANGED, rise);
    return () => removeEventListener(CHANGED, rise);
  }, []);
  return count;
}

/** A browser opens six connections to a server. A track's first read may be long, so only four of those go at once. */
const turns: Promise<unknown>[] = Array.from({ length: 4 }, () => Promise.resolve());

function inTurn<Reply>(ask: () => Promise<Reply>): Promise<Reply> {
  const reply = (turns.shift() as Promise<unknown>).then(ask);
  turns.push(reply.catch(() => {}));
  return reply;
}

export interface Loaded<Reply> {
  reply?: Reply;
  error?: string;
}

/**
 * Asks when the query changes, one request at a time. With no query it asks nothing. It asks again when `refresh` or
 * `detail` changes, or soon after an error, and keeps the old reply until then. After an error, it keeps none that was for another `detail`.
 */
export function useReply<Name extends keyof Replies>(
  name: Name,
  query: Query | undefined,
  refresh?: unknown,
  detail?: Query,
): Loaded<Replies[Name]> {
  const [key, version] = [JSON.stringify(query), JSON.stringify([refresh, detail])];
  const [state, setState] = useState<
    Loaded<Replies[Name]> & { key?: string; version?: string; asked?: string }
  >({});
  const pending = useRef<{ key: string; controller: AbortController }>(undefined);
  useEffect(() => {
    const isFresh = state.key === key && state.version === version;
    if (!query || isFresh || pending.current?.key === key) return;
    pending.current?.controller.abort();
    const controller = new AbortController();
    const { signal } = controller;
    const asked = JSON.stringify([query, detail]);
    const settle = (loaded: Loaded<Replies[Name]>): void => {
      if (signal.aborted) return;
      pending.current = undefined;
      setState((before) => ({
        reply: before.asked === asked ? before.reply : undefined,
        ...loaded,
        key,
        version,
        asked,
      }));
    };
    pending.current = { key, controller };
    const ask = (): Promise<Replies[Name]> => request({ api: name, ...query, ...detail }, { signal });
    (name === 'track' && state.key !== key ? inTurn(ask) : ask()).then(
      (reply) => settle({ reply }),
      (error) => settle({ error: error.message }),
    );
  });
  useEffect(() => {
    if (!state.error) return undefined;
    const timer = setTimeout(() => document.hidden || setState({ ...state, version: undefined }), RETRY_MS);
    return () => clearTimeout(timer);
  }, [state, document.hidden]);
  useEffect(() => () => pending.current?.controller.abort(), []);
  return !query || state.key === key ? state : {};
}

/** The overview, kept up to date while the page is in view. Every refresh is paid for in reads, so a large one is rarer. */
export function useOverview(
  shortestMs: number,
): Loaded<Replies['overview']> & { ageMs: number; everyMs: number } {
  const [state, setState] = useState<Loaded<Replies['overview']> & { at: number }>({ at: Date.now() });
  const [, redraw] = useState(0);
  const everyMs = Math.max(shortestMs, SECOND * Math.floor((state.reply?.jobs.length ?? 0) / 100));
  useEffect(() => {
    let isBusy = false;
    const refresh = async (): Promise<void> => {
      if (isBusy || document.hidden) return;
      isBusy = true;
      const signal = AbortSignal.timeout(15 * SECOND);
      await request<Replies['overview']>({ api: 'overview' }, { signal }).then(
        (reply) => setState({ reply, at: Date.now() }),
        (error) => setState((before) => ({ ...before, error: error.message })),
      );
      isBusy = false;
    };
    const timers = [setInterval(refresh, everyMs), setInterval(() => redraw(Date.now()), 2 * SECOND)];
    const listening = new AbortController();
    for (const type of ['visibilitychange', CHANGED])
      addEventListener(type, refresh, { signal: listening.signal });
    if (!state.reply) void refresh();
    return () => {
      timers.forEach(clearInterval);
      listening.abort();
    };
  }, [everyMs]);
  return { ...state, ageMs: Date.now() - state.at, everyMs };
}

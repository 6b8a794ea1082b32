import { useEffect, useRef, useState } from 'preact/hooks';
import { SECOND } from '../../basics/time';
import type { Replies } from '../api';

type Query = Record<string, string | number | undefined>;

export async function ask<Name extends keyof Replies>(
  name: Name,
  query: Query,
  signal: AbortSignal,
): Promise<Replies[Name]> {
  const pairs = Object.entries(query).flatMap(([key, value]) =>
    value === undefined ? [] : [[key, String(value)]],
  );
  const response = await fetch(`api/${name}?${new URLSearchParams(pairs)}`, { signal });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** A browser opens six connections to a server. A track's first read may be long, so those leave two for the rest. */
const LANES_AT_ONCE = 4;
let turns = 0;

function inTurn<Reply>(send: () => Promise<Reply>, signal: AbortSignal): Promise<Reply> {
  return navigator.locks.request(`track ${turns++ % LANES_AT_ONCE}`, { signal }, send);
}

export interface Loaded<Reply> {
  reply?: Reply;
  error?: string;
}

/**
 * Asks when the query changes, one request at a time. With no query it asks nothing. It asks again when `refresh` or
 * `detail` changes, and keeps the old reply until then.
 */
export function useReply<Name extends keyof Replies>(
  name: Name,
  query: Query | undefined,
  refresh?: unknown,
  detail?: Query,
): Loaded<Replies[Name]> {
  const [key, version] = [JSON.stringify(query), JSON.stringify([refresh, detail])];
  const [state, setState] = useState<Loaded<Replies[Name]> & { key?: string; version?: string }>({});
  const request = useRef<{ key: string; controller: AbortController }>(undefined);
  useEffect(() => {
    const isFresh = state.key === key && state.version === version;
    if (!query || isFresh || request.current?.key === key) return;
    request.current?.controller.abort();
    const controller = new AbortController();
    const settle = (loaded: Loaded<Replies[Name]>): void => {
      if (controller.signal.aborted) return;
      request.current = undefined;
      setState((before) => ({
        reply: before.key === key ? before.reply : undefined,
        ...loaded,
        key,
        version,
      }));
    };
    request.current = { key, controller };
    const send = (): Promise<Replies[Name]> => ask(name, { ...query, ...detail }, controller.signal);
    (name === 'track' && state.key !== key ? inTurn(send, controller.signal) : send()).then(
      (reply) => settle({ reply }),
      (error) => settle({ error: error.message }),
    );
  });
  useEffect(() => () => request.current?.controller.abort(), []);
  return !query || state.key === key ? state : {};
}

/** The overview, kept up to date while the page is in view, with its age. Every refresh is paid for in reads. */
export function useOverview(everyMs: number): Loaded<Replies['overview']> & { ageMs: number } {
  const [state, setState] = useState<Loaded<Replies['overview']> & { at: number }>({ at: Date.now() });
  const [, redraw] = useState(0);
  useEffect(() => {
    let isBusy = false;
    const refresh = async (): Promise<void> => {
      if (isBusy || document.hidden) return;
      isBusy = true;
      await ask('overview', {}, AbortSignal.timeout(15 * SECOND)).then(
        (reply) => setState({ reply, at: Date.now() }),
        (error) => setState((before) => ({ ...before, error: error.message })),
      );
      isBusy = false;
    };
    const timers = [setInterval(refresh, everyMs), setInterval(() => redraw(Date.now()), 2 * SECOND)];
    document.addEventListener('visibilitychange', refresh);
    void refresh();
    return () => {
      timers.forEach(clearInterval);
      document.removeEventListener('visibilitychange', refresh);
    };
  }, [everyMs]);
  return { ...state, ageMs: Date.now() - state.at };
}

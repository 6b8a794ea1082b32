// All of the page's state is in its address, so it can be reloaded and shared.
import { useEffect, useState } from 'preact/hooks';
import { messageOf } from '../../basics/errors';
import { DAY, HOUR, isoTime, parseDuration, SECOND, within } from '../../basics/time';
import { tickKey, tickTime } from '../../core/tick';

export interface Route {
  span?: string;
  /** The end of the span. Without it the page follows the present. */
  to?: string;
  /** The job whose own view is open. */
  job?: string;
  /** Of that job: the key whose view is open, or its id. */
  key?: string;
  /** What its scheduled items are searched for. */
  find?: string;
  group?: string;
  /** The list's span and filters as a query, while a job's own view is open. */
  list?: string;
  /** The span was moved away from the selected run on purpose. */
  stay?: string;
  view?: 'locks' | 'stacks' | '';
  /** Filters. */
  text?: string;
  show?: string;
  stack?: string;
  page?: string;
  /** The selected run: its job and its tick. */
  of?: string;
  tick?: string;
}

export const MIN_SPAN_MS = 10 * SECOND;
export const MAX_SPAN_MS = 3650 * DAY;
const MOVED = 'onetick:moved';

export function here(): Route {
  const route: Route = Object.fromEntries(new URLSearchParams(location.search));
  // A tick's id that was pasted as it is has become the fragment.
  const given = route.tick && route.tick + location.hash;
  const tick = given && (parseTick(given) ?? given);
  return { ...route, tick, of: route.of ?? (tick && route.job) };
}

export function addressOf(change: Route): string {
  const isRefocused = 'tick' in change || 'span' in change;
  return `?${queryOf({ ...here(), ...(isRefocused && { stay: '' }), ...change })}`;
}

export function queryOf(route: Route): string {
  return String(new URLSearchParams(Object.entries(route).filter(([, value]) => value)));
}

export function go(change: Route, how: 'pushState' | 'replaceState' = 'pushState'): void {
  history[how](null, '', addressOf(change));
  redraw();
}

export function redraw(): void {
  dispatchEvent(new Event(MOVED));
}

/** The props of a link that moves within the page, or opens in a new tab as usual. */
export function linkTo(change: Route): { href: string; onClick(event: MouseEvent): void } {
  return {
    href: addressOf(change),
    onClick(event) {
      if (event.metaKey || event.ctrlKey || event.shiftKey) return;
      event.preventDefault();
      go(change);
    },
  };
}

export function useRoute(): Route {
  const [route, setRoute] = useState(here);
  useEffect(() => {
    for (const type of [MOVED, 'popstate']) addEventListener(type, () => setRoute(here()));
  }, []);
  return route;
}

export interface Range {
  spanMs: number;
  to?: number;
  /** Why the address could not be followed. */
  fault?: string;
}

export function rangeOf({ span = '1h', to }: Route): Range {
  try {
    const end = to === undefined ? undefined : Date.parse(to);
    if (end !== undefined && !(end > 0)) throw new Error('to is not a time.');
    return { spanMs: within(parseDuration(span), MIN_SPAN_MS, MAX_SPAN_MS), to: end };
  } catch (error) {
    return {
      spanMs: HOUR,
      fault: `The address has a span or an end that cannot be shown: ${messageOf(error)} This is the last hour.`,
    };
  }
}

/** A span that reaches the present follows it. */
export function endingAt(end: number, now: number): Route {
  return { to: end >= now ? '' : isoTime(Math.max(SECOND, Math.round(end))), page: '' };
}

/** A tick as anything prints it. `undefined` if it is none. An address has a space for a plus. */
export function parseTick(text: string): string | undefined {
  const [time = '', id] = text
    .trim()
    .replace(/ (?=\d\d:\d\d(#|$))(?<=T.*)/, '+')
    .split('#');
  const at = /^\d{4}-\d\d-\d\dT/i.test(time)
    ? tickTime(time.toUpperCase().replace(/T[\d:.]+$/, '$&Z'))
    : Number.NaN;
  return at >= 0 ? tickKey({ at, id }) : undefined;
}

export const pageIn = ({ page }: Route): number => Math.min(1e6, Math.max(0, Math.floor(Number(page)) || 0));

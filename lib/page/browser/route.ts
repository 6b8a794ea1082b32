// All of the page's state is in its address, so it can be reloaded and shared.
import { useEffect, useState } from 'preact/hooks';
import { parseDuration, within } from '../../basics/duration';
import { messageOf } from '../../basics/errors';
import { DAY, HOUR, SECOND } from '../../basics/time';

export interface Route {
  span?: string;
  /** The end of the span. Without it the page follows the present. */
  to?: string;
  /** The job whose own view is open. */
  job?: string;
  view?: 'locks' | '';
  /** Filters. */
  text?: string;
  show?: string;
  page?: string;
  /** The selected run: its job and its tick. */
  of?: string;
  tick?: string;
}

export const MIN_SPAN_MS = 10 * SECOND;
export const MAX_SPAN_MS = 3650 * DAY;
const MOVED = 'onetick:moved';

export const here = (): Route => Object.fromEntries(new URLSearchParams(location.search));

export function addressOf(change: Route): string {
  return `?${new URLSearchParams(Object.entries({ ...here(), ...change }).filter(([, value]) => value))}`;
}

export function go(change: Route, how: 'pushState' | 'replaceState' = 'pushState'): void {
  history[how](null, '', addressOf(change));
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
  const [route, setPlace] = useState(here);
  useEffect(() => {
    for (const type of [MOVED, 'popstate']) addEventListener(type, () => setPlace(here()));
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

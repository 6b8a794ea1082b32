import type { ComponentChildren, JSX } from 'preact';
import { formatDuration } from '../../basics/duration';
import { SECOND } from '../../basics/time';
import type { Overview } from '../api';
import type { Kind } from '../marks';
import type { Range, Route } from './route';

/** What every view is drawn from. */
export interface Scene {
  overview: Overview;
  route: Route;
  range: Range;
  now: number;
}

/** Each kind has a sign as well as a colour. */
export const SIGNS: Record<Kind, [sign: string, words: string]> = {
  failed: ['✕', 'failed, timed out or crashed'],
  missed: ['?', 'missed or dropped'],
  retrying: ['↻', 'waiting to retry'],
  running: ['▸', 'running'],
  waiting: ['○', 'waiting'],
  skipped: ['◆', 'skipped'],
  cancelled: ['−', 'cancelled'],
  declined: ['◇', 'declined'],
  succeeded: ['✓', 'succeeded'],
};

export function Sign({ kind }: { kind: Kind }): JSX.Element {
  return (
    <span class={`sign ${kind}`} aria-hidden="true">
      {SIGNS[kind][0]}
    </span>
  );
}

/** In UTC, as ticks and commands are. */
export function clockOf(time: string | number): string {
  return new Date(time).toUTCString().replace(/^\w+, 0?(\d+ \w+) \d+ (\S+) GMT$/, '$1 $2');
}

export function When({ time, now }: { time: string | number; now: number }): JSX.Element {
  const ms = new Date(time).getTime() - now;
  const length = formatDuration(Math.max(1, Math.round(Math.abs(ms) / SECOND)) * SECOND);
  return (
    <time dateTime={new Date(time).toISOString()}>
      {clockOf(time)} <span class="hint">{ms > 0 ? `(in ${length})` : `(${length} ago)`}</span>
    </time>
  );
}

export function Command({ overview, children }: { overview: Overview; children: string }): JSX.Element {
  return <code class="command">{`${children} ${overview.flags}`.trim()}</code>;
}

/** A term and its value, unless it has none. */
export function Fact({ term, children }: { term: string; children: ComponentChildren }): JSX.Element | null {
  return children === undefined || children === false ? null : (
    <div>
      <dt>{term}</dt>
      <dd>{children}</dd>
    </div>
  );
}

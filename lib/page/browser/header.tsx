import type { JSX } from 'preact';
import { formatDuration } from '../../basics/duration';
import { clamp, isoTime } from '../../basics/time';
import { clockOf } from './parts';
import { go, linkTo, MAX_SPAN_MS, MIN_SPAN_MS, type Range, type Route } from './route';

const SPANS = ['30s', '2m', '10m', '1h', '6h', '24h', '7d', '30d'];
const ZOOM = 3;
const CLEAN: Route = { view: '', job: '', text: '', show: '', page: '', of: '', tick: '' };

interface HeaderProps {
  table?: string;
  route: Route;
  range: Range;
  now: number;
  warnings: string[];
}

export function Header({ table, route, range, now, warnings }: HeaderProps): JSX.Element {
  const { spanMs, to = now, fault } = range;
  const span = fault ? '1h' : (route.span ?? '1h');
  const endingAt = (end: number): Route => ({
    to: end >= now ? '' : isoTime(Math.max(1000, Math.round(end))),
    page: '',
  });
  const zoom = (factor: number): Route => {
    const ms = clamp(Math.round((spanMs * factor) / 1000) * 1000, MIN_SPAN_MS, MAX_SPAN_MS);
    // About the middle, unless the page follows the present.
    return { span: formatDuration(ms), ...endingAt(range.to === undefined ? now : to + (ms - spanMs) / 2) };
  };
  return (
    <header>
      <div class="top">
        <h1>onetick</h1>
        <nav aria-label="Views">
          <a class="chip" {...linkTo(CLEAN)} aria-current={!route.job && !route.view}>
            Jobs
          </a>
          <a class="chip" {...linkTo({ ...CLEAN, view: 'locks' })} aria-current={route.view === 'locks'}>
            Locks
          </a>
        </nav>
        <span class="hint table">{table}</span>
        <nav aria-label="Time shown" hidden={route.view === 'locks'}>
          <a class="chip" {...linkTo(endingAt(to - spanMs))}>
            Earlier
          </a>
          <select
            aria-label="Span"
            value={span}
            onChange={({ currentTarget }) => go({ span: currentTarget.value, page: '' })}
          >
            {[...new Set([...SPANS, span])].map((each) => (
              <option key={each} value={each}>
                {range.to === undefined ? `last ${each}` : `${each} to ${clockOf(to)}`}
              </option>
            ))}
          </select>
          {range.to !== undefined && (
            <a class="chip" {...linkTo(endingAt(to + spanMs))}>
              Later
            </a>
          )}
          {range.to !== undefined && (
            <a class="chip" {...linkTo(endingAt(now))}>
              Now
            </a>
          )}
          <a class="chip" {...linkTo(zoom(1 / ZOOM))}>
            Zoom in
          </a>
          <a class="chip" {...linkTo(zoom(ZOOM))}>
            Zoom out
          </a>
        </nav>
      </div>
      <div role="alert">
        {warnings.map((warning) => (
          <p key={warning.slice(0, 14)}>{warning}</p>
        ))}
      </div>
    </header>
  );
}

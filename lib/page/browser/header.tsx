import type { JSX, RefObject } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { clamp, formatDuration } from '../../basics/time';
import type { Overview } from '../api';
import { endingAt, go, linkTo, MAX_SPAN_MS, MIN_SPAN_MS, type Range, type Route, redraw } from './route';
import { clockOf, OWN_ZONE, switchZone, zoneName } from './zone';

const SPANS = ['30s', '2m', '10m', '1h', '6h', '24h', '7d', '30d'];
const ZOOM = 3;
const CLEAN: Route = {
  view: '',
  job: '',
  text: '',
  show: '',
  stack: '',
  page: '',
  of: '',
  tick: '',
  list: '',
  key: '',
  find: '',
  group: '',
};

interface HeaderProps {
  overview?: Overview;
  route: Route;
  range: Range;
  now: number;
  warnings: string[];
}

/** What sticks below it must know its height, which changes as it wraps. */
function useHeightAs(variable: string): RefObject<HTMLDivElement | null> {
  const ref = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const observer = new ResizeObserver(() =>
      document.documentElement.style.setProperty(variable, `${ref.current?.offsetHeight}px`),
    );
    if (ref.current) observer.observe(ref.current);
    return () => observer.disconnect();
  }, [variable]);
  return ref;
}

export function Header({ overview, route, range, now, warnings }: HeaderProps): JSX.Element {
  const list = route.list && { to: '', ...Object.fromEntries(new URLSearchParams(route.list)) };
  const { viewer, stacks = [] } = overview ?? {};
  const view = (name: string, value: Route['view']): JSX.Element => (
    <a
      class="chip"
      {...linkTo({ ...CLEAN, ...(!value && list), view: value })}
      aria-current={!route.job && (route.view ?? '') === value}
    >
      {name}
    </a>
  );
  const otherZone = zoneName() === 'UTC' ? OWN_ZONE : 'UTC';
  return (
    <header>
      <div class="top" ref={useHeightAs('--bar')}>
        <h1>onetick</h1>
        <nav aria-label="Views">
          {view('Jobs', '')}
          {view('Locks', 'locks')}
          {stacks.length > 1 && view('Stacks', 'stacks')}
        </nav>
        <span class="hint table" title={overview?.table}>
          {viewer && `${viewer.name}${viewer.canOperate ? '' : ' (read-only)'}, on ${overview?.table}`}
        </span>
        {!route.view && !route.key && <TimeControls route={route} range={range} now={now} />}
        <button
          type="button"
          class="chip"
          hidden={OWN_ZONE === 'UTC'}
          onClick={() => [switchZone(), redraw()]}
        >
          Show {otherZone} time
        </button>
      </div>
      <div role="alert" ref={useHeightAs('--alerts')}>
        {warnings.map((warning, index) => (
          <p key={index}>{warning}</p>
        ))}
      </div>
    </header>
  );
}

function TimeControls({ route, range, now }: Pick<HeaderProps, 'route' | 'range' | 'now'>): JSX.Element {
  const { spanMs, to = now, fault } = range;
  const isLive = range.to === undefined;
  const span = fault ? '1h' : (route.span ?? '1h');
  const zoom = (factor: number): Route => {
    const ms = clamp(Math.round((spanMs * factor) / 1000) * 1000, MIN_SPAN_MS, MAX_SPAN_MS);
    // About the middle, unless the page follows the present.
    return { span: formatDuration(ms), ...endingAt(isLive ? now : to + (ms - spanMs) / 2, now) };
  };
  const moveTo = (end: number): Route => ({ ...endingAt(end, now), stay: route.tick && '1' });
  const chip = (label: string, change: Route): JSX.Element => (
    <a class="chip" {...linkTo(change)}>
      {label}
    </a>
  );
  return (
    <nav aria-label="Time shown">
      {chip('Earlier', moveTo(to - spanMs))}
      <select
        aria-label="Span"
        value={span}
        onChange={({ currentTarget }) => go({ span: currentTarget.value, page: '' })}
      >
        {[...new Set([...SPANS, span])].map((each) => (
          <option key={each} value={each}>
            {isLive ? `last ${each}` : `${each} to ${clockOf(to)}`}
          </option>
        ))}
      </select>
      {!isLive && chip('Later', moveTo(to + spanMs))}
      {!isLive && chip('Now', moveTo(now))}
      {chip('Zoom in', zoom(1 / ZOOM))}
      {chip('Zoom out', zoom(ZOOM))}
    </nav>
  );
}

import type { JSX, RefObject } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { clamp, floorTo, MINUTE, SECOND } from '../../basics/time';
import type { Replies } from '../api';
import { type Cell, KINDS, type Span } from '../marks';
import { useReply } from './data';
import { type Scene, SIGNS } from './parts';
import { linkTo } from './route';
import { clockOf, inZone, offsetMsAt } from './zone';

/** Wide enough for a sign, and for a pointer or a finger. The style has the same rule. */
const cellPx = (): number => (matchMedia('(pointer: coarse), (width < 640px)').matches ? 26 : 13);
const STEPS_S = [
  1, 5, 10, 30, 60, 300, 600, 900, 1800, 3600, 10_800, 21_600, 43_200, 86_400, 172_800, 604_800, 2_592_000,
  31_536_000,
];

/** Its width, and whether it is on the screen or near it. */
function useBox(): [RefObject<HTMLDivElement | null>, { width: number; isSeen: boolean }] {
  const ref = useRef<HTMLDivElement>(null);
  const [width, setWidth] = useState(0);
  const [isSeen, setSeen] = useState(false);
  useEffect(() => {
    const observers = [
      new ResizeObserver(([entry]) => setWidth(entry?.contentRect.width ?? 0)),
      new IntersectionObserver((entries) => setSeen(entries.at(-1)?.isIntersecting ?? false), {
        rootMargin: '200px',
      }),
    ];
    for (const observer of observers) if (ref.current) observer.observe(ref.current);
    return () => {
      for (const observer of observers) observer.disconnect();
    };
  }, []);
  return [ref, { width, isSeen }];
}

export const shareOf = (time: number, { from, to }: Span): number => clamp((time - from) / (to - from), 0, 1);
const percent = (share: number): string => `${100 * share}%`;

export function Axis({ range, now }: Scene): JSX.Element {
  const [ref, { width }] = useBox();
  const to = range.to ?? now;
  const span = { from: to - range.spanMs, to };
  const stepMs =
    SECOND * (STEPS_S.find((step) => (SECOND * step * width) / range.spanMs >= 80) ?? 10 * 31_536_000);
  const times = Array.from(
    { length: Math.ceil(range.spanMs / stepMs) },
    (_, index) => floorTo(to + offsetMsAt(to), stepMs) - index * stepMs,
  ).map((local) => local - offsetMsAt(local - offsetMsAt(to)));
  const label = (time: number): string => {
    const [date, clock] = [clockOf(time).slice(0, -9), clockOf(time).slice(-8)];
    return clock === '00:00:00' ? date : clock.slice(0, stepMs < MINUTE ? 8 : 5);
  };
  return (
    <div class="axis" ref={ref} aria-hidden="true">
      {times
        .filter((time) => Math.min(shareOf(time, span), 1 - shareOf(time, span)) * width > 28)
        .map((time) => (
          <span key={time} style={{ left: percent(shareOf(time, span)) }}>
            {label(time)}
          </span>
        ))}
    </div>
  );
}

export interface TrackProps {
  scene: Scene;
  job: string;
  /** Drawn below the track, from the same cells. */
  below?(track: Replies['track']): JSX.Element;
}

/** Runs are bars. Below them stand the ticks that did not run, and a line for the time that a tick waited. */
export function Track({ scene: { range, route, now }, job, below }: TrackProps): JSX.Element {
  const [ref, { width, isSeen }] = useBox();
  const query = isSeen && width > 0 ? { job, spanMs: range.spanMs, to: range.to } : undefined;
  const detail = { cells: Math.floor(width / cellPx()), selected: route.of === job ? route.tick : undefined };
  const { reply, error } = useReply('track', query, now, detail);
  const selected = reply?.cells.find(({ tick }) => tick === detail.selected);
  return (
    <div>
      <div class="track" ref={ref}>
        {reply?.cells.map((cell) => (
          <Mark
            key={cell.tick}
            job={job}
            cell={cell}
            span={reply.span}
            emphasis={cell === selected ? 'selected' : cell.tick === selected?.blocker ? 'blocker' : ''}
          />
        ))}
        {(error || !reply?.cells.length) && (
          <p class="hint">{error ?? (reply ? 'Nothing in this time.' : 'Reading history…')}</p>
        )}
      </div>
      {reply && below?.(reply)}
    </div>
  );
}

interface MarkProps {
  job: string;
  cell: Cell;
  span: Span;
  emphasis: 'selected' | 'blocker' | '';
}

function Mark({ job, cell, span, emphasis }: MarkProps): JSX.Element {
  const { tick, kind, summary, due, start, end, count } = cell;
  const [left, right] = [shareOf(start ?? due, span), shareOf(start === undefined ? due : end, span)];
  const waitedUntil = start ?? (kind === 'waiting' ? end : due);
  const label = `${clockOf(start ?? due)}: ${inZone(summary)}${count > 1 ? `. The most urgent of ${count} here.` : ''}`;

  const { href, onClick } = linkTo({ of: job, tick });
  const style = {
    left: `min(${percent(left)}, 100% - var(--mark))`,
    width: percent(right - left),
    zIndex: 1 + (emphasis ? KINDS.length : KINDS.indexOf(kind)),
  };
  return (
    <>
      {count === 1 && waitedUntil - due > (span.to - span.from) / 200 && (
        <span
          class={`wait ${emphasis}`}
          style={{
            left: percent(shareOf(due, span)),
            width: percent(shareOf(waitedUntil, span) - shareOf(due, span)),
          }}
        />
      )}
      <a
        href={href}
        onClick={onClick}
        class={`mark ${start === undefined ? 'point' : 'bar'} ${kind} ${emphasis}`}
        style={style}
        tabIndex={-1}
        title={label}
        aria-label={label}
        data-tick={tick}
      >
        {kind !== 'succeeded' && SIGNS[kind][0]}
      </a>
    </>
  );
}

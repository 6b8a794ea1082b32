// What a track shows. The server and the browser share it.
import type { JobReport } from '../client/job-report';
import { blockerOf, describeTrigger } from '../core/outcome';
import type { OutcomeReport, TickReport } from '../report/outcome-report';

/** Least urgent first. Where ticks crowd together, the most urgent stands for them all. */
export const KINDS = [
  'succeeded',
  'declined',
  'cancelled',
  'skipped',
  'waiting',
  'running',
  'retrying',
  'missed',
  'failed',
] as const;
export type Kind = (typeof KINDS)[number];

/** One tick, or the most urgent of several. Times are in ms. */
export interface Cell {
  tick: string;
  kind: Kind;
  summary: string;
  trigger: string;
  /** When it could first have started. */
  due: number;
  /** Absent for a tick that has not run. */
  start?: number;
  end: number;
  /** The tick that it waited for, or was skipped for. */
  blocker?: string;
  /** How many ticks it stands for. */
  count: number;
  /** The longest of their runs. */
  longestMs: number;
}

export interface Span {
  from: number;
  to: number;
}

export function kindOf({ outcome, reason }: Pick<OutcomeReport, 'outcome' | 'reason'>): Kind {
  if (reason === 'declined') return reason;
  if (reason === 'expired' || reason === 'backlog-full') return 'missed';
  return outcome === 'timed-out' || outcome === 'crashed' ? 'failed' : outcome;
}

export function markOfOutcome(outcome: OutcomeReport, settleMs: number): Cell {
  const { tick, trigger, message, startedAt, endedAt, redoes } = outcome;
  const [start, end] = [startedAt === undefined ? undefined : Date.parse(startedAt), Date.parse(endedAt)];
  // These are dated by the period that they stand for, however much later they ran.
  const due =
    trigger === 'backfill' || redoes ? (start ?? end) : Math.min(dueOf(outcome, settleMs), start ?? end);
  return {
    tick,
    trigger: describeTrigger(outcome),
    kind: kindOf(outcome),
    summary: message,
    due,
    start,
    end: start === undefined ? due : end,
    blocker: blockerOf(outcome),
    count: 1,
    longestMs: end - (start ?? end),
  };
}

export function openMarks({ run, waiting, settleMs }: JobReport, now: number): Cell[] {
  const open = (tick: TickReport, kind: Kind, summary: string, start?: number): Cell => {
    const due = tick.trigger === 'backfill' ? (start ?? now) : Math.min(dueOf(tick, settleMs), start ?? now);
    return {
      tick: tick.tick,
      trigger: tick.trigger,
      kind,
      summary,
      due,
      start,
      end: now,
      blocker: tick.waitedFor,
      count: 1,
      longestMs: now - (start ?? now),
    };
  };
  const marks = waiting.map((tick) => {
    const otherwise = now < dueOf(tick, settleMs) ? 'its window to settle' : 'its turn';
    return open(tick, 'waiting', `waiting for ${tick.pending?.join(', ') ?? otherwise}`);
  });
  if (!run) return marks;
  const summary = [run.state, run.note].filter(Boolean).join(': ');
  const kind = run.state === 'waiting to retry' ? 'retrying' : 'running';
  if (run.state === 'waiting for lock') return [...marks, open(run, 'waiting', summary)];
  return [...marks, open(run, kind, summary, Date.parse(run.startedAt))];
}

function dueOf({ scheduledAt }: TickReport, settleMs: number): number {
  return Date.parse(scheduledAt) + settleMs;
}

export const isWithin = ({ due, end }: Cell, { from, to }: Span): boolean => due <= to && end >= from;

export function merge(earlier: Cell | undefined, cell: Cell): Cell {
  if (!earlier) return cell;
  const isAhead = (KINDS.indexOf(cell.kind) - KINDS.indexOf(earlier.kind) || cell.end - earlier.end) > 0;
  const longestMs = Math.max(cell.longestMs, earlier.longestMs);
  return { ...(isAhead ? cell : earlier), count: earlier.count + cell.count, longestMs };
}

/** At most one run and one other tick in each of `count` equal parts, in order of time. The selected tick and its blocker stand alone. */
export function cellsOf(marks: Cell[], { from, to }: Span, count: number, selected?: string): Cell[] {
  const alone = [selected, marks.find(({ tick }) => tick === selected)?.blocker];
  const cells = new Map<string, Cell>();
  for (const mark of marks) {
    // By the clock, so that cells keep their ticks while the span moves.
    const part = Math.floor((Math.max(mark.start ?? mark.due, from) * count) / (to - from));
    const key = alone.includes(mark.tick) ? mark.tick : `${mark.start === undefined} ${part}`;
    cells.set(key, merge(cells.get(key), mark));
  }
  return [...cells.values()].sort((a, b) => (a.start ?? a.due) - (b.start ?? b.due));
}

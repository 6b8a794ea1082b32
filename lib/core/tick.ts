import { isoTime, SECOND } from '../basics/time';
import type { Trigger, Window } from '../job/context';
import type { JobSettings } from '../job/options';
import type { Listing } from './items/summary';

/** A tick's identity within its job. Keys sort by time. */
export type TickKey = string;

/** What a person has asked for carries their name. An application's calls have none. */
export interface Asked {
  askedBy?: string;
}

export interface Tick extends Asked {
  at: number;
  trigger: Trigger;
  /** Gives a manual, backfill or deploy run an identity of its own. */
  id?: string;
  /** Where a backfill's period starts. */
  from?: number;
  /** The run that it had to wait for. */
  waitedFor?: TickKey;
  /** A manual run's own input, as JSON. Such a run is partial work, and moves no window. */
  input?: string;
  /** A backfill that is to be skipped if a run has covered its time before it starts. */
  unlessCovered?: true;
  /** A backfill whose time no run had covered when it started. It is that time's regular run. */
  uncovered?: true;
  /** An operator has asked for work that succeeded to be done again. */
  rerun?: true;
  redo?: Redo;
  /** Where the windows of the jobs in its `after` end, once they are done. Its own window ends there at the latest. */
  until?: number;
  /** The jobs of its `after` that it has had to wait for. */
  after?: string[];
  /** Those that it still waits for, on the first tick in line. */
  pending?: string[];
  /** When the last of them was done. */
  readyAt?: number;
  /** The application asked for it, so it waits while the job is paused. */
  byApp?: true;
  /** An operator has cancelled it, and the outcome is yet to be recorded. */
  cancelled?: Asked;
}

/** A run that takes its items from earlier runs, and does not call `run`. */
export interface Redo {
  /**
   * With none, it runs open items again, and `dismiss` sets them aside. `rerun` runs items of `listing` again.
   * `adopt` opens the items that `listing` left unfinished under format 2, which had no open items.
   */
  action?: 'dismiss' | 'rerun' | 'adopt';
  /** Only the items with these ids. */
  keys?: string[];
  /** Only the items that were open at this time. */
  asOf?: number;
  /** The items that were skipped with time left to do, in place of the open ones. */
  skipped?: true;
  /** Only the items of this run. */
  tick?: Tick;
  listing?: Listing;
  window?: Window<number>;
}

/** How another job stands with the tick that this one needs of it. */
export interface Dependency {
  job: string;
  /** `open`: it has done the tick, except for items that are open. */
  is: 'done' | 'open' | 'pending' | 'stuck' | 'declined';
  /** Why it is stuck or open, or why it declined. */
  why?: string;
  /** All its work before this time is done. `undefined` if it has no more to do. */
  doneUntil?: number;
}

export function tickKey({ at, id }: Pick<Tick, 'at' | 'id'>): TickKey {
  return new Date(at).toISOString() + (id ? `#${id}` : '');
}

export function tickTime(key: TickKey): number {
  return Date.parse(key.replace(/#.*/, ''));
}

export function idOfTick(key: TickKey): string | undefined {
  return key.split('#')[1];
}

export function hasId(key: TickKey): boolean {
  return key.includes('#');
}

/** A key as people read it: no milliseconds where there are none. */
export function tickLabel(key: TickKey): string {
  return key.replace('.000Z', 'Z');
}

export function isFromSchedule({ trigger }: { trigger: Trigger | 'items' }): boolean {
  return trigger === 'schedule' || trigger === 'catch-up';
}

/** True if its time has been covered already, and an operator has asked for it again. */
export function isRerun({ trigger, uncovered, rerun }: Tick): boolean {
  return rerun === true || (trigger === 'backfill' && !uncovered);
}

/** Whether its success moves the window. */
export function isWholeWork(tick: Tick): boolean {
  const { redo, input } = tick;
  if (redo) return redo.action === 'adopt' && redo.tick !== undefined && isWholeWork(redo.tick);
  return input === undefined && !isRerun(tick);
}

/** The same for every attempt. A backfill stands in for the tick itself, so an outside system can tell that it has seen it. */
export function idempotencyKeyOf(namespace: string, job: string, { at, id, trigger }: Tick): string {
  return `${namespace}/${job}/${isoTime(at)}${id && trigger !== 'backfill' ? `#${id}` : ''}`;
}

export function hasSameIdempotencyKey(a: Tick, b: Tick): boolean {
  return idempotencyKeyOf('', '', a) === idempotencyKeyOf('', '', b);
}

/** Without what only matters while it waits in line. */
export function bareTick({ at, id, trigger, input, uncovered, rerun }: Tick): Tick {
  return { at, id, trigger, input, uncovered, rerun };
}

/** Rounded up, since store time is known only to the second. */
export function settledAt(
  { at, redo }: Pick<Tick, 'at' | 'redo'>,
  { settleMs }: Pick<JobSettings, 'settleMs'>,
): number {
  return settleMs === 0 || redo ? 0 : Math.ceil((at + settleMs) / SECOND) * SECOND;
}

/** True until the sweeper's verdict has told the tick where the windows of the jobs in `after` end. Only a scheduled one waits for them to be done. */
export function needsVerdict(tick: Tick, { after }: JobSettings): boolean {
  return after !== undefined && !tick.redo && tick.until === undefined;
}

/** True while a scheduled tick is waiting for the jobs in `after`. */
export function waitsForJobs(tick: Tick, settings: JobSettings): boolean {
  return isFromSchedule(tick) && needsVerdict(tick, settings);
}

export function isOperators({ trigger, byApp }: Tick): boolean {
  return (trigger === 'manual' && !byApp) || trigger === 'backfill';
}

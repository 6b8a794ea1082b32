import type { Trigger, Window } from '../job/context';
import type { ItemsSummary, ScheduledTally } from './items/summary';
import type { Asked, Redo, TickKey } from './tick';

export const OUTCOMES = [
  'succeeded',
  'failed',
  'timed-out',
  'crashed',
  'cancelled',
  'missed',
  'skipped',
] as const;
export const SKIP_REASONS = [
  'overlap',
  'superseded',
  'paused',
  'expired',
  'backlog-full',
  'declined',
] as const;
export type OutcomeKind = (typeof OUTCOMES)[number];
export type SkipReason = (typeof SKIP_REASONS)[number];

export interface Failure {
  outcome: 'failed' | 'timed-out' | 'crashed';
  error: string;
}

/** Names a run, such as the one that stood in a tick's way. A tick that is still waiting has no fence. */
export interface RunId {
  tick: TickKey;
  fence?: number;
}

/** How a tick ended: a row of history. */
export interface Outcome extends Asked {
  tick: TickKey;
  /** `items`: it is no run, and sums up the scheduled items that ended from its tick's time on. */
  trigger: Trigger | 'items';
  outcome: OutcomeKind;
  endedAt: number;
  reason?: SkipReason;
  holder?: RunId;
  note?: string;
  error?: string;
  startedAt?: number;
  attempts?: number;
  fence?: number;
  window?: Window<number>;

  waitedFor?: TickKey;
  /** The lock that it had to wait for. */
  waitedForLock?: string;
  /** The jobs that it waited for. */
  after?: string[];
  /** Those that it was still waiting for, when it was dropped. */
  pending?: string[];
  /** onetick stopped it, since its input would have had work done twice. */
  refused?: true;
  /** It was a rerun, and PostgreSQL had its period already. */
  appliedNothing?: true;
  /** As JSON. */
  input?: string;
  result?: string;
  /** What it did with the items of earlier runs. */
  redo?: NonNullable<Redo['action']> | 'retry';
  /** The run that those items came from, if one was named. */
  redoes?: TickKey;
  /** It had input of its own, or items of earlier runs, and moved no window. */
  partial?: true;
  /** A backfill of time that was covered already. It moved no window. */
  rerun?: true;
  /** The earlier tick's window that it did first, under that tick's key. */
  repeated?: Repeated;
  items?: ItemsSummary;
  scheduled?: ScheduledTally;
  work?: WorkId;
  command?: CommandEnd;
}

/** The tick that kept this one from running, or from running sooner. One that took its place in line was held up too. */
export function blockerOf({
  reason,
  holder,
  waitedFor,
  pending,
}: Pick<Outcome, 'reason' | 'holder' | 'waitedFor' | 'pending'>): TickKey | undefined {
  if (pending) return undefined;
  if (reason !== 'superseded') return holder?.tick ?? waitedFor;
  return waitedFor ?? (holder?.fence === undefined ? undefined : holder.tick);
}

/** To a job's code, a redo and a dismissal are manual runs. People tell them apart. */
export function describeTrigger({ trigger, redo }: Pick<Outcome, 'trigger' | 'redo'>): string {
  return redo === 'dismiss' ? 'dismissal' : redo === 'retry' || redo === 'rerun' ? 'redo' : trigger;
}

/** What AWS calls the work, and how its container exited. */
export interface WorkId {
  arn: string;
  exitCode?: number;
}

/** How a command ended on its host. A host that died tells only its name. */
export interface CommandEnd {
  host: string;
  /** Of its arguments, to tell two commands apart. */
  digest?: string;
  exitCode?: number;
  durationMs?: number;
  /** The end of its standard output and error, masked. */
  output?: string;
}

export interface Repeated {
  tick: TickKey;
  window: Window<number>;
}

/** It succeeded, or the job chose not to run. */
export function isFine({ outcome, reason }: Pick<Outcome, 'outcome' | 'reason'>): boolean {
  return outcome === 'succeeded' || reason === 'declined';
}

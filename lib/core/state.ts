import type { Trigger } from '../job/context';
import type { Lease } from './lease';
import { type Tick, tickKey } from './tick';

export const OUTCOMES = [
  'succeeded',
  'failed',
  'timed-out',
  'crashed',
  'cancelled',
  'missed',
  'skipped',
] as const;
export const SKIP_REASONS = ['overlap', 'superseded', 'paused', 'expired', 'backlog-full'] as const;
export type OutcomeKind = (typeof OUTCOMES)[number];
export type SkipReason = (typeof SKIP_REASONS)[number];

export interface Span {
  from?: number;
  to: number;
}

export interface Failure {
  outcome: 'failed' | 'timed-out' | 'crashed';
  error: string;
}

/** The run that stood in a tick's way. A tick that is still waiting has no fence. */
export interface Holder {
  tick: string;
  fence?: number;
}

/** How a tick ended: a row of history. */
export interface Outcome {
  tick: string;
  trigger: Trigger;
  outcome: OutcomeKind;
  endedAt: number;
  reason?: SkipReason;
  holder?: Holder;
  note?: string;
  error?: string;
  startedAt?: number;
  attempts?: number;
  fence?: number;
  window?: Span;
  waitedFor?: string;
}

export interface Run {
  tick: Tick;
  window: Span;
  startedAt: number;
  attempt: number;
  attemptStartedAt: number;
  /** This attempt has had an earlier invocation. */
  continued?: true;
  /** Set between invocations: what the run is waiting to do, and from when. */
  next?: { step: 'continue' | 'retry' | 'lock'; at: number; note?: string };
  checkpoint?: { json: string; savedAt: number };
  /** How the previous attempt ended. */
  failure?: Failure;
  /** The flag that the holder polls. `by` is the tick that replaces this run. */
  cancel?: { note: string; by?: string };
}

export interface Trouble {
  kind: Failure['outcome'] | 'missed' | 'expired' | 'backlog-full' | 'skipping' | 'silent';
  at: number;
  tick?: string;
}

/** A job's item. */
export interface JobState {
  fence: number;
  /** `leftover`: the attempt is over, but parts of it may run until its process has ended. */
  lease?: Lease & { leftover?: true };
  run?: Run;
  /** In the order in which they will run. */
  waiting: Tick[];
  /** The time of the newest scheduled tick seen. */
  newest?: number;
  /** The run whose window is the last to have succeeded. The window ends at its tick. */
  covered?: Holder;
  /** Outcomes that are not yet known to be in their history rows. */
  outbox: Outcome[];
  last?: Pick<Outcome, 'tick' | 'outcome' | 'reason' | 'endedAt'>;
  pause?: { since: number; until?: number; reason?: string };
  /** Ticks lost to a busy job since the last success. */
  skips: number;
  trouble?: Trouble;
  recoveredAt?: number;
  /** The version that `runOnDeploy` last ran for. */
  deployed?: string;
}

export function emptyState(): JobState {
  return { fence: 0, waiting: [], outbox: [], skips: 0 };
}

/** The ticks that have arrived and have no outcome yet. */
export function openTicks({ run, waiting }: JobState): Tick[] {
  return run ? [run.tick, ...waiting] : waiting;
}

/** What the item alone knows of a tick. */
export function findInItem(state: JobState, tick: Tick): OutcomeKind | 'open' | undefined {
  if (openTicks(state).some(({ at, id }) => at === tick.at && id === tick.id)) return 'open';
  const key = tickKey(tick);
  return state.outbox.find((outcome) => outcome.tick === key)?.outcome;
}

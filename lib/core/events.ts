import type { JobSettings } from '../job/options';
import type { StoreTime } from './lease';
import type { Failure, Holder, JobState, Outcome, OutcomeKind } from './state';
import type { Tick } from './tick';

/** An invocation's offer to take the lease for as long as it can live. */
export interface Claim {
  owner: string;
  remainingMs: number;
}

/** How one invocation of a job's code ended. */
export type Result =
  | { kind: 'succeeded' }
  | { kind: 'continued'; checkpoint: string }
  /** The job's `lock` could not be had, so its code never started. */
  | { kind: 'blocked'; note: string }
  | { kind: 'cancelled' }
  | { kind: 'failed'; failure: Failure; retryable: boolean };

/** After these, parts of the job may still be running. */
export function isUnclean({ kind }: Result): boolean {
  return kind === 'failed' || kind === 'cancelled';
}

export interface SweepEvent {
  type: 'sweep';
  /** Due ticks that seem not to have arrived. Those with the trigger `catch-up` are to run. */
  absent: Tick[];
  /** A rate schedule has gone quiet if no tick since this time has arrived. */
  expectedSince?: number;
  /** The job's version, if it has `runOnDeploy`. */
  deployed?: string;
  removed?: boolean;
}

export type OperatorEvent =
  | { type: 'request'; ticks: Tick[] }
  | { type: 'pause'; forMs?: number; reason?: string }
  | { type: 'resume' }
  /** Naming the run keeps a slow command from cancelling its successor. */
  | { type: 'cancel'; ticks: string[] };

export type JobEvent =
  | { type: 'tick'; tick: Tick; claim?: Claim }
  /** Starts work only if no lease was granted since `fence`, so Lambda's redelivery of it starts none. */
  | { type: 'wake'; fence: number; claim?: Claim }
  | { type: 'save'; owner: string; checkpoint: string }
  | { type: 'finish'; owner: string; result: Result }
  /** The holder of a leftover lease is sure to be dead within the margin. */
  | { type: 'vacate'; owner: string }
  | SweepEvent
  | OperatorEvent;

/** Something to log, once the decision is stored. */
export type Notice =
  | { type: 'outcome'; outcome: Outcome; unhealthy: boolean }
  | { type: 'duplicate'; tick: string }
  | { type: 'waiting'; tick: string; holder?: Holder }
  | { type: 'continuing'; tick: string }
  | { type: 'blocked'; tick: string; note: string }
  | { type: 'retrying'; tick: string; attempt: number; failure: Failure; inMs: number };

/** All that a decision may depend on, besides the item and the event. */
export interface Facts {
  settings: JobSettings;
  now: StoreTime;
  /** From 0 to 1, for jitter. */
  random: number;
  /** The history rows of `ticksToLookUp`, by key, read after the item. */
  history: ReadonlyMap<string, OutcomeKind>;
}

/** A decision in the making: a private copy of the state, which the rules edit. */
export interface Draft extends Facts {
  state: JobState;
  notices: Notice[];
}

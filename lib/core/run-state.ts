// The part of a job's state that is its open run.

import type { Window } from '../job/context';
import type { ItemsSummary, Listing, OpenSummary } from './items/summary';
import type { Lease } from './lease';
import type { CommandEnd, Failure, Repeated, WorkId } from './outcome';
import type { Tick, TickKey } from './tick';

/** How one invocation of a job's code ended, or its work that was away. `value` is JSON. */
export type Result = {
  note?: string;
  /** The work is done, but a person should look at this. */
  warning?: string;
  appliedNothing?: true;
  items?: ItemsSummary;
  /** All the job's open items, once these items have ended. */
  open?: OpenSummary;
  /** The highest fence that these items had. */
  itemFence?: number;
  work?: WorkId;
  command?: CommandEnd;
  /** Its request got no final answer, so the endpoint may still be at work. */
  mayBeRunning?: true;
} & (
  | { kind: 'succeeded'; value?: string }
  /** By `ctx.skip`, with the reason as its note. */
  | { kind: 'declined' }
  /** `read`: what the attempt's code has read so far, if that is only one of its window and its key. */
  | { kind: 'continued'; progress: string; read?: HalfRead }
  /** The job's `lock` could not be had, so its code never started. */
  | { kind: 'blocked'; fault?: true }
  /** It has handed all its items to the wrapper, which has yet to store the last. */
  | { kind: 'listed' }
  /** The work is to go on elsewhere. None of it starts until this is stored. */
  | { kind: 'away'; away: Away }
  | { kind: 'cancelled' }
  /** No host took its command. */
  | { kind: 'missed' }
  /** `refused`: onetick stopped a run with input from doing work that the next run would do again. */
  | {
      kind: 'failed';
      failure: Failure;
      retryable: boolean;
      retryAfterMs?: number;
      holdsJob?: true;
      isPastMaxDuration?: true;
      refused?: true;
    }
);

export interface ItemsAway {
  kind: 'items';
  listing: Listing;
  /** For 0.3.0, which takes a listing without it for one of format 2. */
  keepsOpen?: true;
  /** `run` read its window, so the items may hold that window's rows. */
  isByWindow?: true;
  /** The batches from this one on have the items that have waited longest, and go first. */
  firstBatch?: number;
  /** When its first messages were sent, and its latest. */
  sent?: { firstAt: number; lastAt: number };
}

/** Work that another AWS service runs, such as an ECS task. */
export interface LaunchAway {
  kind: 'launch';
  service: string;
  /** The exact request that starts it, as JSON, with a token of its own. It is stored before it is first sent. */
  request: string;
  /** When it was stored. */
  since?: number;
  arn?: string;
  /** When AWS last knew of it. */
  seenAt?: number;
  /** The request is sent no more, though an earlier one may yet take effect. */
  givenUp?: { at: number; error?: string };
  /** Its job was removed, and people have been told that it still runs. */
  isOrphaned?: true;
}

/** A command that is offered to the user's hosts, or that one of them is running. */
export interface CommandAway {
  kind: 'command';
  /** What the command is told of its run, as JSON. */
  briefing: string;
  /** When it was offered. */
  since?: number;
  holder?: Lease & Pick<CommandEnd, 'host' | 'digest'>;
  /** Once this is set, no host can take the command or renew its lease. */
  result?: Result;
}

/** A request that got no final answer. Its `result` counts once the endpoint cannot be at work any more. */
export interface RequestAway {
  kind: 'request';
  until: number;
  result: Result;
}

/** Work that goes on with no invocation holding the job's lease. */
export type Away = (ItemsAway | LaunchAway | CommandAway | RequestAway) & {
  /** When it is next to be looked at. `undefined` until the first look. */
  watchAt?: number;
  /** Why its state could not be learnt, and since when. */
  fault?: { message: string; since: number };
  /** An operator says that the job may be freed, if the state still cannot be learnt. */
  abandoned?: true;
  /** When it was first asked to stop. */
  stopAskedAt?: number;
};

export interface StopRequest {
  note: string;
  /** The run fails, rather than being cancelled. */
  failure?: Failure;
  /** The tick that replaces the run. */
  by?: TickKey;
}

export type Phase =
  /** `resumed`: this attempt has had an earlier invocation. */
  | { name: 'executing'; lease: Lease; resumed: boolean }
  /**
   * Between invocations, until `at`.
   * `rest`: it has repeated an earlier window, and its own is next.
   */
  | { name: 'waiting'; step: 'continue' | 'retry' | 'lock' | 'rest'; at: number; note?: string }
  /** Its work is `away`. Only the news that the work has ended frees the job. */
  | { name: 'awaiting' }
  /** Asked to stop. It has no lease if it was between invocations, or its work is away. */
  | { name: 'stopping'; lease?: Lease; request: StopRequest }
  /** It has its result, but a process of it could not be killed. The result counts once the lease has lapsed. */
  | { name: 'ending'; lease: Lease; result: Result };

/** How a run stands with its job's `lock`. */
export interface RunLock {
  name: string;
  /** Set while the lock is kept between two invocations. */
  fence?: number;
  inLine?: true;
  /** It has had to wait, so it is late through no fault of its own. */
  waited?: true;
  /** Tries in a row that could not reach the lock. */
  faults?: number;
  /** The lock came free while this invocation was being turned away. */
  nudged?: true;
}

/** What a job's code has read of its context: the window, or both the window and the idempotency key. */
export type Usage = 'window' | 'both';

export type HalfRead = 'window' | 'key';

/** A window that was tried under a tick's idempotency key, with no success. It starts where the last success ended. */
export interface Tried {
  tick: Tick;
  to: number;
}

export interface Run {
  tick: Tick;
  /** While it `repeats`, this is the earlier tick's window. */
  window: Window<number>;
  /** The tick whose window it is doing again, before its own. */
  repeats?: Tick;
  repeated?: Repeated;
  phase: Phase;
  startedAt: number;
  attempt: number;
  attemptStartedAt: number;
  /** The fence of the attempt's first invocation, once it has more than one. */
  attemptFence?: number;
  lock?: RunLock;
  away?: Away;
  /** `progress` is JSON. */
  checkpoint?: { progress: string; savedAt: number };
  /** By the invocations that made the checkpoint. */
  read?: HalfRead;
  /** How the previous attempt ended. */
  failure?: Failure;
}

export function leaseOfRun({ phase }: Run): Lease | undefined {
  return 'lease' in phase ? phase.lease : undefined;
}

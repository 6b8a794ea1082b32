import type { Window } from '../job/context';
import type { HealthRecord } from './health-record';
import type { ItemsSummary, Listing, OpenItems, OpenSummary } from './items/summary';
import type { Lease } from './lease';
import type { CommandEnd, Failure, Outcome, OutcomeKind, Repeated, RunId, WorkId } from './outcome';
import { type Asked, type Tick, type TickKey, tickKey } from './tick';

/** How one invocation of a job's code ended, or its work that was away. `value` is JSON. */
export type Result = {
  note?: string;
  /** The work is done, but a person should look at this. */
  warning?: string;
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

/** Outcomes that are yet to be put on EventBridge: those of ticks in this range that ended at `since` or later. */
export interface Unpublished {
  /** Changes whenever the range does. */
  id: number;
  from: number;
  to: number;
  since: number;
  count: number;
}

export interface Pause extends Asked {
  since: number;
  until?: number;
  reason?: string;

  remindedAt?: number;
  /** By `pauseOnFailure`, or by `pause --all`. */
  by?: 'failure' | 'all';
  /** A shorter pause that `pause --all` took the place of. */
  earlier?: Pause;
}

/** It is there once the job has had a scheduled item. */
export interface ScheduledItems {
  /** When its function next looks for items that are due. */
  dispatchAt?: number;
  /** It looks again then, since the due index lags behind the table. */
  recheckAt?: number;
  /** It keeps looking until then, even with nothing pending. So a client need not tell it of each item that is far off. */
  expectsUntil?: number;
  /** The last look found more than one worker's share, so workers on a run's items are to help. */
  hasDue?: true;
  /** It has had an item with a group, so workers read that part of the due index too. */
  hasGroups?: true;
  /** When it next sums up the open items. */
  recountAt?: number;
  /** Names the sum that is under way, unless the open items have changed since it began. */
  recounting?: number;
  /** Workers of 0.3.0 may be running scheduled items, and they do not read a listing's claims. */
  isReady?: true;
  /** The concurrency that the account's functions share. */
  account?: { limit?: number; checkedAt: number };
  /** Rises with each `cancel`. A worker that sees it rise aborts its item. */
  cancels?: number;
  /** The last few attempts that were cancelled one by one, by `idOfAttempt`. */
  cancelledAttempts?: string[];
  /** Items that were due by then end as cancelled. */
  cancelledThrough?: number;
  /** The items that have ended since the last entry in history, which this is to be. */
  recent?: Outcome;
  /** The latest such entry. */
  last?: JobState['last'];
  /** Items are pending, and the job as it is deployed cannot run them. */
  isStranded?: true;
  /** The job was removed, and people have been told of its items. */
  isOrphaned?: true;
}

/** A job's state. */
export interface JobState {
  fence: number;
  run?: Run;
  /** No wake-up starts work before this. It has passed, unless the job has taken a great many leases in a row. */
  pacedUntil?: number;
  /** In the order in which they will run. */
  waiting: Tick[];
  /** Scheduled ticks that have arrived before they have settled. The overlap policy has not seen them yet. */
  settling: Tick[];
  /** For a schedule of seconds: its ticks in this range are yet to settle, and need no delivery of their own. */
  planned?: { at: number; through: number };
  /** The time of the newest scheduled tick seen. */
  newest?: number;
  /** The latest run whose window is done, and where that window ends. An `end` of 0 means that no time is done yet. */
  covered?: RunId & { end: number };
  /** The latest backfill whose window ended short of its time. It has used the key of that time's tick. */
  backfilledAt?: number;
  tried?: Tried;
  /** Stored before the code goes on, so that it is known even if the sandbox is then lost. */
  uses?: { run?: Usage; each?: Usage; hasDoneItem?: true };
  open?: OpenItems;
  /** Keys that `each` skipped, whose time is still to do, and since when the earliest has been. */
  skipped?: NonNullable<OpenSummary['skipped']> & { since: number };
  /** No item has had a higher fence. */
  itemFence?: number;
  /** A `RetryAfterError` holds the job, so no item starts before this. */
  itemsWaitUntil?: number;
  /** The job's URL has answered with Retry-After, so only an operator's run starts before this. */
  ticksWaitUntil?: number;
  scheduled?: ScheduledItems;
  /** The `owner` in the settings of the stack that runs it. The catalog has the last word. */
  owner?: string;
  /** For a job that has moved between stacks: its first stack's, which its idempotency keys and claims keep. */
  namespace?: string;
  /** For a job that `merge --as` has renamed: the name that those keep. */
  firstName?: string;
  /** The jobs of other stacks that run after it, by the name of their sweeper. */
  dependents?: Record<string, string[]>;
  /** Nothing runs while this is set. With no `formerly`, the sweeper has yet to say whether the job was renamed. */
  hold?: { since: number; formerly?: string };
  /** The sweeper has said whether the job was renamed: from this name, or with `''` from none. */
  checkedRename?: string;
  /** It was stored in an earlier format, and its fan-outs may have left items unfinished. See upgrade.ts. */
  needsAdoption?: true;
  /** Outcomes that are not yet known to be in their history rows. */
  outbox: Outcome[];
  last?: Pick<Outcome, 'tick' | 'outcome' | 'reason' | 'endedAt'>;
  pause?: Pause;
  resumedAt?: number;
  /** When `forget` last changed its history. Any copy from before then is to be dropped. */
  erasedAt?: number;
  health: HealthRecord;
  unpublished?: Unpublished[];
  /** The version that `runOnDeploy` last ran for. */
  deployed?: string;
}

export function emptyState(): JobState {
  return { fence: 0, waiting: [], settling: [], outbox: [], health: {} };
}

export function leaseOfRun({ phase }: Run): Lease | undefined {
  return 'lease' in phase ? phase.lease : undefined;
}

export function leaseOf({ run }: JobState): Lease | undefined {
  return run && leaseOfRun(run);
}

/** The ticks that have arrived and have no outcome yet. */
export function openTicks({ run, waiting, settling }: JobState): Tick[] {
  return [...(run ? [run.tick] : []), ...waiting, ...settling];
}

/** What the state alone knows of a tick. */
export function findInState(state: JobState, tick: Tick): OutcomeKind | 'open' | undefined {
  if (openTicks(state).some(({ at, id }) => at === tick.at && id === tick.id)) return 'open';
  const { planned } = state;
  if (planned && !tick.id && planned.at <= tick.at && tick.at <= planned.through) return 'open';
  const key = tickKey(tick);
  return state.outbox.find((outcome) => outcome.tick === key)?.outcome;
}

import type { HealthRecord } from './health-record';
import type { OpenItems, OpenSummary } from './items/summary';
import type { Lease } from './lease';
import type { Outcome, OutcomeKind, RunId } from './outcome';
import { leaseOfRun, type Run, type Tried, type Usage } from './run-state';
import { type Asked, type Tick, tickKey } from './tick';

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
  /** A `RetryAfterError` has asked that no item start before this. */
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

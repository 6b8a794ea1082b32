// What `decide` is given, and the effects that it gives back.

import type { JobSettings } from '../job/options';
import type { Delivery } from '../schedule/timetable';
import type { NewFault } from './health-record';
import type { OpenSummary, ScheduledTally } from './items/summary';
import type { Grant, LeaseRequest, StoreTime } from './lease';
import type { NudgeMessage, WakeMessage } from './messages';
import type { Failure, Outcome, OutcomeKind, RunId } from './outcome';
import type { Away, ItemsAway, LaunchAway, Result, Run, StopRequest, Usage } from './run-state';
import type { JobState, ScheduledItems } from './state';
import type { Asked, Dependency, Tick, TickKey } from './tick';

export interface SweepEvent {
  type: 'sweep';
  /** Due ticks that seem not to have arrived. Those with the trigger `catch-up` are to run. */
  absent: Tick[];
  /** A rate schedule has gone quiet if no tick since this time has arrived. */
  expectedSince?: number;
  /** The job's version, if it has `runOnDeploy`. */
  deployed?: string;
  removed?: true;
  /** The name of a removed job that this one seems to be. */
  renamedFrom?: string;
  dependents?: JobState['dependents'];
  /** If scheduled items are pending: the earliest due time, and whether no worker has come for it. */
  items?: { nextAt: number; isUnattended?: boolean; hasGroups?: boolean };
}

/** What a look at the due index has found. */
export interface Look extends Pick<ScheduledItems, 'account' | 'hasDue'> {
  /** When it began. */
  at: number;
  /** When to look again. */
  nextAt?: number;
}

/** From the work on scheduled items. */
export interface WorkedEvent {
  type: 'worked';
  look?: Look;
  /** It has left a key that is due then. */
  nextAt?: number;
  tally?: ScheduledTally;
  /** It has opened or closed an item. */
  hasFiled?: true;
  /** The key and error of an item that it has opened. */
  error?: string;
  warning?: string;
  /** What the end of its process has killed. */
  note?: string;
  /** Why it had to pass over a key. */
  badRecord?: string;
  /** A group whose oldest item has waited long, and since when. */
  behind?: { group: string; since: number };
}

/** What the sweeper has delivered: alerts by their time, and ranges of outcomes by their id. */
export interface SentEvent {
  type: 'sent';
  alerts: { at: number; sentTo: string[]; isDone: boolean }[];
  published: number[];
}

/** How the jobs in its `after` stand with each tick that needs a verdict. */
export interface AfterEvent {
  type: 'after';
  verdicts: { tick: TickKey; dependencies: Dependency[] }[];
}

/** What a look at work that is away has found. */
export interface Observation {
  /** The work has ended. */
  result?: Result;
  /** What to remember of it. */
  away?: Partial<Omit<ItemsAway, 'kind'> & Omit<LaunchAway, 'kind'>>;
  stop?: StopRequest;
  /** Why its state could not be learnt. */
  fault?: string;
  /** What is wrong with work that is still going on. */
  newFault?: NewFault;
  /** It needs another look by then. */
  nextAt?: number;
}

export interface WatchedEvent extends Observation {
  type: 'watched';
  fence: number;
}

/** From a host that runs the job's command. `take` also renews the lease that it has. */
export type HostEvent =
  | { type: 'take'; fence: number; host: string; digest?: string; lease: LeaseRequest }
  | { type: 'report'; grant: Grant; result: Result };

export type OperatorEvent = Asked &
  (
    | { type: 'request'; ticks: Tick[] }
    | { type: 'pause'; forMs?: number; reason?: string; all?: boolean }
    | { type: 'resume'; all?: boolean }
    /** `forget` has changed its history. */
    | { type: 'erased' }
    /** Naming the run keeps a slow command from cancelling its successor. */
    | { type: 'cancel'; ticks: TickKey[]; force?: boolean; items?: 'running' | 'due'; attempt?: string }
  );

export interface FinishEvent {
  type: 'finish';
  grant: Grant;
  result: Result;
  /** A process of the run could not be killed. */
  survived?: boolean;
  /** What the job's code read of its context. */
  usage?: Usage;
  /** The fence of the job's `lock`, if the invocation had it. */
  lockFence?: number;
}

/** `offer` asks for the lease, for as long as the invocation can live. */
export type JobEvent =
  | { type: 'tick'; tick: Tick; kind?: Delivery['kind']; offer?: LeaseRequest }
  /** The minutely delivery for a schedule of seconds. */
  | { type: 'plan' }
  /** Starts work only if no lease was granted since `fence`, so Lambda's redelivery of it starts none. */
  | { type: 'wake'; fence: number; at?: number; offer?: LeaseRequest }
  /** Items have been scheduled, the earliest for this time. The due index may not show those with these ids yet. */
  | { type: 'due'; at: number; ids?: string[]; groups?: string[] }
  | { type: 'recounted'; id: number; open: OpenSummary }
  /** The job's lock may be free. */
  | { type: 'nudge' }
  | { type: 'save'; grant: Grant; progress: string }
  /** The job's code has read this much of its context, and waits until that is stored. */
  | { type: 'usage'; method: 'run' | 'each'; usage: Usage }
  /** An item has thrown a `RetryAfterError` that delays all items. */
  | { type: 'retry-after'; until: number }
  /** The sweeper's answer to a new job that asked whether it was renamed. */
  | { type: 'rename'; renamedFrom?: string }
  | FinishEvent
  | SweepEvent
  | SentEvent
  | AfterEvent
  | WatchedEvent
  | WorkedEvent
  | HostEvent
  | OperatorEvent;

/** All that a decision may depend on, besides the state and the event. */
export interface Facts {
  settings: JobSettings;
  now: StoreTime;
  /** From 0 to 1, for jitter. */
  random: number;
  /** The history rows of `ticksToLookUp`, by key, read after the state. */
  history: ReadonlyMap<TickKey, OutcomeKind>;
  /** Why outcomes could not be copied to history just now. */
  historyFault?: string;
  /** For a job that has never run: the catalog does not show it to be simply new. */
  mayBeRenamed?: boolean;
  /** The state is another stack's, and the catalog says that the job is now this one's. */
  takeover?: Pick<JobState, 'namespace'>;
  /** With `needsAdoption`: the fan-outs in its history that left items unfinished. */
  unfinished?: Outcome[];
}

/** A decision in the making: a private copy of the state, which the rules edit. */
export interface Draft extends Facts {
  state: JobState;
  effects: Effect[];
  /** The ticks that the overlap policy has just seen. */
  admitted: TickKey[];
}

export type Notice =
  | { type: 'outcome'; outcome: Outcome; unhealthy: boolean }
  | { type: 'duplicate'; tick: TickKey }
  /** Scheduler delivered a time that is outside the job's bounds, or between two ticks of its rate. */
  | { type: 'not-due'; tick: TickKey }
  | { type: 'waiting'; tick: TickKey; holder?: RunId }
  | { type: 'continuing'; tick: TickKey }
  | { type: 'blocked'; tick: TickKey; note?: string; fault?: true }
  | { type: 'retrying'; tick: TickKey; attempt: number; failure: Failure; inMs: number };

/** What is to be done once a decision is stored. If it is lost, a lock lapses, or the sweeper finds the same need in the state. */
export type Effect =
  /** Execute the run. `resumed`: its attempt has had an earlier invocation. */
  | { type: 'start'; run: Run; grant: Grant; resumed: boolean; hasOpenItems: boolean; uses?: Usage }
  /** See how the work that is away stands, and start, resend or stop it as needed. `isFirst`: nobody has yet. */
  | { type: 'watch'; run: Run; away: Away; fence: number; isFirst: boolean }
  /** Find workers for the scheduled items that are due. `mayWork`: this invocation has nothing else to do, and can be one. */
  | { type: 'dispatch'; ids: string[]; groups: string[]; mayWork: boolean }
  /** Sum up the open items. */
  | { type: 'recount'; id: number }
  /** Let go of the invocation's locks. The job's own `lock` is kept if its attempt continues. */
  | { type: 'release'; continues: boolean }
  /** Give up a lock that was kept between invocations under this fence, or the job's place in its line. */
  | { type: 'leave'; lock: string; fence?: number; leavesLine: boolean }
  /** Invoke the job's function at its due time, which is this far off. */
  | { type: 'wake'; inMs: number; message: WakeMessage }
  /** Tell the job's own sweeper, or another stack's, that the `after` of these jobs may be met. */
  | { type: 'nudge'; message: NudgeMessage; sweeper?: string }
  | { type: 'notify'; notice: Notice };

export type EffectOf<Type extends Effect['type']> = Extract<Effect, { type: Type }>;

export function noticesOf(effects: Effect[]): Notice[] {
  return effects.flatMap((effect) => (effect.type === 'notify' ? effect.notice : []));
}

export function notify({ effects }: { effects: Effect[] }, notice: Notice): void {
  effects.push({ type: 'notify', notice });
}

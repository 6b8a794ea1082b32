import { attempt, InputError } from '../basics/errors';
import { quote } from '../basics/input';
import { floorTo, MINUTE } from '../basics/time';
import type { Delivery } from '../schedule/timetable';
import type { Tick } from './tick';

/** The version of every event. */
const FORMAT = 1;

interface Message<Type> {
  onetick: typeof FORMAT;
  type: Type;
}

/** What Scheduler sends. */
export interface TickMessage extends Message<'tick'> {
  job: string;
  scheduledAt: string;
  /** `cover` is a cron that stands in for a rate with `startAt`. Unless it is a rate's, a tick's time is cut to the minute. */
  kind: Delivery['kind'];
}

/** Tells a job to look for due work. */
export interface WakeMessage extends Message<'wake'> {
  job: string;
  /** The job's fence as the sender saw it. */
  fence: number;
  /** The due time that it stands for. With none, it says that work which is away may have ended or stalled. */
  at?: number;
  /** From EventBridge: a task or an execution of this job has ended. */
  workEnded?: true;
}

/** From a client that has scheduled items. The earliest is due at `at`. */
export interface DueMessage extends Message<'due'> {
  job: string;
  at: number;
  /** Of a few keys that are due now. */
  ids?: string[];
  /** If any of the items has a group: the ids of a few groups that are due now. */
  groups?: string[];
}

/** Tells the sweeper that the lock or the `after` of these jobs may be ready. Jobs do not invoke each other. */
export interface NudgeMessage extends Message<'nudge'> {
  jobs: string[];
}

/** Tells the timer function to send a wake-up after a delay. */
export interface TimerMessage extends Message<'timer'> {
  functionName: string;
  inMs: number;
  wake: WakeMessage | DueMessage;
}

/** On a job's queue: work in the lane of this number, for which the listing has items. */
export interface BatchMessage extends Message<'batch'> {
  listing: number;
  batch: number;
}

/** On a job's queue: work in this lane, since scheduled items are due. */
export interface LaneMessage extends Message<'lane'> {
  lane: number;
}

export interface SweepMessage extends Message<'sweep'> {
  /** The manifest whose schedules are all in place. */
  manifest: string;
  /** `onetick dev --every` does not keep the schedules, so there is nothing to compare them with. */
  compareSchedules?: boolean;
}

export function tickMessage(job: string, scheduledAt: string, kind: Delivery['kind']): TickMessage {
  return { onetick: FORMAT, type: 'tick', job, scheduledAt, kind };
}

export function wakeMessage(job: string, fence: number, at?: number): WakeMessage {
  return { onetick: FORMAT, type: 'wake', job, fence, at };
}

export function dueMessage(job: string, at: number, ids: string[] = [], groups?: string[]): DueMessage {
  return { onetick: FORMAT, type: 'due', job, at, ids, groups };
}

export function laneMessage(lane: number): LaneMessage {
  return { onetick: FORMAT, type: 'lane', lane };
}

export function nudgeMessage(jobs: string[]): NudgeMessage {
  return { onetick: FORMAT, type: 'nudge', jobs };
}

export function timerMessage(functionName: string, inMs: number, wake: TimerMessage['wake']): TimerMessage {
  return { onetick: FORMAT, type: 'timer', functionName, inMs, wake };
}

export function batchMessage(listing: number, batch: number): BatchMessage {
  return { onetick: FORMAT, type: 'batch', listing, batch };
}

export function sweepMessage(manifest: string): SweepMessage {
  return { onetick: FORMAT, type: 'sweep', manifest };
}

const ISO_TIME = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/;

export function parseJobMessage(
  event: unknown,
  job: string,
): { type: 'tick'; tick: Tick; kind: TickMessage['kind'] } | { type: 'plan' } | WakeMessage | DueMessage {
  // A dead letter of Scheduler's may be its whole request to Lambda, with the tick inside.
  const { Payload } = Object(event);
  const payload = Payload === undefined ? undefined : attempt(() => JSON.parse(Payload));
  const message: Partial<TickMessage> | Partial<WakeMessage> | Partial<DueMessage> = Object(payload ?? event);
  const refuse = (why: string): Error =>
    new Error(`Job '${job}' refused the event ${quote(event)}: ${why}. Nothing was changed.`);

  if (message.onetick === undefined)
    throw refuse(`it is not a tick. To run the job now, use \`onetick run ${job}\``);
  if (message.onetick !== FORMAT)
    throw refuse(`this function reads format ${FORMAT}. Deploy it with a newer onetick`);
  if (message.job !== job) throw refuse('it is addressed to another job');
  if (message.type === 'wake' && Number.isFinite(message.fence)) return message as WakeMessage;
  if (message.type === 'due' && Number.isFinite(message.at)) return message as DueMessage;
  if (message.type !== 'tick') throw refuse('it is neither a tick nor a wake-up');
  const at = ISO_TIME.test(String(message.scheduledAt))
    ? Date.parse(String(message.scheduledAt))
    : Number.NaN;
  if (!(at >= 0)) throw refuse('scheduledAt must be a time such as 2027-01-01T09:00:00Z');
  const { kind = 'cron' } = message;
  if (kind === 'seconds') return { type: 'plan' };
  return {
    type: 'tick',
    kind,
    tick: { at: kind === 'rate' ? at : floorTo(at, MINUTE), trigger: 'schedule' },
  };
}

export function parseSweepMessage(event: unknown): SweepMessage | NudgeMessage | WakeMessage {
  const message: SweepMessage | NudgeMessage | WakeMessage | TimerMessage = Object(event);
  if (message.onetick === FORMAT) {
    if (message.type === 'sweep' || (message.type === 'nudge' && Array.isArray(message.jobs))) return message;
    if (message.type === 'wake') return message;
    // Format 2 sent its timers here. The next sweep wakes the jobs that such a one was for.
    if (message.type === 'timer') return nudgeMessage([]);
  }
  throw new InputError(
    `The sweeper refused the event ${quote(event)}: only its own schedule starts it. Nothing was changed.`,
  );
}

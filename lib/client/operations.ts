// What an operator can do to a job. Nothing here prints.

import { isDeepStrictEqual } from 'node:util';
import type { Clock } from '../basics/clock';
import { InputError, messageOf, StoreError } from '../basics/errors';
import { quote, readInput } from '../basics/input';
import { fromJson } from '../basics/json';
import { inParallel } from '../basics/parallel';
import { formatDuration, isoTime } from '../basics/time';
import { mayBeForced } from '../core/away';
import type { OperatorEvent } from '../core/events';
import { isPaused } from '../core/health';
import { MAX_REQUESTED } from '../core/limits';
import { findInState, leaseOf, openTicks } from '../core/state';
import { type Tick, tickKey, tickLabel } from '../core/tick';
import { requireRun } from '../job/methods';
import { storedName } from '../job/options';
import { tickForIdempotencyKey } from '../store/actions';
import { lookUpRows } from '../store/history';
import { parseTick } from './arguments';
import { type JobReport, reportJob } from './job-report';
import type { CancelOptions } from './options';
import type { RemoteJob } from './remote-job';

type Request = Pick<Tick, 'input' | 'redo' | 'byApp'>;

export interface RequestedRun {
  job: string;
  /** Names the run, for `wait`, `history` and `logs`. */
  tick: string;
  /** The open run that it will follow. */
  waitedFor?: string;
  /** The idempotency key had been used, so this is that earlier run. */
  isRepeat: boolean;
  /** The job is paused, and the run starts once it is resumed. */
  waitsForResume?: true;
}

export interface PauseChange extends JobReport {
  wasPaused: boolean;
}

export interface Cancellation {
  job: string;
  /** Those that were asked to stop. */
  ticks: string[];
  /** How many ticks are in line. */
  waiting: number;
  leaseExpiresAt?: string;
  /** The job's endpoint may still be at work, so the job stays busy until then. */
  busyUntil?: string;
  /** The job has had scheduled items. Those under way were asked to stop, or with `waiting`, those that are due. */
  hasScheduled?: true;
}

export function newId(kind: string, clock: Clock): string {
  return `${kind}-${Math.floor(clock.random() * 2 ** 24)
    .toString(16)
    .padStart(6, '0')}`;
}

export function manualTick(at: number, clock: Clock, { input, redo, byApp }: Request): Tick {
  return {
    at,
    trigger: 'manual',
    id: newId(redo ? (redo.action ?? 'redo') : 'manual', clock),
    input,
    redo,
    byApp,
  };
}

/** `formerly` takes the job back to its first state, and what waited in this one would be left behind. */
export function refuseIfSuspended(name: string, formerly: string | undefined): void {
  if (formerly !== undefined)
    throw new InputError(
      `Job '${name}' is suspended, since it seems to be ${quote(formerly)} renamed. Add formerly: ${quote(formerly)} and deploy. If it is new, run \`onetick resume ${name}\`, and try again in a minute.`,
    );
}

export async function requestRun(
  job: RemoteJob,
  request: Request,
  idempotencyKey?: string,
  /** Of a redo, as they were given. */
  keys: (string | number)[] = [],
): Promise<RequestedRun> {
  const { settings, backend } = job;
  const { state: before, now } = await job.read();
  refuseIfSuspended(settings.name, before.hold?.formerly);
  if (!request.redo) requireRun(settings);
  // The earliest that it can be, so that the window never reaches into the future.
  const fresh = manualTick(now.earliest, backend.clock, request);
  const tick =
    idempotencyKey === undefined
      ? fresh
      : await tickForIdempotencyKey(backend.table, settings, idempotencyKey, fresh, now.earliest);
  const key = tickKey(tick);
  if (!isDeepStrictEqual(fromJson(tick.input), fromJson(request.input))) {
    throw new InputError(
      `Job '${settings.name}': the idempotency key ${quote(idempotencyKey)} was used for the run ${key}, which has other input. Use a new key.`,
    );
  }
  // A repeat asks again too, in case the first caller died before it had.
  const { state, now: later } = await job.apply({ type: 'request', ticks: [tick] });
  if (
    !findInState(state, tick) &&
    (await lookUpRows(backend.table, storedName(settings), [key])).length === 0
  ) {
    throw new InputError(
      `Job '${settings.name}' has ${MAX_REQUESTED} requested runs waiting. ${isPaused(state, later) ? 'It is paused. Resume it' : 'Let them finish'}, or \`onetick cancel --waiting\`.`,
    );
  }
  const isRepeat = tick.id !== fresh.id;
  const { redo } = request;
  const action = !redo ? 'run' : redo.action === 'dismiss' ? 'dismiss' : 'redo';
  if (!isRepeat) await job.record(action, [tickLabel(key), ...[keys].flat()].join(', '));
  const waiting = state.waiting.find(({ id }) => id === tick.id);
  return {
    job: settings.name,
    tick: key,
    waitedFor: waiting?.waitedFor,
    isRepeat,
    waitsForResume: isPaused(state, later) ? waiting?.byApp : undefined,
  };
}

export async function changePause(
  job: RemoteJob,
  event: OperatorEvent & { type: 'pause' | 'resume' },
): Promise<PauseChange> {
  const before = await job.read();
  const { state, now } = await job.apply(event);
  const { forMs, reason } = event.type === 'pause' ? event : {};
  const wasPaused =
    isPaused(before.state, before.now) || (before.state.hold?.formerly !== undefined && !state.hold);
  if (event.type === 'pause' || (wasPaused && !isPaused(state, now)))
    await job.record(
      event.type,
      [forMs && `for ${formatDuration(forMs)}`, reason].filter(Boolean).join(': '),
    );
  return { ...reportJob(job.entry, state, now), wasPaused };
}

/** One job's fault must not keep the others from being paused. */
export async function changePauses(
  jobs: RemoteJob[],
  event: OperatorEvent & { type: 'pause' | 'resume' },
): Promise<PauseChange[]> {
  const changes: PauseChange[] = [];
  const faults = new Map<string, unknown>();
  await inParallel(jobs, async (job) => {
    await changePause(job, event).then(
      (change) => changes.push(change),
      (error) => faults.set(job.settings.name, error),
    );
  });
  const [cause] = faults.values();
  if (faults.size === 0) return changes.sort((a, b) => (a.job < b.job ? -1 : 1));
  throw new StoreError(
    `Could not ${event.type} ${[...faults.keys()].join(', ')}; the other ${changes.length} are done. ${messageOf(cause)}`,
    { cause },
  );
}

export async function cancelTicks(
  job: RemoteJob,
  { waiting = false, force = false, tick }: CancelOptions,
): Promise<Cancellation> {
  const { state: before } = await job.read();
  if (force && (waiting || !mayBeForced(before.run?.away))) {
    throw new InputError(
      `${job.place}: force is only for a run whose work cannot be seen, and it has none. Cancel it without force.`,
    );
  }
  const named = tick === undefined ? undefined : [readInput('The tick', tick, parseTick)];
  const asked = (
    named ?? (waiting ? [...before.waiting, ...before.settling] : before.run ? [before.run.tick] : [])
  ).map(tickKey);
  const items = before.scheduled && !named ? (waiting ? 'due' : 'running') : undefined;
  const { state } = await job.apply({ type: 'cancel', ticks: asked, force, items });
  const flagged = [
    ...openTicks(state).filter(({ cancelled }) => cancelled),
    ...(state.run?.phase.name === 'stopping' ? [state.run.tick] : []),
  ];
  const ticks = flagged.map(tickKey).filter((key) => asked.includes(key));
  const what = [...ticks.map(tickLabel), ...(items ? [`the scheduled items that were ${items}`] : [])];
  if (what.length > 0) await job.record('cancel', `${what.join(', ')}${force ? ', by force' : ''}`);
  const lease = leaseOf(state);
  return {
    job: job.settings.name,
    ticks,
    waiting: state.waiting.length,
    leaseExpiresAt: lease && isoTime(lease.expiresAt),
    busyUntil: !force && state.run?.away?.kind === 'request' ? isoTime(state.run.away.until) : undefined,
    hasScheduled: items && true,
  };
}

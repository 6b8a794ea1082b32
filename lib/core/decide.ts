import { isoTime } from '../basics/time';
import { isInTimetable } from '../schedule/timetable';
import { isDuplicate, receive } from './admit';
import { planNudge, takeVerdicts } from './after';
import { announce, markSent, remind } from './alerts';
import { planWatch, takeObservation } from './away';
import { applyHostEvent } from './command';
import { dueAt, planWake } from './due';
import { applyElapsed } from './elapsed';
import { type Draft, type Effect, type Facts, type FinishEvent, type JobEvent, notify } from './events';
import { judgeDelay, judgeHistory } from './faults';
import { recover } from './health';
import { planDispatch, takeNotice, takeRecount } from './items/dispatch';
import { delayItems, sweepScheduled, takeWork } from './items/health';
import { type Grant, isHeld, type LeaseRequest } from './lease';
import { MAX_AHEAD_MS, MAX_OUTBOX, MAX_OUTBOX_BYTES } from './limits';
import { operate } from './operate';
import { takeOwnership } from './ownership';
import { planTicks } from './planned';
import { holderOf, markPublished } from './record';
import { takeRenameCheck } from './rename';
import { grantLease, takeResult } from './run';
import { noteLock, noteNudge } from './run-lock';
import { leaseOfRun, type Result, type Run } from './run-state';
import { fitState } from './size';
import { findInState, type JobState } from './state';
import { sweep } from './sweep';
import { needsVerdict, type Tick, tickKey } from './tick';
import { upgrade } from './upgrade';
import { declinedRepeat, hasOwnWindow, noteTried, noteUsage } from './window';

export interface Decision {
  state: JobState;
  /** If not, there is nothing to write. */
  changed: boolean;
  effects: Effect[];
}

/** Every change to a job's state is made here. Pure: no clock, no store, and its arguments are left alone. */
export function decide(before: JobState, given: JobEvent, facts: Facts): Decision {
  // Parts of it join the state, and change there. A writer that loses a race decides the same event again.
  const event = structuredClone(given);
  const json = JSON.stringify(before);
  const draft: Draft = { ...facts, state: JSON.parse(json), effects: [], admitted: [] };
  takeOwnership(draft);
  apply(draft, event);
  reportWaiting(draft);
  judgeHistory(draft, event);
  announce(draft);
  if (event.type === 'sweep') remind(draft);
  planWatch(draft, event);
  planDispatch(draft, event);
  planNudge(draft);
  planWake(draft, event, dueAt(before, facts.settings));
  return { state: draft.state, changed: fitState(draft, event) !== json, effects: draft.effects };
}

/** The ticks whose history rows `decide` needs. A tick newer than the newest seen needs none. */
export function ticksToLookUp(state: JobState, event: JobEvent): Tick[] {
  const isOld = (tick: Tick): boolean => tick.at <= (state.newest ?? -1);
  const unknown = (tick: Tick): boolean => findInState(state, tick) === undefined;
  const named = event.type === 'sweep' ? event.absent : event.type === 'request' ? event.ticks : [];
  const arriving = event.type === 'tick' ? [event.tick].filter(isOld) : [];
  return [...named, ...arriving].filter(unknown);
}

/** The run whose lease is this grant. */
export function runHeldBy({ run, fence }: JobState, grant: Grant): Run | undefined {
  return run && isHeld(leaseOfRun(run), fence, grant) ? run : undefined;
}

/** Why the holder of this grant must abort its work, if it must. */
export function reasonToStop(state: JobState, grant: Grant): string | undefined {
  const phase = runHeldBy(state, grant)?.phase;
  if (!phase) return 'it no longer holds the lease';
  return phase.name === 'stopping' ? phase.request.note : undefined;
}

function apply(draft: Draft, event: JobEvent): void {
  const { state, now } = draft;
  switch (event.type) {
    case 'tick':
      if (isInTimetable(draft.settings, event.tick.at, event.kind ?? 'cron'))
        arrive(draft, event.tick, event.offer);
      else notify(draft, { type: 'not-due', tick: tickKey(event.tick) });
      break;
    case 'plan':
      requireRoom(draft);
      applyElapsed(draft);
      planTicks(draft);
      break;
    case 'wake':
      applyElapsed(draft);
      if (event.fence === state.fence) takeOffer(draft, event.offer);
      break;
    case 'due':
      takeNotice(draft, event);
      break;
    case 'recounted':
      takeRecount(draft, event);
      break;
    case 'worked':
      takeWork(draft, event);
      break;
    case 'nudge':
      noteNudge(draft);
      break;
    case 'usage':
      noteUsage(draft, event.method, event.usage);
      break;
    case 'retry-after':
      delayItems(draft, event.until);
      break;
    case 'rename':
      takeRenameCheck(draft, event.renamedFrom);
      break;
    case 'save': {
      const run = runHeldBy(state, event.grant);
      if (run) run.checkpoint = { progress: event.progress, savedAt: now.at };
      break;
    }
    case 'finish':
      finish(draft, event);
      break;
    case 'sweep':
      if (event.absent.length > 0) requireRoom(draft);
      applyElapsed(draft);
      sweep(draft, event);
      applyElapsed(draft);
      sweepScheduled(draft, event);
      judgeDelay(draft);
      recover(draft);
      break;
    case 'watched':
      takeObservation(draft, event);
      applyElapsed(draft);
      break;
    case 'take':
    case 'report':
      applyHostEvent(draft, event);
      break;
    case 'after':
      takeVerdicts(draft, event);
      break;
    case 'sent':
      markSent(state.health, event.alerts);
      markPublished(draft, event.published);
      break;
    default:
      operate(draft, event);
  }
}

function arrive(draft: Draft, tick: Tick, offer: LeaseRequest | undefined): void {
  const { state, settings, now, history } = draft;
  const key = tickKey(tick);
  if (tick.at > now.latest + MAX_AHEAD_MS) {
    throw new Error(
      `Job '${settings.name}' refused the tick ${isoTime(tick.at)}: it is ${isoTime(now.earliest)} at DynamoDB, ` +
        'and a tick from the future would leave a gap in the window. To run the job now, use `onetick run`.',
    );
  }
  if (isDuplicate(state, tick, history)) {
    notify(draft, { type: 'duplicate', tick: key });
    return;
  }
  requireRoom(draft);
  applyElapsed(draft);
  receive(draft, tick);
  // Under `replace`, a run that is between invocations ends at once.
  applyElapsed(draft);
  takeOffer(draft, offer);
}

function reportWaiting(draft: Draft): void {
  const holder = holderOf(draft.state);
  for (const tick of draft.admitted) {
    const waiting = draft.state.waiting.find((each) => tickKey(each) === tick);
    if (!waiting || needsVerdict(waiting, draft.settings)) continue;
    notify(draft, { type: 'waiting', tick, holder: holder?.tick === tick ? undefined : holder });
  }
}

function finish(draft: Draft, event: FinishEvent): void {
  const { state } = draft;
  const { grant, survived, usage, lockFence } = event;
  const run = runHeldBy(state, grant);
  const result: Result =
    run?.repeats && hasOwnWindow(run) && event.result.kind === 'declined' && !usage
      ? { kind: 'failed', failure: declinedRepeat(run.repeats), retryable: false }
      : event.result;
  if (run) {
    noteLock(draft, run, result, lockFence);
    noteTried(draft, run, result, usage);
  }
  if (survived) {
    const lease = run && leaseOfRun(run);
    if (lease && run.phase.name === 'executing') run.phase = { name: 'ending', lease, result };
    return;
  }
  if (run) {
    takeResult(draft, run, result);
    applyElapsed(draft);
  }
  const phase = state.run?.phase;
  draft.effects.push({
    type: 'release',
    continues: state.run?.away !== undefined || (phase?.name === 'waiting' && phase.step === 'continue'),
  });
}

function takeOffer(draft: Draft, offer: LeaseRequest | undefined): void {
  const { state, now, mayBeRenamed } = draft;
  const { outbox } = state;
  if (mayBeRenamed) state.hold = { since: now.at };
  if (state.needsAdoption && !state.run) upgrade(draft);
  const hasRoom = outbox.length < MAX_OUTBOX && Buffer.byteLength(JSON.stringify(outbox)) < MAX_OUTBOX_BYTES;
  if (offer && hasRoom) grantLease(draft, offer);
}

function requireRoom({ state, settings, historyFault }: Draft): void {
  if (state.outbox.length < MAX_OUTBOX) return;
  throw new Error(
    `Job '${settings.name}' takes no ticks until ${state.outbox.length} outcomes are copied to its history. ` +
      `Check that the table accepts writes${historyFault ? `: ${historyFault}` : '.'}`,
  );
}

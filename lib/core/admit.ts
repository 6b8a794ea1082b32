import { exceptedDate } from '../schedule/except';
import type { Draft, Facts } from './events';
import { isPaused } from './health';
import { DELIVERY_MS, MAX_SETTLING } from './limits';
import { deliverPlanned } from './planned';
import { enqueue, skipIfStale } from './queue';
import { holderOf, skip } from './record';
import { askToStop } from './run';
import type { Run } from './run-state';
import { findInState, type JobState } from './state';
import { isFromSchedule, needsVerdict, settledAt, type Tick, tickKey, waitsForJobs } from './tick';

/** Takes a scheduled tick that is not a duplicate. Until it has settled it is only remembered. */
export function receive(draft: Draft, tick: Tick): void {
  const { state, settings, now } = draft;
  if (settledAt(tick, settings) <= now.earliest || isPaused(state, now) || exceptedDate(settings, tick.at)) {
    admit(draft, tick);
  } else if (state.settling.length < MAX_SETTLING) {
    state.settling = [...state.settling, tick].sort((a, b) => a.at - b.at);
  } else {
    skip(draft, tick, 'backlog-full', { tick: tickKey(state.settling[0] ?? tick) });
  }
}

/** Admits the ticks that have settled by now, and says whether there were any. */
export function admitSettled(draft: Draft): boolean {
  const { state, settings, now } = draft;
  deliverPlanned(draft);
  const settled = state.settling.filter(
    (tick) => tick.cancelled || settledAt(tick, settings) <= now.earliest,
  );
  state.settling = state.settling.filter((tick) => !settled.includes(tick));
  for (const tick of settled) {
    if (tick.cancelled) state.waiting.push(tick);
    else admit(draft, tick);
    state.newest = Math.max(state.newest ?? tick.at, tick.at);
  }
  return settled.length > 0;
}

/** A tick that was given up as `missed` may still arrive, and is then new. */
export function isDuplicate(state: JobState, tick: Tick, history: Facts['history']): boolean {
  const known = findInState(state, tick) ?? history.get(tickKey(tick));
  return known !== undefined && known !== 'missed';
}

/** The overlap policies: the tick is skipped, or joins the line. */
function admit(draft: Draft, tick: Tick): void {
  const { state, settings, now } = draft;
  const key = tickKey(tick);
  state.newest = Math.max(state.newest ?? tick.at, tick.at);
  // A late delivery takes the place of `missed`.
  state.outbox = state.outbox.filter((outcome) => outcome.tick !== key);

  const date = exceptedDate(settings, tick.at);
  if (date) {
    skip(draft, tick, 'declined', undefined, `${date} is in except`);
  } else if (isPaused(state, now)) {
    admitInPause(draft, tick);
  } else if (skipIfStale(draft, tick)) {
    return;
  } else if (settings.overlap === 'reschedule') {
    if (isLineFull(draft)) skip(draft, tick, 'backlog-full', holderOf(state));
    else enqueue(state, tick);
  } else if (settings.overlap === 'skip' && state.run && isSlowRun(draft, tick, state.run)) {
    skip(draft, tick, 'overlap', holderOf(state));
  } else {
    keepLatest(draft, tick);
  }
  draft.admitted.push(key);
}

/** With `catchUp`, the latest tick of a pause waits for its end. Under `reschedule`, every tick does. */
function admitInPause(draft: Draft, tick: Tick): void {
  const { state, settings } = draft;
  const { since = 0, reason } = state.pause ?? {};
  const keepsAll = settings.overlap === 'reschedule';
  if (!settings.catchUp || (keepsAll && isLineFull(draft))) {
    skip(draft, tick, 'paused', undefined, reason);
    return;
  }
  enqueue(state, { ...tick, trigger: 'catch-up' });
  const dropped = keepsAll
    ? []
    : state.waiting.filter((each) => each.trigger === 'catch-up' && each.at >= since).slice(0, -1);
  state.waiting = state.waiting.filter((each) => !dropped.includes(each));
  for (const each of dropped) skip(draft, { ...each, trigger: 'schedule' }, 'paused', undefined, reason);
}

function isLineFull({ state, settings }: Draft): boolean {
  return state.waiting.filter(isFromSchedule).length >= settings.maxWaiting;
}

/** True if the run is in the tick's way because it is slow. Only then does `skip` drop the tick. */
function isSlowRun({ settings }: Draft, tick: Tick, run: Run): boolean {
  if (!isFromSchedule(run.tick) || run.lock?.waited || run.tick.after) return false;
  // After an outage, ticks arrive in any order. One that was due when a late, older one started has only lost a race.
  const startedAt = run.startedAt - settings.settleMs;
  const startedLate = startedAt - run.tick.at >= DELIVERY_MS + settings.jitterMs;
  return !(startedLate && run.tick.at < tick.at && tick.at <= startedAt);
}

function keepLatest(draft: Draft, tick: Tick): void {
  const { state, settings } = draft;
  const run = state.run && isFromSchedule(state.run.tick) ? state.run : undefined;
  // The first tick that waits for other jobs keeps its place. If they are always slower than the interval, none would run otherwise.
  const kept = state.waiting.find((each) => waitsForJobs(each, settings) && each.at < tick.at);
  const rivals = state.waiting.filter((each) => isFromSchedule(each) && each !== kept);
  const newer = rivals.find((rival) => rival.at > tick.at);
  if (newer || (run && run.tick.at > tick.at)) {
    skip(draft, tick, 'superseded', newer ? { tick: tickKey(newer) } : holderOf(state));
    return;
  }
  const key = tickKey(tick);
  for (const rival of rivals) skip(draft, rival, 'superseded', { tick: key });
  state.waiting = state.waiting.filter((waiting) => !rivals.includes(waiting));
  enqueue(state, tick);
  if (!needsVerdict(tick, settings)) replaceRun(draft, tick);
}

/** For a tick that is ready to run. */
export function replaceRun({ state: { run }, settings }: Draft, tick: Tick): void {
  if (run && settings.overlap === 'replace' && isFromSchedule(run.tick) && run.tick.at < tick.at)
    askToStop(run, { note: 'replaced by a newer tick', by: tickKey(tick) });
}

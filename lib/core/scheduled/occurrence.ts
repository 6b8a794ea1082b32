// How a worker claims a scheduled key, and ends its attempt. The attempt itself follows a fan-out's rules, in key.ts.
import { clamp, SECOND } from '../../basics/time';
import type { JobSettings } from '../../job/options';
import { isFinal, isUnfinished, type Listed, PENDING } from '../fan-out/item-result';
import { type BatchRun, beginItem, endItem, type KeyState, LOST, resultIn, type Step } from '../fan-out/key';
import { idOfKey, parseEntry } from '../fan-out/listing';
import { hasLapsed, type Lease, nextFence, type StoreTime } from '../lease';
import type { JobState, Result, Usage } from '../state';
import { settledAt, tickKey } from '../tick';
import { windowEnd } from '../window';
import { takeDueTime } from './repeat';
import {
  dueTimeOf,
  type Occurrence,
  type Plan,
  REPEATING_ID,
  type ScheduledKey,
  withDone,
  withEnded,
} from './state';

/** The record of a key that has an occurrence. */
export type Taken = KeyState & { scheduled: ScheduledKey & { current: Occurrence } };

export interface KeyFacts {
  job: JobState;
  settings: JobSettings;
  now: StoreTime;
  random: number;
}

/** In key.ts, an occurrence is a listing of one item. */
const LISTING = 0;
const MAX_POSTPONEMENT_MS = 10 * SECOND;

export function isHeldBy(state: KeyState | undefined, owner: string): state is Taken {
  return state?.scheduled?.current?.lease?.owner === owner;
}

/** What to store, if anything. If the result is held under this lease, the worker runs it, or files its final result. */
export function claimKey(state: KeyState, lease: Lease, facts: KeyFacts): KeyState | undefined {
  const { scheduled: key } = state;
  const { job, now } = facts;
  const dueAt = dueTimeOf(key);
  if (!key || dueAt === undefined) return undefined;
  if (key.current?.lease) {
    if (!hasLapsed(key.current.lease, now)) return undefined;
    const lost = withCurrent(state, key, { ...key.current, lease });
    return isToFile(lost) ? lost : endAttempt(lost, { result: LOST, usage: job.uses?.each }, facts);
  }
  if (now.at < dueAt) return undefined;

  const taken = key.current
    ? withCurrent(state, key, key.current)
    : takePlan(state, key, key.plan as Plan, facts);
  const { current } = taken.scheduled;
  const isCancelled = Math.max(current.tick.at, current.madeAt) <= (job.scheduled?.cancelledThrough ?? -1);
  const isWanted = !key.current && now.at < (key.wantedUntil ?? 0);
  if (isWanted || isListed(state, job)) {
    const waitMs = clamp(Math.round((now.at - current.tick.at) / 4), SECOND, MAX_POSTPONEMENT_MS);
    return { ...state, scheduled: { ...key, notBefore: now.at + waitMs } };
  }
  const notBefore = isCancelled ? 0 : startsAt(current.tick.at, facts);
  if (now.at < notBefore) return { ...taken, scheduled: { ...taken.scheduled, notBefore } };

  const fence = nextFence(Math.max(state.fence, job.fence, job.itemFence ?? 0), now);
  const claimed = withCurrent(
    { ...taken, fence },
    { ...taken.scheduled, notBefore: undefined },
    { ...current, lease },
  );
  if (!isCancelled) return claimed;
  return releaseIfFiled(
    withAttempt(claimed, begin(claimed, { ...runOf(claimed, facts), action: 'cancel' }, facts).state),
    facts,
  );
}

export function startsAt(at: number, facts: Pick<KeyFacts, 'job' | 'settings'>): number {
  return settledAt({ at }, { settleMs: settleMsOf(facts) });
}

export function isToFile({ scheduled: { current } }: Taken): boolean {
  return isFinal(current.result ?? PENDING);
}

export function stepOf(state: Taken, facts: KeyFacts): Step {
  return begin(state, runOf(state, facts), facts).step;
}

/** The key stays held if the job's open items must change, or a process of it `survived`. `release` follows. */
export function endAttempt(
  state: Taken,
  ending: { result: Result; usage?: Usage; survived?: boolean },
  facts: KeyFacts,
): KeyState {
  const run = runOf(state, facts);
  const after = endItem(begin(state, run, facts).state, itemOf(state), run, ending, facts.now, facts.random);
  const isKept = state.scheduled.isKept ?? (Boolean(run.uses ?? ending.usage) || undefined);
  const ended = withAttempt({ ...state, scheduled: { ...state.scheduled, isKept } }, after);
  return ending.survived ? ended : releaseIfFiled(ended, facts);
}

/** Gives up the lease. An occurrence that has its outcome goes into the key's history. */
export function release(state: Taken, facts: KeyFacts): KeyState {
  const { scheduled: key } = state;
  const { current, plan } = key;
  if (!isToFile(state)) return withCurrent(state, key, { ...current, lease: undefined });
  const { outcome, attempts, error } = current.result ?? PENDING;
  const ended = { tick: tickKey(current.tick), outcome, attempts, error, endedAt: facts.now.at };
  const notBefore = (plan && startsAt(plan.at, facts)) || undefined;
  return { ...state, scheduled: { ...withDone(withEnded(key, ended), current.tick), notBefore } };
}

export function itemOf({ scheduled: { current } }: Taken): Listed {
  const { entry, result = PENDING } = current;
  return { entry, key: parseEntry(entry).key, result };
}

/** A run has begun its own item for the key, and has yet to end it. A newer fence means that `job` is out of date. */
function isListed({ last }: KeyState, { fence, run }: JobState): boolean {
  if (!last || isFinal(last)) return false;
  return last.listing > fence || (last.listing === fence && run !== undefined);
}

/**
 * Code that reads its window starts once that has settled. Until it is known to, it starts on time, and is made to
 * wait when it first reads the window, if its timeout leaves room for that.
 */
function settleMsOf({ job, settings: { settleMs, timeoutMs } }: Pick<KeyFacts, 'job' | 'settings'>): number {
  return job.uses?.each || settleMs > timeoutMs / 4 ? settleMs : 0;
}

function takePlan(state: KeyState, key: ScheduledKey, plan: Plan, { job, settings, now }: KeyFacts): Taken {
  const { at, rest } = takeDueTime(key, plan, now.at - settleMsOf({ job, settings }));
  const { entry, id, madeAt } = plan;
  // Earlier runs may have done this key's work. A `run` that only schedules items has not.
  const doneUntil = settings.hasNoRun || job.itemFence !== undefined ? windowEnd(job) : undefined;
  // The jobs in `after` are known to have got only as far as this one's runs have.
  const isLimited = settings.after?.some((other) => !settings.orderOnly?.includes(other));
  const window = {
    from: doneUntil && Math.min(doneUntil, key.since),
    to: isLimited ? Math.min(at, windowEnd(job) ?? 0) : at,
  };
  return withCurrent(
    state,
    { ...key, ...rest },
    { tick: { at, id, trigger: 'schedule' }, entry, window, madeAt },
  );
}

function withCurrent(state: KeyState, key: ScheduledKey, current: Occurrence): Taken {
  return { ...state, scheduled: { ...key, current } };
}

function runOf(state: Taken, { job, settings }: KeyFacts): BatchRun {
  const { tick, window, isLast } = state.scheduled.current;
  return {
    listing: LISTING,
    id: `${state.fence}#key-${idOfKey(itemOf(state).key)}`,
    origin: { tick, window },
    retries: isLast ? 0 : settings.retries,
    uses: job.uses?.each,
    // Like a row, a one-time item is work of its own.
    isByWindow: tick.id === REPEATING_ID ? undefined : true,
  };
}

function begin(taken: Taken, run: BatchRun, { now, random }: KeyFacts): { state: KeyState; step: Step } {
  const { scheduled, ...rest } = taken;
  const { result } = scheduled.current;
  const view = { ...rest, last: result && { ...result, listing: LISTING } };
  const { state = view, step } = beginItem(view, itemOf(taken), run, { fence: taken.fence, now, random });
  return { state, step };
}

function withAttempt({ last, scheduled }: Taken, after: KeyState): Taken {
  return withCurrent({ ...after, last }, scheduled, {
    ...scheduled.current,
    result: resultIn(after, LISTING),
  });
}

function releaseIfFiled(state: Taken, facts: KeyFacts): KeyState {
  const { result } = itemOf(state);
  return isFinal(result) && (isUnfinished(result) || result.closes) ? state : release(state, facts);
}

/** Its worker is dead, and may have read its window since the job's state was last read. */
export function isAbandoned(state: KeyState | undefined, now: StoreTime): boolean {
  const lease = state?.scheduled?.current?.lease;
  return lease !== undefined && now.latest >= lease.expiresAt;
}

// Each key is a small job, with a record of its own. These rules are pure, like `decide`.

import { SECOND } from '../../basics/time';
import { APPLIED_NOTHING } from '../../job/attempt';
import type { Window } from '../../job/context';
import type { StoreTime } from '../lease';
import { storedText } from '../limits';
import { failed, retryAtOf } from '../retry';
import { dueTimeOf, type ScheduledKey } from '../scheduled/state';
import type { Result, Run, Tried, Usage } from '../state';
import { bareTick, hasSameKey, isWholeWork, type Tick, type TickKey, tickKey, tickTime } from '../tick';
import { declinedRepeat } from '../window';
import { type ItemResult, isFinal, isUnfinished, type Listed, PENDING } from './item-result';
import { digestOfKey, type ItemEntry, type Origin, parseEntry, withOrigin } from './listing';

const MAX_ERROR_LENGTH = 300;
/** How often a listed item looks whether its key's scheduled item has ended. */
const KEY_BUSY_MS = SECOND;
export const LOST = failed('crashed', 'The sandbox was lost, or was cut off from DynamoDB.');

export interface KeyState {
  fence: number;
  /** Where the key's next window starts. It is set when the key is first listed, so that a failure loses no time. */
  next?: { from?: number };
  /** `isUnsure`: it failed under format 2, which did not record what the code had read. */
  tried?: Tried & { entry: ItemEntry; isUnsure?: true };
  /** The batch of open items that has the key's regular item. */
  openIn?: string;
  /** A digest of that item. */
  openItem?: string;
  /** The tick of its last success. */
  succeeded?: TickKey;
  last?: ItemResult & { listing: number };
  scheduled?: ScheduledKey;
}

/** What all the items of a batch share. */
export interface BatchRun {
  listing: number;
  /** Names the batch, if it leaves items open. A run of format 2 has none: its items are opened after it has ended. */
  id?: string;
  origin: Origin;
  retries: number;
  /** What `each` is known to read. */
  uses?: Usage;
  /** `run` chose the items by its window. */
  isByWindow?: true;
  /** With one of these, no item runs. `cancel` and `adopt` leave each open. */
  action?: 'cancel' | 'dismiss' | 'adopt';
}

/** One call of `each`. */
export interface ItemCall {
  tick: Tick;
  entry: ItemEntry;
  window: Window<number>;
}

export type Step =
  ({ kind: 'run'; fence: number; attempt: number } & ItemCall) | { kind: 'rest'; result: ItemResult };

export function batchRunOf(
  run: Run,
  listing: number,
  batch: number,
  retries: number,
  uses?: Usage,
): BatchRun {
  const { tick, repeats, window, phase, away } = run;
  const { action, ...redo } = tick.redo ?? {};
  const marks = action === 'adopt' || (action === 'dismiss' && phase.name !== 'stopping');
  return {
    listing,
    id: away?.kind === 'items' && away.keepsOpen ? `${listing}#batch-${batch}` : undefined,
    origin: { tick: bareTick(redo.tick ?? repeats ?? tick), window: redo.window ?? window },
    retries,
    uses,
    isByWindow: away?.kind === 'items' ? away.isByWindow : undefined,
    action: marks ? action : phase.name === 'stopping' ? 'cancel' : undefined,
  };
}

export function resultIn({ last }: KeyState, listing: number): ItemResult {
  if (last?.listing !== listing) return PENDING;
  const { listing: _, ...result } = last;
  return result;
}

/** The record of a key is needed for good only if it has a window that `each` reads, an open item or a scheduled one. */
export function mayExpire({ openIn, tried, last, scheduled }: KeyState, uses: Usage | undefined): boolean {
  const isNeeded = uses ?? openIn ?? tried ?? scheduled?.isKept ?? dueTimeOf(scheduled);
  return isNeeded === undefined && (last ? isFinal(last) : scheduled !== undefined);
}

/** A key that has only ever succeeded, and whose window nothing reads, needs no record at all. */
export function needsRecord(stored: KeyState | undefined, after: KeyState, uses: Usage | undefined): boolean {
  return stored !== undefined || uses !== undefined || after.last === undefined || isUnfinished(after.last);
}

/**
 * For an item that the caller has claimed under this fence. If it is to run, the state is not stored: `endItem` takes it.
 * Format 2 did store it, and so does a job with scheduled items. So an attempt that is `running` has lost its worker.
 */
export function beginItem(
  stored: KeyState,
  item: Listed,
  run: BatchRun,
  { fence, now, random }: { fence: number; now: StoreTime; random: number },
): { state?: KeyState; step: Step } {
  const { listing, action, uses } = run;
  const { origin = run.origin } = parseEntry(item.entry);
  const rest = (result: ItemResult): { step: Step } => ({ step: { kind: 'rest', result } });
  const write = (state: KeyState): { state: KeyState; step: Step } => ({
    state,
    ...rest(resultIn(state, listing)),
  });
  // One key may have several open items, and only the latest regular one has a part in its record.
  if (action === 'dismiss' && (!isWholeWork(origin.tick) || origin.openIn !== stored.openIn))
    return rest({ outcome: 'dismissed', attempts: 0, closes: origin.openIn });

  const result = resultIn(stored, listing);
  if (isFinal(result)) return rest(result);
  // A scheduled item has the key from its first attempt to its outcome, and nothing else may move its window meanwhile.
  if (stored.scheduled?.current) {
    const scheduled = { ...stored.scheduled, wantedUntil: now.latest + 3 * KEY_BUSY_MS };
    if (!action)
      return {
        state: { ...stored, scheduled },
        ...rest({ ...item.result, retryAt: now.latest + KEY_BUSY_MS }),
      };
    const isDismissed = action === 'dismiss';
    return rest({
      outcome: isDismissed ? 'dismissed' : 'cancelled',
      attempts: 0,
      closes: isDismissed ? origin.openIn : undefined,
    });
  }
  const isUnstartedRedo = action === 'cancel' && origin.openIn !== undefined && result === PENDING;
  if (isUnstartedRedo || (stored.last?.listing ?? 0) > listing)
    return rest({ outcome: 'cancelled', attempts: 0 });
  if (result.outcome === 'running') {
    const ended = endItem(stored, item, run, { result: LOST, usage: uses }, now, random);
    return write(action && !isFinal(resultIn(ended, listing)) ? mark(ended, item, run, origin) : ended);
  }
  let state = result === PENDING ? enter(stored, item, run, origin) : stored;
  if (action) return write(mark(state, item, run, origin));

  if (state.tried?.isUnsure)
    state = { ...state, tried: uses === 'both' ? { ...state.tried, isUnsure: undefined } : undefined };
  const attempt = result.attempts + 1;
  return {
    state: { ...withResult(state, origin, { outcome: 'running', attempts: attempt }), fence },
    step: { kind: 'run', fence, attempt, ...nextCall(state, item.entry, origin) },
  };
}

/** After it has repeated an earlier window, the item is `pending` again, for its own. */
export function endItem(
  state: KeyState,
  { entry }: Listed,
  run: BatchRun,
  { result, usage }: { result: Result; usage?: Usage },
  now: StoreTime,
  random: number,
): KeyState {
  const { origin = run.origin } = parseEntry(entry);
  const { attempts, warning = result.warning } = resultIn(state, run.listing);
  const call = nextCall(state, entry, origin);
  const isWhole = isWholeWork(origin.tick);
  const isRepeat = !hasSameKey(call.tick, origin.tick);
  const end = (after: KeyState, ending: Partial<ItemResult>): KeyState =>
    close(withResult(after, origin, { attempts, warning, ...ending }), entry, run, origin);

  if (result.kind === 'declined') {
    if (isRepeat && !usage) return end(state, declinedRepeat(call.tick));
    if (isRepeat) return end(state, { outcome: 'pending', attempts: attempts - 1, declinedRepeat: true });
    return end(state, { outcome: 'skipped', error: result.note });
  }
  if (result.kind === 'succeeded') {
    const moved = isWhole ? { next: { from: call.window.to || undefined }, tried: undefined } : {};
    const done = { ...moved, succeeded: tickKey(call.tick) };
    if (isRepeat) return end({ ...state, ...done }, { outcome: 'pending', attempts: attempts - 1 });
    const note = result.note?.startsWith(APPLIED_NOTHING) ? result.note : undefined;
    return { ...end(state, { outcome: 'succeeded', note }), ...done };
  }
  const tried = { tick: call.tick, to: call.window.to, entry: withOrigin(call.entry, undefined) };
  const after = isWhole && usage === 'both' ? { ...state, tried } : state;
  if (result.kind !== 'failed') return end(after, { outcome: 'cancelled' });
  if (!result.retryable || attempts > run.retries)
    return end(after, { ...result.failure, refused: result.refused });
  const retryAt = retryAtOf(result, attempts, now, random);
  return end(after, { outcome: 'retrying', error: result.failure.error, retryAt });
}

/** A window that was tried under a key is not widened: it is repeated first. */
function nextCall({ next, tried, last }: KeyState, entry: ItemEntry, { tick, window }: Origin): ItemCall {
  if (!isWholeWork(tick)) return { tick, entry, window };
  const { from } = next ?? window;
  if (tried && !last?.declinedRepeat)
    return { tick: tried.tick, entry: tried.entry, window: { from, to: tried.to } };
  return { tick, entry, window: { from, to: Math.max(window.to, from ?? 0) } };
}

/** The key's record when a run first comes to it. */
function enter(
  state: KeyState,
  { entry }: Listed,
  run: BatchRun,
  { tick, window, openIn }: Origin,
): KeyState {
  const { listing } = run;
  if (!isWholeWork(tick)) return { ...state, last: { ...PENDING, listing, closes: openIn } };
  // Such an item carries its window's rows itself, so a later one of the same key is no substitute for it.
  // Nor is a listed item one for a scheduled item, or the other way round.
  const isOwnWork = run.isByWindow || state.openIn?.includes('#key-') !== run.id?.includes('#key-');
  const isOtherWork = isOwnWork && !run.uses && state.openItem !== digestOf(entry);
  const last = { ...PENDING, listing, closes: openIn ?? (isOtherWork ? undefined : state.openIn) };
  return { ...state, next: state.next ?? { from: window.from }, last };
}

/** Ends an item without running it. */
function mark(state: KeyState, { entry }: Listed, run: BatchRun, origin: Origin): KeyState {
  const { attempts, error } = resultIn(state, run.listing);
  const { tick, window } = origin;
  const end = (after: KeyState, ending: Partial<ItemResult>): KeyState =>
    close(withResult(after, origin, { attempts, ...ending }), entry, run, origin);
  if (run.action === 'cancel') return end(state, { outcome: 'cancelled', error });
  if (run.action === 'dismiss') {
    const next = { from: Math.max(window.to, state.next?.from ?? 0) || undefined };
    return { ...end(state, { outcome: 'dismissed' }), next, tried: undefined };
  }
  const { succeeded = '' } = state;
  if (
    isWholeWork(tick)
      ? tickTime(succeeded) >= tick.at && (state.next?.from ?? 0) >= window.to
      : succeeded === tickKey(tick)
  )
    return end(state, { outcome: 'skipped', error: 'a success has covered it' });
  const { ended = { outcome: 'cancelled', attempts: 0 } } = origin;
  const tried = { tick, to: window.to, entry: withOrigin(entry, undefined), isUnsure: true } as const;
  return end(ended.attempts > 0 && isWholeWork(tick) ? { tried, ...state } : state, ended);
}

/** Replaces how the item stands, and keeps what holds for the whole of its run. */
function withResult(state: KeyState, { tick, window }: Origin, change: Partial<ItemResult>): KeyState {
  const { listing = 0, closes, declinedRepeat, warning } = state.last ?? {};
  const { from } = isWholeWork(tick) ? (state.next ?? window) : window;
  const last = { ...PENDING, listing, closes, declinedRepeat, warning, ...change };
  const error = storedText(last.error, MAX_ERROR_LENGTH);
  return {
    ...state,
    last: {
      ...last,
      error,
      note: storedText(last.note),
      from: from === window.from ? undefined : (from ?? 0),
    },
  };
}

/** Once a regular item has its outcome, the key points to where it is open, if it is. */
function close(state: KeyState, entry: ItemEntry, { id }: BatchRun, { tick }: Origin): KeyState {
  const { last } = state;
  if (!last || !isFinal(last) || !isWholeWork(tick)) return state;
  const openIn = isUnfinished(last) ? id : undefined;
  const scheduled = state.scheduled && withRedone(state.scheduled, tick, last);
  return { ...state, scheduled, openIn, openItem: openIn && digestOf(entry) };
}

/** A scheduled item that was open may be redone or dismissed by a run. */
function withRedone(key: ScheduledKey, tick: Tick, { outcome, attempts, error }: ItemResult): ScheduledKey {
  const history = key.history.map((ended) =>
    ended.tick === tickKey(tick) ? { ...ended, outcome, ...(attempts > 0 && { attempts, error }) } : ended,
  );
  return { ...key, history };
}

function digestOf(entry: ItemEntry): string {
  return digestOfKey(withOrigin(entry, undefined)).toString('base64url');
}

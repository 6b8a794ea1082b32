// What `decideKey` is given, and what it gives back.

import type { Window } from '../../job/context';
import type { JobSettings } from '../../job/options';
import type { Lease, StoreTime } from '../lease';
import type { Result, Usage } from '../run-state';
import type { JobState } from '../state';
import type { Tick } from '../tick';
import type { Group } from './group';
import type { ItemResult } from './item-result';
import type { Filing, Item, KeyState, Plan, ScheduledKey } from './key';
import type { ItemAction, ItemEntry } from './listing';

/** One call for one key, once it has been checked. With neither `at` nor `repeats`, it is for now. */
export interface PlanRequest extends Pick<Plan, 'entry' | 'id' | 'repeats' | 'timezone'> {
  at?: number;
  group?: ScheduledKey['group'];
  /** If it has an idempotency key. */
  call?: [key: string, call: string];
}

/** For a call that comes from the outbox: its row, and when the transaction made it. */
export interface Relayed {
  id: string;
  /** What the row calls the job, which may have two names. */
  name: string;
  madeAt: number;
}

export interface Answer {
  /** The key has had this very call, and nothing more runs for it. */
  isRepeat: boolean;
  /** `replaced`: what the key had will not start. `started`: it had begun, or ended, before this call. */
  earlier?: 'replaced' | 'started';
  /** What became of the key's open item. It `stays` if it stands for a window, or is what this call asks for. */
  openItem?: 'closed' | 'stays';
}

/** One call of `each`. */
export interface ItemCall {
  tick: Tick;
  entry: ItemEntry;
  window: Window<number>;
}

export type ItemAttempt = ItemCall & { key: string; fence: number; attempt: number; group?: Group };

export interface Ending {
  result: Result;
  usage?: Usage;
  startedAt?: number;
  /** A process of it could not be killed. */
  survived?: boolean;
}

export type KeyEvent =
  | { type: 'schedule'; request: PlanRequest; relayed?: Relayed }
  | { type: 'unschedule'; relayed?: Relayed; ifCalledAt?: number }
  /** Unschedules the key, if it was last scheduled in this group before that was cleared. */
  | { type: 'clear'; group: Group }
  /** Leaves only what a window needs, once no attempt is under way. */
  | { type: 'forget' }
  /** Leases what is due, with a fence above `fence`. To its holder it gives the call afresh. `group`: whose turn it is. */
  | { type: 'claim'; lease: Lease; fence?: number; group?: Group }
  /** Moves a key whose attempt is slow out of the way of other workers. */
  | { type: 'slow'; owner: string }
  /** Gives up a lease whose attempt has not started. */
  | { type: 'release'; owner: string; isListed?: boolean }
  /** A listed item has no lease on its key. The claim in its batch, which has this fence, stands for one. */
  | { type: 'begin'; item: Item; fence: number; group?: Group; isGroupFull?: boolean }
  /** With no `ending`, the item's worker is dead. */
  | { type: 'end'; item: Item; fence: number; ending?: Ending }
  | { type: 'end'; owner: string; ending: Ending }
  /** The item is not to run. */
  | { type: ItemAction; item: Item }
  | { type: 'filed'; filing: Filing };

export interface KeyFacts {
  settings: JobSettings;
  /** A client cannot read it. */
  job?: JobState;
  /** Where its window had ended, if the key was once forgotten. */
  forgottenTo?: number;
  now: StoreTime;
  random: number;
}

export interface KeyDecision {
  key: KeyState;
  /** The attempt to start. */
  call?: ItemAttempt;
  /** How a listed item now stands. */
  result?: ItemResult;
  /** A scheduled item that has had an attempt, or an outcome. */
  ended?: Item;
  answer?: Answer;
}

/** A decision in the making: a private copy of the record, which the rules edit. */
export interface KeyDraft extends KeyFacts, KeyDecision {
  /** What `each` is known to read. */
  uses?: Usage;
}

// What a worker asks of the sources of its items.

import type { WorkedEvent } from '../../core/events';
import type { Group } from '../../core/items/group';
import type { KeyState } from '../../core/items/key';
import type { Ending, ItemAttempt } from '../../core/items/key-events';
import type { Run } from '../../core/run-state';

/** Where a worker's items come from: a run's list, the keys that are due, or the groups that are. */
export interface ItemFeed {
  /** Scheduled items have none. */
  readonly run?: Run;
  /** How long it is until a step is worth taking. Infinity if none will be. */
  readonly waitMs: number;
  readonly mayStart: boolean;
  /** Why the item under way is to be aborted, if it is. */
  readonly reasonToStop: string | undefined;
  /** Makes one claim, and has the worker run it. */
  step(): Promise<void>;
  /** The worker turns to something else, so no claim and no news may wait for the next step. */
  rest(): Promise<void>;
}

export interface ClaimedItem {
  /** `undefined` if it is not to run. */
  begin(): Promise<ItemAttempt | undefined>;
  /** Code that reads its window for the first time waits for this. */
  settled?(): Promise<unknown>;
  end(ending: Ending): Promise<void>;
  /** Its process has ended, and the next item starts after this. */
  leave?(): Promise<void>;
  /** Gives back the items behind it. `calling` resolves when its attempt ends. */
  keepAlone(calling?: Promise<unknown>): Promise<void>;
}

/** What a worker has done with a key that it was given. */
export interface KeyNews {
  state?: KeyState;
  hasChanged: boolean;
  /** An attempt of it has ended, or it has had an outcome. */
  hasEnded: boolean;
}

/** Chooses the scheduled keys that a worker comes to next. */
export interface Picker {
  /** Infinity if it knows of nothing more. */
  readonly waitMs: number;
  readonly hasLeftSome: boolean;
  /** The ids of about `count` keys that are due. */
  take(count: number): Promise<string[]>;
  noteKey(id: string, news: KeyNews): void;
  /** The group in whose turn a key was taken. */
  groupOf?(id: string): Group | undefined;
  /** Ends the turns that it has begun, but for that of this key's group. Resolves to what the job should hear. */
  endTurns?(exceptKey?: string): Promise<Pick<WorkedEvent, 'nextAt' | 'behind'>>;
}

// What a job's state keeps of its scheduled items.

/** It is there once the job has had one. */
export interface ScheduledItems {
  /** When its function next looks for items that are due. */
  dispatchAt?: number;
  /** It looks again then, since the due index lags behind the table. */
  recheckAt?: number;
  /** When it next sums up the open items. */
  recountAt?: number;
  /** Names the sum that is under way, unless the open items have changed since it began. */
  recounting?: number;
  /** Every worker of a fan-out now marks a key before it runs its item. No scheduled item starts before this. */
  isReady?: true;
  /** The concurrency that the account's functions share. */
  account?: { limit?: number; checkedAt: number };
  /** A fan-out's workers are to leave these lanes to scheduled items. */
  yielding?: { lanes: number[]; until: number };
  /** Rises with each `cancel`. A worker that sees it rise aborts its item. */
  cancels?: number;
  /** Items that were due by then end as cancelled. */
  cancelledThrough?: number;
  /** The job was removed, and people have been told of its items. */
  isOrphaned?: true;
}

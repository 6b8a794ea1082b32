export interface ItemFailure {
  /** It is cut short. */
  key: string;
  error: string;
}

export interface Listing {
  /** The fence of the invocation that made it. */
  id: number;
  total: number;
  batches: number;
  lanes: number;
  /** When DynamoDB may delete its records. */
  expiresAt: number;
}

export interface Tally {
  succeeded: number;
  failed: number;
  skipped: number;
  /** A few, with each different error before any repeat. */
  failures: ItemFailure[];
  /** The first of the items' own. */
  note?: string;
  warning?: string;
  appliedNothing?: true;
  /** The highest that any of the items had. */
  fence?: number;
}

/** What an outcome keeps of its items. Any that the tally lacks were cancelled or never ran. */
export type ItemsSummary = Tally & Listing;

export interface OpenSummary {
  count: number;
  /** Where the earliest of their windows starts. `undefined` if none of them is of a regular run. */
  from?: number;
  /** One for each cause. */
  failures: ItemFailure[];
  /** The items that were skipped with time left to do: their number, and the one whose window starts first. */
  skipped?: { count: number; from: number; key: string };
}

/** As the job's state has them. */
export interface OpenItems extends Pick<OpenSummary, 'count' | 'from'> {
  since: number;
  at: number;
  detail: string;
  causes?: string[];
}

/** Scheduled items that ended in one stretch of time. Any that the tally lacks were cancelled. */
export type ScheduledTally = Tally & { total: number };

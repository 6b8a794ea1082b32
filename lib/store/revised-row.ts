import type { Clock } from '../basics/clock';
import { messageOf, StoreError } from '../basics/errors';
import { SECOND } from '../basics/time';
import type { StoreTime } from '../core/lease';
import type { StoreClock } from './clock';
import { fromRow, toRow } from './format';
import type { Key, Row, Table } from './table';

/** How many writes back a writer can still find its own. */
const TRAIL_LENGTH = 8;
const MAX_ATTEMPTS = 12;
const MAX_RACES = 40;
/** In practice the end of the invocation comes first. */
const MAX_PATIENT_ATTEMPTS = 2000;

export interface Snapshot<State> {
  /** `undefined` if there is no row yet. */
  state?: State;
  /** The tokens of the latest writes, newest first. The first is the revision. */
  trail: string[];
  clock: StoreClock;
}

export interface Change<State, Result> {
  /** Left out when there is nothing to write. */
  write?: State;
  deleteAfter?: number;
  result: Result;
}

export interface UpdateOptions<State> {
  /** A holder must get its write in. Anyone else gives way to it, and in the end gives up. */
  patient?: boolean;
  /** For a caller whose event nothing would deliver again. It gives way too, but tries for longer. */
  outlastsRaces?: boolean;
  /** What this invocation last read or wrote. It saves a read, and the write's condition still checks it. */
  from?: Snapshot<State>;
  signal?: AbortSignal;
  /** Told of each fault that is to be tried again. */
  onFault?(error: unknown): void;
}

/** Turns what an earlier release stored into today's state, and leaves today's as it is. */
export type Migration<State> = (stored: never, format: unknown) => State;

export function decodeRow<State>(item: Row, migrate?: Migration<State>): { state: State; trail: string[] } {
  const { revision, trail, ...stored } = fromRow<{ revision: string; trail: string[] }>(item);
  const state = migrate ? migrate(stored as never, item.format) : (stored as State);
  return { state, trail: [revision, ...trail] };
}

export function toSnapshot<State>(
  item: Row | undefined,
  clock: StoreClock,
  migrate?: Migration<State>,
): Snapshot<State> {
  return item ? { ...decodeRow(item, migrate), clock } : { trail: [], clock };
}

/** The store answered every time, so this is no outage. */
export class Outraced extends Error {}

/** A row that changes only by: read, decide, then write if the revision is still the one read. */
export class RevisedRow<State extends object> {
  constructor(
    private readonly table: Table,
    private readonly key: Key,
    private readonly clock: Clock,
    /** `spread`: how fast writers that lose a race spread out. `indexed`: the attributes that put a state in the index. */
    private readonly options: {
      migrate?: Migration<State>;
      spread?: number;
      indexed?(state: State): object | undefined;
    } = {},
  ) {}

  async read(): Promise<Snapshot<State>> {
    const { item, clock } = await this.table.get(this.key);
    return toSnapshot(item, clock, this.options.migrate);
  }

  async update<Result>(
    change: (
      state: State | undefined,
      now: StoreClock,
    ) => Change<State, Result> | Promise<Change<State, Result>>,
    { patient = false, outlastsRaces, from, signal, onFault }: UpdateOptions<State> = {},
  ): Promise<{ result: Result; snapshot: Snapshot<State>; now: StoreTime }> {
    // A write that seemed to fail may have been applied, with its reply lost.
    const unconfirmed = new Map<string, Result>();
    let fault: unknown;
    const limit = patient ? MAX_PATIENT_ATTEMPTS : MAX_ATTEMPTS;

    for (
      let attempt = 0;
      attempt < (outlastsRaces && fault === undefined ? MAX_RACES : limit) && !signal?.aborted;
      attempt++
    ) {
      if (fault !== undefined) onFault?.(fault);
      if (attempt > 0) await this.clock.sleep(this.backoffMs(attempt, patient, fault !== undefined), signal);
      let snapshot: Snapshot<State>;
      try {
        snapshot = (attempt === 0 && from) || (await this.read());
      } catch (error) {
        if (!patient && unconfirmed.size === 0) throw this.failure(error);
        fault = error;
        continue;
      }
      const own = snapshot.trail.find((token) => unconfirmed.has(token));
      if (own) return { result: unconfirmed.get(own) as Result, snapshot, now: snapshot.clock() };

      const { write, deleteAfter, result } = await change(snapshot.state, snapshot.clock);
      if (!write) return { result, snapshot, now: snapshot.clock() };
      const revision = this.clock.token();
      const trail = snapshot.trail.slice(0, TRAIL_LENGTH - 1);
      unconfirmed.set(revision, result);
      try {
        const item = toRow(
          this.key,
          { ...write, ...this.options.indexed?.(write), revision, trail },
          deleteAfter,
        );
        const [base] = trail;
        if (await this.table.put(item, base ? { equals: ['revision', base] } : { absent: true })) {
          const written = { state: write, trail: [revision, ...trail], clock: snapshot.clock };
          return { result, snapshot: written, now: snapshot.clock() };
        }
      } catch (error) {
        fault = error;
      }
    }
    throw this.failure(fault ?? new Outraced('too many other writers got there first'));
  }

  /** A holder that lost a race retries at once while others spread out, so that it wins a storm. */
  private backoffMs(attempt: number, patient: boolean, faulted: boolean): number {
    const ceilingMs = faulted ? SECOND : patient ? 5 : 4 * SECOND;
    return (
      this.clock.random() * Math.min(25 * (faulted ? 2 : (this.options.spread ?? 2)) ** attempt, ceilingMs)
    );
  }

  private failure(cause: unknown): Error {
    return new StoreError(
      `Cannot update '${this.key.pk}' / '${this.key.sk}' in DynamoDB: ${messageOf(cause)}`,
      {
        cause,
      },
    );
  }
}

/** Changes a row of any kind or format, and leaves the rest of it as it is. One with no revision has no other writer. */
export async function editRow(
  table: Table,
  clock: Clock,
  { pk, sk }: Key,
  change: (row: Row) => Row,
): Promise<void> {
  for (;;) {
    const { item } = await table.get({ pk, sk });
    if (!item) return;
    const { revision, trail } = item as { revision?: string; trail?: string[] };
    const next = revision && {
      revision: clock.token(),
      trail: [revision, ...(trail ?? [])].slice(0, TRAIL_LENGTH - 1),
    };
    if (
      await table.put(
        { ...change(item), ...next },
        { equals: revision ? ['revision', revision] : ['pk', pk] },
      )
    )
      return;
  }
}

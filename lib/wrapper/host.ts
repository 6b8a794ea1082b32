import type { Invoke } from '../aws/invoke';
import type { Clock } from '../basics/clock';
import type { LambdaFields } from '../executors/executor';
import type { Table } from '../store/table';

/** All that the wrapper and the sweeper need from the world. Lambda has one; the test kit has another. */
export interface Host {
  table: Table;
  clock: Clock;
  /** Writes one JSON line to the log. */
  emit(line: object): void;
  invoke: Invoke;
  /** Ends the runtime, so that Lambda discards the sandbox and every process in it. */
  exit(): Promise<never>;
}

export interface Invocation {
  lambda: LambdaFields;
  /** The time until Lambda ends the process. */
  remainingMs(): number;
}

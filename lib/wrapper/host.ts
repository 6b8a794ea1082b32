// What the wrapper and the sweeper are given.

import type { Invoke } from '../aws/invoke';
import type { ItemQueue } from '../aws/item-queue';
import type { Clock } from '../basics/clock';
import type { Assignment, Executor, LambdaFields } from '../executors/executor';
import type { Service } from '../executors/launch/service';
import type { JobSettings } from '../job/options';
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

export interface SecretSource {
  readFor(assignment: Assignment): Promise<Pick<Assignment, 'secrets' | 'earlierSecrets'>>;
  /** The next call reads them afresh. */
  forget(): void;
}

export interface JobFunction {
  settings: JobSettings;
  namespace: string;
  functionName: string;
  sweeperName: string;
  timerName: string;
  executor: Executor;
  /** It runs in the test kit, which is no deployment, and so owns none of a database's claims. */
  isTest?: boolean;
  secrets?: SecretSource;
  /** For a job with `fanOut`. */
  queue?: ItemQueue;
  /** The concurrency that the account's functions share, if that can be learnt. */
  accountConcurrency?(): Promise<number | undefined>;
  /** For a job that runs elsewhere. */
  service?(name: string): Promise<Service>;
}

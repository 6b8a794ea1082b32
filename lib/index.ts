export { InputError, StoreError } from './basics/errors';
export type { Duration } from './basics/time';
export type { Briefing } from './executors/launch/briefing';
export { type FencedOptions, type FencedWriter, fenced, type TombstoneInput } from './fence/dynamodb';
export { applyPage, claimWindow, type Page, type PageResult } from './fence/postgres/apply';
export type { ClaimWindowOptions } from './fence/postgres/claim';
export type { Queryable } from './fence/postgres/connection';
export { type WriterOptions, waitForWriters } from './fence/postgres/writers';
export type {
  Continuation,
  Declination,
  FanOut,
  HeldLock,
  ItemContext,
  Job,
  JobContext,
  LockHolder,
  LockOptions,
  LockResult,
  Logger,
  Middleware,
  Trigger,
  Window,
} from './job/context';
export { job } from './job/decorator';
export { LockLostError, NonRetryableError, RetryAfterError, StaleFenceError } from './job/errors';
export type { JobOptions, OverlapPolicy } from './job/options';
export { type WithLockOptions, withLock } from './locks/with-lock';

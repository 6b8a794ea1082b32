import type { Effect } from '../core/effects';
import type { Sighting } from '../core/events';
import type { StoreTime } from '../core/lease';
import type { Nudge } from '../locks/lock-wait';
import type { Host, Invocation } from './host';
import type { JobFunction } from './job-function';

export type Watch = Effect & { type: 'watch' };

export interface Watching {
  job: Pick<JobFunction, 'settings' | 'queue' | 'service'>;
  host: Host;
  invocation: Invocation;
  nudge: Nudge;
  now: StoreTime;
  hops: number;
  /** An event has said that some work of this job has ended. */
  expectsEnd: boolean;
}

/** One way to have a run's work done elsewhere. Several invocations may call it at once, and it holds no lease. */
export interface Remote {
  /** Changes nothing in the work. The sighting has a result only if none of the work is running, or can start. */
  look(): Promise<Sighting>;
  /** After a look that found no end: starts the work, keeps it going, or asks it to stop. */
  steer(isStopping: boolean): Promise<Sighting>;
}

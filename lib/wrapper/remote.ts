import type { Observation } from '../core/events';
import { nextLaunchStep, observeLaunch, observeReply } from '../core/launch';
import type { LaunchAway } from '../core/run-state';
import type { Service } from '../executors/launch/service';
import type { Applied } from '../store/job-store';
import type { Host, Invocation, JobFunction } from './host';

export interface WatchContext extends Pick<Applied, 'state' | 'now' | 'storeClock'> {
  job: Pick<JobFunction, 'settings' | 'queue' | 'service'>;
  host: Host;
  invocation: Invocation;
  /** An event has said that some work of this job has ended. */
  expectsEnd: boolean;
}

/** Work that is away. Several invocations may call it at once, and it holds no lease. */
export interface Remote {
  /** Changes nothing in the work. There is a result only if none of the work is running, or can start. */
  look(): Promise<Observation>;
  /** After a look that found no end: starts the work, keeps it going, or asks it to stop. */
  steer(isStopping: boolean): Promise<Observation>;
}

/** Makes the calls that the rules of `core/launch` ask for. */
export function launchRemote(
  service: Service,
  away: LaunchAway,
  run: { now: number; isStopping: boolean; isFirst: boolean },
): Remote {
  const { request, givenUp } = away;
  const { now } = run;
  const facts = { ...service.limits, ...run };
  let { arn } = away;
  return {
    async look() {
      if (givenUp) arn ??= await service.find(request);
      if (arn === undefined) return observeLaunch(away, undefined, facts);
      const state = await service.describe(request, arn, { wasStopped: run.isStopping, now });
      return observeLaunch(away, { arn, state }, facts);
    },
    async steer(isStopping) {
      if (arn !== undefined && isStopping) await service.stop(request, arn);
      const step = arn === undefined ? nextLaunchStep(away, { ...facts, isStopping }) : 'wait';
      if (step === 'send') return observeReply(await service.start(request), now);
      return step === 'give-up' ? { away: { givenUp: { at: now } } } : {};
    },
  };
}

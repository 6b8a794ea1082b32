import { nextLaunchStep, observeLaunch, observeReply } from '../core/launch';
import type { LaunchAway } from '../core/state';
import type { Service } from '../executors/launch/service';
import type { Remote } from './remote';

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

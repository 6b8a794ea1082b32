import { effectOf } from '../core/effects';
import type { LaunchAway } from '../core/state';
import type { Service } from '../executors/launch/service';
import type { JobSettings } from '../job/options';
import { nudgeBy } from '../locks/lock-wait';
import type { Applied, JobItem } from '../store/job-item';
import type { Host, Invocation } from '../wrapper/host';
import { watchWork } from '../wrapper/watch';
import type { Deployment } from './deployment';

/** A job that was removed has no function. So the sweeper keeps its lock, until its work is seen to have ended. */
export async function watchRemovedWork(
  { host, invocation, deployment }: { host: Host; invocation: Invocation; deployment: Deployment },
  settings: JobSettings,
  item: JobItem,
  { effects, now }: Applied,
): Promise<Applied | undefined> {
  const watch = effectOf(effects, 'watch');
  if (!watch) return undefined;
  // The sweeper may look at such work, and may not stop it.
  const service = async (kind: LaunchAway['kind']): Promise<Service> => ({
    ...(await deployment.service(kind)),
    stop: async () => {},
  });
  const nudge = nudgeBy(host.invoke, 0);
  const job = { settings, service };
  const sighting = await watchWork(watch, { job, host, invocation, nudge, now, hops: 0, expectsEnd: false });
  return item.apply(() => ({ type: 'watched', fence: watch.fence, hops: 0, ...sighting }));
}

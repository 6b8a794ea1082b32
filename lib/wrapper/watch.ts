import { messageOf } from '../basics/errors';
import { HOUR, SECOND } from '../basics/time';
import { lockLost, outOfSight } from '../core/away';
import type { EffectOf, Observation } from '../core/events';
import { observeRequest } from '../core/request';
import { storedName } from '../job/options';
import { keepLock, leaveLock } from '../locks/job-locks';
import { Coordinator } from './items/coordinator';
import { launchRemote, type Remote, type WatchContext } from './remote';

/** An event can come before the API shows what it tells of. */
const PAUSES_AFTER_EVENT_MS = [SECOND, 2 * SECOND, 4 * SECOND];

/** Looks at work that is away, and keeps the job's `lock` for as long as that work may run. */
export async function watchWork(watch: EffectOf<'watch'>, context: WatchContext): Promise<Observation> {
  const observation = await lookAndSteer(watch, context).catch((error) =>
    outOfSight(watch.away, messageOf(error)),
  );
  const { name: lock, fence } = watch.run.lock ?? {};
  // Before the outcome is stored: after it, a crash would leave the lock to its long lease.
  if (observation.result && lock !== undefined && fence !== undefined)
    await leaveLock(context.host, storedName(context.job.settings), { lock, fence, leavesLine: false });
  return observation;
}

async function lookAndSteer(watch: EffectOf<'watch'>, context: WatchContext): Promise<Observation> {
  const { lock, phase } = watch.run;
  const { host, job, expectsEnd } = context;
  const remote = await remoteFor(watch, context);
  let seen = await remote.look();
  for (const pauseMs of expectsEnd ? PAUSES_AFTER_EVENT_MS : [])
    if (!seen.result) seen = await host.clock.sleep(pauseMs).then(() => remote.look());
  if (seen.result || seen.fault) return seen;
  // Long enough to outlast the work even if nothing looks at it again.
  const keepMs = job.settings.maxDurationMs + HOUR;
  const isKept =
    lock?.fence !== undefined &&
    (await keepLock(host, storedName(job.settings), lock.name, lock.fence, keepMs));
  const stop = lock && !isKept ? lockLost(lock.name) : undefined;
  // A call to stop it may fail though its state is known, and then the job must not be freed by force.
  const steered = await remote
    .steer(phase.name === 'stopping' || stop !== undefined)
    .catch((error): Observation => ({ fault: messageOf(error) }));
  return { stop, newFault: seen.newFault, ...steered, away: { ...seen.away, ...steered.away } };
}

async function remoteFor(watch: EffectOf<'watch'>, context: WatchContext): Promise<Remote> {
  const { run, away, isFirst } = watch;
  const { job, now } = context;
  if (away.kind === 'items') return new Coordinator(run, away, context);
  if (away.kind === 'command') return settled({ result: away.result });
  if (away.kind === 'request') return settled(observeRequest(away, job.settings.maxDurationMs, now));
  if (!job.service)
    throw new Error(`A deploy has made this an ordinary job, which cannot see its ${away.service}.`);
  const isStopping = run.phase.name === 'stopping';
  return launchRemote(await job.service(away.service), away, { now: now.at, isStopping, isFirst });
}

/** For work of which the job's state tells all that can be known. */
function settled(observation: Observation): Remote {
  return { look: async () => observation, steer: async () => ({}) };
}

import { messageOf } from '../basics/errors';
import { quote } from '../basics/input';
import { HOUR, SECOND } from '../basics/time';
import type { Sighting } from '../core/events';
import type { StopRequest } from '../core/state';
import { storedName } from '../job/options';
import { keepLock, leaveLock } from '../locks/job-locks';
import { Coordinator } from './fan-out/coordinator';
import { Launch } from './launch';
import type { Remote, Watch, Watching } from './remote';

/** An event can come before the API shows what it tells of. */
const PAUSES_AFTER_EVENT_MS = [SECOND, 2 * SECOND, 4 * SECOND];

/** Looks at work that is away, and keeps the job's `lock` for as long as that work may run. */
export async function watchWork(watch: Watch, watching: Watching): Promise<Sighting> {
  const { run, away } = watch;
  const {
    host,
    nudge,
    job: { settings },
  } = watching;
  const { name: lock, fence } = run.lock ?? {};
  const hasLock = lock !== undefined && fence !== undefined;
  const see = async (): Promise<Sighting> => {
    const remote = await remoteFor(watch, watching);
    let sighting = await remote.look();
    for (const pauseMs of watching.expectsEnd ? PAUSES_AFTER_EVENT_MS : [])
      if (!sighting.result) sighting = await host.clock.sleep(pauseMs).then(() => remote.look());
    if (sighting.result) return sighting;
    // Long enough to outlast the work even if nothing looks at it again.
    const isKept = hasLock
      ? await keepLock(host, storedName(settings), lock, fence, settings.maxDurationMs + HOUR)
      : lock === undefined;
    const stop = isKept ? undefined : lockLost(lock);
    // A call to stop it may fail though its state is known, and then the job must not be freed by force.
    const steered = await remote
      .steer(run.phase.name === 'stopping' || stop !== undefined)
      .catch((error): Sighting => ({ fault: messageOf(error) }));
    return { stop, symptom: sighting.symptom, ...steered, away: { ...sighting.away, ...steered.away } };
  };
  const sighting = await see().catch(
    (error): Sighting =>
      away.abandoned
        ? { result: { kind: 'cancelled', note: 'freed by force, with the state of its work unknown' } }
        : { fault: messageOf(error) },
  );
  // Before the outcome is stored: after it, a crash would leave the lock to that long lease.
  if (sighting.result && hasLock)
    await leaveLock(host, storedName(settings), { lock, fence, leavesLine: false }, nudge);
  return sighting;
}

async function remoteFor(watch: Watch, watching: Watching): Promise<Remote> {
  const { run, away } = watch;
  const { job, now } = watching;
  const isStopping = run.phase.name === 'stopping';
  if (away.kind === 'items') return new Coordinator(watch, away, watching);
  if (!job.service)
    throw new Error(`A deploy has made this an ordinary job, which cannot see its ${away.kind}.`);
  return new Launch(await job.service(away.kind), away, isStopping, now.at);
}

function lockLost(lock: string | undefined): StopRequest {
  const error = `The job did not keep lock ${quote(lock)} while its work was under way.`;
  return { note: error, failure: { outcome: 'failed', error } };
}

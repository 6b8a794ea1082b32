import { tickKey, tickLabel } from '../../core/tick';
import { isoTime } from '../../schedule/time';
import { EXIT } from '../exit';
import { printJson, say } from '../output';
import { RemoteJob } from '../remote-job';
import type { TargetOptions } from '../target';

export async function cancel(
  name: string,
  options: TargetOptions & { waiting?: boolean; json?: boolean },
): Promise<number> {
  const job = await RemoteJob.find(name, options);
  const { state: before } = await job.read();
  const asked = (options.waiting ? before.waiting : before.run ? [before.run.tick] : []).map(tickKey);
  const { state } = await job.apply({ type: 'cancel', ticks: asked });
  const flagged = [
    ...state.waiting.filter(({ cancelled }) => cancelled),
    ...(state.run?.cancel ? [state.run.tick] : []),
  ];
  const ticks = flagged.map(tickKey).filter((key) => asked.includes(key));
  if (ticks.length > 0) await job.wake(state);

  const leaseExpiresAt = state.lease && isoTime(state.lease.expiresAt);
  const [first] = ticks;
  if (options.json) {
    printJson({ job: job.settings.name, ticks, leaseExpiresAt });
  } else if (options.waiting) {
    say(`Cancelled ${ticks.length} waiting tick(s) of ${job.settings.name}.`);
  } else if (first === undefined) {
    say(
      `${job.settings.name} has no open run.${state.waiting.length > 0 ? ` --waiting cancels its ${state.waiting.length} waiting tick(s).` : ''}`,
    );
  } else {
    say(`Asked run ${tickLabel(first)} of ${job.settings.name} to stop.`);
    if (leaseExpiresAt)
      say(
        `A live holder stops within seconds. A dead or blocked one keeps the lease until it lapses at ${leaseExpiresAt}.`,
      );
  }
  return EXIT.ok;
}

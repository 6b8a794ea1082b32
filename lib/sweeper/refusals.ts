// Tells people of the jobs that this stack deploys, and that cannot be registered.
import { firesUnserved, judgeService } from '../core/alarm';
import type { Refusal } from '../store/catalog';
import type { Registration } from './register';
import type { Sweep } from './serve-job';

/** Such a job has no entry, so its health record is in the heartbeat. `earlier` are the last sweep's. */
export function reportRefusals(
  { journal, clock, sender }: Sweep,
  { refused, entries }: Registration,
  earlier: Refusal[] = [],
): Refusal[] {
  const refusals = [...refused].map(([{ settings }, reason]): Refusal => {
    const job = settings.name;
    const { health: before } = earlier.find((each) => each.job === job) ?? {};
    const health = judgeService({ settings, health: before }, clock(), {
      kind: 'unregistered',
      fault: reason,
    });
    journal.write(
      clock().at,
      { level: 'error', event: 'fault', job, message: `This job does not run: ${reason}` },
      { Unhealthy: firesUnserved({ settings, health }) ? 1 : undefined },
    );
    sender.collectFromEntry({ settings, health });
    return { job, reason, health };
  });
  // Whoever was told hears that it is well again.
  for (const { job, health } of earlier.filter((each) => !refusals.some((other) => other.job === each.job))) {
    const entry = entries.find(({ settings }) => settings.name === job);
    if (entry && health?.told)
      entry.health = { ...health, faults: health.faults?.map((fault) => ({ ...fault, quietUntil: 0 })) };
  }
  return refusals;
}

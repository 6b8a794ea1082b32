import { randomBytes } from 'node:crypto';
import { MAX_REQUESTED } from '../../core/limits';
import { roomForRequests } from '../../core/operate';
import { findInItem, type Outcome } from '../../core/state';
import { type Tick, tickKey, tickLabel } from '../../core/tick';
import { describeOutcome } from '../../runtime/wording';
import { EXIT } from '../exit';
import { printJson, say } from '../output';
import { RemoteJob } from '../remote-job';
import { reportOutcome } from '../report';
import type { TargetOptions } from '../target';

export async function run(
  name: string,
  options: TargetOptions & { wait?: boolean; json?: boolean },
): Promise<number> {
  const job = await RemoteJob.find(name, options);
  const { now } = await job.read();
  // The earliest that it can be, so that the window never reaches into the future.
  const tick: Tick = { at: now.earliest, trigger: 'manual', id: `manual-${randomBytes(3).toString('hex')}` };
  const seen = await job.apply({ type: 'request', ticks: [tick] });
  if (!findInItem(seen.state, tick) && roomForRequests(seen.state) <= 0) {
    throw new Error(
      `Job '${job.settings.name}' has ${MAX_REQUESTED} requested runs waiting. Let them finish, or \`onetick cancel --waiting\`.`,
    );
  }
  await job.nudge(seen);

  const key = tickKey(tick);
  const behind = seen.state.waiting.find(({ id }) => id === tick.id)?.behind;
  if (!options.json)
    say(
      `Requested run ${tickLabel(key)} of ${job.settings.name}${behind ? `, to follow the open run ${tickLabel(behind)}` : ''}.`,
    );
  if (!options.wait) {
    if (options.json) printJson({ job: job.settings.name, tick: key, waitedFor: behind });
    return EXIT.ok;
  }

  let outcome: Outcome | undefined;
  while (!outcome) [outcome] = await job.poll([tick]);
  if (options.json) printJson(reportOutcome(outcome));
  else say(describeOutcome(outcome));
  return outcome.outcome === 'succeeded' ? EXIT.ok : EXIT.unhealthy;
}

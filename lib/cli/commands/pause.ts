import { tickLabel } from '../../core/tick';
import { parseDuration } from '../../job/duration';
import { readInput } from '../../job/input';
import { within } from '../../job/settle';
import { DAY, SECOND } from '../../schedule/time';
import { EXIT } from '../exit';
import { printJson, say } from '../output';
import { RemoteJob } from '../remote-job';
import { reportJob } from '../report';
import type { TargetOptions } from '../target';

interface PauseOptions extends TargetOptions {
  for?: string;
  reason?: string;
  json?: boolean;
}

export async function pause(name: string, options: PauseOptions): Promise<number> {
  const forMs =
    options.for === undefined
      ? undefined
      : readInput('--for', options.for, (value) => within(parseDuration(value), SECOND, 3650 * DAY));
  const job = await RemoteJob.find(name, options);
  const { state, now } = await job.apply({ type: 'pause', forMs, reason: options.reason?.trim() });
  const report = reportJob(job.entry, state, now);
  if (options.json) {
    printJson(report);
  } else {
    say(
      `Paused ${report.job} until ${report.pause?.until ?? 'it is resumed'}. Its ticks are recorded as skipped.`,
    );
    if (report.run)
      say(
        `The open run ${tickLabel(report.run.tick)} carries on. \`onetick cancel ${report.job}\` stops it.`,
      );
  }
  return EXIT.ok;
}

import { isPaused } from '../../core/health';
import { EXIT } from '../exit';
import { printJson, say } from '../output';
import { RemoteJob } from '../remote-job';
import { reportJob } from '../report';
import type { TargetOptions } from '../target';

export async function resume(name: string, options: TargetOptions & { json?: boolean }): Promise<number> {
  const job = await RemoteJob.find(name, options);
  const before = await job.read();
  const seen = await job.apply({ type: 'resume' });
  await job.nudge(seen);
  const report = reportJob(job.entry, seen.state, seen.now);
  const done = isPaused(before.state, before.now)
    ? `Resumed ${report.job}.`
    : `${report.job} was not paused.`;
  if (options.json) printJson(report);
  else say(report.nextTick ? `${done} Its next tick is at ${report.nextTick}.` : done);
  return EXIT.ok;
}

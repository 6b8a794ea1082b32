import { requireJobOrAll } from '../arguments';
import { connect } from '../connect';
import { EXIT } from '../exit';
import { printJson, say } from '../output';
import type { TargetOptions } from '../target';

export async function resume(
  name: string | undefined,
  options: TargetOptions & { all?: boolean; json?: boolean },
): Promise<number> {
  requireJobOrAll(name, options.all);
  const client = await connect(options);
  const result =
    name === undefined ? await client.resumeAll({ stack: options.stack }) : await client.resume(name);
  if (options.json) printJson(result);
  for (const { job, pause, wasPaused, nextTick, trouble } of options.json ? [] : [result].flat()) {
    const done = wasPaused ? `Resumed ${job}.` : `${job} was not paused.`;
    if (pause) say(`${job} has a pause of its own, and stays paused. \`onetick resume ${job}\` ends it.`);
    else say(nextTick ? `${done} Its next tick is at ${nextTick}.` : done);
    if (trouble && !trouble.isRecovering)
      for (const line of [trouble.message, `Next: ${trouble.command}`]) say(`  ${line}`);
  }
  return EXIT.ok;
}

// Which of `run` and `each` a job's class must have.
import { InputError } from '../basics/errors';
import type { JobSettings } from './options';

/** Notes in the settings if the class has only `each`. */
export function checkMethods(
  settings: JobSettings,
  { hasRun, hasEach }: { hasRun: boolean; hasEach: boolean },
): void {
  if (settings.fanOut && !hasEach)
    throw new InputError('it has fanOut, and no each method. Add `async each(item, ctx: ItemContext)`.');
  if (hasRun) return;
  if (!settings.fanOut)
    throw new InputError(
      'it has an each method, and no run. For scheduled items, add fanOut: {} to its options.',
    );
  const option = (['schedule', 'runOnDeploy', 'lock'] as const).find((key) => settings[key]);
  if (option)
    throw new InputError(
      `${option} is for runs, and it has no run method. Add \`async run(ctx: JobContext)\`, or take ${option} out.`,
    );
  settings.hasNoRun = true;
}

export function requireRun({ name, hasNoRun, runsOn }: JobSettings): void {
  if (runsOn === 'command')
    throw new InputError(
      `Job '${name}' is a command, which only a host can start. Run this there: onetick exec --job ${name} --now -- COMMAND`,
    );
  if (hasNoRun)
    throw new InputError(
      `Job '${name}' has no run method. To run an item now: onetick schedule ${name} --key KEY --item JSON`,
    );
}

// Which of `run` and `each` a job's class must have.
import { InputError } from '../basics/errors';
import type { JobOptions, JobSettings } from './options';

export interface Methods {
  hasRun: boolean;
  hasEach: boolean;
}

export function methodsOf(type: unknown): Methods {
  return { hasRun: hasMethod(type, 'run'), hasEach: hasMethod(type, 'each') };
}

/** A method that is an instance field shows only in the class's source, since synth constructs nothing. */
function hasMethod(type: unknown, name: string): boolean {
  if (typeof type !== 'function') return false;
  if (typeof type.prototype?.[name] === 'function') return true;
  const source = Function.prototype.toString.call(type);
  return (
    new RegExp(`(?<!static )\\b${name}\\s*=[^=]|this, "${name}"`).test(source) ||
    hasMethod(Object.getPrototypeOf(type), name)
  );
}

/** The defaults that a class's methods imply: one with only `each` takes items. */
export function impliedBy({ hasRun, hasEach }: Methods): Partial<JobOptions> {
  return hasEach && !hasRun ? { fanOut: {} } : {};
}

/** Notes in the settings if the class has only `each`. */
export function checkMethods(settings: JobSettings, { hasRun, hasEach }: Methods): void {
  if (settings.fanOut && !hasEach)
    throw new InputError('it has fanOut, and no each method. Add `async each(item, ctx: ItemContext)`.');
  if (hasRun) return;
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

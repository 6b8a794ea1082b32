import { InputError } from '../basics/errors';
import { readInput } from '../basics/input';
import { oneNamed } from '../basics/suggest';
import type { Duration } from '../basics/time';
import type { Middleware } from '../job/context';
import { type Declaration, declarationsOf } from '../job/decorator';
import type { JobOptions } from '../job/options';

export interface TestJobOptions extends Partial<JobOptions> {
  /** Which job, if the class has several. */
  name?: string;
  /** The default export of your middleware's module. */
  middleware?: Middleware;
  /**
   * Where the clock starts.
   * @default '2027-01-01T00:00:00Z'
   */
  now?: Date | string;
  /**
   * Have the sweeper notice due ticks that the test does not deliver.
   * @default false
   */
  detectMissed?: boolean;
  /**
   * The real time that a call of `run` may take before it is taken to hang, and is timed out.
   * @default '3s'
   */
  patience?: Duration;
}

export function pickDeclaration(type: { name: string }, name: string | undefined): Declaration {
  const declarations = declarationsOf(type);
  const [only] = declarations;
  if (!only) throw new InputError(`${type.name} is not a job. Decorate it with @job({ name, schedule }).`);
  if (declarations.length === 1) return only;
  const nameOf = ({ options }: Declaration): string => options.name;
  if (name !== undefined) return readInput('name', name, () => oneNamed(name, declarations, nameOf));
  throw new InputError(
    `${type.name} has several jobs. Pass { name }, with one of: ${declarations.map(nameOf).join(', ')}.`,
  );
}

export function timeOf(time: Date | string): number {
  return readInput('The time', time, () => {
    // Without an offset, a test would depend on the zone of the machine that runs it.
    const at =
      typeof time !== 'string' || /Z$|[+-]\d\d:\d\d$/i.test(time) ? new Date(time).getTime() : Number.NaN;
    if (Number.isNaN(at))
      throw new InputError(`give a Date, or a time with its offset, such as '2027-01-01T09:00:00Z'.`);
    return at;
  });
}

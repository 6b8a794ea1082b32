import type { Construct } from 'constructs';
import { InputError } from '../../basics/errors';
import { readInput } from '../../basics/input';
import { refuseUnknownKeys } from '../../basics/suggest';
import { readOwnCode } from '../../bundle/own-code';
import type { JobOptions } from '../../job/options';
import { ENV } from '../../lambda/environment';
import type { StandInTarget } from '../../lambda/stand-in';
import { Timetable } from '../../schedule/timetable';
import { localRunOf } from '../local-run';
import type { Defaults, JobPlan } from '../plan';
import { functionOptions, resolveWork, type WorkProps } from './work';

const REFUSED = {
  timeout: 'Use maxDuration.',
  memory: 'The command has the memory of its host.',
  jitter: 'Cron starts the command. Give it another minute in its schedule.',
  catchUp: `No host is there to run a tick that was missed. The next run's window covers its time.`,
  runOnDeploy: 'A deploy cannot reach a host. Run `onetick exec --job NAME --now` there.',
};

/** `@job`'s options, less those that need Lambda or Scheduler. `maxDuration` is the limit on time. */
export type CommandOptions = Omit<JobOptions, keyof typeof REFUSED | 'fanOut'>;

export interface CommandProps extends Pick<WorkProps, 'idempotent'> {
  /**
   * A shell command that `onetick dev` and `invoke` run in a host's place, from where `cdk` runs.
   * @default none: under `dev`, start it with `onetick exec --job`, as a host would
   */
  localCommand?: string;
  /**
   * Other exit codes than 0 that are a success, such as the 1 of a `grep` that finds nothing.
   * @default none
   */
  okExitCodes?: readonly number[];
}

export function planCommand(
  scope: Construct,
  options: CommandOptions,
  props: CommandProps,
  defaults: Defaults,
): JobPlan {
  refuseUnknownKeys(props, ['idempotent', 'localCommand', 'okExitCodes']);
  const { idempotent, localCommand: command } = props;
  const isStandIn = localRunOf(scope) !== undefined && command !== undefined;
  const own = functionOptions(isStandIn);
  const { settings, warnings } = resolveWork(
    options,
    { runsOn: 'command', noun: 'a command', refused: REFUSED, own, idempotent },
    defaults,
  );
  settings.okExitCodes = readInput('okExitCodes', props.okExitCodes, readExitCodes);
  const timetable = Timetable.of(settings);
  if (timetable.hasSeconds)
    throw new InputError(
      `cron starts a command once a minute at most, and ${settings.schedule} is in seconds. Give five fields.`,
    );
  if (timetable.drifting)
    throw new InputError(
      `hosts cannot agree on the ticks of ${settings.schedule}. Give the cron expression of the crontab line.`,
    );
  const plan = { settings, warnings, sources: [], exportName: 'StandIn' };
  if (!isStandIn) return { ...plan, code: readOwnCode('command'), functionProps: {} };
  const target: StandInTarget = { command, cwd: process.cwd(), okExitCodes: settings.okExitCodes };
  return {
    ...plan,
    settings: { ...settings, runsOn: undefined },
    code: readOwnCode('standIn'),
    functionProps: { environment: { [ENV.target]: JSON.stringify(target) } },
  };
}

function readExitCodes(codes: unknown): number[] | undefined {
  const isCode = (code: number): boolean => Number.isInteger(code) && code >= 0 && code <= 255;
  if (codes === undefined || (Array.isArray(codes) && codes.every(isCode))) return codes;
  throw new InputError('give a list of whole numbers up to 255, such as [1].');
}

import { InputError } from '../../basics/errors';
import { readInput } from '../../basics/input';
import { fromJson } from '../../basics/json';
import { floorTo, SECOND } from '../../basics/time';
import { isFine } from '../../core/outcome';
import { inputJson } from '../../job/input';
import type { JobSettings } from '../../job/options';
import { findFunction, settingsOf, withJob } from '../../local/app';
import { registerJobs, runItem, runOnce } from '../../local/run-once';
import { pipesRead } from '../../process/lines';
import { Timetable } from '../../schedule/timetable';
import { readJsonInput } from '../arguments';
import { DevConsole } from '../dev-console';
import { EXIT, onInterrupt } from '../exit';
import { type LocalOptions, LocalSession } from '../local-session';
import { printResult } from '../output';
import { readTime } from '../times';

interface InvokeOptions extends LocalOptions {
  tick?: string;
  input?: string;
  item?: string;
  key?: string;
  inspect?: boolean;
}

/** One attempt, at once and alone, however old or far ahead the tick is. */
const ONCE = {
  settleMs: 0,
  retries: 0,
  maxDelayMs: Number.MAX_SAFE_INTEGER,
  after: undefined,
  dependents: undefined,
};

const FOR_AN_ITEM = { lock: undefined, enabled: true };

export async function invoke(job: string, options: InvokeOptions): Promise<number> {
  const input = readInput(`Job '${job}': --input`, readJsonInput(job, options.input), inputJson);
  const item = readJsonInput(job, options.item, '--item');
  if (item === undefined ? options.key !== undefined : (options.tick ?? options.input) !== undefined)
    throw new InputError(`Job '${job}': --tick and --input are for a run, and --key goes with --item.`);
  const { signal } = onInterrupt();
  const terminal = new DevConsole(options.verbose ?? false);
  const session = await LocalSession.start(options, terminal);
  try {
    const synthesised = await session.synthesise(signal);
    const settings = settingsOf(findFunction(synthesised, job));
    if (settings.runsOn === 'command')
      throw new InputError(
        `Job '${settings.name}' is a command, and the stack does not know which. Give it a localCommand.`,
      );
    if (item !== undefined && !settings.fanOut)
      throw new InputError(
        `Job '${settings.name}' takes no items. Give it an each method, and fanOut: {} if it has run too.`,
      );
    if (item === undefined && settings.hasNoRun)
      throw new InputError(`Job '${settings.name}' has no run method. Give it an item: --item '{…}'`);
    const at = tickTimeOf(settings, options.tick);
    const app = withJob(synthesised, settings.name, item === undefined ? ONCE : { ...ONCE, ...FOR_AN_ITEM });
    const definition = findFunction(app, job);
    terminal.warnOf([definition], session.env);
    await session.deploy(app, options.inspect ? job : undefined);
    await registerJobs(session.cloud, app);
    if (item !== undefined) {
      const ended = await runItem(session.cloud, definition, { key: options.key ?? 'invoke', item }, signal);
      await pipesRead();
      if (ended?.result !== undefined) printResult(ended.result);
      return ended?.outcome === 'succeeded' || ended?.outcome === 'skipped' ? EXIT.ok : EXIT.unhealthy;
    }
    const outcome = await runOnce(session.cloud, definition, { at, input }, signal);
    await pipesRead();
    if (outcome?.result !== undefined) printResult(fromJson(outcome.result));
    return outcome && isFine(outcome) ? EXIT.ok : EXIT.unhealthy;
  } catch (error) {
    if (signal.aborted) return EXIT.unhealthy;
    throw error;
  } finally {
    await session.stop();
  }
}

/** By default, the latest time at which the job was due. */
function tickTimeOf(settings: JobSettings, given: string | undefined): number {
  const now = floorTo(Date.now(), SECOND);
  if (given !== undefined) return readTime('--tick', given, { now, timezone: settings.timezone });
  return Timetable.of(settings).previous(now + 1) ?? now;
}

import { constants } from 'node:os';
import { inheritedDescriptors } from '../../process/descriptors';
import { type ExecFlags, readExecOptions, readJobExecOptions } from '../exec/options';
import { ENDING_SIGNALS, hangupRule } from '../exec/protocol';

/** With `--job` there is no lock, so `first` is the first word of the command. */
export async function exec(first: string | undefined, words: string[], flags: ExecFlags): Promise<number> {
  const options =
    flags.job === undefined
      ? readExecOptions(first, words, flags)
      : readJobExecOptions(flags.job, first === undefined ? [] : [first, ...words], flags);
  const launch = {
    argv: options.argv,
    descriptors: inheritedDescriptors(),
    hangup: hangupRule(),
    waitForDescendants: !flags.close,
  };
  const interrupt = interruptOn(ENDING_SIGNALS, launch.hangup === 'pass' ? [] : ['SIGHUP']);
  try {
    return 'job' in options
      ? await (await import('../exec/job.js')).execJob(options, launch, flags, interrupt)
      : await (await import('../exec/lock.js')).execLocked(options, launch, flags, interrupt);
  } catch (error) {
    if (interrupt.aborted && error === interrupt.reason)
      return 128 + constants.signals[error as NodeJS.Signals];
    throw error;
  }
}

/** Aborts with the signal's name, so that a waiter can give up its place in line before it exits. */
function interruptOn(signals: NodeJS.Signals[], ignored: NodeJS.Signals[]): AbortSignal {
  const controller = new AbortController();
  for (const signal of signals)
    process.on(signal, () => ignored.includes(signal) || controller.abort(signal));
  return controller.signal;
}

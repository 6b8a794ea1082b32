import { fork } from 'node:child_process';
import { constants } from 'node:os';
import { extname, join } from 'node:path';
import { systemClock } from '../../basics/clock';
import { messageOf } from '../../basics/errors';
import { quote } from '../../basics/input';
import { formatDuration } from '../../basics/time';
import type { Renewal } from '../../locks/renewal';
import { stdioWith } from '../../process/descriptors';
import { signalGroup } from '../../process/group';
import { EXIT } from '../exit';
import { ENDING_SIGNALS, type GuardOrder, type GuardReport, type Launch } from './protocol';

const FORWARDED: NodeJS.Signals[] = [...ENDING_SIGNALS, 'SIGUSR1', 'SIGUSR2', 'SIGALRM', 'SIGWINCH'];

export interface Ending {
  code: number;
  /** Set if the code is onetick's own, and not the command's. */
  complaint?: string;
  /** The signal that killed the command, or that told it to end. */
  signal?: NodeJS.Signals;
}

export interface GuardOptions {
  maxRuntimeMs?: number;
  /** What messages call that limit. */
  limitName?: string;
  /** Stops the command. Its reason says why. */
  stop?: AbortSignal;
  /** In place of this process's standard output and error. */
  output?: [stdout: number, stderr: number];
}

/** Runs the command through the guard, for as long as every lease is held. */
export function runGuarded(
  locks: Renewal[],
  launch: Launch,
  { maxRuntimeMs, limitName = '--max-runtime', stop: asked, output = [1, 2] }: GuardOptions,
): Promise<Ending> {
  const stdio = [...stdioWith(launch.descriptors), 'ignore' as const].toSpliced(1, 2, ...output);
  // Node keeps only descriptors before the first gap from its children. A daemon would hold this one open.
  stdio[stdio.indexOf('ignore')] = 'ipc';
  const guard = fork(join(__dirname, `guard${extname(__filename)}`), { detached: true, stdio });
  const order = (message: GuardOrder): void => void guard.send(message, () => {});
  const done = new AbortController();
  let pid: number | undefined;
  let stopped: Ending | undefined;
  let ended: Ending | undefined;
  let told: NodeJS.Signals | undefined;

  const stop = (ending: Ending): void => {
    stopped ??= ending;
    order({ type: 'stop' });
  };
  const stopByMs = (): number => Math.min(...locks.map((lock) => lock.stopByMs));
  const anyLost = AbortSignal.any(locks.map(({ signal }) => signal));
  order({ type: 'start', stopByMs: anyLost.aborted ? 0 : stopByMs(), ...launch });
  for (const lock of locks) lock.onDeadline = () => order({ type: 'deadline', stopByMs: stopByMs() });
  anyLost.addEventListener('abort', () => stop(lost(messageOf(anyLost.reason))), { signal: done.signal });
  const cancel = (): void =>
    stop({ code: EXIT.cancelled, complaint: `The command was stopped: ${asked?.reason}.` });
  if (asked?.aborted) cancel();
  asked?.addEventListener('abort', cancel, { signal: done.signal });
  for (const signal of FORWARDED)
    process.on(signal, () => {
      if (signal === 'SIGINT' || signal === 'SIGTERM') told = signal;
      order({ type: 'signal', signal });
    });
  // It counts from the command's start, since the guard may be slow to boot.
  const onStarted = (report: GuardReport & { type: 'started' }): void => {
    pid = report.pid;
    if (maxRuntimeMs === undefined) return;
    const complaint = `The command passed its ${limitName} of ${formatDuration(maxRuntimeMs)}, and was stopped.`;
    void systemClock
      .sleep(maxRuntimeMs, done.signal)
      .then((elapsed) => elapsed && stop({ code: EXIT.maxRuntime, complaint }));
  };

  guard.on('message', (report: GuardReport) => {
    if (report.type === 'started') onStarted(report);
    else if (report.type === 'unstartable') ended = cannotStart(launch, report.error);
    else if (report.lapsed) ended = stopped ?? lost('The lock was not renewed in time.');
    else
      ended = stopped ?? {
        code: report.code ?? 128 + constants.signals[report.signal as NodeJS.Signals],
        signal: report.signal ?? told,
      };
  });
  return new Promise((resolve) => {
    guard.on('error', (error) => resolve(cannotStart(launch, error.message)));
    // The channel closes only after its last message has been read.
    guard.on('disconnect', () => {
      done.abort();
      if (!ended) signalGroup(pid, 'SIGKILL');
      resolve(ended ?? lost('The process that guards the lock was killed.'));
    });
  });
}

function lost(why: string): Ending {
  return { code: EXIT.lockLost, complaint: `${why} The command was stopped.` };
}

function cannotStart({ argv: [file] }: Launch, error: string): Ending {
  const hint = file?.startsWith('-') ? ' Options go before the name of the lock.' : '';
  return { code: EXIT.cannotStart, complaint: `Cannot start ${quote(file)}: ${error}.${hint}` };
}

// A process of its own, between `onetick exec` and the command. It kills the command when the lease is
// about to lapse, or `onetick exec` is gone: neither can be left to a process that may be dead.
import { type ChildProcess, spawn } from 'node:child_process';
import type { Readable } from 'node:stream';
import { hostClock } from '../../basics/host-clock';
import { holdersOf, linkOf, markDescriptor, stdioWith } from '../../process/descriptors';
import { endProcess, signalGroup, signalProcess } from '../../process/group';
import { groupOf } from '../../process/proc';
import {
  ENDING_SIGNALS,
  type GuardOrder,
  type GuardReport,
  type HangupRule,
  type Launch,
  STOP_GRACE_MS,
  treatsHangup,
} from './protocol';

let command: ChildProcess | undefined;
/** As with flock(1), a process that inherits `stream` keeps the lock. It can be found, since its descriptor `fd` points to `link`. */
let keeper: { fd: number; stream: Readable; link?: string } | undefined;
let hangup: HangupRule = 'pass';
let stopByMs = 0;
let stopping = false;
let lapsed = false;

function report(message: GuardReport): void {
  process.send?.(message, () => message.type === 'started' || endProcess());
}

const hasExited = (): boolean => command?.exitCode !== null || command.signalCode !== null;

/** A daemon has left the command's group, and is known by the descriptor. */
function signalAll(signal: NodeJS.Signals): void {
  signalGroup(command?.pid, signal);
  if (!keeper?.link || (signal !== 'SIGKILL' && !hasExited())) return;
  for (const pid of holdersOf(keeper.fd, keeper.link))
    if (pid !== process.pid && groupOf(pid) !== command?.pid) signalProcess(pid, signal);
}

function kill(): void {
  signalAll('SIGKILL');
  // One that cannot be found or killed may hold the descriptor for ever.
  keeper?.stream.destroy();
}

function stop(signal: NodeJS.Signals): void {
  stopping = true;
  signalAll(signal);
  setTimeout(kill, STOP_GRACE_MS);
}

function pass(signal: NodeJS.Signals): void {
  if (signal === 'SIGHUP' && hangup === 'ignore') return;
  // With the command gone, nobody else would take this as the end of the whole.
  if (hasExited() && ENDING_SIGNALS.includes(signal)) stop(signal);
  else if (signal !== 'SIGHUP' || hangup === 'pass') signalAll(signal);
  else if (command?.pid && treatsHangup(command.pid, 'SigCgt')) signalProcess(command.pid, signal);
}

async function watchLease(): Promise<void> {
  while (hostClock.monotonicMs() < stopByMs)
    await hostClock.sleep(Math.min(100, stopByMs - hostClock.monotonicMs()));
  lapsed = true;
  kill();
}

function start({ argv: [file = '', ...args], env, descriptors, waitForDescendants }: Launch): void {
  const stdio = stdioWith(descriptors);
  // Above 9, so that no script's own redirection closes it.
  const fd = Math.max(10, stdio.length);
  while (waitForDescendants && stdio.length < fd) stdio.push('ignore');
  if (waitForDescendants) stdio.push('pipe', markDescriptor());
  command = spawn(file, args, { env, detached: true, stdio });
  command.on('error', ({ code }: NodeJS.ErrnoException) =>
    report({ type: 'unstartable', error: String(code) }),
  );
  if (command.pid === undefined) return;
  if (waitForDescendants)
    keeper = {
      stream: (command.stdio[fd] as Readable).resume(),
      fd: fd + 1,
      link: linkOf('self', stdio[fd + 1] as number),
    };
  report({ type: 'started', pid: command.pid });
  command.on('close', (code, signal) => {
    if (stopping) kill();
    report({ type: 'ended', code, signal, lapsed });
  });
}

function obey(order: GuardOrder): void {
  if (order.type === 'signal') {
    pass(order.signal);
  } else if (order.type === 'stop') {
    stop('SIGTERM');
  } else if (order.type === 'deadline') {
    stopByMs = order.stopByMs;
  } else if (order.stopByMs > hostClock.monotonicMs()) {
    ({ stopByMs, hangup } = order);
    start(order);
    void watchLease();
  } else {
    report({ type: 'ended', code: null, signal: null, lapsed: true });
  }
}

process.on('message', (order: GuardOrder) => {
  try {
    obey(order);
  } catch (error) {
    report({ type: 'unstartable', error: (error as Error).message });
  }
});
process.on('disconnect', () => {
  kill();
  endProcess();
});
// A service manager signals every process of a unit. The command gets its own copy, and may need time.
for (const signal of ENDING_SIGNALS) process.on(signal, () => {});

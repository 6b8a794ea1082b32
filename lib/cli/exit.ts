// How a command ends: its exit code, or an interrupt.

import { once } from 'node:events';
import type { Explanation } from '../client/faults';

/** From sysexits.h where it has a code, as flock(1) does. */
export const EXIT = {
  ok: 0,
  /** The command worked, and what it found or waited for is bad. */
  unhealthy: 1,
  usage: 64,
  cannotStart: 69,
  lockLost: 70,
  unreachable: 74,
  denied: 77,
  maxRuntime: 124,
  /** As for timeout(1) and env(1): the tool itself failed. */
  bug: 125,
  /** As for SIGTERM, which the command was sent. */
  cancelled: 143,
} as const;

export const EXIT_BY_FAULT: Record<Explanation['kind'], number> = {
  input: EXIT.usage,
  denied: EXIT.denied,
  unreachable: EXIT.unreachable,
  bug: EXIT.bug,
};

/** Aborts on Ctrl-C, on being told to end, and when the terminal or the reader of the output goes away. */
export function onInterrupt(): AbortController {
  const controller = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => controller.abort());
  process.stdout.removeAllListeners('error').on('error', () => controller.abort());
  return controller;
}

export async function untilAborted(signal: AbortSignal): Promise<void> {
  if (!signal.aborted) await once(signal, 'abort');
}

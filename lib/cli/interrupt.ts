/** Aborts on Ctrl-C, on being told to end, and when the terminal or the reader of the output goes away. */
export function onInterrupt(): AbortController {
  const controller = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => controller.abort());
  process.stdout.removeAllListeners('error').on('error', () => controller.abort());
  return controller;
}

export function untilAborted(signal: AbortSignal): Promise<void> {
  return new Promise((resolve) =>
    signal.aborted ? resolve() : signal.addEventListener('abort', () => resolve()),
  );
}

/**
 * For a child whose parent waits for it, and has been told all it needs. On Node 24, `process.exit`
 * can deadlock against a background compile that is waiting for garbage collection.
 */
export function endProcess(): void {
  process.kill(process.pid, 'SIGKILL');
}

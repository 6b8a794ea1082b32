/** Something that job code has left going after it returned. */
export interface Pending {
  what: string;
  /**
   * - `work`: it gets to finish.
   * - `maybe`: so does this, but it may be a loop that waits for the signal or for `close()`, so it delays those only briefly.
   * - `helper`: a process or a thread, which may be at work or idle for ever. It gets a few seconds.
   * - `soon`: the same, and nobody is warned if it is killed.
   * - `idle`: it is not waited for.
   */
  kind: 'work' | 'maybe' | 'helper' | 'soon' | 'idle';
}

/** How long anything gets that may never end by itself. */
export const PATIENCE_MS = 3000;

export function namesOf(pending: Pending[]): string[] {
  return [...new Set(pending.map(({ what }) => what))];
}

export function killedWarning(names: string[]): string {
  return `${names.join(', ')} was killed, a few seconds after the code had returned. Await its end, or stop it in close().`;
}

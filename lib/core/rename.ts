// A job that was renamed without `formerly` would start with no window, and process all history again. So it is suspended.
// The sweeper marks it in the catalog if a removed job had the same file, class or schedule. A job reads its entry before
// its first run, and waits for the sweeper if that is marked or missing.
import { storedName } from '../job/options';
import type { CatalogEntry } from './catalog';
import type { Draft, JobEvent } from './events';
import type { JobState } from './state';

/** The jobs that a deploy removed, which a job that it added may be. `before` and `after` are the whole catalog. */
export function findRenames(
  before: CatalogEntry[],
  after: CatalogEntry[],
): { added: CatalogEntry; removed: CatalogEntry }[] {
  const deployed = (entries: CatalogEntry[]): CatalogEntry[] => entries.filter(({ removed }) => !removed);
  const onlyIn = (these: CatalogEntry[], those: CatalogEntry[]): CatalogEntry[] => {
    const names = new Set(deployed(those).map(({ settings }) => storedName(settings)));
    return deployed(these).filter(({ settings }) => !names.has(storedName(settings)));
  };
  const gone = onlyIn(before, after);
  return onlyIn(after, before).flatMap((added) =>
    gone.filter((removed) => isSameJob(removed, added)).map((removed) => ({ added, removed })),
  );
}

function isSameJob(removed: CatalogEntry, added: CatalogEntry): boolean {
  const { name, formerly, schedule } = added.settings;
  if (removed.settings.name === name || removed.settings.name === formerly) return true;
  return (
    removed.settings.schedule === schedule ||
    (removed.sources ?? []).some((source) => added.sources?.includes(source))
  );
}

/** Its first run may still be under way. */
export function hasWindow({ covered, tried, run, scheduled }: JobState): boolean {
  return (covered ?? tried ?? run ?? scheduled) !== undefined;
}

/** A first tick can arrive before the sweeper has seen the deploy. */
export function needsRenameCheck(
  { fence, hold, checkedRename, scheduled }: JobState,
  event: JobEvent,
): boolean {
  return 'offer' in event && fence === 0 && !hold && !scheduled && checkedRename === undefined;
}

export function takeRenameCheck({ state, now }: Draft, formerly: string | undefined): void {
  // It was told that it is new, and has a window of its own by now, which `formerly` would abandon.
  const isEstablished = state.checkedRename === '' && state.fence > 0;
  if (formerly !== undefined && formerly !== state.checkedRename && !isEstablished) {
    state.hold = { since: now.at, formerly };
    state.checkedRename = formerly;
  } else if (state.hold && state.hold.formerly === undefined) {
    state.hold = undefined;
    state.checkedRename ??= '';
  }
}

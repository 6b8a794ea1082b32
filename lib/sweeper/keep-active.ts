import { type CatalogEntry, needsWaking } from '../core/catalog';
import { wakeMessage } from '../core/messages';
import { storedName } from '../job/options';
import { faultEntry } from '../report/journal';
import type { Applied } from '../store/job-store';
import type { SweeperScope } from './deployment';

/** Invokes a function that has been idle for so long that Lambda would soon make it inactive. */
export async function keepActive(
  { host, journal }: SweeperScope,
  entry: CatalogEntry,
  { state, now }: Applied,
): Promise<void> {
  const { settings, functionName } = entry;
  if (!needsWaking(entry, state, now.at)) return;
  try {
    await host.invoke(functionName, wakeMessage(storedName(settings), state.fence));
    entry.wokenAt = now.at;
  } catch (error) {
    journal.write(now.at, { ...faultEntry('keep the function active', error), job: settings.name });
  }
}

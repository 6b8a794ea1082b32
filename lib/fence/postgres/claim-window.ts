import type { Window } from '../../job/context';
import { NonRetryableError } from '../../job/errors';
import { Claim, type Claimant, type ClaimWindowOptions } from './claim';
import type { Queryable } from './connection';

/**
 * Call it first in your transaction, once in an attempt. It refuses a stale fence, waits for late writers, and
 * returns the part of the window that no committed transaction has applied, or `undefined`.
 */
export async function claimWindow(
  client: Queryable,
  context: Claimant,
  options: ClaimWindowOptions = {},
): Promise<Window | undefined> {
  const claim = await Claim.begin(client, context, options);
  if (claim.isRepeat) {
    throw new NonRetryableError(
      `Job '${context.job}' called claimWindow twice in one attempt, and the first commit marked the whole window as applied. ` +
        `To commit in parts, use applyPage. To apply the window again, undo its first part and run: ${claim.rewindSql()}`,
    );
  }
  if (await claim.openWindow()) {
    throw new NonRetryableError(
      `Job '${context.job}' has a window that applyPage has partly applied, and claimWindow would repeat that part. Finish it with applyPage first.`,
    );
  }
  const window = claim.unapplied;
  if (!window) {
    await claim.decline();
    return undefined;
  }
  await claim.awaitWriters();
  await claim.advanceTo(window.to);
  return window;
}

// The two ways to apply a window in PostgreSQL: in one transaction, or a page at a time.

import { quote } from '../../basics/input';
import { progressJson } from '../../core/limits';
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

export interface Page<Cursor> {
  /** The same for every page, until the last. */
  readonly window: Window;
  /** What the page before returned. `undefined` for a window's first page. */
  readonly cursor: Cursor | undefined;
}

/** Where the next page starts, as plain JSON, or that this was the window's last. */
export type PageResult<Cursor> = { cursor: Cursor } | { done: true };

/**
 * Applies one page of a window in your transaction, and stores its cursor there too. So a crash at any
 * point loses and repeats nothing. Resolves to whether there is more: if so, commit and call it again.
 */
export async function applyPage<Cursor>(
  client: Queryable,
  context: Claimant,
  apply: (page: Page<Cursor>) => PageResult<Cursor> | Promise<PageResult<Cursor>>,
  options: ClaimWindowOptions = {},
): Promise<boolean> {
  const claim = await Claim.begin(client, context, options);
  // An earlier run may have left a window open. Its cursor means something only within its own bounds.
  const open = await claim.openWindow();
  const window = open?.window ?? claim.unapplied;
  if (!window) {
    await claim.decline();
    return false;
  }
  if (!open) await claim.awaitWriters();

  const result = await apply({ window, cursor: open && JSON.parse(open.cursor) });
  const { done, cursor }: { done?: unknown; cursor?: unknown } = Object(result);
  if (done === true) {
    if (open) await claim.setOpenWindow(undefined);
    await claim.advanceTo(window.to);
    return window.to < context.window.to;
  }
  const json = cursor === undefined ? undefined : progressJson(context.job, cursor, 'cursor');
  if (json === undefined || json === open?.cursor) {
    throw new NonRetryableError(
      `Job '${context.job}': a page returned ${quote(result)}. Return { cursor } with a cursor that has moved on, or { done: true } after the last page.`,
    );
  }
  await claim.setOpenWindow({ window, cursor: json });
  await claim.advanceTo(claim.applied);
  return true;
}

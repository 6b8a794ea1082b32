import type { Draft } from './events';
import type { Outcome } from './outcome';
import { tickTime } from './tick';

/** Past this many, outcomes share a range, so that the state stays small while the sweeper is down. */
const MAX_SINGLE = 20;
const MAX_SHARING = 200;

/** Marks an outcome for the sweeper to put on EventBridge, if a rule asks for it. */
export function markUnpublished({ state, settings }: Draft, { tick, outcome, endedAt }: Outcome): void {
  if (!settings.publishes?.includes(outcome)) return;
  const ranges = state.unpublished ?? [];
  const id = Math.max(endedAt, (ranges.at(-1)?.id ?? 0) + 1);
  const shares = ranges.length > MAX_SINGLE && (ranges.at(-1)?.count ?? 0) < MAX_SHARING;
  const at = tickTime(tick);
  const { from = at, to = at, since = endedAt, count = 0 } = (shares && ranges.pop()) || {};
  state.unpublished = [
    ...ranges,
    { id, from: Math.min(from, at), to: Math.max(to, at), since: Math.min(since, endedAt), count: count + 1 },
  ];
}

export function markPublished({ state }: Draft, ids: number[]): void {
  const left = state.unpublished?.filter(({ id }) => !ids.includes(id));
  state.unpublished = left?.length ? left : undefined;
}

// A tick that waits for other jobs stays in line, and holds no lease or lock. The sweeper tells how those jobs stand.
// A job's role cannot read another's state. Each job nudges the sweeper after it writes, so whichever writes last, the
// check that follows sees both writes. For a manual run, the client does the sweeper's part.

import { replaceRun } from './admit';
import { type AfterEvent, type Draft, noticesOf, notify } from './events';
import { keepRaised } from './health';
import { storedText } from './limits';
import { nudgeMessage } from './messages';
import { skip } from './record';
import { type Dependency, isFromSchedule, needsVerdict, type Tick, tickKey, waitsForJobs } from './tick';
import { windowEnd } from './window';

export function takeVerdicts(draft: Draft, { verdicts }: AfterEvent): void {
  const { state, settings } = draft;
  for (const { tick: key, dependencies } of verdicts) {
    const tick = state.waiting.find((each) => tickKey(each) === key && needsVerdict(each, settings));
    if (!tick) continue;
    const unmet = isFromSchedule(tick) ? dependencies.filter((each) => !isMet(draft, each)) : [];
    const declined = unmet.find(({ is }) => is === 'declined');
    if (declined) {
      state.waiting = state.waiting.filter((each) => each !== tick);
      skip(draft, tick, 'declined', undefined, describe(declined, 'declined its tick'));
    } else if (unmet.length === 0) {
      release(draft, tick, dependencies);
    } else if (tick === state.waiting.find((each) => waitsForJobs(each, settings))) {
      // Only the first in line, which keeps the state small.
      keepWaiting(draft, tick, unmet);
    }
  }
}

/** A job that declined, or that has open items, holds the tick back only if it has no new time for it. */
function isMet({ state, settings }: Draft, { job, is, doneUntil }: Dependency): boolean {
  if (is === 'done' || (is === 'open' && settings.orderOnly?.includes(job))) return true;
  const hasNewTime = doneUntil === undefined || doneUntil > (windowEnd(state) ?? 0);
  return (is === 'declined' || is === 'open') && hasNewTime;
}

function release(draft: Draft, tick: Tick, dependencies: Dependency[]): void {
  const { settings, now } = draft;
  const limits = dependencies.filter(({ job }) => !settings.orderOnly?.includes(job));
  tick.until = Math.min(tick.at, ...limits.map(({ doneUntil = tick.at }) => doneUntil));
  tick.readyAt = now.at;
  tick.pending = undefined;
  if (!isFromSchedule(tick)) return;
  replaceRun(draft, tick);
  reportStuck(draft, tick, limits);
}

function keepWaiting(draft: Draft, tick: Tick, open: Dependency[]): void {
  const pending = open.map(({ job }) => job);
  if (String(pending) !== String(tick.pending))
    notify(draft, { type: 'blocked', tick: tickKey(tick), note: `it runs after ${pending.join(', ')}` });
  tick.pending = pending;
  tick.after = [...new Set([...(tick.after ?? []), ...pending])];
  reportStuck(draft, tick, open);
}

function reportStuck(draft: Draft, tick: Tick, dependencies: Dependency[]): void {
  const stuck = dependencies.find(({ is }) => is === 'stuck' || is === 'open');
  if (stuck)
    keepRaised(draft, {
      kind: 'dependency',
      tick: tickKey(tick),
      detail: describe(stuck, 'is stuck'),
    });
}

function describe({ job, why }: Dependency, what: string): string {
  return storedText(`${job} ${what}${why ? ` (${why})` : ''}`);
}

/** Asks the sweeper to check this job if it has begun to wait for the sweeper, and its dependents if it has an outcome. */
export function planNudge({ state, settings, effects, admitted, mayBeRenamed }: Draft): void {
  const hasNews = noticesOf(effects).some(
    (notice) => notice.type === 'outcome' && (notice.outcome.reason ?? 'declined') === 'declined',
  );
  const isNew = (tick: Tick): boolean => needsVerdict(tick, settings) && admitted.includes(tickKey(tick));
  const jobs = [
    ...(state.waiting.some(isNew) || (mayBeRenamed && state.hold) ? [settings.name] : []),
    ...((hasNews && settings.dependents) || []),
  ];
  if (jobs.length > 0) effects.push({ type: 'nudge', message: nudgeMessage(jobs) });
  for (const [sweeper, its] of Object.entries((hasNews && state.dependents) || {}))
    effects.push({ type: 'nudge', message: nudgeMessage(its), sweeper });
}

// How a job stands with a tick that runs after it.

import { clamp, DAY, floorTo, HOUR, isoTime, MINUTE } from '../basics/time';
import type { JobSettings } from '../job/options';
import { Timetable } from '../schedule/timetable';
import type { CatalogEntry } from './catalog';
import { findFault, healthOf } from './health';
import { shortName } from './items/listing';
import type { StoreTime } from './lease';
import type { Outcome } from './outcome';
import { findInState, type JobState } from './state';
import { type Dependency, tickKey } from './tick';
import { isCovered, windowEnd } from './window';

/** Read in this order, so that a tick that was due is found in one of them. */
export interface Upstream {
  entry: CatalogEntry;
  state: JobState;
  /** Those of `ticksNeeded` that have one, each with its words. */
  outcomes: (Pick<Outcome, 'tick' | 'outcome' | 'reason' | 'note'> & { message: string })[];
}

/** The job's latest due time at or before `at`, and its latest tick that has arrived. Either is -1 if there is none. */
export function ticksNeeded(
  { entry, state }: Omit<Upstream, 'outcomes'>,
  at: number,
): [due: number, arrived: number] {
  const { newest = -1 } = state;
  return [Timetable.of(entry.settings).previous(at + 1) ?? -1, newest];
}

export function standingOf(upstream: Upstream, at: number, now: StoreTime): Dependency {
  const { entry, state, outcomes } = upstream;
  const { name: job } = entry.settings;
  const outcomeOf = (time: number): Upstream['outcomes'][number] | undefined =>
    outcomes.find(({ tick }) => tick === tickKey({ at: time }));
  const timetable = Timetable.of(entry.settings);
  const isOver = timetable.next(at) === undefined;
  const [due, arrived] = ticksNeeded(upstream, at);
  // The sweeper has checked that time and recorded no tick, so the job had another schedule then.
  const wasNeverDue =
    due <= entry.checkedThrough && !outcomeOf(due) && !findInState(state, { at: due, trigger: 'schedule' });
  const hasNeverRun = !state.covered && state.newest === undefined;
  // Under `dev --every`, the ticks that arrive are later than the last that was due.
  const latest = wasNeverDue && (isOver || !hasNeverRun) ? arrived : Math.max(due, arrived);
  const isOffSchedule = timetable.previous(arrived + 1) !== arrived;
  // Once a later tick has arrived, it is not known which came before this one. Only a success says that it is done.
  const needed = arrived <= at ? latest : isOffSchedule ? at : due;
  const outcome = outcomeOf(needed) ?? (wasNeverDue ? outcomeOf(arrived) : undefined);
  const isDone = needed < 0 || isCovered(state, needed);
  const isDeclined = !isDone && outcome?.reason === 'declined';

  const end = isOver && (isDone || isDeclined) ? undefined : (windowEnd(state) ?? 0);
  const { from: openFrom, count = 0 } = state.open ?? {};
  const { skipped } = state;
  const ends = [end, openFrom, skipped?.from].filter((time) => time !== undefined);
  const doneUntil = ends.length > 0 ? Math.min(...ends) : undefined;
  const standing = (is: Dependency['is'], why?: string): Dependency => ({ job, is, why, doneUntil });
  if ((isDone || isDeclined) && openFrom !== undefined && openFrom < at)
    return standing('open', `it has ${count} open item${count === 1 ? '' : 's'}`);
  const isLongSkip = skipped && now.at - skipped.since >= clamp(entry.settings.intervalMs, HOUR, DAY);
  if ((isDone || isDeclined) && isLongSkip && skipped.from < at)
    return standing(
      'open',
      `it has skipped ${skipped.count} key(s), such as ${shortName(skipped.key)} since ${isoTime(floorTo(skipped.since, MINUTE))}. To give up their time: onetick dismiss ${job} --skipped`,
    );
  if (isDone) return standing('done');
  if (isDeclined) return standing('declined', outcome.note);

  const health = healthOf(state, entry.settings, now);
  if (health === 'paused' || health === 'disabled') return standing('stuck', health);
  if (state.hold?.formerly !== undefined)
    return standing('stuck', 'it is suspended, as it seems to have been renamed');
  const upstreamFault = findFault(state, 'dependency');
  if (upstreamFault && state.waiting.some(({ pending }) => pending))
    return standing('stuck', upstreamFault.detail);
  // A tick that was lost to a busy job is covered by one of the next.
  const isLost = outcome && outcome.reason !== 'overlap' && outcome.reason !== 'superseded';
  return isLost ? standing('stuck', outcome.message) : standing('pending');
}

/** Why a tick can never follow a job of another stack, which synth could not check. */
export function whyUnusable(
  settings: JobSettings,
  upstream: CatalogEntry | undefined,
  find: (name: string) => CatalogEntry | undefined,
): string | undefined {
  if (!upstream) return 'no job of that name is deployed on this table';
  if (!Timetable.of(upstream.settings).isKnown) return 'it has no known due times. Give it a cron schedule';
  const reached = new Set([upstream]);
  for (const entry of reached) {
    if (entry.settings.name === settings.name)
      return `it runs after ${settings.name}, so they wait for each other`;
    for (const next of (entry.settings.after ?? []).map(find)) if (next) reached.add(next);
  }
  return undefined;
}

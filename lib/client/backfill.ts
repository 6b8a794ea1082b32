import { InputError } from '../basics/errors';
import { isoTime, isoTimeOf } from '../basics/time';
import type { Outcome } from '../core/outcome';
import { findInState, type JobState, openTicks } from '../core/state';
import { isFromSchedule, type Tick, tickKey, tickTime } from '../core/tick';
import { isCovered, windowEnd } from '../core/window';
import { requireRun } from '../job/methods';
import { type OutcomeReport, reportOutcome } from '../report/outcome-report';
import { exceptedDate } from '../schedule/except';
import { Timetable } from '../schedule/timetable';
import { rangeOf } from './arguments';
import { newId, refuseIfSuspended } from './operations';
import type { BackfillOptions, BackfillSummary } from './options';
import type { RemoteJob } from './remote-job';

const MAX_TICKS = 20_000;
/** Few enough to keep the state small, and to leave room for `onetick run`. */
const IN_FLIGHT = 20;

export async function backfill(
  job: RemoteJob,
  options: BackfillOptions,
): Promise<BackfillSummary & { outcomes: OutcomeReport[] }> {
  requireRun(job.settings);
  const { from, to } = rangeOf({ from: options.from, to: options.to });
  const { state, now } = await job.read();
  refuseIfSuspended(job.settings.name, state.hold?.formerly);
  if (from === undefined || to === undefined || from > Math.min(to, now.earliest))
    throw new InputError(
      `${job.place}: a backfill runs past ticks only. Give a from that is not later than its to, or in the future.`,
    );
  const { rerun, covered } = options;
  const range = { from, to: Math.min(to, now.earliest), now: now.earliest, rerun, covered };
  const { ticks, summary } = await planBackfill(job, state, range);
  options.onPlan?.(summary);
  if (!options.dryRun && ticks.length > 0)
    await job.record('backfill', `${ticks.length} tick(s) from ${isoTime(from)} to ${isoTime(range.to)}`);
  const outcomes: OutcomeReport[] = [];
  for await (const outcome of options.dryRun ? [] : runBackfill(job, ticks, options.signal)) {
    const report = reportOutcome(outcome);
    outcomes.push(report);
    options.onOutcome?.(report);
  }
  return { ...summary, outcomes };
}

/** The ticks from `from` to `to`, both included, each with its own period. */
async function planBackfill(
  job: RemoteJob,
  state: JobState,
  {
    from,
    to,
    now,
    rerun,
    covered,
  }: { from: number; to: number; now: number; rerun?: boolean; covered?: boolean },
): Promise<{ ticks: Tick[]; summary: BackfillSummary }> {
  const { name, schedule, historyRetentionMs } = job.settings;
  const timetable = Timetable.of(job.settings);
  if (!timetable.isKnown) {
    throw new InputError(
      `Job '${name}' ${schedule ? `runs at ${schedule} with no startAt` : 'has no schedule'}, so its past due times are unknown. \`onetick run\` covers the window since its last success.`,
    );
  }
  const id = newId('backfill', job.backend.clock);
  const unlessCovered = covered || rerun ? undefined : true;
  const due: Tick[] = [];
  // A tick's period takes in the dates in `except` before it, as its regular run's window did.
  let start = timetable.previous(from);
  while (start !== undefined && exceptedDate(job.settings, start)) start = timetable.previous(start);
  for (const { at } of timetable.after(from - 1, to)) {
    if (due.length === MAX_TICKS)
      throw new InputError(`That range holds over ${MAX_TICKS} ticks of '${name}'. Backfill it in parts.`);
    due.push({ at, trigger: 'backfill', id, unlessCovered, from: start });
    if (!exceptedDate(job.settings, at)) start = at;
  }

  const standsForTick = ({ trigger }: Pick<Outcome, 'trigger'>): boolean =>
    trigger === 'backfill' || isFromSchedule({ trigger });
  const open = new Set(
    openTicks(state)
      .filter(standsForTick)
      .map(({ at }) => at),
  );
  const succeeded = new Set<number>();
  for await (const outcome of rerun ? [] : job.history(state, { from, to })) {
    if (outcome.outcome === 'succeeded' && standsForTick(outcome)) succeeded.add(tickTime(outcome.tick));
  }
  const wanted = due.filter(({ at }) => !exceptedDate(job.settings, at));
  const idle = wanted.filter(({ at }) => !open.has(at));
  const undone = idle.filter(({ at }) => !succeeded.has(at));
  const ticks = undone.filter(({ at }) => !(unlessCovered && isCovered(state, at)));
  const firstUncovered = ticks.find(({ at }) => !isCovered(state, at));
  const historyFrom = now - historyRetentionMs;
  const beyondHistory = ticks.filter(({ at }) => at < historyFrom && isCovered(state, at)).length;
  return {
    ticks,
    summary: {
      ticks: ticks.map((tick) => ({
        from: isoTimeOf(tick === firstUncovered ? windowEnd(state) : tick.from),
        to: isoTime(tick.at),
      })),
      succeeded: idle.length - undone.length,
      covered: undone.length - ticks.length,
      excepted: due.length - wanted.length,
      open: wanted.length - idle.length,
      historyFrom: isoTime(historyFrom),
      beyondHistory,
    },
  };
}

/** Hands the ticks over a few at a time, and yields their outcomes. If the caller stops, those handed over still run. */
async function* runBackfill(job: RemoteJob, ticks: Tick[], signal?: AbortSignal): AsyncIterable<Outcome> {
  let queue = ticks;
  let inFlight: Tick[] = [];
  while (queue.length + inFlight.length > 0) {
    const batch = queue.slice(0, IN_FLIGHT - inFlight.length);
    if (batch.length > 0) {
      const seen = await job.apply({ type: 'request', ticks: batch });
      const taken = batch.filter((tick) => findInState(seen.state, tick));
      inFlight.push(...taken);
      queue = queue.filter((tick) => !taken.includes(tick));
    }
    for (const outcome of await job.poll(inFlight.map(tickKey), signal)) {
      inFlight = inFlight.filter((tick) => tickKey(tick) !== outcome.tick);
      yield outcome;
      // Whoever cancelled part of the backfill does not want the rest of it.
      if (outcome.outcome === 'cancelled') queue = [];
    }
  }
}

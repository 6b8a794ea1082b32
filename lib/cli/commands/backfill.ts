import { type Outcome, openTicks } from '../../core/state';
import { type Tick, tickKey, tickTime } from '../../core/tick';
import { describeOutcome } from '../../runtime/wording';
import { isoTime } from '../../schedule/time';
import { readTime } from '../arguments';
import { planBackfill } from '../backfill-plan';
import { EXIT } from '../exit';
import { printJson, printTable, say, warn } from '../output';
import { RemoteJob } from '../remote-job';
import { reportOutcome } from '../report';
import type { TargetOptions } from '../target';

/** Few enough to keep the item small, and to leave room for `onetick run`. */
const IN_FLIGHT = 20;

interface BackfillOptions extends TargetOptions {
  from: string;
  to: string;
  rerun?: boolean;
  dryRun?: boolean;
  json?: boolean;
}

export async function backfill(name: string, options: BackfillOptions): Promise<number> {
  const job = await RemoteJob.find(name, options);
  const { state, now } = await job.read();
  const context = { now: now.earliest, timezone: job.settings.timezone };
  const from = readTime('--from', options.from, context);
  const to = Math.min(readTime('--to', options.to, { ...context, isEnd: true }), now.earliest);
  if (from > to)
    throw new Error(
      `--from ${isoTime(from)} is later than --to, or in the future. A backfill runs past ticks only.`,
    );

  const { ticks, ...plan } = await planBackfill(job, state, {
    from,
    to,
    now: now.earliest,
    rerun: options.rerun ?? false,
  });
  const tell = options.json ? warn : say;
  tell(`${ticks.length} tick(s) of ${job.settings.name} to run, from ${isoTime(from)} to ${isoTime(to)}.`);
  if (plan.succeeded > 0) tell(`${plan.succeeded} left out, as they have succeeded. --rerun includes them.`);
  if (plan.open > 0) tell(`${plan.open} left out, as they are waiting or running now.`);
  if (plan.beyondHistory > 0) {
    tell(
      `History reaches back only to ${isoTime(plan.historyFrom)}. ${plan.beyondHistory} earlier tick(s) are included, and may have succeeded before.`,
    );
  }

  const periods = ticks.map(({ from, at }) => ({
    from: from === undefined ? undefined : isoTime(from),
    to: isoTime(at),
  }));
  const outcomes = options.dryRun ? [] : await feed(job, ticks, tell);
  const succeeded = outcomes.filter(({ outcome }) => outcome === 'succeeded').length;
  if (options.json)
    printJson({
      ...plan,
      historyFrom: isoTime(plan.historyFrom),
      ticks: periods,
      outcomes: outcomes.map(reportOutcome),
    });
  else if (!options.dryRun) say(`${succeeded} of ${ticks.length} succeeded.`);
  else if (ticks.length > 0)
    printTable(
      ['TICK', 'WINDOW FROM'],
      periods.map((period) => [period.to, period.from]),
    );
  return options.dryRun || succeeded === ticks.length ? EXIT.ok : EXIT.unhealthy;
}

/** Hands the ticks over a few at a time. If this process ends, those handed over still run. */
async function feed(job: RemoteJob, ticks: Tick[], tell: (line: string) => void): Promise<Outcome[]> {
  const outcomes: Outcome[] = [];
  let queue = ticks;
  let inFlight: Tick[] = [];
  while (queue.length + inFlight.length > 0) {
    const batch = queue.slice(0, IN_FLIGHT - inFlight.length);
    if (batch.length > 0) {
      const seen = await job.apply({ type: 'request', ticks: batch });
      await job.nudge(seen);
      const present = new Set([
        ...openTicks(seen.state).map(tickKey),
        ...seen.state.outbox.map(({ tick }) => tick),
      ]);
      const taken = batch.filter((tick) => present.has(tickKey(tick)));
      inFlight.push(...taken);
      queue = queue.filter((tick) => !taken.includes(tick));
    }
    for (const outcome of await job.poll(inFlight)) {
      inFlight = inFlight.filter((tick) => tickKey(tick) !== outcome.tick);
      tell(
        `[${outcomes.push(outcome)}/${ticks.length}] ${isoTime(tickTime(outcome.tick))} ${describeOutcome(outcome)}`,
      );
      // Whoever cancelled part of the backfill does not want the rest of it.
      if (outcome.outcome === 'cancelled') queue = [];
    }
  }
  return outcomes;
}

// `run` and `backfill`: asking for runs.

import { InputError } from '../../basics/errors';
import { formatDuration, isoTime } from '../../basics/time';
import type { ItemProgress } from '../../client/items';
import type { BackfillSummary } from '../../client/options';
import { isRedo } from '../../client/redo';
import { isFine } from '../../core/outcome';
import { tickLabel } from '../../core/tick';
import { readJsonInput } from '../arguments';
import { connect } from '../connect';
import { EXIT } from '../exit';
import { ProgressBar, printJson, printResult, printTable, say, warn } from '../output';
import type { ReportOptions } from '../target';
import { readTick, readTime, timeContextOf } from '../times';

interface RunOptions extends ReportOptions {
  input?: string;
  idempotencyKey?: string;
  failed?: boolean;
  key?: string[];
  rerun?: boolean;
  tick?: string;
  wait?: boolean;
}

export async function run(name: string, options: RunOptions): Promise<number> {
  const input = readJsonInput(name, options.input);
  const client = await connect(options);
  const report = await client.job(name);
  const { failed, key: keys, rerun, idempotencyKey } = options;
  const redo = { failed, keys, rerun, tick: options.tick && readTick(options.tick, timeContextOf(report)) };
  const settleMs = isRedo(redo) ? 0 : report.settleMs;
  const requested = await client.run(name, { input, idempotencyKey, whilePaused: true, ...redo });
  const { job, tick, waitedFor, isRepeat } = requested;
  if (options.json) {
    if (!options.wait) printJson(requested);
  } else if (isRepeat) {
    say(`That key has been used, for run ${tickLabel(tick)} of ${job}.`);
  } else {
    say(
      `Requested run ${tickLabel(tick)} of ${job}${waitedFor ? `, to follow the open run ${tickLabel(waitedFor)}` : ''}.`,
    );
    if (settleMs > 0) say(`It settles for ${formatDuration(settleMs)} first.`);
  }
  if (!options.wait) return EXIT.ok;

  const bar = new ProgressBar();
  const onProgress = options.json ? undefined : (progress: ItemProgress): void => bar.show(progress);
  const outcome = await client.wait(job, tick, { onProgress }).finally(() => bar.clear());
  if (options.json) printJson(outcome);
  else say(outcome.message);
  if (!options.json && outcome.result !== undefined) printResult(outcome.result);
  return isFine(outcome) && !outcome.appliedNothing ? EXIT.ok : EXIT.unhealthy;
}

interface BackfillOptions extends ReportOptions {
  from: string;
  to: string;
  covered?: boolean;
  rerun?: boolean;
  dryRun?: boolean;
}

export async function backfill(name: string, options: BackfillOptions): Promise<number> {
  const client = await connect(options);
  const report = await client.job(name);
  const context = timeContextOf(report);
  const from = readTime('--from', options.from, context);
  const to = Math.min(readTime('--to', options.to, { ...context, isEnd: true }), context.now);
  if (from > to)
    throw new InputError(
      `--from ${isoTime(from)} is later than --to, or in the future. A backfill runs past ticks only.`,
    );

  const tell = options.json ? warn : say;
  let [ended, total] = [0, 0];
  const result = await client.backfill(name, {
    from: new Date(from),
    to: new Date(to),
    covered: options.covered,
    rerun: options.rerun,
    dryRun: options.dryRun,
    onPlan(plan) {
      total = plan.ticks.length;
      tell(`${total} tick(s) of ${report.job} to run, from ${isoTime(from)} to ${isoTime(to)}.`);
      for (const note of notesOnPlan(plan)) tell(note);
    },
    onOutcome: ({ scheduledAt, message }) => tell(`[${++ended}/${total}] ${scheduledAt} ${message}`),
  });
  const { ticks, outcomes } = result;
  // A scheduled run may cover a tick's time while it waits.
  const overtaken = outcomes.filter(({ reason }) => reason === 'superseded').length;
  if (overtaken > 0)
    tell(`${overtaken} left out, as a run covered their time meanwhile. --covered includes them.`);
  total -= overtaken;
  const fine = outcomes.filter(isFine).length;
  const declined = outcomes.filter(({ reason }) => reason === 'declined').length;
  const idle = outcomes.filter(({ appliedNothing }) => appliedNothing).length;
  const summary =
    idle === 0
      ? `${fine - declined} of ${total} succeeded${declined > 0 ? `, and ${declined} declined` : ''}.`
      : `${idle} of ${total} applied nothing, and ${fine - declined - idle} succeeded. Each line above says why.`;
  if (options.json) printJson(result);
  else if (!options.dryRun) say(summary);
  else if (total > 0)
    printTable(
      ['TICK', 'WINDOW FROM'],
      ticks.map((period) => [period.to, period.from]),
    );
  return options.dryRun || fine - (options.rerun || options.covered ? idle : 0) === total
    ? EXIT.ok
    : EXIT.unhealthy;
}

function notesOnPlan(plan: BackfillSummary): string[] {
  const { succeeded, covered, excepted, open, historyFrom, beyondHistory } = plan;
  return [
    succeeded > 0 && `${succeeded} left out, as they have succeeded. --rerun includes them.`,
    covered > 0 &&
      `${covered} left out, as a run has covered their time. --covered includes them, and processes their rows again.`,
    excepted > 0 && `${excepted} left out, as their day is in except.`,
    open > 0 && `${open} left out, as they are waiting or running now.`,
    beyondHistory > 0 &&
      `History reaches back only to ${historyFrom}. ${beyondHistory} earlier tick(s) are included, and may have succeeded before.`,
  ].filter((note) => note !== false);
}

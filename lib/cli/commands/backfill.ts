import { InputError } from '../../basics/errors';
import { isoTime } from '../../basics/time';
import type { BackfillSummary } from '../../client/options';
import { isFine } from '../../core/outcome';
import { APPLIED_NOTHING } from '../../job/attempt';
import { connect, timeContextOf } from '../connect';
import { EXIT } from '../exit';
import { printJson, printTable, say, warn } from '../output';
import type { TargetOptions } from '../target';
import { readTime } from '../times';

interface BackfillOptions extends TargetOptions {
  from: string;
  to: string;
  covered?: boolean;
  rerun?: boolean;
  dryRun?: boolean;
  json?: boolean;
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
      for (const note of notesOn(plan)) tell(note);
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
  const idle = outcomes.filter(({ note }) => note?.startsWith(APPLIED_NOTHING)).length;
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

function notesOn({
  succeeded,
  covered,
  excepted,
  open,
  historyFrom,
  beyondHistory,
}: BackfillSummary): string[] {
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

import { OUTCOMES, type Outcome, SKIP_REASONS } from '../../core/state';
import { tickLabel } from '../../core/tick';
import { readInput } from '../../job/input';
import { oneOf } from '../../job/suggest';
import { describeOutcome } from '../../runtime/wording';
import { readCount, readTime } from '../arguments';
import { EXIT } from '../exit';
import { printJson, printTable, say, warn } from '../output';
import { RemoteJob } from '../remote-job';
import { reportOutcome } from '../report';
import type { TargetOptions } from '../target';

interface HistoryOptions extends TargetOptions {
  outcome?: string[];
  from?: string;
  to?: string;
  limit: string;
  json?: boolean;
}

export async function history(name: string, options: HistoryOptions): Promise<number> {
  const limit = readCount('--limit', options.limit, 1, 1_000_000);
  const wanted = options.outcome
    ?.flatMap((list) => list.split(','))
    .map((word) => readInput('--outcome', word, () => oneOf(word, [...OUTCOMES, ...SKIP_REASONS])));
  const job = await RemoteJob.find(name, options);
  const { state, now } = await job.read();
  const context = { now: now.latest, timezone: job.settings.timezone };
  const from = options.from === undefined ? undefined : readTime('--from', options.from, context);
  const to = options.to === undefined ? undefined : readTime('--to', options.to, { ...context, isEnd: true });
  if (from !== undefined && to !== undefined && from > to)
    throw new Error('--from is later than --to. Swap them.');

  const outcomes: Outcome[] = [];
  for await (const outcome of job.history(state, { from, to })) {
    if (wanted && !wanted.some((word) => word === outcome.outcome || word === outcome.reason)) continue;
    if (outcomes.push(outcome) > limit) break;
  }
  const hasMore = outcomes.splice(limit).length > 0;

  if (options.json) printJson(outcomes.map(reportOutcome));
  else if (outcomes.length === 0) say('No outcomes match.');
  else
    printTable(
      ['TICK', 'TRIGGER', 'OUTCOME'],
      outcomes.map((outcome) => [tickLabel(outcome.tick), outcome.trigger, describeOutcome(outcome)]),
    );
  if (hasMore) warn(`These are the newest ${limit}. For more, raise --limit or set --to.`);
  return EXIT.ok;
}

// `history` and `logs`: what a job has done.
import { clip } from '../../basics/error-text';
import { InputError } from '../../basics/errors';
import { readInput } from '../../basics/input';
import { redact } from '../../basics/redact';
import { oneOf } from '../../basics/suggest';
import type { ItemReport } from '../../client/items';
import type { ActionReport } from '../../client/reader';
import { ITEM_OUTCOMES } from '../../core/items/item-result';
import { idOfKey } from '../../core/items/listing';
import { describeTrigger, OUTCOMES, SKIP_REASONS } from '../../core/outcome';
import { tickLabel, tickTime } from '../../core/tick';
import { parseLine, plainLines, renderLine } from '../../report/log-lines';
import type { OutcomeReport } from '../../report/outcome-report';
import { readCount } from '../arguments';
import { connect } from '../connect';
import { printJson, printTable, say, warn } from '../output';
import type { ReportOptions } from '../target';
import { readTick, readTime, timeContextOf } from '../times';

/** `--json` has the whole of an input or a result. */
const MAX_CELL_LENGTH = 80;

interface HistoryOptions extends ReportOptions {
  outcome?: string[];
  from?: string;
  to?: string;
  tick?: string;
  items?: boolean;
  bodies?: boolean;
  actions?: boolean;
  limit: string;
}

export async function history(name: string, options: HistoryOptions): Promise<void> {
  const limit = readCount('--limit', options.limit, 1, 1_000_000);
  const words = options.outcome?.flatMap((list) => list.split(','));
  const kinds = options.items
    ? undefined
    : words?.map((word) => readInput('--outcome', word, () => oneOf(word, [...OUTCOMES, ...SKIP_REASONS])));
  const client = await connect(options);
  if (options.actions) return printActions(await client.actions(name, { limit }), options.json);
  const report = await client.job(name);
  const context = timeContextOf(report);
  const tick = options.tick === undefined ? undefined : readTick(options.tick, context);
  if (options.items) return printItems(client.items(name, tick), options, words, limit);
  const from = options.from === undefined ? undefined : new Date(readTime('--from', options.from, context));
  const to =
    options.to === undefined
      ? undefined
      : new Date(readTime('--to', options.to, { ...context, isEnd: true }));
  if (from && to && from > to) throw new InputError('--from is later than --to. Swap them.');

  const period = tick ? { from: new Date(tickTime(tick)), to: new Date(tickTime(tick)) } : { from, to };
  const outcomes = await client.history(name, { ...period, outcomes: kinds, limit: limit + 1 });
  const hasMore = outcomes.splice(limit).length > 0;

  if (options.json) printJson(outcomes);
  else if (outcomes.length === 0) say('No outcomes match.');
  else printOutcomes(outcomes, report.job, tick);
  if (hasMore) warn(`These are the newest ${limit}. For more, raise --limit or set --to.`);
}

function printOutcomes(outcomes: OutcomeReport[], job: string, tick: string | undefined): void {
  const extras = (['input', 'result'] as const).filter((key) =>
    outcomes.some((each) => each[key] !== undefined),
  );
  printTable(
    ['TICK', 'TRIGGER', 'OUTCOME', ...extras.map((key) => key.toUpperCase())],
    outcomes.map((each) => [
      tickLabel(each.tick),
      describeTrigger(each) + (each.askedBy ? `, by ${each.askedBy}` : ''),
      each.message,
      ...extras.map((key) => clip(JSON.stringify(each[key]) ?? '-', MAX_CELL_LENGTH)),
    ]),
  );
  const output = outcomes.find((each) => each.tick === tick)?.command?.output;
  for (const line of output ? plainLines(output) : []) say(`  | ${line}`);
  if (outcomes.some(({ trigger }) => trigger === 'items'))
    warn(`For one scheduled item's own history: onetick schedules ${job} --key KEY`);
}

function printActions(actions: ActionReport[], json = false): void {
  if (json) printJson(actions);
  else if (actions.length === 0) say('Nobody has asked anything of this job.');
  else
    printTable(
      ['WHEN', 'WHO', 'ACTION', 'DETAIL'],
      actions.map(({ at, by, action, detail }) => [at, by, action, detail]),
    );
}

/** For `history --items`: by outcome, the worst first. */
async function printItems(
  items: AsyncIterable<ItemReport>,
  { json, bodies, tick: ofTick }: HistoryOptions,
  words: string[] | undefined,
  limit: number,
): Promise<void> {
  const isOpen = ofTick === undefined;
  const wanted = words?.map((word) => readInput('--outcome', word, () => oneOf(word, ITEM_OUTCOMES)));
  const groups = new Map(ITEM_OUTCOMES.map((outcome) => [outcome, { count: 0, first: [] as ItemReport[] }]));
  for await (const item of items) {
    const group = groups.get(item.outcome);
    // A key that is masked cannot be typed back, so its id stands for it.
    const key = redact(item.key) === item.key ? item.key : `${idOfKey(item.key)} ${redact(item.key)}`;
    if (group && group.count++ < limit) group.first.push({ ...item, key });
  }
  const chosen = [...groups]
    .filter(([outcome]) => wanted?.includes(outcome) ?? true)
    .map(([, group]) => group);
  const shown = chosen.flatMap(({ first }) => first).slice(0, limit);
  if (json) {
    printJson(bodies ? shown : shown.map(({ item: _, ...rest }) => rest));
  } else {
    say(
      [...groups].flatMap(([outcome, { count }]) => (count > 0 ? `${count} ${outcome}` : [])).join(', ') ||
        (isOpen ? 'No items are open.' : 'No items.'),
    );
    if (shown.length > 0)
      printTable(
        ['KEY', ...(isOpen ? ['TICK'] : []), 'OUTCOME', 'ATTEMPTS', 'WHY', ...(bodies ? ['ITEM'] : [])],
        shown.map(({ key, tick, outcome, attempts, error, item }) => [
          clip(key, 100),
          ...(tick ? [tickLabel(tick)] : []),
          outcome,
          attempts,
          error,
          ...(bodies ? [JSON.stringify(item)] : []),
        ]),
      );
  }
  if (chosen.reduce((sum, { count }) => sum + count, 0) > limit)
    warn(`These are the first ${limit}. For more, raise --limit or set --outcome.`);
}

interface LogsOptions extends ReportOptions {
  tick?: string;
  key?: string;
  from: string;
  follow?: boolean;
}

export async function logs(name: string, options: LogsOptions): Promise<void> {
  const client = await connect(options);
  const context = timeContextOf(await client.job(name));
  const from = new Date(readTime('--from', options.from, context));
  const tick = options.tick === undefined ? undefined : readTick(options.tick, context);

  let shown = 0;
  for await (const event of client.logs(name, { from, tick, key: options.key, follow: options.follow })) {
    printLogEvent(event, options.json);
    shown++;
  }
  if (shown === 0)
    warn(
      tick
        ? `No log lines for tick ${tick}. \`onetick history\` lists the ticks.`
        : 'No log lines in that time. Try an earlier --from.',
    );
}

function printLogEvent({ time, message }: { time: string; message: string }, json = false): void {
  const line = parseLine(message);
  if (json) printJson(line ? { ...line, _aws: undefined } : { time, message }, 0);
  else for (const text of line ? renderLine(line) : plainLines(message)) say(`${time}  ${text}`);
}

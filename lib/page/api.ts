// What the page asks its server. Each part is read only when it is on the screen.
import { monotonicMs } from '../basics/clock';
import { attempt, InputError } from '../basics/errors';
import { readInput } from '../basics/input';
import { oneNamed } from '../basics/suggest';
import { SECOND } from '../basics/time';
import type { OnetickClient } from '../client/client';
import type { ItemReport } from '../client/items';
import type { JobReport } from '../client/job-report';
import type { LockReport } from '../client/lock-report';
import type { StatusReport } from '../client/status';
import { tickTime } from '../core/tick';
import { parseLine, plainLines, renderLine } from '../report/log-lines';
import type { OutcomeReport } from '../report/outcome-report';
import { describeTimetable } from '../schedule/describe';
import { type Cell, cellsOf, type Kind, type Mark, type Span } from './marks';
import { Tracks } from './tracks';

const PAGE_LENGTH = 50;
const MAX_LOG_LINES = 500;
const MAX_LOCKS = 200;

export type Job = JobReport & { inWords: string };
export type Overview = Omit<StatusReport, 'jobs'> & { table: string; flags: string; jobs: Job[] };

export interface Replies {
  overview: Overview;
  track: { cells: Cell[]; span: Span };
  runs: { marks: Mark[]; total: number; counts: Partial<Record<Kind, number>>; pageLength: number };
  outcome: { outcome?: OutcomeReport };
  logs: { lines: { time: string; text: string }[]; omitted: number };
  items: { items: Omit<ItemReport, 'item'>[] };
  locks: { locks: LockReport[]; total: number };
}

type Query = Record<string, string | undefined>;
type Api = { [Name in keyof Replies]: (query: Query) => Promise<Replies[Name]> };

export function createApi(client: OnetickClient, flags: string): Api {
  const tracks = new Tracks(client);
  const words = new Map<string, string>();
  let latest: { overview: Overview; atMs: number } | undefined;

  const withWords = (job: JobReport): Job => {
    const key = `${job.schedule} ${job.timezone}`;
    const inWords =
      words.get(key) ??
      attempt(() => describeTimetable({ schedule: job.schedule, timezone: job.timezone })) ??
      job.schedule;
    words.set(key, inWords);
    return { ...job, inWords };
  };
  const overview = async (): Promise<Overview> => {
    const status = await client.status();
    latest = {
      overview: { ...status, table: client.table, flags, jobs: status.jobs.map(withWords) },
      atMs: monotonicMs(),
    };
    return latest.overview;
  };
  /** A track goes by the overview that the page has just had. */
  const marksOf = async (query: Query): Promise<{ marks: Mark[]; span: Span }> => {
    const { jobs, now } =
      latest && monotonicMs() - latest.atMs < 10 * SECOND ? latest.overview : await overview();
    const job = readInput('job', query.job, (name) => oneNamed(name, jobs, (each) => each.job));
    const to = query.to ? numberIn(query, 'to') : Date.parse(now);
    const span = { from: to - Math.max(SECOND, numberIn(query, 'spanMs')), to };
    return {
      span,
      marks: job.health === 'unreadable' ? [] : await tracks.marksIn(job, span, Date.parse(now)),
    };
  };

  return {
    overview,
    async track(query) {
      const { marks, span } = await marksOf(query);
      return { span, cells: cellsOf(marks, span, Math.max(1, numberIn(query, 'cells')), query.selected) };
    },
    async runs(query) {
      const { marks } = await marksOf(query);
      const counts: Replies['runs']['counts'] = {};
      for (const { kind } of marks) counts[kind] = (counts[kind] ?? 0) + 1;
      const text = query.text?.trim().toLowerCase() ?? '';
      const wanted = marks
        .filter(
          ({ kind, summary, trigger }) =>
            kind === (query.kind || kind) && `${trigger} ${summary}`.toLowerCase().includes(text),
        )
        .sort((a, b) => (b.start ?? b.due) - (a.start ?? a.due));
      const first = numberIn(query, 'page') * PAGE_LENGTH;
      return {
        marks: wanted.slice(first, first + PAGE_LENGTH),
        total: wanted.length,
        counts,
        pageLength: PAGE_LENGTH,
      };
    },
    async outcome({ job = '', tick = '' }) {
      const at = new Date(tickTime(tick));
      return {
        outcome: (await client.history(job, { from: at, to: at, limit: 1000 })).find(
          (each) => each.tick === tick,
        ),
      };
    },
    async logs({ job = '', tick }) {
      const lines: Replies['logs']['lines'] = [];
      let omitted = 0;
      for await (const { time, message } of client.logs(job, { tick })) {
        const line = parseLine(message);
        // The end is what tells why.
        if (
          lines.push({
            time,
            text: (line ? renderLine({ ...line, tick: undefined }) : plainLines(message)).join('\n'),
          }) > MAX_LOG_LINES
        )
          omitted += lines.splice(0, 1).length;
      }
      return { lines, omitted };
    },
    async items({ job = '', tick = '' }) {
      const items: Omit<ItemReport, 'item'>[] = [];
      for await (const { item: _, ...item } of client.items(job, tick))
        if (item.outcome !== 'succeeded' && item.outcome !== 'pending' && items.push(item) === PAGE_LENGTH)
          break;
      return { items };
    },
    async locks({ text = '' }) {
      const { locks } = await client.locks();
      const isIdle = ({ holder, waiting }: LockReport): number => Number(!holder && waiting.length === 0);
      const wanted = locks
        .filter(({ lock }) => lock.includes(text.trim().toLowerCase()))
        .sort((a, b) => isIdle(a) - isIdle(b));
      return { locks: wanted.slice(0, MAX_LOCKS), total: wanted.length };
    },
  };
}

function numberIn(query: Query, name: string): number {
  return readInput(name, query[name], (value) => {
    if (/^\d{1,14}$/.test(value ?? '')) return Number(value);
    throw new InputError('give a whole number.');
  });
}

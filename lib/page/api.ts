// What the page asks its server. Each part is read only when it is on the screen.
import { monotonicMs } from '../basics/clock';
import { attempt, InputError } from '../basics/errors';
import { readInput } from '../basics/input';
import { oneNamed } from '../basics/suggest';
import { SECOND } from '../basics/time';
import { parseTick } from '../client/arguments';
import type { OnetickClient } from '../client/client';
import type { JobReport } from '../client/job-report';
import type { LockReport } from '../client/lock-report';
import type { ActionReport } from '../client/reader';
import type { KeyReport } from '../client/schedule-report';
import type { StatusReport } from '../client/status';
import { tickKey } from '../core/tick';
import type { OutcomeReport } from '../report/outcome-report';
import { describeTimetable } from '../schedule/describe';
import { type ItemList, type LogList, listItems, listLog, listSchedules, type ScheduleRow } from './lists';
import { type Cell, cellsOf, isWithin, type Kind, markOfOutcome, type Span } from './marks';
import { type Paged, pageOf } from './paging';
import { Tracks } from './tracks';

const MAX_LOCKS = 200;
/** A track goes by the status that the page has just had. */
const STATUS_LIFE_MS = 15 * SECOND;

/** The person who is looking. */
export interface Viewer {
  /** It is recorded with all that they ask for. */
  name: string;
  /** @default false */
  canOperate?: boolean;
}

export type Job = JobReport & { inWords: string };
export type Overview = Omit<StatusReport, 'jobs'> & {
  table: string;
  flags: string;
  viewer: Viewer;
  jobs: Job[];
};

export interface Replies {
  overview: Overview;
  track: { cells: Cell[]; span: Span };
  /** `unlisted` are counted, and too many to keep. */
  runs: Paged<Cell> & { counts: Partial<Record<Kind, number>>; unlisted: number };
  outcome: { outcome?: OutcomeReport };
  logs: LogList;
  /** Of a run, or with no tick, the open ones. */
  items: ItemList;
  schedules: Paged<ScheduleRow>;
  key: { report?: KeyReport };
  actions: { actions: ActionReport[] };
  locks: { locks: LockReport[]; total: number };
}

type Query = Record<string, string | undefined>;
type Api = { [Name in keyof Replies]: (query: Query, viewer: Viewer) => Promise<Replies[Name]> };

export function createApi(client: OnetickClient, flags: string | undefined): Api {
  const tracks = new Tracks(client);
  let latest: { status: StatusReport; atMs: number } | undefined;

  const cellsIn = async (query: Query): Promise<{ job: JobReport; cells: Cell[]; span: Span }> => {
    const isFresh = latest && monotonicMs() - latest.atMs < STATUS_LIFE_MS;
    const { jobs, now } = (isFresh && latest?.status) || (await client.status(query.job));
    const job = readInput('job', query.job, (name) => oneNamed(name, jobs, (each) => each.job));
    const view = {
      spanMs: Math.max(SECOND, numberIn(query, 'spanMs')),
      to: query.to ? numberIn(query, 'to') : undefined,
    };
    const to = view.to ?? Date.parse(now);
    const cells = job.health === 'unreadable' ? [] : await tracks.cellsIn(job, view, Date.parse(now));
    return { job, cells, span: { from: to - view.spanMs, to } };
  };
  const outcomeOf = async (job: string, given: string): Promise<OutcomeReport | undefined> => {
    const tick = readInput('The tick', given, parseTick);
    for await (const each of client.outcomes(job, { from: new Date(tick.at), to: new Date(tick.at) }))
      if (each.tick === tickKey(tick)) return each;
    return undefined;
  };
  // What is pasted may have spaces around it, and so may a key.
  const lookUp = async (job: string, key: string): Promise<KeyReport | undefined> =>
    (await client.lookUp(job, key)) ?? (key === key.trim() ? undefined : client.lookUp(job, key.trim()));

  return {
    async overview(_, viewer) {
      const status = await client.status();
      latest = { status, atMs: monotonicMs() };
      const { table, dev } = client;
      const own = [dev && '--dev', dev?.tables.length !== 1 && `--table ${table}`].filter(Boolean).join(' ');
      return { ...status, table, flags: flags ?? own, viewer, jobs: withWords(status.jobs) };
    },
    async track(query) {
      const { job, cells, span } = await cellsIn(query);
      const { selected } = query;
      // In a crowded track, it may have been folded into another.
      const isFolded =
        selected && cells.some(({ count }) => count > 1) && !cells.some(({ tick }) => tick === selected);
      const outcome = isFolded ? await outcomeOf(job.job, selected) : undefined;
      const own = outcome
        ? [markOfOutcome(outcome, job.settleMs)].filter((mark) => isWithin(mark, span))
        : [];
      return {
        span,
        cells: cellsOf([...cells, ...own], span, Math.max(1, numberIn(query, 'cells')), selected),
      };
    },
    async runs(query) {
      const { cells } = await cellsIn(query);
      const counts: Replies['runs']['counts'] = {};
      for (const { kind, count } of cells) counts[kind] = (counts[kind] ?? 0) + count;
      const text = query.text?.trim().toLowerCase() ?? '';
      const ofKind = cells.filter(({ kind }) => kind === (query.kind || kind));
      const wanted = ofKind
        .filter(({ summary, trigger }) => `${trigger} ${summary}`.toLowerCase().includes(text))
        .sort((a, b) => (b.start ?? b.due) - (a.start ?? a.due));
      const unlisted = ofKind.reduce((sum, { count }) => sum + count - 1, 0);
      return { ...pageOf(wanted, numberIn(query, 'page')), counts, unlisted };
    },
    outcome: async ({ job = '', tick = '' }) => ({ outcome: await outcomeOf(job, tick) }),
    logs({ job = '', tick, key, ...query }) {
      if (key === undefined) return listLog(client.logs(job, { tick }));
      const to = query.to === undefined ? undefined : new Date(numberIn(query, 'to'));
      return listLog(client.logs(job, { key, from: new Date(numberIn(query, 'from')), to }));
    },
    items: (query) => listItems(client.items(query.job ?? '', query.tick), query, numberIn(query, 'page')),
    schedules({ job = '', key, group, ...query }) {
      const found = async function* (given: string): AsyncIterable<KeyReport> {
        const report = await lookUp(job, given);
        if (report) yield report;
      };
      const page = numberIn(query, 'page');
      if (key) return listSchedules(found(key), page);
      return listSchedules(group ? client.keysOfGroup(job, group) : client.schedules(job), page);
    },
    key: async ({ job = '', key = '' }) => ({ report: await lookUp(job, key) }),
    actions: async ({ job = '' }) => ({ actions: await client.actions(job, { limit: 20 }) }),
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

/** Many jobs share few schedules, and to describe one is slow. */
function withWords(jobs: JobReport[]): Job[] {
  const words = new Map<string, string>();
  return jobs.map((job) => {
    const { schedule, timezone } = job;
    const key = `${schedule} ${timezone}`;
    const inWords = words.get(key) ?? attempt(() => describeTimetable({ schedule, timezone })) ?? schedule;
    words.set(key, inWords);
    return { ...job, inWords };
  });
}

function numberIn(query: Query, name: string): number {
  return readInput(name, query[name], (value) => {
    if (/^\d{1,14}$/.test(value ?? '')) return Number(value);
    throw new InputError('give a whole number.');
  });
}

import { MINUTE, SECOND } from '../basics/time';
import type { OnetickClient } from '../client/client';
import type { JobReport } from '../client/job-report';
import { isWithin, type Mark, markOfOutcome, openMarks, type Span } from './marks';

/** About 150 MB. Past it, the tracks that were looked at longest ago are dropped. */
const MAX_MARKS = 500_000;
/** A track that is on the screen is never dropped, or every refresh would read it all again. */
const IN_VIEW_MS = MINUTE;
/** An outcome is dated a moment before it is stored. */
const OVERLAP_MS = 30 * SECOND;

interface Cached extends Span {
  marks: Map<string, Mark>;
  /** The job's last outcome when the marks were last brought up to date, and the time then. */
  version: string;
  syncedAt: number;
}

/** Keeps the history that the page has shown, so that a refresh reads only what is new. */
export class Tracks {
  private readonly held = new Map<string, Promise<Cached | undefined>>();
  private readonly uses = new Map<string, { size: number; at: number }>();

  constructor(
    private readonly client: OnetickClient,
    private readonly maxMarks = MAX_MARKS,
  ) {}

  async marksIn(job: JobReport, span: Span, now: number): Promise<Mark[]> {
    const updating = (this.held.get(job.job) ?? Promise.resolve(undefined)).then((held) =>
      this.update(held, job, span, now),
    );
    this.held.set(
      job.job,
      updating.catch(() => undefined),
    );
    const { marks } = await updating;
    this.makeRoom(job.job, marks.size, now);
    const open = openMarks(job, now).filter(({ tick }) => (marks.get(tick)?.kind ?? 'missed') === 'missed');
    const ended = [...marks.values()].filter(({ tick }) => !open.some((mark) => mark.tick === tick));
    return [...ended, ...open].filter((mark) => isWithin(mark, span));
  }

  private async update(
    earlier: Cached | undefined,
    job: JobReport,
    { from, to }: Span,
    now: number,
  ): Promise<Cached> {
    const version = JSON.stringify(job.last);
    const isOfUse =
      earlier && from <= earlier.to && to >= earlier.from && now - earlier.syncedAt < to - from + OVERLAP_MS;
    const held: Cached = isOfUse ? earlier : { marks: new Map(), from, to: from, version, syncedAt: now };
    const load = async (start: number, end: number): Promise<void> => {
      for (const outcome of await this.client.activity(job.job, {
        from: new Date(Math.max(0, start)),
        to: new Date(end),
      }))
        held.marks.set(outcome.tick, markOfOutcome(outcome, job.settleMs));
    };
    if (version !== held.version) await load(held.syncedAt - OVERLAP_MS, now + OVERLAP_MS);
    if (from < held.from) await load(from, held.from);
    if (to > held.to) await load(held.to, to + OVERLAP_MS);
    // From the present on, a change of version tells of all that is new.
    const reach = to >= now ? Number.POSITIVE_INFINITY : to;
    return Object.assign(held, {
      from: Math.min(from, held.from),
      to: Math.max(reach, held.to),
      version,
      syncedAt: now,
    });
  }

  private makeRoom(job: string, size: number, now: number): void {
    this.uses.delete(job);
    let total = [...this.uses.values()].reduce((sum, use) => sum + use.size, size);
    for (const [oldest, use] of this.uses) {
      if (total <= this.maxMarks || now - use.at < IN_VIEW_MS) break;
      total -= use.size;
      this.uses.delete(oldest);
      this.held.delete(oldest);
    }
    this.uses.set(job, { size, at: now });
  }
}

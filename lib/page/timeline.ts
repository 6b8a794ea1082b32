import { chunksOf } from '../basics/parallel';
import type { OnetickClient } from '../client/client';
import type { JobReport } from '../client/job-report';
import type { LockReport } from '../client/lock-report';
import type { StatusReport } from '../client/status';
import type { OutcomeReport } from '../report/outcome-report';

const MAX_OUTCOMES = 400;
const JOBS_AT_ONCE = 16;
/** Lambda returns 6 MB at most, and that is after escaping or base64. */
const MAX_BYTES = 4e6;

export interface Track extends JobReport {
  outcomes: OutcomeReport[];
  /** Only the newest outcomes of the span are here. */
  truncated: boolean;
}

/** `/timeline.json`, for scripts. */
interface Timeline extends StatusReport {
  table: string;
  spanMs: number;
  jobs: Track[];
  locks: LockReport[];
  /** More jobs follow. Ask again with this as `from`. */
  next?: string;
}

export async function readTimeline(client: OnetickClient, spanMs: number, from = ''): Promise<Timeline> {
  const [report, { locks }] = await Promise.all([client.status(), client.locks()]);
  const timeline: Timeline = { ...report, table: client.table, spanMs, jobs: [], locks };
  const wanted = report.jobs.filter(({ job }) => job >= from).sort((a, b) => (a.job < b.job ? -1 : 1));
  let bytes = 0;
  for (const jobs of chunksOf(wanted, JOBS_AT_ONCE)) {
    const reads = jobs.map((job) => readTrack(client, job, Date.parse(report.now), spanMs));
    for (const track of await Promise.all(reads)) {
      bytes += Buffer.byteLength(JSON.stringify(track));
      if (bytes > MAX_BYTES && timeline.jobs.length > 0) return { ...timeline, next: track.job };
      timeline.jobs.push(track);
    }
  }
  return timeline;
}

async function readTrack(client: OnetickClient, job: JobReport, now: number, spanMs: number): Promise<Track> {
  const start = now - spanMs;
  const outcomes: OutcomeReport[] = [];
  // History is in order of tick, and a tick that waited has run in the span though it was due before.
  for await (const outcome of job.health === 'unreadable' ? [] : client.outcomes(job.job)) {
    const endedAt = Date.parse(outcome.endedAt);
    if (endedAt < start && (outcome.startedAt !== undefined || endedAt < start - spanMs)) break;
    if (endedAt < start) continue;
    if (outcomes.length === MAX_OUTCOMES) return { ...job, outcomes, truncated: true };
    outcomes.push(outcome);
  }
  return { ...job, outcomes, truncated: false };
}

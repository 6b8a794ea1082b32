import { inParallel } from '../basics/parallel';
import type { OnetickClient } from '../client/client';
import type { JobReport } from '../client/job-report';
import type { LockReport } from '../client/lock-report';
import type { StatusReport } from '../client/status';
import type { OutcomeReport } from '../report/outcome-report';

const MAX_OUTCOMES = 400;

export interface Track extends JobReport {
  outcomes: OutcomeReport[];
  /** Only the newest outcomes of the span are here. */
  truncated: boolean;
}

/** `/timeline.json`, for scripts. */
export interface Timeline extends StatusReport {
  table: string;
  spanMs: number;
  jobs: Track[];
  locks: LockReport[];
}

export async function readTimeline(client: OnetickClient, spanMs: number): Promise<Timeline> {
  const [report, { locks }] = await Promise.all([client.status(), client.locks()]);
  const start = Date.parse(report.now) - spanMs;
  const jobs = report.jobs.map((job): Track => ({ ...job, outcomes: [], truncated: false }));
  await inParallel(jobs, async (track) => {
    // History is in order of tick, and a tick that waited has run in the span though it was due before.
    for await (const outcome of track.health === 'unreadable' ? [] : client.outcomes(track.job)) {
      const endedAt = Date.parse(outcome.endedAt);
      if (endedAt < start && (outcome.startedAt !== undefined || endedAt < start - spanMs)) break;
      if (endedAt < start) continue;
      track.truncated = track.outcomes.length === MAX_OUTCOMES;
      if (track.truncated) break;
      track.outcomes.push(outcome);
    }
  });
  return { ...report, table: client.table, spanMs, jobs, locks };
}

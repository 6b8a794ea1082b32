import type { JSX } from 'preact';
import { formatDuration } from '../../basics/duration';
import type { Job, Replies } from '../api';
import { KINDS } from '../marks';
import { useReply } from './data';
import { Filters, Rows } from './job-list';
import { JobRow } from './job-row';
import { clockOf, type Scene, Sign } from './parts';
import { linkTo } from './route';
import { shareOf } from './track';

export function JobView({ scene, job }: { scene: Scene; job: Job }): JSX.Element {
  const { description, after, runsOn } = job;
  const facts = [
    description,
    after && `It runs after ${after.join(', ')}.`,
    runsOn && `Its work is a ${runsOn}.`,
  ].filter(Boolean);
  return (
    <>
      <h2>{job.job}</h2>
      {facts.length > 0 && <p>{facts.join(' ')}</p>}
      <Rows scene={scene}>
        <JobRow
          scene={scene}
          job={job}
          below={(track) => (
            <Durations track={track} intervalMs={job.schedule ? job.intervalMs : undefined} />
          )}
        />
      </Rows>
      <h3>Runs and ticks in this time</h3>
      <Runs scene={scene} job={job.job} />
    </>
  );
}

function Durations({
  track: { cells, span },
  intervalMs,
}: {
  track: Replies['track'];
  intervalMs?: number;
}): JSX.Element {
  const runs = cells.filter(({ start }) => start !== undefined);
  const longestMs = Math.max(1, ...runs.map((cell) => cell.longestMs));
  // A line far above every run would flatten them all.
  const line = intervalMs !== undefined && intervalMs < 20 * longestMs ? intervalMs : undefined;
  const heightOf = (ms: number): string => `${(88 * ms) / Math.max(longestMs, line ?? 0)}%`;
  const share = intervalMs
    ? `, ${Math.round((100 * longestMs) / intervalMs)}% of the interval of ${formatDuration(intervalMs)}`
    : '';
  return (
    <figure hidden={runs.length === 0}>
      <div class="chart" aria-hidden="true">
        {runs.map(({ tick, start = 0, longestMs: ms }) => (
          <span
            key={tick}
            class={ms > (intervalMs ?? ms) ? 'over' : ''}
            title={`${clockOf(start)}: ${formatDuration(ms)}`}
            style={{ left: `min(${100 * shareOf(start, span)}%, 100% - 8px)`, height: heightOf(ms) }}
          />
        ))}
        {line && <b style={{ bottom: heightOf(line) }}>the interval</b>}
      </div>
      <figcaption class="hint">
        Duration. The longest took {formatDuration(longestMs)}
        {share}.
      </figcaption>
    </figure>
  );
}

function Runs({ scene: { route, range, now }, job }: { scene: Scene; job: string }): JSX.Element {
  const { text = '', show } = route;
  const page = Math.max(0, Math.floor(Number(route.page)) || 0);
  const { reply, error } = useReply(
    'runs',
    { job, spanMs: range.spanMs, to: range.to, kind: show, text, page },
    now,
  );
  const counts = KINDS.toReversed().map((kind) => [kind, reply?.counts[kind] ?? 0] as const);
  const first = page * (reply?.pageLength ?? 0);
  return (
    <>
      <Filters text={text} label="Filter by error or trigger" show={show} all="all" counts={counts} />
      {reply?.marks.length ? (
        <table class="card runs">
          <thead>
            <tr>
              <th>When</th>
              <th>Trigger</th>
              <th>What happened</th>
            </tr>
          </thead>
          <tbody>
            {reply.marks.map(({ tick, start, due, trigger, kind, summary }) => (
              <tr key={tick} class={tick === route.tick ? 'selected' : ''}>
                <td>
                  <a {...linkTo({ of: job, tick })}>{clockOf(start ?? due)}</a>
                </td>
                <td>{trigger}</td>
                <td>
                  <Sign kind={kind} /> {summary}
                </td>
              </tr>
            ))}
          </tbody>
        </table>
      ) : (
        <p>{error ?? (reply ? 'None. Zoom out, or go earlier.' : 'Reading history…')}</p>
      )}
      {reply && (page > 0 || reply.total > reply.pageLength) && (
        <p class="filters">
          {first + 1} to {first + reply.marks.length} of {reply.total}
          {page > 0 && (
            <a class="chip" {...linkTo({ page: String(page - 1) })}>
              Newer
            </a>
          )}
          {first + reply.pageLength < reply.total && (
            <a class="chip" {...linkTo({ page: String(page + 1) })}>
              Older
            </a>
          )}
        </p>
      )}
    </>
  );
}

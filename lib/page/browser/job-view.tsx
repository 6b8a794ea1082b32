import type { JSX } from 'preact';
import { floorTo, formatDuration, SECOND } from '../../basics/time';
import type { Job, Replies } from '../api';
import { KINDS } from '../marks';
import { JobActions } from './actions';
import { useChanges, useReply } from './data';
import { Items, OpenItemActions } from './items';
import { Filters, Rows } from './job-list';
import { JobRow } from './job-row';
import { type JobProps, Pager, type Scene, Sign, Table, When } from './parts';
import { go, linkTo, pageIn } from './route';
import { Schedules } from './schedules';
import { shareOf } from './track';
import { clockOf, inZone } from './zone';

const WORK: Record<NonNullable<Job['runsOn']>, string> = {
  outbox: 'to relay the rows of the outbox',
  task: 'an ECS task',
  'state machine': 'a state machine',
  function: 'a Lambda function',
  url: 'a request to a URL',
  command: 'a command, which cron starts on your hosts',
};

export function JobView({ scene, job }: JobProps): JSX.Element {
  const { description, after, runsOn, openItems } = job;
  const facts = [
    description,
    after && `It runs after ${after.join(', ')}.`,
    runsOn && `Its work is ${WORK[runsOn]}.`,
  ].filter(Boolean);
  return (
    <>
      <h2>{job.job}</h2>
      {facts.length > 0 && <p>{facts.join(' ')}</p>}
      <JobActions scene={scene} job={job} />
      <Rows scene={scene}>
        <JobRow
          scene={scene}
          job={job}
          below={(track) => (
            <Durations track={track} intervalMs={job.schedule ? job.intervalMs : undefined} />
          )}
        />
      </Rows>
      {openItems && (
        <section id="open-items">
          <h3>Open items</h3>
          <OpenItemActions scene={scene} job={job} />
          <Items scene={scene} job={job} refresh={[openItems, job.trouble?.at]} />
        </section>
      )}
      {(job.takesItems || job.scheduled) && <Schedules scene={scene} job={job} />}
      <h3>Runs and ticks in this time</h3>
      <Runs scene={scene} job={job.job} />
      <Asked scene={scene} job={job.job} />
    </>
  );
}

function Asked({ scene: { now }, job }: { scene: Scene; job: string }): JSX.Element | null {
  const { reply } = useReply('actions', { job }, [useChanges(), floorTo(now, 15 * SECOND)]);
  return reply?.actions.length ? (
    <section>
      <h3>What people have asked for</h3>
      <Table
        id="asked"
        columns={['When', 'Who', 'What']}
        rows={reply.actions.map(({ at, by, action, detail }) => [
          at,
          <When key="at" time={at} now={now} />,
          by,
          detail ? `${action}: ${detail}` : action,
        ])}
      />
    </section>
  ) : null;
}

function Runs({ scene: { route, range, now }, job }: { scene: Scene; job: string }): JSX.Element {
  const { text = '', show } = route;
  const page = pageIn(route);
  const { reply, error } = useReply('runs', { job, spanMs: range.spanMs, to: range.to }, now, {
    kind: show,
    text,
    page,
  });
  const counts = KINDS.toReversed().map((kind) => [kind, reply?.counts[kind] ?? 0] as const);
  return (
    <>
      <Filters text={text} label="Filter by error or trigger" show={show} all="all" counts={counts} />
      {reply?.rows.length ? (
        <table class="card runs">
          <thead>
            <tr>
              <th>When</th>
              <th>Trigger</th>
              <th>What happened</th>
            </tr>
          </thead>
          <tbody>
            {reply.rows.map(({ tick, start, due, trigger, kind, summary }) => (
              <tr key={tick} class={tick === route.tick ? 'selected' : ''}>
                <td>
                  <a {...linkTo({ of: job, tick })}>{clockOf(start ?? due)}</a>
                </td>
                <td>{trigger}</td>
                <td>
                  <Sign kind={kind} /> {inZone(summary)}
                </td>
              </tr>
            ))}
          </tbody>
        </table>
      ) : (
        <p>{error ?? (reply ? 'None. Zoom out, or go earlier.' : 'Reading history…')}</p>
      )}
      {reply && <Pager list={reply} labels={['Newer', 'Older']} onPage={(to) => go({ page: String(to) })} />}
      {reply && reply.unlisted > 0 && (
        <p class="hint">
          {reply.unlisted.toLocaleString('en')} more are counted, but neither listed nor searched. Zoom in to
          see them.
        </p>
      )}
    </>
  );
}

function Durations({ track, intervalMs }: { track: Replies['track']; intervalMs?: number }): JSX.Element {
  const { cells, span } = track;
  const runs = cells.filter(({ start }) => start !== undefined);
  const longestMs = Math.max(1, ...runs.map((cell) => cell.longestMs));
  // A line far above every run would flatten them all.
  const line = intervalMs !== undefined && intervalMs < 1.5 * longestMs ? intervalMs : undefined;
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
        {[longestMs, longestMs / 2].map((ms) => (
          <i key={ms} style={{ bottom: heightOf(ms) }}>
            {formatDuration(ms)}
          </i>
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

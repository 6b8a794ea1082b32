import type { JSX } from 'preact';
import { formatDuration } from '../../basics/duration';
import { clamp, DAY } from '../../basics/time';
import type { Job, Replies } from '../api';
import { type Scene, When } from './parts';
import { linkTo } from './route';
import { Track } from './track';

const OVERLAP: Record<string, string> = {
  skip: 'skips a tick if busy',
  reschedule: 'queues ticks if busy',
  latest: 'keeps the latest tick if busy',
  replace: 'replaces a run if busy',
};

/** A job's name, what is wrong with it, and its track. */
export function JobRow({
  scene,
  job,
  below,
}: {
  scene: Scene;
  job: Job;
  below?(track: Replies['track']): JSX.Element;
}): JSX.Element {
  const { now, range, route } = scene;
  const { health, inWords, overlap, schedule, nextTick, intervalMs } = job;
  // Its own view starts with about thirty ticks.
  const span = route.job
    ? route.span
    : formatDuration(Math.max(range.spanMs, clamp(30 * intervalMs, 0, 30 * DAY)));
  return (
    <li class="row">
      <div class="about">
        <p>
          <a class="name" {...linkTo({ job: job.job, span, text: '', show: '', page: '' })}>
            {job.job}
          </a>{' '}
          <span class={`health ${health}`}>{health}</span>
        </p>
        <p class="hint" title={schedule}>
          {inWords}
          {schedule && `; ${OVERLAP[overlap]}`}
        </p>
        {nextTick && (
          <p class="hint">
            Next: <When time={nextTick} now={now} />
          </p>
        )}
      </div>
      <div class="story">
        <Notes scene={scene} job={job} />
        <Track scene={scene} job={job.job} below={below} />
      </div>
    </li>
  );
}

function Notes({
  scene: { now },
  job: { job, health, trouble, pause, run, waiting },
}: {
  scene: Scene;
  job: Job;
}): JSX.Element {
  const pending = waiting.find((tick) => tick.pending)?.pending;
  return (
    <>
      {trouble && (
        <p class={`note ${health}`}>
          Since <When time={trouble.since ?? trouble.at} now={now} />:{' '}
          {trouble.tick ? (
            <a class="why" {...linkTo({ of: job, tick: trouble.tick })}>
              {trouble.message}
            </a>
          ) : (
            trouble.message
          )}
          {trouble.isRecovering && ' It has succeeded since.'}
        </p>
      )}
      {pause && (
        <p class="note">
          Paused since <When time={pause.since} now={now} />,{' '}
          {pause.until ? (
            <>
              until <When time={pause.until} now={now} />
            </>
          ) : (
            'with no end'
          )}
          {pause.reason ? `: ${pause.reason}` : '.'}
        </p>
      )}
      {run && (run.items || (run.state !== 'running' && run.state !== 'between invocations')) && (
        <p class="note">
          Now {run.state}
          {run.items && `: ${run.items.done} of ${run.items.total} items`}
          {run.note && `: ${run.note}`}
        </p>
      )}
      {waiting.length > (pending ? 0 : 1) && (
        <p class="note">
          {waiting.length} waiting{pending && `, for ${pending.join(', ')}`}
        </p>
      )}
    </>
  );
}

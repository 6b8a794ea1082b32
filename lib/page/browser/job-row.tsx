import type { JSX } from 'preact';
import { clamp, DAY, formatDuration } from '../../basics/time';
import type { Job } from '../api';
import { countOf, type JobProps, type Scene, When } from './parts';
import { linkTo, queryOf, type Route } from './route';
import { Track, type TrackProps } from './track';
import { inZone } from './zone';

const OVERLAP: Record<string, string> = {
  skip: 'skips a tick if busy',
  reschedule: 'queues ticks if busy',
  latest: 'keeps the latest tick if busy',
  replace: 'replaces a run if busy',
};

/** A job's own view starts with about thirty ticks. The list's span and filters are kept for the way back. */
export function viewOf({ route, range }: Scene, { job, intervalMs }: Job): Route {
  const { to, text, show, stack, page } = route;
  const list = route.job ? {} : { list: queryOf({ span: route.span ?? '1h', to, text, show, stack, page }) };
  const span =
    route.job === job
      ? route.span
      : formatDuration(Math.max(range.spanMs, clamp(30 * intervalMs, 0, 30 * DAY)));
  return { ...list, job, span, text: '', show: '', stack: '', page: '', key: '', find: '', group: '' };
}

/** A job's name, what is wrong with it, and its track. */
export function JobRow({ scene, job, below }: JobProps & Pick<TrackProps, 'below'>): JSX.Element {
  const { now, overview } = scene;
  const { health, inWords, overlap, schedule, pause, stack } = job;
  const isSkipped = pause && (!pause.until || pause.until > (job.nextTick ?? ''));
  const nextTick = isSkipped ? undefined : (job.nextTick ?? job.scheduled?.nextAt);
  return (
    <li class="row" data-job={job.job}>
      <div class="about">
        <p>
          <a class="name" {...linkTo(viewOf(scene, job))}>
            {job.job}
          </a>{' '}
          <span class={`health ${health}`}>{health}</span>{' '}
          {overview.stacks.length > 1 && <span class="hint">{stack}</span>}
        </p>
        <p class="hint" title={schedule}>
          {job.hasNoRun ? 'Runs the items that your app schedules' : inWords}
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

function Notes({ scene: { now }, job: report }: JobProps): JSX.Element {
  const { job, health, trouble, pause, run, waiting, openItems, scheduled, ticksWaitUntil } = report;
  const pending = waiting.find((tick) => tick.pending)?.pending;
  return (
    <>
      {trouble && (
        <p class={`note ${health === 'paused' || health === 'disabled' ? 'unhealthy' : health}`}>
          Since <When time={trouble.since ?? trouble.at} now={now} />:{' '}
          {trouble.tick ? (
            <a class="why" {...linkTo({ of: job, tick: trouble.tick })}>
              {inZone(trouble.message)}
            </a>
          ) : (
            inZone(trouble.message)
          )}
          {trouble.isRecovering && ' It has succeeded since.'}
        </p>
      )}
      {pause && (
        <p class="note">
          Paused since <When time={pause.since} now={now} />
          {pause.askedBy && ` by ${pause.askedBy}`},{' '}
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
      {run && (run.items || run.host || (run.state !== 'running' && run.state !== 'between invocations')) && (
        <p class="note">
          Now {run.state}
          {run.items &&
            `: ${run.items.done} of ${run.items.total} items${run.items.failed ? `, ${run.items.failed} failed` : ''}`}
          {run.note && `${run.host ? ' ' : ': '}${inZone(run.note)}`}
        </p>
      )}
      {openItems && trouble?.kind !== 'open-items' && (
        <p class="note unhealthy">{countOf(openItems.count, 'open item')}</p>
      )}
      {scheduled && (
        <p class="note">
          {scheduled.isLeast && 'At least '}
          {countOf(scheduled.pending, 'scheduled item')} pending
          {scheduled.lateSince && (
            <>
              , the oldest due <When time={scheduled.lateSince} now={now} />
            </>
          )}
        </p>
      )}
      {scheduled?.groups?.map(({ group, heldUntil, lateSince = now }) => (
        <p class="note" key={group}>
          The group <a {...linkTo({ job, group, find: '' })}>{group}</a>{' '}
          {heldUntil ? 'is delayed until' : 'is behind since'}{' '}
          <When time={heldUntil ?? lateSince} now={now} />
        </p>
      ))}
      {ticksWaitUntil && (
        <p class="note">
          Its URL has asked for a wait until <When time={ticksWaitUntil} now={now} />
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

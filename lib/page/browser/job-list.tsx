import type { ComponentChildren, JSX } from 'preact';
import type { Job } from '../api';
import type { Kind } from '../marks';
import { pageOf } from '../paging';
import { JobRow } from './job-row';
import { moveByKey } from './keyboard';
import { countOf, Pager, type Scene, Search, SIGNS, Sign } from './parts';
import { go, linkTo, pageIn } from './route';
import { Axis } from './track';
import { zoneName } from './zone';

const JOBS_A_PAGE = 100;

const URGENCY: Job['health'][] = [
  'unreadable',
  'unhealthy',
  'degraded',
  'paused',
  'new',
  'healthy',
  'disabled',
];

/** A job that was stopped on purpose still needs a look if it has a fault. */
const rankOf = ({ health, trouble }: Job): number =>
  URGENCY.indexOf(trouble && health === 'disabled' ? 'paused' : health);

export function JobList(scene: Scene): JSX.Element {
  const { text = '', show, stack } = scene.route;
  const jobs = scene.overview.jobs.filter((job) => !stack || job.stack === stack);
  const page = pageIn(scene.route);
  const matches = ({ job, health, trouble }: Job): boolean =>
    health === (show ?? health) &&
    `${job} ${trouble?.message ?? ''}`.toLowerCase().includes(text.trim().toLowerCase());
  const shown = jobs.filter(matches).sort((a, b) => rankOf(a) - rankOf(b));
  const list = pageOf(shown, page, JOBS_A_PAGE);
  const counts = URGENCY.map(
    (health) => [health, jobs.filter((job) => job.health === health).length] as const,
  );
  return (
    <>
      <Filters
        text={text}
        label="Filter by name or error"
        show={show}
        all={`${countOf(jobs.length, 'job')}${stack ? ` in ${stack}` : ''}`}
        counts={counts}
      />
      <Rows scene={scene}>
        {list.rows.map((job) => (
          <JobRow key={job.job} scene={scene} job={job} />
        ))}
      </Rows>
      <Pager list={list} onPage={(to) => [go({ page: String(to) }), scrollTo(0, 0)]} />
      {shown.length === 0 && (
        <p>
          {scene.overview.jobs.length > 0
            ? 'No job matches.'
            : 'No jobs are registered yet. That takes a minute after a deploy.'}
        </p>
      )}
    </>
  );
}

interface FiltersProps {
  text: string;
  label: string;
  show?: string;
  all: string;
  counts: (readonly [string, number])[];
}

export function Filters({ text, label, show, all, counts }: FiltersProps): JSX.Element {
  return (
    <div class="filters">
      <a class="chip" {...linkTo({ show: '', page: '' })} aria-current={!show}>
        {all}
      </a>
      {counts
        .filter(([name, count]) => count > 0 || name === show)
        .map(([name, count]) => (
          <a
            key={name}
            class={`chip ${name}`}
            {...linkTo({ show: name, page: '' })}
            aria-current={show === name}
          >
            {count} {name}
          </a>
        ))}
      <Search label={label} value={text} onText={(typed) => go({ text: typed, page: '' }, 'replaceState')} />
    </div>
  );
}

export function Rows({ scene, children }: { scene: Scene; children: ComponentChildren }): JSX.Element {
  return (
    <>
      <div class="card">
        <div class="scale">
          <span class="hint">Times are in {zoneName()}</span>
          <Axis {...scene} />
        </div>
        <ul class="rows" onKeyDown={moveByKey}>
          {children}
        </ul>
      </div>
      <p class="legend">
        {Object.entries(SIGNS).map(([kind, [, words]]) => (
          <span key={kind}>
            <Sign kind={kind as Kind} /> {words}
          </span>
        ))}
        <span class="hint">
          Keys: <kbd>/</kbd> filter, <kbd>j</kbd> the jobs, arrows move, <kbd>f</kbd> a job's last failure,{' '}
          <kbd>Enter</kbd> opens, <kbd>Esc</kbd> closes
        </span>
      </p>
    </>
  );
}

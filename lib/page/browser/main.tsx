import { type JSX, render } from 'preact';
import { formatDuration } from '../../basics/duration';
import { floorTo, MINUTE, SECOND } from '../../basics/time';
import { useOverview } from './data';
import { Header } from './header';
import { JobList } from './job-list';
import { JobView } from './job-view';
import { Locks } from './locks';
import { clockOf, type Scene } from './parts';
import { go, here, rangeOf, useRoute } from './route';
import { RunPanel } from './run-panel';

const STALE_MS = 8 * SECOND;

function App(): JSX.Element {
  const route = useRoute();
  const range = rangeOf(route);
  const { reply: overview, error, ageMs } = useOverview(range.spanMs <= 2 * MINUTE ? SECOND : 3 * SECOND);
  const now = overview ? Date.parse(overview.now) : Date.now();
  const { sweeper } = overview ?? {};
  const age = overview ? `What you see is ${formatDuration(floorTo(ageMs, SECOND))} old.` : '';
  const warnings = [
    (error || ageMs > STALE_MS) && `Not up to date. ${age} ${error ?? 'The server does not answer.'}`,
    sweeper?.silent &&
      `The last full sweep was at ${clockOf(sweeper.sweptAt ?? 0)}: retries wait, and trouble may go untold.`,
    sweeper?.undelivered,
    range.fault,
  ].filter((warning) => typeof warning === 'string');
  const scene = overview && { overview, route, range, now };
  const selected = overview?.jobs.find(({ job }) => job === route.of);
  return (
    <>
      <Header table={overview?.table} route={route} range={range} now={now} warnings={warnings} />
      <div class="columns">
        <main>{scene ? <View {...scene} /> : <p>Reading…</p>}</main>
        {scene && selected && route.tick && (
          <RunPanel key={`${route.of} ${route.tick}`} scene={scene} job={selected} tick={route.tick} />
        )}
      </div>
    </>
  );
}

function View(scene: Scene): JSX.Element {
  const { overview, route } = scene;
  if (route.view === 'locks') return <Locks {...scene} />;
  if (!route.job) return <JobList {...scene} />;
  const job = overview.jobs.find((each) => each.job === route.job);
  return job ? <JobView scene={scene} job={job} /> : <p>No job named {route.job} is deployed.</p>;
}

addEventListener('keydown', (event) => {
  if (event.key === 'Escape' && here().tick) go({ of: '', tick: '' });
  if (event.metaKey || event.ctrlKey || event.altKey || (event.target as Element).matches('input, select'))
    return;
  const selector = { '/': 'input', j: 'a.name' }[event.key];
  if (!selector) return;
  event.preventDefault();
  document.querySelector<HTMLElement>(selector)?.focus();
});

render(<App />, document.body);

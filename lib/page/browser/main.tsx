import { type JSX, render } from 'preact';
import { floorTo, formatDuration, MINUTE, SECOND } from '../../basics/time';
import { notesOnStack } from '../../report/stack-notes';
import { Confirmation } from './actions';
import { useOverview } from './data';
import { Header } from './header';
import { JobList } from './job-list';
import { JobView } from './job-view';
import { KeyView } from './key-view';
import { keepFocus, takeShortcut } from './keyboard';
import type { Scene } from './parts';
import { parseTick, rangeOf, useRoute } from './route';
import { RunPanel } from './run-panel';
import { Locks, Stacks } from './shared-views';
import { setNow } from './zone';

/** Past the time of the next refresh. */
const STALE_MS = 5 * SECOND;
const MAX_STACK_NOTES = 2;

function App(): JSX.Element {
  const route = useRoute();
  const range = rangeOf(route);
  const shortestMs = range.spanMs <= 2 * MINUTE ? SECOND : 3 * SECOND;
  const { reply: overview, error, ageMs, everyMs } = useOverview(shortestMs);
  const now = overview ? Date.parse(overview.now) : Date.now();
  setNow(now);
  const { stacks = [], jobs } = overview ?? {};
  const selected = jobs?.find(({ job }) => job === route.of);
  const tick = route.tick && parseTick(route.tick);
  const age = overview ? `What you see is ${formatDuration(floorTo(ageMs, SECOND))} old.` : '';
  const stackNotes = stacks.flatMap((stack) => notesOnStack(stack, stacks.length > 1));
  const warnings = [
    (error || ageMs > everyMs + STALE_MS) &&
      `Not up to date. ${age} ${error ?? 'The server does not answer.'}`,
    ...(stackNotes.length > MAX_STACK_NOTES && stacks.length > 1
      ? ['Several stacks are in trouble. See Stacks.']
      : stackNotes),
    range.fault,
    route.tick && !tick && `The address has a tick that is no time. A tick looks like 2027-01-31T09:00:00Z.`,
    tick && jobs && !selected && 'The address has a tick, and names no deployed job as its own.',
  ].filter((warning): warning is string => typeof warning === 'string' && warning !== '');
  const scene = overview && { overview, route: { ...route, tick }, range, now };
  return (
    <>
      <Header overview={overview} route={route} range={range} now={now} warnings={warnings} />
      <div class="columns">
        <main>{scene ? <View {...scene} /> : <p>Reading…</p>}</main>
        {scene && selected && tick && (
          <RunPanel key={`${route.of} ${tick}`} scene={scene} job={selected} tick={tick} />
        )}
      </div>
      <Confirmation />
    </>
  );
}

function View(scene: Scene): JSX.Element {
  const { overview, route } = scene;
  if (route.view === 'locks') return <Locks {...scene} />;
  if (route.view === 'stacks') return <Stacks {...scene} />;
  if (!route.job) return <JobList {...scene} />;
  const job =
    overview.jobs.find((each) => each.job === route.job) ??
    overview.jobs.find(({ formerly }) => formerly === route.job);
  if (!job) return <p>No job named {route.job} is deployed.</p>;
  if (route.key) return <KeyView key={route.key} scene={scene} job={job} given={route.key} />;
  return <JobView key={job.job} scene={scene} job={job} />;
}

addEventListener('keydown', takeShortcut);
keepFocus();
render(<App />, document.body);

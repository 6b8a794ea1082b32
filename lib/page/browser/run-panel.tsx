import type { JSX } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { floorTo, SECOND } from '../../basics/time';
import { blockerOf } from '../../core/outcome';
import { tickLabel } from '../../core/tick';
import type { OutcomeReport } from '../../report/outcome-report';
import type { Job } from '../api';
import { isWithin, kindOf, markOfOutcome } from '../marks';
import { buttonsFor, canRun } from './actions';
import { useReply } from './data';
import { Items, OpenItemActions } from './items';
import { Log } from './log';
import { type JobProps, KeyLink, type Scene, Sign } from './parts';
import { endingAt, go, linkTo } from './route';
import { RunFacts } from './run-facts';
import { type AnyRun, commandsFor, needsRun, storyOf } from './run-story';
import { clockOf, inZone } from './zone';

/** A larger run's items are read again less often. */
const ITEMS_A_SECOND = 2000;

/** From the job's status while the tick is open, and then from its history. */
function useRun(job: Job, tick: string | undefined): { run?: AnyRun; ended?: OutcomeReport; error?: string } {
  const open = [job.run, ...job.waiting, ...job.settling].find((each) => each && each.tick === tick);
  const { reply, error } = useReply(
    'outcome',
    tick && !open ? { job: job.job, tick } : undefined,
    job.last?.endedAt,
  );
  const ended = tick && !open ? reply?.outcome : undefined;
  // While its outcome is being read, the panel stays as it was.
  const latest = useRef<AnyRun>(undefined);
  latest.current = open ?? ended ?? (reply || latest.current?.tick !== tick ? undefined : latest.current);
  return {
    run: latest.current,
    ended,
    error: error ?? (reply && !ended ? 'History has no such tick. It may have expired.' : undefined),
  };
}

/** Moves the span to the selected run, when it is opened and after a zoom. */
function useInView(
  { range: { spanMs, to: end }, route, now }: Scene,
  { job, settleMs }: Job,
  ended: OutcomeReport | undefined,
): void {
  const mark = ended && markOfOutcome(ended, settleMs);
  useEffect(() => {
    const to = end ?? now;
    if (mark && !route.stay && !isWithin(mark, { from: to - spanMs, to }))
      go(endingAt((mark.start ?? mark.due) + spanMs / 2, now), 'replaceState');
  }, [mark?.due, spanMs]);
  useEffect(
    () =>
      document.querySelector(`[data-job="${CSS.escape(job)}"] .track`)?.scrollIntoView({ block: 'nearest' }),
    [job],
  );
}

export function RunPanel({ scene, job, tick }: JobProps & { tick: string }): JSX.Element {
  const { now } = scene;
  const { run, ended, error } = useRun(job, tick);
  const { run: blocker } = useRun(job, run && blockerOf(run));
  const progress = job.run?.tick === tick ? job.run.items : undefined;
  const isSummary = run?.trigger === 'items';
  const hasItems = useRef(false);
  hasItems.current ||= !isSummary && (progress ?? ended?.items) !== undefined;
  const panel = useRef<HTMLElement>(null);
  useInView(scene, job, ended);
  useEffect(() => {
    const opener = document.activeElement as HTMLElement | null;
    panel.current?.focus({ preventScroll: true });
    return () => opener?.focus({ preventScroll: true });
  }, []);
  const itemsVersion = progress && floorTo(now, SECOND * Math.ceil(progress.total / ITEMS_A_SECOND));
  return (
    <aside id="details" aria-label="The selected tick" tabIndex={-1} ref={panel}>
      <a class="chip close" {...linkTo({ of: '', tick: '' })}>
        Close
      </a>
      <h2>{job.job}</h2>
      <p class="hint">{tickLabel(tick)}</p>
      {!run && <p>{error ?? 'Reading…'}</p>}
      {run && (
        <>
          <p class="verdict">
            {ended && <Sign kind={kindOf(ended)} />}{' '}
            {run.outcome ?? run.state ?? (run.pending ? `waiting for ${run.pending.join(', ')}` : 'waiting')}
            {run.reason && ` (${run.reason})`}
          </p>
          {run.error && <pre class="error">{run.error}</pre>}
          {run.note && <p>{inZone(run.note)}</p>}
          <RunFacts scene={scene} job={job} run={run} blocker={blocker} />
          <NextSteps scene={scene} job={job} run={run} hasItems={ended?.items !== undefined} />
          {run.command?.output && (
            <>
              <h3>The end of its output</h3>
              <pre class="log">{run.command.output}</pre>
            </>
          )}
          {hasItems.current && (
            <>
              <h3>Items</h3>
              <Items scene={scene} job={job} tick={tick} refresh={itemsVersion} />
            </>
          )}
          <h3>In order</h3>
          <ol class="events">
            {storyOf(run, blocker).map(({ time, text }) => (
              <li key={text}>
                <span class="hint">{clockOf(time)}</span> {text}
              </li>
            ))}
          </ol>
          <h3>{isSummary ? 'Scheduled items' : 'Log'}</h3>
          {isSummary ? (
            <>
              <p>{ended?.message}</p>
              {ended?.items?.failures.map(({ key, error: why }) => (
                <p key={key}>
                  <KeyLink job={job.job} text={key} />: {why}
                </p>
              ))}
            </>
          ) : (
            <Log query={{ job: job.job, tick }} endedAt={run.endedAt} now={now} />
          )}
        </>
      )}
    </aside>
  );
}

function NextSteps({
  scene,
  job,
  run,
  hasItems,
}: JobProps & { run: AnyRun; hasItems: boolean }): JSX.Element {
  const commands = commandsFor(job, run, hasItems);
  const button = buttonsFor({ scene, job });
  const canCancel = !run.outcome && run.state !== 'cancelling';
  return (
    <>
      <p class="actions">
        {canCancel && button('Cancel this tick', { type: 'cancel', job: job.job, tick: run.tick })}
        {needsRun(job, run, hasItems) && canRun(job) && button('Run again', { type: 'run', job: job.job })}
      </p>
      {hasItems && run.outcome !== 'succeeded' && job.openItems && (
        <OpenItemActions scene={scene} job={job} />
      )}
      {commands.length > 0 && <h3>In a terminal</h3>}
      {commands.map(([why, command]) => (
        <p key={why}>
          {why}: <code class="command">{`${command} ${scene.overview.flags}`.trim()}</code>
        </p>
      ))}
    </>
  );
}

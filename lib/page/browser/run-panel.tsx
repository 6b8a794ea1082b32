import type { JSX } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { formatDuration } from '../../basics/duration';
import { floorTo, SECOND } from '../../basics/time';
import { blockerOf } from '../../core/outcome';
import { tickLabel } from '../../core/tick';
import type { OutcomeReport } from '../../report/outcome-report';
import type { Job } from '../api';
import { kindOf } from '../marks';
import { useReply } from './data';
import { Command, clockOf, Fact, type Scene, Sign, When } from './parts';
import { linkTo } from './route';
import { type AnyRun, commandsFor, storyOf } from './run-story';

/** From the job's status while the tick is open, and then from its history. */
function useRun(job: Job, tick: string | undefined): { run?: AnyRun; ended?: OutcomeReport; error?: string } {
  const open = [job.run, ...job.waiting, ...job.settling].find((each) => each && each.tick === tick);
  const { reply, error } = useReply(
    'outcome',
    tick && !open ? { job: job.job, tick } : undefined,
    job.last?.endedAt,
  );
  const ended = tick && !open ? reply?.outcome : undefined;
  return {
    run: open ?? ended,
    ended,
    error: error ?? (reply && !ended ? 'History has no such tick. It may have expired.' : undefined),
  };
}

export function RunPanel({ scene, job, tick }: { scene: Scene; job: Job; tick: string }): JSX.Element {
  const { overview, now } = scene;
  const { run, ended, error } = useRun(job, tick);
  const blockerTick = run && blockerOf(run);
  const successor = run?.holder?.tick === blockerTick ? undefined : run?.holder?.tick;
  const { run: blocker } = useRun(job, blockerTick);
  const progress = job.run?.tick === tick ? job.run.items : undefined;
  const panel = useRef<HTMLElement>(null);
  useEffect(() => {
    const opener = document.activeElement as HTMLElement | null;
    panel.current?.focus({ preventScroll: true });
    return () => opener?.focus({ preventScroll: true });
  }, []);
  const json = (value: unknown): JSX.Element | false =>
    value !== undefined && <pre>{JSON.stringify(value, null, 2)}</pre>;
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
          {run.note && <p>{run.note}</p>}
          <dl>
            <Fact term="Started by">
              {run.trigger}
              {run.partial && ', as partial work'}
            </Fact>
            <Fact term="Took">{run.durationMs !== undefined && formatDuration(run.durationMs)}</Fact>
            <Fact term="Attempts">{run.attempts ?? run.attempt}</Fact>
            <Fact term="Covers">
              {run.window &&
                `${run.window.from ? clockOf(run.window.from) : 'all time'} to ${clockOf(run.window.to)}`}
            </Fact>
            <Fact term="In its way">
              {blockerTick && (
                <>
                  <a {...linkTo({ tick: blockerTick })}>{tickLabel(blockerTick)}</a>
                  {blocker?.state && `, now ${blocker.state}${blocker.note ? `: ${blocker.note}` : ''}`}
                </>
              )}
            </Fact>
            <Fact term="Waiting for">{run.pending?.join(', ')}</Fact>
            <Fact term="Gave way to">
              {successor && <a {...linkTo({ tick: successor })}>{tickLabel(successor)}</a>}
            </Fact>
            <Fact term="Items">
              {progress ? (
                <>
                  <progress aria-label="Items done" value={progress.done} max={progress.total} />{' '}
                  {progress.done} of {progress.total}
                  {progress.estimatedEndAt && (
                    <>
                      , ending about <When time={progress.estimatedEndAt} now={now} />
                    </>
                  )}
                </>
              ) : (
                ended?.items &&
                `${ended.items.succeeded} of ${ended.items.total} succeeded, ${ended.items.failed} failed`
              )}
            </Fact>
            <Fact term="On AWS">{run.work?.arn}</Fact>
            <Fact term="Fence">{run.fence}</Fact>
            <Fact term="Input">{json(run.input)}</Fact>
            <Fact term="Checkpoint">{json(run.checkpoint?.progress)}</Fact>
            <Fact term="Result">{json(run.result)}</Fact>
          </dl>
          {ended?.items && ended.items.succeeded < ended.items.total && <Items job={job.job} tick={tick} />}
          <h3>What to do next</h3>
          {commandsFor(job.job, run, ended?.items !== undefined).map(([why, command]) => (
            <p key={why}>
              {why}: <Command overview={overview}>{command}</Command>
            </p>
          ))}
          <h3>In order</h3>
          <ol class="events">
            {storyOf(run, blocker).map(({ time, text }) => (
              <li key={text}>
                <span class="hint">{clockOf(time)}</span> {text}
              </li>
            ))}
          </ol>
          <h3>Log</h3>
          {/* Lines reach CloudWatch a little late. */}
          <Log
            job={job.job}
            tick={tick}
            version={now - Date.parse(run.endedAt ?? overview.now) < 60 * SECOND && floorTo(now, 10 * SECOND)}
          />
        </>
      )}
    </aside>
  );
}

function Items({ job, tick }: { job: string; tick: string }): JSX.Element {
  const { reply, error } = useReply('items', { job, tick });
  return (
    <>
      <h3>The first items that did not succeed</h3>
      <ul class="events">
        {reply?.items.map(({ key, outcome, error: why }) => (
          <li key={key}>
            <b>{key}</b> {outcome}
            {why && `: ${why}`}
          </li>
        )) ?? <li>{error ?? 'Reading…'}</li>}
      </ul>
    </>
  );
}

function Log({ job, tick, version }: { job: string; tick: string; version: unknown }): JSX.Element {
  const { reply, error } = useReply('logs', { job, tick }, version);
  if (!reply?.lines.length) return <p class="hint">{error ?? (reply ? 'No lines.' : 'Reading…')}</p>;
  return (
    <pre class="log">
      {reply.omitted > 0 && `(${reply.omitted} earlier lines)\n`}
      {reply.lines.map(({ time, text }) => `${time.slice(11, 19)} ${text}\n`)}
    </pre>
  );
}

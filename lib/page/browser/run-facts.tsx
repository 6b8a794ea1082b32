import type { JSX } from 'preact';
import { formatDuration } from '../../basics/time';
import { blockerOf, describeTrigger } from '../../core/outcome';
import { tickLabel } from '../../core/tick';
import { viewOf } from './job-row';
import { Fact, type JobProps, Json, type Scene, When } from './parts';
import { linkTo } from './route';
import type { AnyRun } from './run-story';
import { clockOf, inZone } from './zone';

interface FactsProps extends JobProps {
  run: AnyRun;
  blocker?: AnyRun;
}

const json = (value: unknown): JSX.Element | false => value !== undefined && <Json value={value} />;

export function RunFacts({ scene, job, run, blocker }: FactsProps): JSX.Element {
  const blockerTick = blockerOf(run);
  const successor = run.holder?.tick === blockerTick ? undefined : run.holder?.tick;
  const progress = job.run?.tick === run.tick ? job.run.items : undefined;
  return (
    <dl>
      <Fact term="Due">{clockOf(run.scheduledAt)}</Fact>
      <Fact term="Started by">
        {run.askedBy ? `${run.askedBy} (${describeTrigger(run)})` : describeTrigger(run)}
        {run.partial && ', as partial work'}
      </Fact>
      <Fact term="Took">{run.durationMs !== undefined && formatDuration(run.durationMs)}</Fact>
      <Fact term="Attempts">{run.attempts ?? run.attempt}</Fact>
      <Fact term="Covers">
        {run.window &&
          `${run.window.from ? clockOf(run.window.from) : 'all time'} to ${clockOf(run.window.to)}`}
      </Fact>
      <Fact term="In its way">
        {run.pending?.map((name) => <Upstream key={name} scene={scene} name={name} />) ??
          (blockerTick && (
            <>
              <a {...linkTo({ tick: blockerTick })}>{inZone(tickLabel(blockerTick))}</a>
              {blocker?.state && `, now ${blocker.state}${blocker.note ? `: ${inZone(blocker.note)}` : ''}`}
            </>
          ))}
      </Fact>
      <Fact term="Gave way to">
        {successor && <a {...linkTo({ tick: successor })}>{inZone(tickLabel(successor))}</a>}
      </Fact>
      <Fact term="Items">
        {progress && (
          <>
            <progress aria-label="Items done" value={progress.done} max={progress.total} /> {progress.done} of{' '}
            {progress.total}
            {progress.estimatedEndAt && (
              <>
                , ending about <When time={progress.estimatedEndAt} now={scene.now} />
              </>
            )}
          </>
        )}
      </Fact>
      <Fact term="Host">{run.host ?? run.command?.host}</Fact>
      <Fact term="Exit code">{run.command?.exitCode ?? run.work?.exitCode}</Fact>
      <Fact term="On AWS">{run.work?.arn}</Fact>
      <Fact term="Fence">{run.fence}</Fact>
      <Fact term="Input">{json(run.input)}</Fact>
      <Fact term="Checkpoint">{json(run.checkpoint?.progress)}</Fact>
      <Fact term="Result">{json(run.result)}</Fact>
    </dl>
  );
}

/** A job in its `after`, and what is wrong with that job now. */
function Upstream({ scene, name }: { scene: Scene; name: string }): JSX.Element {
  const job = scene.overview.jobs.find((each) => each.job === name);
  if (!job) return <p>The job {name}, which is not deployed.</p>;
  return (
    <p>
      The job <a {...linkTo({ ...viewOf(scene, job), of: '', tick: '' })}>{name}</a>, which it runs after.
      That is {job.health} now
      {job.trouble ? `: ${inZone(job.trouble.message)}` : '.'}
    </p>
  );
}

import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { floorTo, SECOND } from '../../basics/time';
import type { KeyReport, ScheduledRun } from '../../client/schedule-report';
import { buttonsFor } from './actions';
import { useChanges, useReply } from './data';
import { Log } from './log';
import { Alert, Fact, type JobProps, Json, When } from './parts';
import { linkTo } from './route';
import { clockOf, inZone, zoneName } from './zone';

/** "Was this customer's reminder sent?" `given` is the key, or its id. */
export function KeyView({ scene, job, given }: JobProps & { given: string }): JSX.Element {
  const refresh = [useChanges(), floorTo(scene.now, 3 * SECOND)];
  const { reply, error } = useReply('key', { job: job.job, key: given }, refresh);
  const report = error ? undefined : reply?.report;
  const key = report?.key === given.trim() ? report.key : given;
  return (
    <section id="key">
      <h2>{report?.key ?? given}</h2>
      <p>
        A key of <a {...linkTo({ key: '' })}>{job.job}</a>
        {report?.group !== undefined && (
          <>
            , in the group <a {...linkTo({ key: '', group: report.group })}>{report.group}</a>
          </>
        )}
        . Times are in {zoneName()}.
      </p>
      <Alert error={error} />
      {!error && !report && (
        <p>
          {reply
            ? 'There is no such key. It has not been scheduled, or is still in the outbox, or has expired or was forgotten.'
            : 'Reading…'}
        </p>
      )}
      {report && <Details scene={scene} job={job} report={report} given={key} />}
    </section>
  );
}

function Details({
  scene,
  job,
  report,
  given,
}: JobProps & { report: KeyReport; given: string }): JSX.Element {
  const { key, item, nextAt, schedule, timezone, busyUntil, open, listed, runs, fence } = report;
  const { calledAt = 0 } = report;
  const { now } = scene;
  const nothing = runs.length > 0 || listed ? 'nothing' : 'nothing: it was unscheduled before it ran';
  const target = { job: job.job, item: given };
  const button = buttonsFor({ scene, job }, key);
  const dueAt = runs[0]?.retryAt ?? nextAt;
  const held =
    job.scheduled?.groups?.find(({ group }) => group === report.group)?.heldUntil ??
    job.scheduled?.waitsUntil;
  return (
    <>
      <p class="actions">
        {open && button('Redo', { type: 'redo', ...target })}
        {open && button('Dismiss', { type: 'dismiss', ...target })}
        {fence !== undefined && button('Cancel', { type: 'abort', ...target, fence: String(fence) })}
        {dueAt && button('Unschedule', { type: 'unschedule', ...target, calledAt: String(calledAt) })}
        {button('Forget', { type: 'forget', ...target })}
      </p>
      <dl>
        <Fact term="Pending">
          {dueAt ? <When time={dueAt} now={now} /> : nothing}
          {dueAt && job.pause && '. The job is paused.'}
          {dueAt && held && `. It is delayed until ${clockOf(held)}.`}
        </Fact>
        <Fact term="Last call">{calledAt > 0 && <When time={calledAt} now={now} />}</Fact>
        <Fact term="Repeats">{schedule && `${schedule}, in ${timezone}`}</Fact>
        <Fact term="Busy until">
          {busyUntil !== undefined && Date.parse(busyUntil) > now && clockOf(busyUntil)}
        </Fact>
        <Fact term="Open">{open && `${open.outcome}${open.error ? `: ${open.error}` : ''}`}</Fact>
        <Fact term="Last listed">{runs.length === 0 && !open && listed?.outcome}</Fact>
        <Fact term="Item">{item !== undefined && <Json value={item} />}</Fact>
      </dl>
      {runs.length > 0 && <h3>What happened, newest first</h3>}
      <ol class="events">
        {runs.map((run, index) => (
          <Run
            key={`${run.tick} ${run.isRedo && run.endedAt} ${run.attempts > 0}`}
            run={run}
            job={job.job}
            given={given}
            now={now}
            isFirst={index === 0}
          />
        ))}
      </ol>
    </>
  );
}

interface RunProps {
  run: ScheduledRun;
  job: string;
  given: string;
  now: number;
  isFirst: boolean;
}

function Run({ run, job, given, now, isFirst }: RunProps): JSX.Element {
  const { outcome, attempts, isRedo, scheduledAt, startedAt, endedAt, error, note, result } = run;
  const { earlierAttempts = [] } = run;
  const [showsLog, setShowsLog] = useState(isFirst);
  const firstAt = earlierAttempts[0]?.startedAt ?? startedAt;
  const to = endedAt && Date.parse(endedAt) + 2 * SECOND;
  return (
    <li class="card attempt">
      <p class="verdict">
        <span class={`sign ${outcome}`}>{outcome}</span>
        {isRedo && ', in a redo'}
      </p>
      {error && <pre class="error">{error}</pre>}
      <dl>
        <Fact term="Due">{clockOf(scheduledAt)}</Fact>
        {earlierAttempts.map((attempt, index) => (
          <Fact key={index} term={`Attempt ${attempts - earlierAttempts.length + index}`}>
            {attempt.startedAt && `${clockOf(attempt.startedAt)}: `}
            {attempt.error}
          </Fact>
        ))}
        <Fact term={attempts > 1 ? `Attempt ${attempts}` : 'Ran'}>
          {startedAt && <When time={startedAt} now={now} />}
        </Fact>
        <Fact term="Ended">{endedAt && clockOf(endedAt)}</Fact>
        <Fact term="Note">{note && inZone(note)}</Fact>
        <Fact term="Result">{result !== undefined && <Json value={result} />}</Fact>
      </dl>
      {firstAt && (
        <details open={showsLog} onToggle={({ currentTarget }) => setShowsLog(currentTarget.open)}>
          <summary>Log</summary>
          {showsLog && (
            <Log
              query={{ job, key: given, from: Date.parse(firstAt) - 2 * SECOND, to }}
              endedAt={endedAt}
              now={now}
            />
          )}
        </details>
      )}
    </li>
  );
}

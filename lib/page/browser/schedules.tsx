import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { floorTo, SECOND } from '../../basics/time';
import type { Job } from '../api';
import type { ScheduleRow } from '../lists';
import { ActionButton } from './actions';
import { useChanges, useReply } from './data';
import { countOf, Pager, type Scene, Table, When } from './parts';
import { clockOf } from './zone';

/** The items that the application has scheduled, earliest first. */
export function Schedules({ scene, job }: { scene: Scene; job: Job }): JSX.Element {
  const { now, overview } = scene;
  const [view, setView] = useState<{ key?: string; page: number }>({ page: 0 });
  const pending = job.scheduled?.pending ?? 0;
  const { reply, error } = useReply(
    'schedules',
    { job: job.job },
    [useChanges(), floorTo(now, 10 * SECOND)],
    view,
  );
  return (
    <section>
      <h3>Scheduled items</h3>
      <p class="filters">
        {countOf(pending, 'key')} pending
        <input
          type="search"
          aria-label="Look up a key"
          placeholder="Look up a whole key"
          onInput={({ currentTarget }) => setView({ key: currentTarget.value.trim(), page: 0 })}
        />
      </p>
      {reply?.rows.length ? (
        <Table
          id="schedules"
          columns={['Key', 'Next', 'Repeats', 'Latest', ...(overview.viewer.canOperate ? ['Change'] : [])]}
          rows={reply.rows.map(({ id, key, nextAt, schedule, timezone, runs: [latest] }) => [
            id,
            key,
            nextAt && <When key="next" time={nextAt} now={now} />,
            schedule && `${schedule}, in ${timezone}`,
            latest && describeRun(latest),
            (nextAt ?? latest?.retryAt) && (
              <ActionButton
                key="change"
                scene={scene}
                job={job}
                itemKey={key}
                action={{ type: 'unschedule', job: job.job, item: id }}
              >
                Unschedule
              </ActionButton>
            ),
          ])}
        />
      ) : (
        <p class="hint">
          {error ??
            (!reply ? 'Reading…' : view.key ? 'There is no such key.' : 'Look up a key to see how it ended.')}
        </p>
      )}
      {reply && (
        <Pager
          list={reply}
          total={Math.max(pending, reply.total)}
          onPage={(page) => setView({ ...view, page })}
        />
      )}
    </section>
  );
}

function describeRun({ outcome, scheduledAt, error }: ScheduleRow['runs'][number]): string {
  return `${clockOf(scheduledAt)}: ${outcome}${error ? `: ${error}` : ''}`;
}

import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { floorTo, SECOND } from '../../basics/time';
import type { ScheduleRow } from '../lists';
import { useChanges, useReply } from './data';
import { Alert, countOf, type JobProps, KeyLink, Pager, Search, Table, When } from './parts';
import { go, type Route } from './route';
import { clockOf } from './zone';

/** The items that the application has scheduled, earliest first. */
export function Schedules({ scene: { now, route }, job }: JobProps): JSX.Element {
  const { find: key, group } = route;
  const [page, setPage] = useState(0);
  const { pending = 0, isLeast } = job.scheduled ?? {};
  const refresh = [useChanges(), floorTo(now, 10 * SECOND)];
  const { reply, error } = useReply('schedules', { job: job.job, key, group }, refresh, { page });
  const search = (change: { find: string; group: string }): void => {
    setPage(0);
    go(change, 'replaceState');
  };

  return (
    <section>
      <h3>Scheduled items</h3>
      <p class="filters">
        {isLeast && 'At least '}
        {countOf(pending, 'key')} pending{(key || group) && ' in all'}
        <Search
          label="Look up a key"
          placeholder="Look up a whole key"
          value={key}
          onText={(find) => search({ find, group: '' })}
          onEnter={() => key && go({ key })}
        />
        <Search label="Look up a group" value={group} onText={(text) => search({ group: text, find: '' })} />
      </p>
      <Alert error={error} />
      {reply?.rows.length ? (
        <Table
          id="schedules"
          columns={['Key', 'Group', 'Next', 'Repeats', 'Latest']}
          rows={reply.rows.map(({ runs: [latest], nextAt = latest?.retryAt, schedule, timezone, ...row }) => [
            row.id,
            <KeyLink key="key" job={job.job} id={row.id} text={row.key} />,
            row.group,
            nextAt && <When key="next" time={nextAt} now={now} />,
            schedule && `${schedule}, in ${timezone}`,
            latest ? describeRun(latest) : !nextAt && 'nothing is pending',
          ])}
        />
      ) : (
        !error && <p class="hint">{reply ? whyEmpty(route) : 'Reading…'}</p>
      )}
      {reply && (
        <Pager
          list={reply}
          total={key || group || isLeast ? null : Math.max(pending, reply.total)}
          onPage={setPage}
        />
      )}
    </section>
  );
}

function describeRun({ outcome, startedAt, endedAt, error }: ScheduleRow['runs'][number]): string {
  const at = startedAt ?? endedAt;
  return [at && clockOf(at), outcome, error].filter(Boolean).join(': ');
}

function whyEmpty({ find, group }: Route): string {
  if (find) return 'There is no such key.';
  if (group) return 'That group has nothing pending or open. For an item that was sent, look up its key.';
  return 'Look up a key to see how it ended.';
}

// The views of what belongs to no one job: the named locks, and the stacks.
import type { JSX } from 'preact';
import { floorTo, SECOND } from '../../basics/time';
import { notesOnStack } from '../../report/stack-notes';
import { useReply } from './data';
import { Filters } from './job-list';
import { countOf, type Scene, Table, When } from './parts';
import { linkTo } from './route';

export function Locks({ route: { text = '' }, now }: Scene): JSX.Element {
  // Each look reads every lock.
  const { reply, error } = useReply('locks', { text }, floorTo(now, 15 * SECOND));
  return (
    <>
      <h2>Named locks</h2>
      <Filters
        text={text}
        label="Filter by name"
        all={reply ? countOf(reply.total, 'lock') : 'locks'}
        counts={[]}
      />
      {reply?.locks.length ? (
        <Table
          id="locks"
          columns={['Lock', 'Holder', 'In line', 'Last turned away']}
          rows={reply.locks.map(({ lock, holder, waiting, turnedAway: [last] }) => [
            lock,
            lock,
            holder ? (
              <>
                {holder.who}, since <When time={holder.since} now={now} />
              </>
            ) : (
              'free'
            ),
            waiting.map(({ who, since }) => (
              <p key={`${who} ${since}`}>
                {who}, since <When time={since} now={now} />
              </p>
            )),
            last && (
              <>
                {last.who}, <When time={last.at} now={now} />
              </>
            ),
          ])}
        />
      ) : (
        <p>{error ?? (reply ? 'None.' : 'Reading…')}</p>
      )}
      {reply && reply.total > reply.locks.length && (
        <p>These are the first {reply.locks.length}, those in use first.</p>
      )}
    </>
  );
}

export function Stacks({ overview: { stacks, jobs }, now }: Scene): JSX.Element {
  return (
    <>
      <h2>Stacks on this table</h2>
      <Table
        id="stacks"
        columns={['Stack', 'Jobs', 'Last sweep', 'Trouble']}
        rows={stacks.map((report, index) => {
          const { stack, sweptAt } = report;
          const own = jobs.filter((job) => job.stack === stack);
          const unhealthy = own.filter(({ health }) => health === 'unhealthy').length;
          return [
            String(index),
            <a key="stack" {...linkTo({ view: '', stack })}>
              {stack}
            </a>,
            `${countOf(own.length, 'job')}${unhealthy > 0 ? `, ${unhealthy} unhealthy` : ''}`,
            <When key="swept" time={sweptAt} now={now} />,
            notesOnStack(report, false).join(' '),
          ];
        })}
      />
    </>
  );
}

import type { JSX } from 'preact';
import { notesOnStack } from '../../report/stack-notes';
import { countOf, type Scene, Table, When } from './parts';
import { linkTo } from './route';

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

import type { JSX } from 'preact';
import { floorTo, SECOND } from '../../basics/time';
import { useReply } from './data';
import { Filters } from './job-list';
import { type Scene, When } from './parts';

export function Locks({ route: { text = '' }, now }: Scene): JSX.Element {
  // Each look reads every lock.
  const { reply, error } = useReply('locks', { text }, floorTo(now, 15 * SECOND));
  return (
    <>
      <h2>Named locks</h2>
      <Filters
        text={text}
        label="Filter by name"
        all={reply ? `${reply.total} locks` : 'locks'}
        counts={[]}
      />
      {!reply?.locks.length && <p>{error ?? (reply ? 'None.' : 'Reading…')}</p>}
      <table class="card" id="locks" hidden={!reply?.locks.length}>
        <thead>
          <tr>
            <th>Lock</th>
            <th>Holder</th>
            <th>In line</th>
            <th>Last turned away</th>
          </tr>
        </thead>
        <tbody>
          {reply?.locks.map(({ lock, holder, waiting, turnedAway: [last] }) => (
            <tr key={lock}>
              <td>{lock}</td>
              <td>
                {holder ? (
                  <>
                    {holder.who}, since <When time={holder.since} now={now} />
                  </>
                ) : (
                  'free'
                )}
              </td>
              <td>{waiting.map(({ who }) => who).join('; ')}</td>
              <td>
                {last && (
                  <>
                    {last.who}, <When time={last.at} now={now} />
                  </>
                )}
              </td>
            </tr>
          ))}
        </tbody>
      </table>
      {reply && reply.total > reply.locks.length && (
        <p>These are the first {reply.locks.length}, those in use first.</p>
      )}
    </>
  );
}

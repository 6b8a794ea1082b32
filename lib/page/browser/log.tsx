import type { JSX } from 'preact';
import { useRef } from 'preact/hooks';
import { floorTo, MINUTE, SECOND } from '../../basics/time';
import { type Query, useReply } from './data';
import { clockOf } from './zone';

/** Lines reach CloudWatch late. The log is read again for this long after a run, or for longer if its last line is missing. */
const [SETTLED_MS, GIVE_UP_MS] = [MINUTE, 15 * MINUTE];

export function Log({ query, endedAt, now }: { query: Query; endedAt?: string; now: number }): JSX.Element {
  const isWhole = useRef(false);
  const isAwaited =
    endedAt === undefined || now - Date.parse(endedAt) < (isWhole.current ? SETTLED_MS : GIVE_UP_MS);
  const { reply, error } = useReply('logs', query, isAwaited && floorTo(now, 10 * SECOND));
  // A key's log has no line that is known to be its last.
  isWhole.current = 'key' in query || (reply?.isWhole ?? false);
  const empty = isAwaited ? 'No lines yet.' : 'No lines.';
  if (!reply?.lines.length) return <p class="hint">{error ?? (reply ? empty : 'Reading…')}</p>;
  return (
    <>
      <pre class="log">
        {reply.omitted > 0 && `(${reply.omitted} earlier lines)\n`}
        {reply.lines.map(({ time, level, text }, index) => (
          <span key={index} class={`level-${level}`}>
            {clockOf(time).slice(-8)} {level !== 'info' && <b>{String(level).toUpperCase()} </b>}
            {text}
            {'\n'}
          </span>
        ))}
      </pre>
      {error && <p class="hint">Later lines may be missing. {error}</p>}
    </>
  );
}

import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { buttonsFor } from './actions';
import { useReply } from './data';
import { countOf, type JobProps, KeyLink, Pager, Search } from './parts';
import { linkTo } from './route';
import { clockOf } from './zone';

interface ItemsProps extends JobProps {
  /** With none, they are the job's open items. */
  tick?: string;
  refresh: unknown;
}

export function Items({ scene, job, tick, refresh }: ItemsProps): JSX.Element {
  const [view, setView] = useState<{ outcome?: string; text?: string; page: number }>({ page: 0 });
  const { reply, error } = useReply('items', { job: job.job, tick }, refresh, view);
  const { rows = [], counts = [], total = 0, isPartial } = reply ?? {};
  const sumOf = (outcome?: string): number =>
    counts.reduce((sum, [each, count]) => sum + (each === (outcome ?? each) ? count : 0), 0);
  const chip = (label: string, outcome?: string): JSX.Element => (
    <button
      type="button"
      key={outcome}
      class={`chip ${outcome ?? ''}`}
      aria-current={view.outcome === outcome}
      onClick={() => setView({ ...view, outcome, page: 0 })}
    >
      {label}
    </button>
  );
  return (
    <div class="items">
      <p class="filters">
        {reply && chip(countOf(sumOf(), 'item'))}
        {counts.map(([outcome, count]) => chip(`${count.toLocaleString('en')} ${outcome}`, outcome))}
        <Search
          label="Filter by key or error"
          value={view.text}
          onText={(text) => setView({ text, page: 0 })}
        />
      </p>
      {(error || !reply) && <p class="hint">{error ?? 'Reading…'}</p>}
      <ul class="events">
        {rows.map(({ id, key, outcome, error: why, tick: origin, isScheduled }) => (
          <li key={`${id} ${origin}`}>
            <b>{origin ? <KeyLink job={job.job} id={id} text={key} /> : key}</b>{' '}
            <span class={`sign ${outcome}`}>{outcome}</span>
            {why && `: ${why}`}
            {origin && (
              <ItemActions
                scene={scene}
                job={job}
                id={id}
                itemKey={key}
                tick={origin}
                isScheduled={isScheduled}
              />
            )}
          </li>
        ))}
      </ul>
      {reply && (
        <Pager list={reply} total={sumOf(view.outcome)} onPage={(page) => setView({ ...view, page })} />
      )}
      {(isPartial || (!reply?.hasNext && total < sumOf(view.outcome))) && (
        <p class="hint">
          {isPartial ? 'Only these could be read in time.' : 'The page lists no more.'}{' '}
          <code>onetick history --items</code> has them all.
        </p>
      )}
    </div>
  );
}

function ItemActions({
  scene,
  job,
  id,
  itemKey,
  tick,
  isScheduled,
}: JobProps & Record<'id' | 'itemKey' | 'tick', string> & { isScheduled?: boolean }): JSX.Element {
  const button = buttonsFor({ scene, job }, itemKey);
  const due = `due ${clockOf(tick.replace(/#.*/, ''))}`;
  // A scheduled item has no run to show.
  return (
    <span class="actions">
      {isScheduled ? <span class="hint">{due}</span> : <a {...linkTo({ of: job.job, tick })}>{due}</a>}
      {button('Redo', { type: 'redo', job: job.job, item: id })}
      {button('Dismiss', { type: 'dismiss', job: job.job, item: id })}
    </span>
  );
}

export function OpenItemActions({ scene, job }: JobProps): JSX.Element {
  const button = buttonsFor({ scene, job });
  return (
    <p class="actions">
      {button('Redo all open items', { type: 'redo', job: job.job })}
      {button('Dismiss all open items', { type: 'dismiss', job: job.job })}
    </p>
  );
}

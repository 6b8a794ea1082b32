import type { ComponentChildren, JSX } from 'preact';
import { formatDuration, SECOND } from '../../basics/time';
import type { Job, Overview } from '../api';
import type { Kind } from '../marks';
import type { Paged } from '../paging';
import { linkTo, type Range, type Route } from './route';
import { clockOf } from './zone';

/** What every view is drawn from. */
export interface Scene {
  overview: Overview;
  route: Route;
  range: Range;
  now: number;
}

export interface JobProps {
  scene: Scene;
  job: Job;
}

/** Each kind has a sign as well as a colour. */
export const SIGNS: Record<Kind, [sign: string, words: string]> = {
  failed: ['✕', 'failed, timed out or crashed'],
  missed: ['?', 'missed or dropped'],
  retrying: ['↻', 'waiting to retry'],
  running: ['▸', 'running'],
  waiting: ['○', 'waiting'],
  skipped: ['◆', 'skipped'],
  cancelled: ['−', 'cancelled'],
  declined: ['◇', 'declined'],
  succeeded: ['✓', 'succeeded'],
};

export function Sign({ kind }: { kind: Kind }): JSX.Element {
  return (
    <span class={`sign ${kind}`} aria-hidden="true">
      {SIGNS[kind][0]}
    </span>
  );
}

export function When({ time, now }: { time: string | number; now: number }): JSX.Element {
  const ms = new Date(time).getTime() - now;
  const length = formatDuration(Math.max(1, Math.round(Math.abs(ms) / SECOND)) * SECOND);
  return (
    <time dateTime={new Date(time).toISOString()}>
      {clockOf(time)} <span class="hint">{ms > 0 ? `(in ${length})` : `(${length} ago)`}</span>
    </time>
  );
}

/** A term and its value, unless it has none. */
export function Fact({ term, children }: { term: string; children: ComponentChildren }): JSX.Element | null {
  return children === undefined || children === false ? null : (
    <div>
      <dt>{term}</dt>
      <dd>{children}</dd>
    </div>
  );
}

export function Alert({ error }: { error: string | undefined }): JSX.Element | null {
  return error ? (
    <p class="error" role="alert">
      {error}
    </p>
  ) : null;
}

export function Json({ value }: { value: unknown }): JSX.Element {
  return <pre>{JSON.stringify(value, null, 2)}</pre>;
}

/** A key that is shown masked or cut short goes by its id. */
export function KeyLink({ job, id, text }: { job: string; id?: string; text: string }): JSX.Element {
  const key = (/\*{3}|…$|\ufffd|^$/.test(text) && id) || text;
  return <a {...linkTo({ job, key, of: '', tick: '' })}>{text}</a>;
}

interface SearchProps {
  label: string;
  placeholder?: string;
  value?: string;
  onText(text: string): void;
  onEnter?(): void;
}

/** A phone must not change what is typed. */
export function Search(props: SearchProps): JSX.Element {
  const { label, placeholder = label, value = '', onText, onEnter } = props;
  return (
    <input
      type="search"
      aria-label={label}
      placeholder={placeholder}
      autocapitalize="none"
      autocomplete="off"
      spellcheck={false}
      value={value}
      onInput={({ currentTarget }) => onText(currentTarget.value)}
      onKeyDown={({ key }) => key === 'Enter' && onEnter?.()}
    />
  );
}

export function countOf(count: number, noun: string): string {
  return `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;
}

interface PagerProps {
  list: Paged<unknown>;
  /** If the list was not read to its end. `null`: it is not known. */
  total?: number | null;
  labels?: [previous: string, next: string];
  onPage(page: number): void;
}

export function Pager(props: PagerProps): JSX.Element | null {
  const { list, total = list.total, labels = ['Previous', 'Next'], onPage } = props;
  const { page, first, rows, hasNext } = list;
  if (page === 0 && !hasNext) return null;
  const button = (label: string, to: number, isPossible: boolean): JSX.Element => (
    <button type="button" class="chip" aria-disabled={!isPossible} onClick={() => isPossible && onPage(to)}>
      {label}
    </button>
  );
  return (
    <p class="filters">
      {first + 1} to {first + rows.length}
      {total !== null && ` of ${total.toLocaleString('en')}`}
      {button(labels[0], page - 1, page > 0)}
      {button(labels[1], page + 1, hasNext)}
    </p>
  );
}

interface TableProps {
  id: string;
  columns: string[];
  rows: [key: string, ...cells: ComponentChildren[]][];
}

/** On a phone, each row is a block, and each cell has its column's name. */
export function Table({ id, columns, rows }: TableProps): JSX.Element {
  return (
    <table class="card stacked" id={id}>
      <thead>
        <tr>
          {columns.map((column) => (
            <th key={column}>{column}</th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map(([key, ...cells]) => (
          <tr key={key}>
            {columns.map((column, index) => (
              <td key={column} data-label={column}>
                {cells[index]}
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}
